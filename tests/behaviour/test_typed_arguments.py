"""args_type, run_now's arguments and instant, and the values that JSON has no type for."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest

from pgsched import BackgroundService, Defer, InvalidRequestError, Job, Retry, scheduled

ACCOUNT = UUID("8f14e45f-ceea-467f-a8f5-6d3f0c1e9b2a")


class Plan(Enum):
    PRO = "pro"


@dataclass
class Charge:
    account: UUID
    amount: Decimal = Decimal("9.90")

    def __post_init__(self):
        if self.amount < 0:
            raise ValueError("amount must not be negative")


RICH = {
    "at": datetime(2026, 3, 2, 9, tzinfo=UTC),
    "days": [date(2026, 3, 2)],
    "due": {ACCOUNT: Decimal("0.10")},
    "plan": Plan.PRO,
}
STORED = {
    "at": "2026-03-02T09:00:00+00:00",
    "days": ["2026-03-02"],
    "due": {str(ACCOUNT): "0.10"},
    "plan": "pro",
}


async def test_a_trigger_and_run_now_give_the_handler_its_type(world):
    seen = []
    scheduler = await world.start(Job("a.job", lambda e: seen.append(e.args), args_type=Charge))
    await scheduler.run_now("a.job", args={"account": str(ACCOUNT)})
    await world.client.trigger("a.job", args=Charge(ACCOUNT, Decimal("1.50")))
    await world.has_runs(2)
    assert seen == [Charge(ACCOUNT), Charge(ACCOUNT, Decimal("1.50"))]


async def test_arguments_that_do_not_fit_are_refused_and_nothing_runs(world):
    scheduler = await world.start(Job("a.job", lambda: None, args_type=Charge))
    for call in (scheduler.run_now, world.client.trigger):
        with pytest.raises(InvalidRequestError, match='Did you mean "amount"') as caught:
            await call("a.job", args={"account": ACCOUNT, "amuont": 3})
        assert caught.value.code == "INVALID_ARGS"
        with pytest.raises(InvalidRequestError, match=r"args\.account is missing"):
            await call("a.job")
    await scheduler.run_now("a.job", args={"account": ACCOUNT})
    assert [run.outcome for run in await world.has_runs(1)] == ["succeeded"]


async def test_what_the_type_itself_refuses_fails_the_run_and_is_not_retried(world):
    called, errors = [], []
    job = Job("a.job", lambda: called.append(1), args_type=Charge, retry=Retry(3, backoff=0.01))
    await world.start(job, on_error=lambda error, run: errors.append(error.code))
    await world.client.trigger("a.job", args={"account": ACCOUNT, "amount": -1})
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.error_code, run.will_retry) == ("failed", "INVALID_ARGS", False)
    assert run.error == "Charge refused the arguments: amount must not be negative."
    await world.until(lambda: errors)
    assert (called, errors) == ([], ["INVALID_ARGS"])


async def test_a_handler_that_gives_another_job_bad_arguments_fails_as_for_any_error(world):
    async def start_other():
        await world.client.trigger("a.typed", args={})

    typed = Job("a.typed", lambda: None, args_type=Charge)
    scheduler = await world.start(typed, Job("a.job", start_other))
    assert (await scheduler.run_now("a.job")).error_code == "UNEXPECTED_ERROR"


async def test_classes_take_an_args_type(world):
    @scheduled("a.marked", args_type=Charge)
    class Marked:
        def run(self, execution):
            return execution.args.account.version

    @dataclass
    class Defaults:
        day: date = date(2026, 3, 2)

    class Service(BackgroundService):
        name, schedule, args_type = "a.service", "0 0 1 1 *", Defaults

        def run(self, execution):
            return execution.args.day.month

    scheduler = await world.start(Marked, Service)
    assert (await scheduler.run_now("a.marked", args={"account": ACCOUNT})).result == 4
    assert (await scheduler.run_now("a.service")).result == 3


async def test_arguments_progress_and_results_hold_the_same_values(world):
    seen = []

    async def handler(execution):
        if execution.attempt == 1:
            await execution.save_progress(RICH)
            raise Defer(0)
        seen.extend([execution.args, execution.progress])
        return RICH

    await world.start(Job("a.job", handler))
    await world.client.trigger("a.job", args=RICH)
    (run,) = await world.has_runs(1, outcome="succeeded")
    assert [*seen, run.result] == [STORED] * 3


async def test_a_remembered_result_may_hold_them(world):
    seen = []

    def handler(execution):
        seen.append(execution.last_success and execution.last_success.result)
        return RICH

    scheduler = await world.start(Job("a.job", handler, remember=True))
    await scheduler.run_now("a.job", scheduled_at=world.now() - timedelta(hours=1))
    await scheduler.run_now("a.job")
    assert seen == [None, STORED]


async def test_run_now_runs_for_a_past_instant_and_uses_up_its_period(world):
    job = Job("a.job", lambda e: e.period, once_per="month", expires_after="1m")
    scheduler = await world.start(job)
    march = datetime(2024, 3, 2, tzinfo=UTC)
    run = await scheduler.run_now("a.job", scheduled_at=march)
    assert (run.outcome, run.scheduled_at, run.result) == ("succeeded", march, "2024-03")
    assert (await scheduler.run_now("a.job", scheduled_at=march)).outcome == "skipped-done"
    assert (await scheduler.run_now("a.job")).outcome == "succeeded"
    with pytest.raises(InvalidRequestError, match="in the future"):
        await scheduler.run_now("a.job", scheduled_at=world.now() + timedelta(hours=1))


async def test_a_rerun_of_run_now_has_its_arguments(world):
    seen = []

    def handler(execution):
        seen.append(execution.args)
        assert len(seen) > 1

    scheduler = await world.start(Job("a.job", handler, args_type=Charge))
    await scheduler.run_now("a.job", args=Charge(ACCOUNT))
    await world.client.rerun("a.job", world.began - timedelta(hours=1))
    await world.has_runs(1, outcome="succeeded")
    assert seen == [Charge(ACCOUNT)] * 2
