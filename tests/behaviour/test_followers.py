from datetime import UTC, timedelta

import pytest

from pgsched import After, DeclarationError, Job, Retry, Skip, Tenant, Upstream

DAY = timedelta(days=1)
IMPORT, BILL, SUMMARY = "usage.import", "billing.bill", "billing.summary"
PER_TENANT = {"tenancy": "per-tenant"}


async def nothing():
    pass


async def seen(execution):
    upstream = execution.upstream
    return upstream and [upstream.succeeded, upstream.failed, upstream.skipped]


def failing_once_for(tenant, error=ConnectionError):
    async def handler(execution):
        if execution.tenant_id == tenant and execution.origin == "schedule":
            raise error

    return handler


def outcomes(runs):
    return {run.tenant_id: run.outcome for run in runs}


async def test_a_follower_starts_when_its_upstream_has_succeeded(world, gate):
    await world.start(world.daily(IMPORT, gate.hold), Job(BILL, gate.hold, after=IMPORT), owed=1)
    await world.until(lambda: gate.began)
    await world.pass_time(0.2)
    assert len(gate.began) == 1
    gate.open()
    await world.has_runs(2)
    first, follower = gate.began
    assert (follower.job, follower.scheduled_at) == (BILL, first.scheduled_at)
    assert (first.upstream, follower.upstream) == (None, Upstream(first.scheduled_at, 1, 0, 0))


async def test_a_follower_waits_through_its_upstreams_retries(world):
    upstream = world.daily(IMPORT, lambda e: 1 / (e.attempt - 1), retry=Retry(backoff="100ms"))
    await world.start(upstream, Job(BILL, nothing, after=IMPORT), owed=1)
    assert outcomes(await world.has_runs(1, BILL)) == {None: "succeeded"}


async def test_a_repair_releases_only_what_was_skipped_for_it(world):
    world.directory = ["acme", "globex"]
    await world.start(
        world.daily(IMPORT, failing_once_for("globex"), **PER_TENANT),
        Job(BILL, nothing, after=IMPORT, **PER_TENANT),
        Job(SUMMARY, seen, after=BILL),
        owed=1,
    )
    (summary,) = await world.has_runs(1, SUMMARY)
    at = f"{summary.scheduled_at:%Y-%m-%dT%H:%M:%SZ}"
    bills = await world.has_runs(2, BILL)
    assert outcomes(bills) == {"acme": "succeeded", "globex": "skipped-upstream"}
    assert {run.error for run in bills} == {None, f'"{IMPORT}" ended as failed for {at}.'}
    assert summary.error == f'"{BILL}" did not succeed for {at}: tenant "globex".'

    await world.client.rerun(IMPORT, world.began - DAY)
    _, summary = await world.has_runs(2, SUMMARY)
    assert (summary.origin, summary.result) == ("rerun", [2, 0, 0])
    assert outcomes((await world.has_runs(3, BILL))[2:]) == {"globex": "succeeded"}

    await world.client.backfill(IMPORT, world.began - DAY, world.began, force=True)
    await world.has_runs(5, IMPORT)
    await world.pass_time(0.3)
    assert (len(world.of(BILL)), len(world.of(SUMMARY))) == (3, 2)


async def test_the_failure_that_pauses_a_tenant_releases_no_summary(world, gate):
    async def handler(execution):
        assert execution.tenant_id != "globex"
        await gate.hold(execution)

    async def is_paused():
        return any(status.warning for status in await world.schedulers[-1].describe())

    world.directory = ["globex", "initech"]
    upstream = world.daily(IMPORT, handler, pause_after_failures=1, **PER_TENANT)
    await world.start(upstream, Job(SUMMARY, seen, after=IMPORT), owed=1)
    await world.until(is_paused)
    gate.open()
    (summary,) = await world.has_runs(1, SUMMARY)
    assert summary.outcome == "skipped-upstream"


async def test_even_if_failed_starts_when_everything_has_ended(world):
    world.directory = ["acme", "globex"]
    upstream = world.daily(IMPORT, failing_once_for("globex"), **PER_TENANT)
    follower = Job(SUMMARY, seen, after=After(IMPORT, even_if_failed=True))
    await world.start(upstream, follower, owed=1)
    assert (await world.has_runs(1, SUMMARY))[0].result == [1, 1, 0]


async def test_a_tenants_skip_releases_a_round_but_not_its_own_follower(world):
    world.directory = ["acme", "globex"]
    upstream = world.daily(IMPORT, failing_once_for("globex", Skip), **PER_TENANT)
    followers = Job(BILL, nothing, after=IMPORT, **PER_TENANT), Job(SUMMARY, seen, after=IMPORT)
    await world.start(upstream, *followers, owed=1)
    assert (await world.has_runs(1, SUMMARY))[0].result == [1, 0, 1]
    assert outcomes(await world.has_runs(2, BILL))["globex"] == "skipped-upstream"


@pytest.mark.parametrize("how", ["paused", "disabled"])
async def test_an_upstream_that_does_not_run_makes_its_follower_skip(world, how):
    upstream = Job(IMPORT, nothing, every="200ms", enabled=how != "disabled")
    await world.start(upstream, Job(BILL, nothing, after=IMPORT))
    if how == "paused":
        await world.client.pause(IMPORT)
    reason = "it was paused, disabled or missed."
    runs = await world.until(lambda: [run for run in world.runs if reason in (run.error or "")])
    assert (runs[0].job, runs[0].outcome) == (BILL, "skipped-upstream")


async def test_a_paused_tenant_is_not_waited_for(world):
    world.directory = ["acme", "globex"]
    upstream = Job(IMPORT, nothing, every="200ms", **PER_TENANT)
    await world.start(upstream, Job(SUMMARY, seen, after=IMPORT))
    await world.client.pause(IMPORT, tenant_id="globex")
    await world.until(lambda: [1, 0, 0] in [run.result for run in world.of(SUMMARY)])


async def test_a_timing_of_its_own_waits_for_the_newest_instant_before_it(world):
    upstream = world.daily(IMPORT, nothing)
    offset = (world.began.timestamp() - 3600) % DAY.total_seconds()

    def bill(execution):
        return execution.upstream.scheduled_at.astimezone(UTC).isoformat()

    await world.start(upstream, Job(BILL, bill, every="1d", offset=offset, after=IMPORT), owed=1)
    (run,) = await world.has_runs(1, BILL)
    assert run.scheduled_at == world.began - timedelta(hours=1)
    assert run.result == (world.began - DAY / 2).isoformat()


async def test_a_missed_instant_is_followed_once_it_is_backfilled(world):
    await world.start(world.daily(IMPORT, nothing), Job(BILL, nothing, after=IMPORT), owed=2)
    runs = sorted(await world.has_runs(2, BILL), key=lambda run: run.scheduled_at)
    assert [(run.origin, run.outcome) for run in runs] == [
        ("catch-up", "skipped-upstream"),
        ("schedule", "succeeded"),
    ]
    assert "ended as missed" in runs[0].error
    await world.client.backfill(IMPORT, world.began - 3 * DAY, world.began)
    await world.has_runs(3, IMPORT, "succeeded")
    await world.has_runs(3, BILL)
    await world.pass_time(0.3)
    assert [run.scheduled_at for run in world.of(BILL)[2:]] == [runs[0].scheduled_at]


async def test_the_newest_instant_waits_behind_the_followers_own_catch_ups(world, gate):
    async def load(execution):
        while execution.origin == "schedule" and not gate.began:
            await execution.signal.wait(0.05)

    upstream = world.daily(IMPORT, load, missed="run-all")
    await world.start(upstream, Job(BILL, gate.hold, after=IMPORT), owed=2)
    await world.has_runs(2, IMPORT)
    await world.pass_time(0.4)
    gate.open()
    assert [run.outcome for run in await world.has_runs(2, BILL)] == ["succeeded"] * 2


async def test_one_wall_time_in_all_zones_is_one_round(world):
    world.directory = [Tenant("east", "Etc/GMT-1"), Tenant("west", "Etc/GMT+1")]
    wall = (world.began - DAY / 2).replace(second=0)
    cron = f"{wall.minute} {wall.hour} * * *"
    upstream = Job(IMPORT, nothing, cron=cron, time_zone="tenant", **PER_TENANT)
    await world.start(upstream, Job(SUMMARY, seen, after=IMPORT, once_per="day"), owed=1)
    (run,) = await world.has_runs(1, SUMMARY)
    assert (run.scheduled_at, run.result) == (wall + timedelta(hours=1), [2, 0, 0])
    assert run.period == wall.date().isoformat()


async def test_a_follower_is_described_and_paused_like_any_job(world):
    await world.start(world.daily(IMPORT, nothing), Job(BILL, nothing, after=IMPORT))
    status = await world.status(lambda status: status.next_run_at)
    assert (status.schedule, status.in_words) == (f"after {IMPORT}", f'After "{IMPORT}"')
    assert (status.next_run_at, status.state) == (world.began + DAY / 2, "healthy")
    assert await world.client.pause(BILL) == 1
    assert (await world.status()).state == "paused"


async def test_triggers_neither_wait_nor_are_followed(world):
    scheduler = await world.start(world.daily(IMPORT, nothing), Job(BILL, seen, after=IMPORT))
    await world.client.trigger(IMPORT)
    await world.has_runs(1)
    await world.pass_time(0.2)
    assert world.of(BILL) == []
    run = await scheduler.run_now(BILL)
    assert (run.outcome, run.result) == ("succeeded", None)


async def test_waiting_counts_against_expires_after(world, gate):
    upstream = Job(IMPORT, gate.hold, every="1s", overlap="allow")
    await world.start(upstream, Job(BILL, nothing, after=IMPORT, expires_after="300ms"))
    run, *_ = await world.has_runs(1, BILL)
    assert (run.outcome, run.error) == ("missed", "It could not start within expires_after.")


async def test_a_wait_can_be_cancelled(world, gate):
    await world.start(world.daily(IMPORT, gate.hold), Job(BILL, nothing, after=IMPORT), owed=1)
    await world.until(lambda: gate.began)
    await world.status(lambda status: status.next_run_at and status.next_run_at > world.began)
    await world.client.cancel(BILL)
    await world.status(lambda status: status.last_outcome == "cancelled")
    gate.open()
    await world.has_runs(1, IMPORT)
    await world.pass_time(0.3)
    assert world.of(BILL, "succeeded") == []


@pytest.mark.parametrize(("after", "message"), [(BILL, "cycle"), ("usage.impotr", "no such job")])
async def test_a_follower_that_could_never_start_is_refused(world, after, message):
    with pytest.raises(DeclarationError, match=message):
        await world.start(Job(IMPORT, nothing, after=after), Job(BILL, nothing, after=IMPORT))
