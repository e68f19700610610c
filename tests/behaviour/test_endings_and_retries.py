from datetime import timedelta

import pytest

from pgsched import Job, JobAborted, Retry, RunLost, current_execution


def attempts(runs):
    return [(run.attempt, run.error_code or run.outcome, run.will_retry) for run in runs]


async def lost():
    raise RunLost("The claim is gone.")


async def test_a_success_has_a_full_row(world):
    await world.start(world.daily("a.job", lambda: {"sent": 0}), owed=1)
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.origin, run.attempt, run.result) == (
        "succeeded",
        "schedule",
        1,
        {"sent": 0},
    )
    assert (run.scheduled_at, run.time_zone) == (world.began - timedelta(hours=12), "UTC")
    assert run.occurrence_id and run.correlation_id and run.started_at <= run.finished_at
    assert (run.error, run.tenant_id, run.will_retry, run.in_transaction) == (
        None,
        None,
        False,
        False,
    )


async def test_a_failure_is_retried_until_its_attempts_are_used_up(world):
    await world.start(world.daily("a.job", lambda: 1 / 0, retry=Retry(3, backoff="50ms")), owed=1)
    runs = await world.has_runs(3)
    assert attempts(runs) == [(n, "UNEXPECTED_ERROR", n < 3) for n in (1, 2, 3)]
    assert len({run.occurrence_id for run in runs}) == 1
    assert {run.error for run in runs} == {"ZeroDivisionError: division by zero"}


async def test_only_the_listed_exceptions_are_retried(world):
    await world.start(world.daily("a.job", lambda: 1 / 0, retry=Retry(on=OSError)), owed=1)
    assert attempts(await world.has_runs(1)) == [(1, "UNEXPECTED_ERROR", False)]


async def test_a_retry_finds_the_saved_progress(world):
    async def handler(execution):
        if execution.attempt == 1:
            await execution.save_progress({"page": 7})
        assert execution.attempt == 3
        return execution.progress

    await world.start(world.daily("a.job", handler, retry=Retry(backoff=0)), owed=1)
    assert (await world.has_runs(3))[-1].result == {"page": 7}


async def test_a_timeout_is_retried(world):
    async def handler(execution):
        await execution.signal.wait()

    job = world.daily("a.job", handler, timeout="100ms", retry=Retry(2, backoff=0))
    await world.start(job, owed=1)
    assert attempts(await world.has_runs(2)) == [
        (1, "JOB_TIMEOUT", True),
        (2, "JOB_TIMEOUT", False),
    ]


async def test_a_lost_run_starts_again_three_times_and_then_stays_failed(world):
    await world.start(world.daily("a.job", lost), owed=1)
    await world.has_runs(4)
    await world.pass_time(0.3)
    assert attempts(world.runs) == [(n, "WORKER_LOST", n < 4) for n in (1, 2, 3, 4)]


async def test_lost_runs_use_up_nothing_of_retry(world):
    def handler(execution):
        raise RunLost("Gone.") if execution.attempt < 3 else OSError()

    await world.start(world.daily("a.job", handler, retry=Retry(2, backoff=0)), owed=1)
    assert [run.will_retry for run in await world.has_runs(4)] == [True, True, True, False]


async def test_last_starts_after_lost_runs_go_one_at_a_time(world, gate):
    async def handler(execution):
        await (lost() if execution.attempt < 4 else gate.hold(execution))

    world.directory = ["a", "b"]
    await world.start(world.daily("a.job", handler, tenancy="per-tenant"), owed=1)
    await world.has_runs(6)
    await world.pass_time(0.3)
    gate.open()
    await world.has_runs(2, outcome="succeeded")
    assert gate.most_at_once == 1


@pytest.mark.parametrize(
    "options",
    [
        {"every": "200ms", "on_crash": "fail"},
        {"every": "200ms", "single_instance": False},
        {"at_startup": True},
    ],
    ids=["on_crash", "in every worker", "at_startup"],
)
async def test_some_lost_runs_never_start_again(world, options):
    await world.start(Job("a.job", lost, **options))
    assert attempts(await world.has_runs(1, outcome="failed"))[0] == (1, "WORKER_LOST", False)


async def test_run_now_makes_one_attempt(world):
    scheduler = await world.start(Job("a.job", lambda: 1 / 0, retry=Retry(backoff=0)))
    assert attempts([await scheduler.run_now("a.job")]) == [(1, "UNEXPECTED_ERROR", False)]


async def test_a_run_that_a_stop_aborts_goes_on_after_the_restart(world):
    async def handler(execution):
        if execution.progress is None:
            await execution.save_progress("half")
            saved.append(True)
            await execution.signal.wait()
            raise JobAborted("Stopping.")
        return execution.progress

    saved, job = [], world.daily("a.job", handler)
    scheduler = await world.start(job, owed=1)
    await world.until(lambda: saved)
    await scheduler.stop()
    await world.start(job)
    runs = await world.has_runs(2)
    assert attempts(runs) == [(1, "JOB_ABORTED", True), (2, "succeeded", False)]
    assert runs[1].result == "half"


async def test_tenants_that_had_no_slot_before_a_stop_run_after_the_restart(world, gate):
    world.directory = ["a", "b", "c"]
    job = world.daily("a.job", gate.hold, tenancy="per-tenant")
    scheduler = await world.start(job, owed=1, concurrency=1)
    await world.until(lambda: gate.began)
    await scheduler.stop()
    gate.open()
    await scheduler.start()
    runs = await world.has_runs(3, outcome="succeeded")
    assert sorted(run.tenant_id for run in runs) == ["a", "b", "c"]


async def test_hooks_are_outside_the_run_and_on_error_comes_first(world):
    heard = []
    await world.start(
        world.daily("a.job", lambda: 1 / 0),
        owed=1,
        on_error=lambda error, run: heard.append((type(error), current_execution())),
        on_run=[lambda run: heard.append((run.outcome, current_execution()))],
    )
    await world.until(lambda: len(heard) == 2)
    assert heard == [(ZeroDivisionError, None), ("failed", None)]
