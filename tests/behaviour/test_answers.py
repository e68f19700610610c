from datetime import timedelta

import psycopg
import pytest

from pgsched import Defer, Job, LastSuccess, Retry, Skip

DAY = timedelta(days=1)


def raising(*errors):
    """A handler that raises these in turn, and then succeeds."""
    remaining = list(errors)

    async def handler():
        if remaining:
            raise remaining.pop(0)

    return handler


def story(runs):
    return [(run.attempt, run.outcome, run.will_retry) for run in runs]


async def test_a_skip_clears_a_failure_and_leaves_the_period_open(world):
    handler = raising(ValueError(), Skip("a holiday"))
    scheduler = await world.start(world.daily("a.job", handler, once_per="year"))
    await scheduler.run_now("a.job")
    run = await scheduler.run_now("a.job")
    assert (run.outcome, run.error, run.error_code) == ("skipped", "a holiday", None)
    assert (await world.status()).state == "healthy"
    assert (await scheduler.run_now("a.job")).outcome == "succeeded"


async def test_a_deferral_keeps_its_progress_and_uses_up_no_retry(world):
    async def handler(execution):
        if execution.attempt <= 2:
            await execution.save_progress(execution.attempt)
            raise Defer("100ms", "rate limited")
        assert execution.attempt > 3
        return execution.progress

    await world.start(world.daily("a.job", handler, retry=Retry(2, backoff=0)), owed=1)
    runs = await world.has_runs(4)
    assert story(runs) == [
        (1, "deferred", True),
        (2, "deferred", True),
        (3, "failed", True),
        (4, "succeeded", False),
    ]
    assert (runs[0].error, runs[-1].result) == ("rate limited", 2)
    assert runs[1].started_at - runs[0].finished_at >= timedelta(milliseconds=90)


async def test_a_deferred_run_frees_its_slot_and_keeps_its_lane(world):
    jobs = world.daily("a.job", raising(Defer("1h"))), Job("b.job", raising())
    scheduler = await world.start(*jobs, owed=1, concurrency=1)
    await world.has_runs(1)
    assert (await scheduler.run_now("b.job")).outcome == "succeeded"
    assert (await scheduler.run_now("a.job")).outcome == "skipped-overlap"


async def test_a_deferral_past_the_expiry_is_one_missed_row(world):
    job = world.daily("a.job", raising(Defer("13h", "closed")), expires_after="1d")
    await world.start(job, owed=1)
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.will_retry, run.missed_count) == ("missed", False, 1)
    assert (run.missed_from, run.started_at is not None) == (run.scheduled_at, True)
    assert run.error == "It was deferred past expires_after. closed"


async def test_under_run_now_a_deferral_is_final(world):
    scheduler = await world.start(Job("a.job", raising(Defer(0))))
    assert story([await scheduler.run_now("a.job")]) == [(1, "deferred", False)]


@pytest.mark.parametrize(("error", "failing"), [(Defer("1h"), 0), (ValueError(), 1)])
async def test_cancelling_the_next_attempt_leaves_only_a_failure_standing(world, error, failing):
    await world.start(world.daily("a.job", raising(error), retry=Retry(backoff="5m")), owed=1)
    await world.has_runs(1)
    await world.client.cancel("a.*")
    status = await world.status(lambda status: status.last_outcome == "cancelled")
    assert status.failing == failing


@pytest.mark.parametrize(
    ("code", "stored"),
    [
        ("LEDGER_CLOSED", "LEDGER_CLOSED"),
        ("closed", "UNEXPECTED_ERROR"),
        ("WORKER_LOST", "UNEXPECTED_ERROR"),
    ],
)
async def test_an_exception_gives_its_own_code(world, code, stored):
    error = ValueError()
    error.code = code
    scheduler = await world.start(Job("a.job", raising(error)))
    assert (await scheduler.run_now("a.job")).error_code == stored


async def test_each_lane_remembers_its_newest_earlier_success(world):
    seen = []

    async def sync(execution):
        seen.append((execution.tenant_id, execution.last_success))
        assert len(seen) != 2
        return len(seen)

    world.directory = ["acme", "globex"]
    job = Job("a.job", sync, tenancy="per-tenant", remember=True)
    scheduler = await world.start(job)
    runs = []
    for tenant in ("acme", "acme", "globex", "acme"):
        await world.pass_time(0.01)
        runs.append(await scheduler.run_now("a.job", tenant_id=tenant))
    first = LastSuccess(runs[0].scheduled_at, 1)
    assert seen == [("acme", None), ("acme", first), ("globex", None), ("acme", first)]


async def test_a_repair_sees_what_came_before_it_and_replaces_nothing_newer(world):
    seen = []

    async def sync(execution):
        seen.append(execution.last_success and execution.last_success.result)
        assert len(seen) != 2
        return len(seen)

    job = world.daily("a.job", sync, remember=True, missed="run-all")
    scheduler = await world.start(job, owed=3)
    await world.has_runs(3)
    await world.client.rerun("a.job", world.began - 9 * DAY)
    await world.has_runs(4)
    await scheduler.run_now("a.job")
    assert seen == [None, 1, 1, 1, 3]


async def test_a_result_that_cannot_be_remembered_fails_the_run(world):
    scheduler = await world.start(Job("a.job", lambda: object(), remember=True))
    assert (await scheduler.run_now("a.job")).error_code == "INVALID_RESULT"


@pytest.mark.parametrize("then", [None, Skip(), Defer(0)])
async def test_a_committed_result_stands_however_the_handler_ends(world, url, then):
    def sync(execution):
        with psycopg.connect(url) as connection, connection.transaction():
            execution.complete_sync(connection, result={"cursor": 7})
        if then:
            raise then
        return "something else"

    await world.start(world.daily("a.job", sync), owed=1)
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.result, run.will_retry) == ("succeeded", {"cursor": 7}, False)
