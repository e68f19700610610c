"""Which arguments fit a type, as a client with none of the job's code judges them."""

import sys
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

import msgspec
import psycopg
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr
from typed_app import Format, Line, LineModel, Report, ReportDict, ReportModel, describe_args

from pgsched import DeclarationError, InvalidRequestError, Job, JobExecution, Retry, Scheduler
from pgsched.testing import ManualJobScheduler, execution
from support import eventually

ACCOUNT, DAY = UUID(int=7), date(2026, 3, 2)
GOOD = {"account": ACCOUNT, "day": DAY}
KINDS = pytest.mark.parametrize("kind", [Report, ReportDict, ReportModel])
MISFITS = [
    ({"acount": ACCOUNT, "day": DAY}, 'args.acount is not a field. Did you mean "account"?'),
    ({"day": DAY}, "args.account is missing."),
    (GOOD | {"zzz": 1}, "args.zzz is not a field. The fields are "),
    (GOOD | {"account": "7"}, 'args.account must be a UUID, not "7".'),
    (GOOD | {"day": "2026-02-30"}, "args.day must be a date"),
    (GOOD | {"day": datetime(2026, 3, 2, 9, tzinfo=UTC)}, "args.day must be a date"),
    (GOOD | {"day": None}, 'args.day must be a date, such as "2026-03-02", not null.'),
    (GOOD | {"since": "soon"}, "args.since must be a datetime"),
    (GOOD | {"format": "PDF"}, 'must be one of "pdf", "csv", not "PDF". Did you mean "pdf"?'),
    (GOOD | {"format": 1}, 'args.format must be one of "pdf", "csv", not 1.'),
    (GOOD | {"tone": "plian"}, 'Did you mean "plain"?'),
    (GOOD | {"lines": {}}, "args.lines must be a list"),
    (GOOD | {"lines": [{"price": 1}, {"price": "1,5"}]}, "args.lines[1].price must be a decimal"),
    (GOOD | {"lines": [{"price": 1, "count": True}]}, "count must be a whole number, not true."),
    (GOOD | {"lines": [{"price": 1, "count": 2.0}]}, "count must be a whole number, not 2.0."),
    (GOOD | {"extra": {"prize": 1}}, 'args.extra.prize is not a field. Did you mean "price"?'),
    (GOOD | {"extra": 3}, "args.extra must be a dict or null, not 3."),
    ([1], "args must be a dict"),
]


def through(args, args_type=None):
    """What a handler gets."""
    return execution(args=args, args_type=args_type).args


@KINDS
async def test_a_client_names_the_field_and_stores_nothing(kind, declare, client, db):
    await declare(Job("a.job", lambda: None, args_type=kind))
    for args, message in MISFITS:
        many = [
            {"key": "a", "every": "1h", "args": GOOD},
            {"key": "b", "every": "1h", "args": args},
        ]
        with pytest.raises(InvalidRequestError) as caught:
            await client.schedule_many("a.job", many)
        opening = f'Job "a.job", schedule "b": The arguments do not fit {kind.__name__}.'
        assert str(caught.value).startswith(opening)
        assert message in str(caught.value)
    assert db.value("select count(*) from pgsched.schedules where key is not null") == 0


@KINDS
async def test_a_stored_schedule_gives_the_type_with_its_defaults(kind, start, client, finished):
    seen = []
    await start(Job("a.job", lambda e: seen.append(e.args), args_type=kind))
    args = GOOD | {"lines": [{"price": Decimal("0.10")}], "extra": None, "format": Format.CSV}
    await client.schedule("a.job", "once", at=datetime.now(UTC), args=args)
    await eventually(lambda: seen)
    expected = kind(**args | {"lines": [Line(Decimal("0.10"))]} if kind is Report else args)
    assert (type(seen[0]), seen[0]) == (type(expected), expected)
    await client.schedule("a.job", "later", cron="0 0 1 1 *", args=expected)
    assert not await client.schedule("a.job", "later", cron="0 0 1 1 *", args=expected)
    await finished(await client.trigger("a.job", "later"))  # with the schedule's arguments
    assert seen[1] == expected
    with pytest.raises(InvalidRequestError, match="is missing"):
        await client.trigger("a.job", "no-such-schedule")


@KINDS
async def test_arguments_written_through_sql_fail_once(kind, start, db, finished):
    called = []
    await start(Job("a.job", lambda: called.append(1), args_type=kind, retry=Retry(3)))
    misspelt = f'{{"account": "{ACCOUNT}", "day": "{DAY}", "tonne": "plain"}}'
    for text, message in [(misspelt, '"tone"'), (None, "is missing"), ('"x"', "must be a dict")]:
        request = db.value("select pgsched.trigger('a.job', args => %s::jsonb)", text)
        (run,) = (await finished(request)).runs
        assert (run.outcome, run.error_code, run.will_retry) == ("failed", "INVALID_ARGS", False)
        assert message in run.error
    assert called == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Report, ReportModel])
async def test_a_child_process_gets_the_type(kind, start, db, finished):
    scheduler = await start(Job("a.job", describe_args, args_type=kind, isolation="process"))
    run = await scheduler.run_now("a.job", args=GOOD)
    assert run.result == {"type": kind.__name__, "day": "2026-03-02", "format": "csv"}
    (run,) = (await finished(db.value("select pgsched.trigger('a.job')"))).runs
    assert run.error_code == "INVALID_ARGS"


async def test_a_result_given_to_complete_may_hold_a_uuid(start, db, url):
    def handler(execution):
        with psycopg.connect(url) as connection:
            execution.complete_sync(connection, result=GOOD)

    scheduler = await start(Job("a.job", handler))
    await scheduler.run_now("a.job")
    stored = db.rows("select result, args from pgsched.runs")
    assert stored == [{"result": {"account": str(ACCOUNT), "day": "2026-03-02"}, "args": None}]


@dataclass
class Tree:
    name: Annotated[str, msgspec.Meta(min_length=1)] = "root"
    children: "list[Tree]" = field(default_factory=list)
    tags: frozenset[str] = frozenset()
    span: tuple[time, timedelta] | None = None
    by_id: dict[UUID, Format] = field(default_factory=dict)
    by_number: dict[int, float] = field(default_factory=dict)
    line: LineModel | None = None


class Card(BaseModel):
    kind: Literal["card"]
    last_digits: str = Field(alias="lastDigits", pattern=r"^\p{Nd}+$")


class Transfer(BaseModel):
    kind: Literal["transfer"]
    iban: str


class Payment(BaseModel):
    model_config = ConfigDict(strict=True)
    title: str = "A field with the name of a keyword"
    day: date = DAY
    amount: Decimal = Field(Decimal(1), gt=0)
    how: Card | Transfer | None = None
    receipt: HttpUrl | None = None
    parent: "Payment | None" = None


class Tolerant(BaseModel):
    model_config = ConfigDict(extra="ignore")
    count: int = 0


@pydantic.dataclasses.dataclass
class Checked:
    count: int = Field(1, ge=1)


@pytest.mark.parametrize(
    "args",
    [
        Tree(children=[Tree("a", [Tree("b")])], tags=frozenset("xy"), line=LineModel(price=1)),
        Tree(span=(time(9), timedelta(days=1, seconds=0.5)), by_id={ACCOUNT: Format.CSV}),
        Tree(by_number={-1: 0.5}),
        Payment(how=Card(kind="card", lastDigits="42"), parent=Payment(title="x")),
        Payment(receipt=HttpUrl("https://example.com/a"), amount=Decimal("1E+3")),
        Checked(2),
    ],
)
def test_an_object_arrives_as_it_was_sent(args):
    assert through(args) == args


@pytest.mark.parametrize(
    ("kind", "args", "message"),
    [
        (Tree, {"children": [{"name": ""}]}, "children[0].name must have a length of at least 1"),
        (Tree, {"by_id": {"x": "pdf"}}, "a key of args.by_id must be a UUID"),
        (Tree, {"line": {"price": 1, "cuont": 1}}, 'Did you mean "count"?'),
        (Tree, {"span": ["09:00:00"]}, "args.span must have a length of at least 2"),
        (Payment, {"how": {"kind": "transfer", "ibn": ""}}, 'Did you mean "iban"?'),
        (Payment, {"how": {"kind": "card", "lastDigits": "x"}}, "lastDigits: String should match"),
        (Payment, {"amount": 0}, "args.amount must be more than 0"),
        (Payment, {"amount": "-1"}, "args.amount must be more than 0"),
        (Checked, {"count": 0}, "args.count must be at least 1"),
    ],
)
def test_nested_types_and_constraints_are_checked(kind, args, message):
    with pytest.raises(InvalidRequestError) as caught:
        through(args, kind)
    assert message in str(caught.value)


class Charge(BaseModel):
    amount: Decimal = Field(Decimal(1), ge=Decimal("0.01"), lt=100)
    tip: Annotated[Decimal, Field(ge=0)] | None = None
    account: pydantic.UUID4 | None = None
    due: pydantic.AwareDatetime | None = None
    wall: pydantic.NaiveDatetime | None = None


async def test_a_client_checks_the_constraints_of_values_that_are_stored_as_text(declare, client):
    await declare(Job("a.job", lambda: None, args_type=Charge))
    aware = datetime(2026, 3, 2, tzinfo=UTC)
    naive = aware.replace(tzinfo=None)
    for args, message in [
        ({"amount": Decimal(-5)}, "args.amount must be at least 0.01"),
        ({"amount": "100.00"}, "args.amount must be less than 100"),
        ({"amount": "a lot"}, "args.amount must be a decimal number"),
        ({"tip": Decimal("-0.01")}, "args.tip must be at least 0"),
        ({"account": "7"}, "args.account must be a UUID"),
        ({"due": naive}, "args.due must be a datetime with an offset"),
        ({"wall": aware}, "args.wall must be a datetime with no offset"),
    ]:
        with pytest.raises(InvalidRequestError, match=message):
            await client.schedule("a.job", "plan", every="1h", args=args)
    fits = Charge(amount=Decimal("0.01"), tip=0, account=uuid4(), due=aware, wall=naive)
    assert await client.schedule("a.job", "plan", every="1h", args=fits)


def test_a_model_may_choose_to_ignore_unknown_fields():
    assert through({"count": 1, "old": 2}, Tolerant) == Tolerant(count=1)


def test_a_secret_is_refused_and_not_stored_as_stars():
    class Login(BaseModel):
        password: SecretStr

    with pytest.raises(InvalidRequestError, match="holds a secret") as caught:
        through(Login(password="hunter2"))
    assert "hunter2" not in str(caught.value)


async def test_a_job_with_no_type_gets_an_object_as_a_dict(start):
    scheduler = await start(Job("a.job", lambda e: e.args))
    for line in (Line(Decimal("1.0")), LineModel(price="1.0")):
        run = await scheduler.run_now("a.job", args=line)
        assert run.result == {"price": "1.0", "count": 1}


@dataclass
class WithPath:
    folder: PurePosixPath


@dataclass
class WithUnknown:
    other: "NotDefined"  # noqa: F821


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args_type": dict}, "takes a dataclass, a TypedDict or a model"),
        ({"args_type": Line(Decimal(1))}, "takes a dataclass"),
        ({"args_type": "app.Report"}, "Give the class"),
        ({"args_type": WithPath}, 'the field "folder" has the type PurePosixPath'),
        ({"args_type": WithUnknown}, "NotDefined.*before the job"),
        ({"args_type": Report, "cron": "@daily"}, "cron= runs it with no arguments.*args.day"),
        ({"args_type": Report, "at_startup": True}, "at_startup= runs it with no arguments"),
        ({"args_type": Report, "after": "a.other"}, "after= runs it with no arguments"),
    ],
)
def test_a_type_that_cannot_work_is_refused_where_it_is_declared(options, message):
    with pytest.raises(DeclarationError, match=message):
        Job("a.job", describe_args, **options)


def test_a_setting_cannot_give_a_schedule_to_a_job_that_needs_arguments():
    scheduler = Scheduler(settings={"a.job": {"every": "1h"}})
    with pytest.raises(DeclarationError, match="every= runs it with no arguments"):
        scheduler.register(Job("a.job", describe_args, args_type=Report))


def test_a_program_with_no_types_imports_none_of_the_libraries(spawn):
    program = (
        "import sys, datetime, pgsched._worker.worker, pgsched.testing\n"
        "pgsched.testing.execution(args={'day': datetime.date.min}).args\n"
        "print({'msgspec', 'jsonschema', 'pydantic'} & set(sys.modules))"
    )
    process = spawn(sys.executable, "-c", program)
    assert (process.wait(), process.output) == (0, "set()\n")


@pytest.mark.parametrize(
    ("annotation", "options", "is_warned"),
    [
        (JobExecution[Report], {}, True),
        ("JobExecution[Report]", {}, True),
        (JobExecution[Report], {"args_type": Report}, False),
        (JobExecution[dict[str, int]], {}, False),
        (JobExecution[Any], {}, False),
        (JobExecution, {}, False),
    ],
)
async def test_an_annotation_without_args_type_is_warned_of(annotation, options, is_warned, caplog):
    def handler(run: annotation):
        return run.job

    scheduler = ManualJobScheduler()
    scheduler.register(Job("a.job", handler, **options))
    async with scheduler:
        assert ("Add args_type=Report" in caplog.text) == is_warned
