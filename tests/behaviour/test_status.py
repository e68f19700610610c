import pytest

from pgsched import Job, Retry


async def nothing():
    pass


async def test_a_job_is_healthy_while_a_worker_runs_it(world):
    scheduler = await world.start(world.daily("a.job", nothing))
    status = await world.status()
    assert (status.state, status.workers, status.failing, status.overdue) == (
        "healthy",
        1,
        0,
        False,
    )
    assert (status.next_run_at - world.began).total_seconds() == 12 * 3600
    await scheduler.stop()
    status = await world.status()
    assert (status.state, status.workers) == ("no worker", 0)


async def test_a_disabled_job_says_so_even_after_a_failure(world):
    scheduler = await world.start(world.daily("a.job", lambda: 1 / 0, enabled=False))
    await scheduler.run_now("a.job")
    status = await world.status()
    assert (status.state, status.failing, status.next_run_at) == ("disabled", 1, None)


async def test_a_lane_is_failing_until_a_later_run_succeeds(world):
    scheduler = await world.start(world.daily("a.job", lambda: 1 / len(world.runs)), owed=1)
    await world.has_runs(1)
    status = await world.status()
    assert (status.state, status.failing, status.last_outcome) == ("failing", 1, "failed")
    run = await scheduler.run_now("a.job")
    status = await world.status()
    assert (status.state, status.failing, status.last_success_at) == ("healthy", 0, run.finished_at)


@pytest.mark.parametrize("old_one_fails", [True, False])
async def test_the_newest_instant_decides_though_an_older_one_ends_later(
    world, gate, old_one_fails
):
    async def handler(execution):
        is_old = execution.origin == "schedule"
        if is_old:
            await gate.hold(execution)
        assert is_old != old_one_fails

    scheduler = await world.start(world.daily("a.job", handler, overlap="allow"), owed=1)
    await world.until(lambda: gate.began)
    await scheduler.run_now("a.job")
    gate.open()
    await world.has_runs(2)
    assert (await world.status()).failing == (not old_one_fails)


async def test_an_attempt_that_will_be_retried_is_not_failing(world):
    await world.start(world.daily("a.job", lambda: 1 / 0, retry=Retry(backoff="5m")), owed=1)
    await world.has_runs(1)
    status = await world.status()
    assert (status.failing, status.last_outcome, status.running) == (0, "failed", 0)


async def test_a_skipped_instant_does_not_clear_a_failure(world, gate):
    async def handler(execution):
        assert world.of(outcome="failed")
        await gate.hold(execution)

    await world.start(Job("a.job", handler, every="200ms"))
    await world.until(lambda: gate.began and world.runs[-1].outcome == "skipped-overlap")
    status = await world.status()
    assert (status.state, status.running) == ("failing", 1)


async def test_a_tenant_that_has_left_is_not_failing(world):
    world.directory = ["leaves", "stays", "fine"]
    job = Job("a.job", lambda e: 1 / (e.tenant_id == "fine"), every="300ms", tenancy="per-tenant")
    await world.start(job)
    await world.status(lambda status: status.failing == 2)
    world.directory.remove("leaves")
    await world.status(lambda status: status.failing == 1)


async def test_a_mistyped_tenant_in_run_now_is_not_failing(world):
    world.directory = ["a"]
    scheduler = await world.start(Job("a.job", nothing, tenancy="per-tenant"))
    assert (await scheduler.run_now("a.job", tenant_id="typo")).outcome == "failed"
    assert (await world.status()).state == "healthy"


async def test_a_job_is_overdue_after_two_instants_without_a_success(world, gate):
    await world.start(world.daily("a.job", gate.hold), owed=2)
    await world.until(lambda: gate.began)
    assert (await world.status()).state == "overdue"
    gate.open()
    await world.has_runs(1, outcome="succeeded")
    assert (await world.status()).state == "healthy"


@pytest.mark.parametrize(("alert_after", "overdue"), [(None, False), ("13h", False), ("11h", True)])
async def test_one_unfinished_instant_is_overdue_only_past_alert_after(
    world, gate, alert_after, overdue
):
    await world.start(world.daily("a.job", gate.hold, alert_after=alert_after), owed=1)
    await world.until(lambda: gate.began)
    assert (await world.status()).overdue == overdue


async def test_alert_after_judges_each_tenant(world, gate):
    async def handler(execution):
        if execution.tenant_id == "stuck":
            await gate.hold(execution)

    world.directory = ["stuck", "fine"]
    await world.start(world.daily("a.job", handler, tenancy="per-tenant", alert_after="1h"), owed=1)
    await world.has_runs(1, outcome="succeeded")
    assert (await world.status()).state == "overdue"


@pytest.mark.slow
async def test_a_directory_that_fails_is_an_error_of_its_jobs_alone(world):
    world.directory, world.broken = ["a"], OSError("no route")
    fan_out = Job("a.fan-out", nothing, every="300ms", tenancy="per-tenant", missed="run-all")
    await world.start(fan_out, Job("b.other", nothing, every="200ms"))
    status = await world.status(lambda status: status.state == "error")
    assert "tenants() raised OSError: no route" in status.error
    await world.has_runs(2, "b.other")
    world.broken = None
    await world.has_runs(1, "a.fan-out", "succeeded")
    await world.status(lambda status: status.error is None)
