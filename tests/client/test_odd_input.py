"""Odd text, wrong schedules and limits, through the client and through SQL."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

import psycopg
import pytest

from pgsched import DeclarationError, InvalidRequestError, Job, Tenant, TenantTable
from support import eventually

JOB = "reports.send"
ODD = [
    'it\'s "quoted"; --',
    "%s %(job)s $1 $job :key {{lanes}} {{verbatim}}",
    "back\\slash \\u0000 {a,b}",
    " é 漢字 🙂 \n\t",
    "null",
    "NULL",
    "0",
    "é" * 256,
]
START = datetime(2024, 1, 1, tzinfo=UTC)


async def echo(execution):
    return [execution.schedule_key, execution.tenant_id, execution.args]


async def test_any_text_serves_as_key_tenant_and_argument(either_client, start, finished, db):
    await start(Job(JOB, echo))
    now = datetime.now(UTC)
    for text in ODD:
        await either_client.schedule(JOB, text, tenant_id=text, args={text: text}, at=now)
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == len(ODD))
    for text in ODD:
        (run,) = await either_client.runs(JOB, key=text, tenant_id=text)
        assert run.result == [text, text, {text: text}]
        assert await either_client.pause(JOB, text, tenant_id=text) == 1
        assert await either_client.unschedule(JOB, text, tenant_id=text) == 1


@pytest.mark.parametrize("args", ["text", "", 0, False, [], [None], 1.5, 2**70])
async def test_arguments_may_be_any_json(args, client, start, finished):
    await start(Job(JOB, echo))
    (run,) = (await finished(await client.trigger(JOB, args=args))).runs
    assert repr(run.result[2]) == repr(args)


class InCode:
    async def tenants(self):
        return [Tenant(text, "Asia/Tokyo") for text in [*ODD, "nul\0"]]


@pytest.mark.parametrize("kind", ["table", "code"])
async def test_any_text_serves_as_a_directory_s_tenant(kind, client, start, finished, db):
    db.execute('create table "Our Shops" ("Name" text, tz text)')
    db.execute("""insert into "Our Shops" select unnest(%s::text[]), 'Asia/Tokyo'""", [*ODD, None])
    table = TenantTable('"Our Shops"', id='"Name"', time_zone="TZ")
    options = {"cron": "0 7 * * *", "time_zone": "tenant", "ends_at": "2025-01-01T00:00Z"}
    job = Job(JOB, echo, tenancy="per-tenant", **options)
    await start(job, tenants=table if kind == "table" else InCode())
    asked = await client.backfill(JOB, START, START + timedelta(days=1))
    assert asked.occurrences == (len(ODD) + 1 if kind == "table" else None)
    runs = (await finished(asked.id)).runs
    assert sorted(run.result[1] for run in runs if run.result) == sorted(ODD)
    assert [run.error_code for run in runs if not run.result] == ["INVALID_TENANT"]
    assert {run.scheduled_at for run in runs} == {START.replace(hour=22)}


@pytest.mark.parametrize(("kind", "id"), [("bigint", 7), ("uuid", UUID(int=7))])
async def test_a_tenant_is_named_by_its_own_type_of_key(kind, id, client, start, finished, db):
    db.execute(f"create table shops as select '{id}'::{kind} as id")
    await start(Job(JOB, echo, tenancy="per-tenant"), tenants=TenantTable("shops"))
    (run,) = (await finished(await client.trigger(JOB, tenant_id=id))).runs
    assert (run.outcome, run.tenant_id) == ("succeeded", str(id))


async def test_a_wrong_schedule_is_refused_with_its_field(client, declare):
    await declare(Job(JOB, echo, min_interval="1h"))
    for field, options in [
        ("cron", {}),
        ("cron", {"cron": "61 * * * *"}),
        ("cron", {"cron": "0 0 30 2 *"}),
        ("cron", {"cron": "0,30 7 * * *"}),
        ("every", {"every": "59m"}),
        ("every", {"every": 0}),
        ("every", {"cron": "@daily", "every": "1d"}),
        ("time_zone", {"cron": "@daily", "time_zone": "Mars/Olympus"}),
        ("time_zone", {"cron": "@daily", "time_zone": "tenant"}),
        ("at", {"at": START.replace(tzinfo=None)}),
        ("exclude", {"cron": "@daily", "exclude": ["03/02/2026"]}),
        ("timezone", {"cron": "@daily", "timezone": "UTC"}),
        ("key", {"cron": "@daily", "key": ""}),
    ]:
        with pytest.raises(DeclarationError) as refused:
            await client.schedule_many(JOB, [{"key": "ok", "every": "1h"}, {"key": "k", **options}])
        assert (refused.value.code, refused.value.field) == ("INVALID_JOB_SCHEDULE", field)
    assert await client.schedules(JOB) == []


async def test_a_wrong_schedule_written_in_sql_shows_its_error_and_stops_no_other(
    client, start, db
):
    await start(Job(JOB, echo, min_interval="100ms"))
    wrong = [
        "cron => 'every day'",
        "cron => '0 0 30 2 *'",
        "cron => repeat('1,', 100000)",
        "cron => '@daily', time_zone => '../Mars'",
        "cron => '@daily', time_zone => 'tenant'",
        "cron => '@daily', every => '1 day'",
        "cron => '@daily', starts_at => 'infinity'",
        "cron => '@daily', ends_at => '0044-03-15 BC'",
        "cron => '@daily', exclude => '{infinity,null}'",
        "cron => '@daily', dst_gap => 'jump'",
        "every => '0'",
        "every => '-1 hour'",
        "every => '1 month'",
        "every => '10 ms'",
        "every => '2000000000 days'",
        "args => '1'",
    ]
    for options in wrong:
        db.execute(f"select pgsched.schedule('{JOB}', $key${options}$key$, {options})")
    db.execute(f"select pgsched.schedule('{JOB}', 'right', every => '100 ms')")
    await eventually(lambda: client.runs(JOB, key="right"))
    schedules = await client.schedules(JOB)
    assert [schedule.key for schedule in schedules if not schedule.error] == ["right"]
    assert (await client.describe())[0].error
    assert (await client.backfill(JOB, START, START + timedelta(seconds=1))).occurrences == 10

    db.execute("select pgsched.schedule(%s, %s, every => '100 ms')", JOB, wrong[0])
    await eventually(lambda: client.runs(JOB, key=wrong[0]))
    assert (await client.schedules(JOB, key=wrong[0]))[0].error is None


async def test_what_cannot_be_stored_is_refused_before_anything_is_written(
    either_client, declare, db, tenants
):
    db.execute("insert into pgsched.tenants select generate_series(1, 1000)")
    await declare(Job(JOB, echo, every="1m", tenancy="per-tenant"))
    for said, options in [
        ("limit is 65,536", {"args": "x" * 65_535}),
        ("NUL", {"args": ["\0"]}),
        ("JSON", {"args": "\ud800"}),
        ("JSON", {"args": float("nan")}),
        ("JSON", {"args": object()}),
        ("512 bytes", {"tenant_id": "é" * 257}),
        ("512 bytes", {"tenant_id": ""}),
        ("NUL", {"tenant_id": "\0"}),
    ]:
        with pytest.raises(InvalidRequestError, match=said):
            await either_client.trigger(JOB, **options)
        with pytest.raises(InvalidRequestError, match=said):
            await either_client.schedule(JOB, "k", every="1h", **options)
    for said, end in [
        ("100,000 instants", START + timedelta(minutes=100_001)),
        ("5,000,000 occurrences", START + timedelta(minutes=5_001)),
        ("empty", START),
        ("naive", START.replace(tzinfo=None)),
    ]:
        with pytest.raises(InvalidRequestError, match=said):
            await either_client.backfill(JOB, START, end)
    assert db.value("select count(*) from pgsched._requests") == 0
    assert await either_client.schedules(JOB, key="k") == []
    await either_client.trigger(JOB, args="x" * 65_534)


async def test_oversized_progress_is_refused_and_an_oversized_result_dropped(
    client, start, finished
):
    async def greedy(execution):
        with pytest.raises(InvalidRequestError, match="limit is 65,536"):
            await execution.save_progress("x" * 70_000)
        return "x" * 70_000

    await start(Job(JOB, greedy))
    (run,) = (await finished(await client.trigger(JOB))).runs
    assert (run.outcome, run.result) == ("succeeded", None)


async def test_the_writes_are_sql_functions_too(start, finished, client, db):
    broken = [True]

    async def send(execution):
        assert not broken
        return execution.args

    await start(Job(JOB, send))
    timing = "cron => '0 0 * * *', ends_at => '2025-01-01Z'"
    daily = f"select pgsched.schedule(%s, 'k', 'a', '[1]', {timing})"
    assert [db.value(daily, JOB), db.value(daily, JOB)] == [True, False]
    same = {"tenant_id": "a", "args": [1], "cron": "0 0 * * *", "ends_at": "2025-01-01T00:00Z"}
    assert await client.schedule(JOB, "k", **same) is False

    backfill = db.value("select pgsched.backfill(%s, '2024-01-01Z', '2024-01-03Z')", JOB)
    assert (await finished(backfill)).failed == 2
    broken.clear()
    rerun = await finished(db.value("select pgsched.rerun(%s, '2024-01-01Z')", JOB))
    assert [run.result for run in rerun.runs] == [[1], [1]]
    assert (await finished(db.value("select pgsched.trigger(%s)", JOB))).succeeded == 1
    assert (await finished(db.value("select pgsched.cancel(%s)", JOB))).planned == 0
    for function in ("pause", "resume", "unschedule"):
        assert db.value(f"select pgsched.{function}(%s, tenant_id => 'a')", JOB) == 1


async def test_sql_is_held_to_the_same_limits(start, finished, db):
    await start(Job(JOB, echo, every="1s", ends_at="2025-01-01T00:00Z"))
    for said, call in [
        ("No worker has declared", "trigger('reports.sned')"),
        ("64 KiB", f"trigger('{JOB}', args => to_jsonb(repeat('x', 70000)))"),
        ("512 bytes", f"schedule('{JOB}', repeat('k', 513), every => '1h')"),
        ("needs a key", f"schedule('{JOB}', null, every => '1h')"),
        ("needs a key", f"unschedule('{JOB}')"),
        ("is empty", f"backfill('{JOB}', null, now())"),
        ("1970 and 9000", f"backfill('{JOB}', now(), 'infinity')"),
    ]:
        with pytest.raises(psycopg.Error, match=said):
            db.execute(f"select pgsched.{call}")
    huge = await finished(db.value("select pgsched.backfill(%s, '2000-01-01Z', now())", JOB))
    assert "100,000 instants" in huge.error
    assert huge.runs == []
