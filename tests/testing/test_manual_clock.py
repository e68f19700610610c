import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import InvalidRequestError, Job, JobAborted, Retry, Scheduler, Tenant, upcoming
from pgsched.testing import FixedClock, InMemoryLock, ManualJobScheduler, execution

START = datetime(2026, 3, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)


async def nothing():
    pass


async def started(handler=nothing, tenants=None, **options):
    scheduler = ManualJobScheduler(clock=FixedClock(START), tenants=tenants)
    scheduler.register(Job("a.job", handler, **options))
    await scheduler.start()
    return scheduler


async def history(span, handler=nothing, **options):
    async with await started(handler, **options) as scheduler:
        await scheduler.advance(span)
        return list(scheduler.runs)


def hours(runs):
    return [((run.scheduled_at - START) / HOUR, run.outcome) for run in runs]


async def test_two_instances_that_share_a_lock_run_an_instant_once():
    clock, lock = FixedClock(datetime(2026, 3, 2, 5, 58, tzinfo=UTC)), InMemoryLock()
    first, second = (ManualJobScheduler(clock=clock, lock=lock) for _ in range(2))
    for scheduler in (first, second):
        scheduler.register(Job("a.job", nothing, cron="0 7 * * *", time_zone="Europe/Paris"))
        await scheduler.start()
    await first.advance("2m")
    await second.advance(0)
    assert first.runs[0].scheduled_at == datetime(2026, 3, 2, 6, tzinfo=UTC)
    assert [run.outcome for run in first.runs + second.runs] == ["succeeded", "skipped-locked"]
    await asyncio.gather(first.stop(), second.stop())


@pytest.mark.parametrize("handler", [nothing, lambda: None], ids=["async", "plain"])
async def test_a_month_runs_each_instant_at_its_moment_across_a_clock_change(handler):
    schedule = {"cron": "0 7 * * *", "time_zone": "Europe/Paris"}
    runs = await history("30d", handler, **schedule)
    assert [run.started_at for run in runs] == upcoming(after=START, count=30, **schedule)
    assert (runs[0].scheduled_at.hour, runs[-1].scheduled_at.hour) == (6, 5)


async def waits_for_its_signal(execution):
    await execution.signal.wait()


async def sleeps():
    await asyncio.sleep(86_400)


@pytest.mark.parametrize(
    ("handler", "seconds"),
    [(waits_for_its_signal, 300), (lambda e: e.signal.wait_sync(), 300), (sleeps, 301)],
)
async def test_a_timeout_fires_on_the_clock(handler, seconds):
    (run,) = await history("90m", handler, every="1h", timeout="5m")
    assert (run.error_code, run.duration) == ("JOB_TIMEOUT", timedelta(seconds=seconds))


async def test_jitter_delays_each_tenant_by_its_own_steady_amount():
    options = {"every": "1h", "jitter": "10m", "tenancy": "per-tenant", "tenants": ["a", "b", "c"]}
    runs = await history("3h30m", **options)
    delays = {(run.tenant_id, run.started_at - run.scheduled_at) for run in runs}
    assert (len(runs), len(delays), len({delay for _, delay in delays})) == (9, 3, 3)
    assert all(timedelta() <= delay <= HOUR / 6 for _, delay in delays)
    assert {run.scheduled_at.minute for run in runs} == {0}


async def test_retries_back_off_and_find_the_saved_progress():
    async def flaky(execution):
        await execution.save_progress((execution.progress or 0) + 10)
        if execution.attempt < 3:
            raise OSError("busy")
        return execution.progress

    runs = await history("90m", flaky, every="1h", retry=Retry(attempts=5, backoff="1m"))
    assert [(run.attempt, run.will_retry) for run in runs] == [(1, True), (2, True), (3, False)]
    assert runs[0].started_at < runs[1].started_at < runs[2].started_at
    assert runs[2].result == 20


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [
        ("skip", [(2, "skipped-overlap"), (3, "skipped-overlap"), (1, "succeeded")]),
        ("queue", [(3, "skipped-overlap"), (1, "succeeded"), (2, "succeeded")]),
        ("allow", [(2, "succeeded"), (3, "succeeded"), (1, "succeeded")]),
    ],
)
async def test_overlap_follows_its_policy(overlap, expected):
    async def slow_at_first(execution):
        await asyncio.sleep(9_000 if execution.scheduled_at.hour == 1 else 0)

    assert hours(await history("3h45m", slow_at_first, every="1h", overlap=overlap)) == expected


@pytest.mark.parametrize(
    ("missed", "expected"),
    [
        ("skip", [(3, "missed")]),
        ("run-once", [(2, "missed"), (3, "succeeded")]),
        ("run-all", [(1, "succeeded"), (2, "succeeded"), (3, "succeeded")]),
    ],
)
async def test_a_jump_shows_the_missed_policy(missed, expected):
    async with await started(every="1h", missed=missed) as scheduler:
        await scheduler.jump("3h30m")
    assert hours(scheduler.runs) == expected
    assert sum(run.missed_count or 1 for run in scheduler.runs) == 3
    assert {run.origin for run in scheduler.runs if run.started_at} <= {"catch-up"}


async def test_shared_checkpoints_show_a_restart():
    async with await started(every="1h", missed="run-all") as old:
        await old.advance("1h")
    old.clock.advance("2h30m")
    new = ManualJobScheduler(clock=old.clock, checkpoints=old.checkpoints)
    new.register(Job("a.job", nothing, every="1h", missed="run-all"))
    async with new:
        assert hours(new.runs) == [(2, "succeeded"), (3, "succeeded")]


async def test_each_tenant_runs_in_its_own_zone():
    tenants = [Tenant("tokyo", "Asia/Tokyo"), Tenant("lima", "America/Lima"), Tenant("none")]
    tenants.append(Tenant("lost", "Mars/Base"))
    runs = await history(
        "1d", cron="0 7 * * *", time_zone="tenant", tenancy="per-tenant", tenants=tenants
    )
    ran = {run.tenant_id: run.scheduled_at.hour for run in runs if run.outcome == "succeeded"}
    assert ran == {"none": 7, "lima": 12, "tokyo": 22}
    assert [(r.tenant_id, r.error_code) for r in runs if r.error] == [("lost", "INVALID_TENANT")]


async def test_once_per_skips_the_rest_of_the_period():
    runs = await history("1d", every="8h", once_per="day")
    assert hours(runs) == [(8, "succeeded"), (16, "skipped-done"), (24, "succeeded")]


async def test_from_scheduler_runs_the_production_declarations_and_settings():
    production = Scheduler(settings={"a.job": {"every": "2h"}}, run_jobs=False)
    production.register(Job("a.job", nothing, every="1h", tenancy="per-tenant"))
    manual = ManualJobScheduler.from_scheduler(production, clock=FixedClock(START), tenants=["x"])
    async with manual:
        await manual.advance("5h")
    assert hours(manual.runs) == [(2, "succeeded"), (4, "succeeded")]


async def test_advancing_a_scheduler_that_is_not_started_runs_nothing():
    scheduler = ManualJobScheduler(clock=FixedClock(START))
    scheduler.register(Job("a.job", nothing, every="1h"))
    await scheduler.advance("2h")
    assert (scheduler.runs, scheduler.clock.now()) == ([], START + 2 * HOUR)
    with pytest.raises(InvalidRequestError):
        await scheduler.advance_to(START)


async def test_an_execution_lets_a_test_call_a_handler_directly():
    made = execution(tenant_id="acme", scheduled_at=START, args={"n": 1}, progress=[2])
    assert (made.tenant_id, made.scheduled_at) == ("acme", START)
    assert (made.args, made.progress) == ({"n": 1}, [2])
    await made.save_progress({"page": 3})
    await made.complete(on=object())
    assert (made.saved_progress, made.completed) == ({"page": 3}, True)
    made.abort()
    with pytest.raises(JobAborted):
        made.signal.raise_if_aborted()
