"""With measured_from="end", each lane waits one interval after its last scheduled run has ended."""

import asyncio
from datetime import timedelta
from itertools import pairwise

import pytest

from pgsched import Job, Retry

EVERY = timedelta(milliseconds=200)


def poller(handler, every=EVERY, **options):
    return Job("a.poll", handler, every=every, measured_from="end", **options)


async def slowly():
    await asyncio.sleep(0.3)


async def fail():
    raise ValueError("no")


def assert_waits_after_each(runs, at_least=EVERY):
    for earlier, later in pairwise(runs):
        assert later.scheduled_at >= earlier.finished_at + at_least


async def test_a_run_longer_than_the_interval_skips_nothing(world):
    await world.start(poller(slowly))
    runs = await world.has_runs(3)
    assert {(run.outcome, run.origin) for run in runs} == {("succeeded", "schedule")}
    assert_waits_after_each(runs)


async def test_a_new_lane_starts_at_once_and_then_shows_its_next_instant(world):
    await world.start(poller(slowly, "1h"))
    (run,) = await world.has_runs(1)
    status = await world.status(lambda status: status.next_run_at)
    assert status.next_run_at == run.finished_at + timedelta(hours=1)
    assert status.state == "healthy"


async def test_the_wait_begins_after_the_last_attempt(world):
    await world.start(poller(fail, retry=Retry(attempts=2, backoff=0.3)))
    runs = (await world.has_runs(4))[:4]
    assert [run.attempt for run in runs] == [1, 2, 1, 2]
    assert_waits_after_each(runs[1:3])


async def test_it_goes_on_after_a_timeout(world, gate):
    await world.start(poller(gate.hold, timeout=0.1))
    assert_waits_after_each(await world.has_runs(2, outcome="failed"))


async def test_it_goes_on_after_an_expiry(world, gate):
    other = Job("a.other", gate.hold, every="1h", measured_from="end")
    scheduler = await world.start(other, concurrency=1)
    await world.until(lambda: gate.began)
    scheduler.register(poller(slowly, expires_after=0.1))
    assert_waits_after_each(await world.has_runs(2, "a.poll", "missed"))
    gate.open()
    await world.has_runs(1, "a.other", "succeeded")


async def test_a_manual_run_is_not_blocked_and_does_not_count(world):
    scheduler = await world.start(poller(lambda: None, "1h"))
    await world.has_runs(1)
    before = await world.status(lambda status: status.next_run_at)
    await world.pass_time(0.1)
    assert (await scheduler.run_now("a.poll")).outcome == "succeeded"
    assert (await world.status()).next_run_at == before.next_run_at


async def test_each_tenant_has_its_own_next_instant(world, gate):
    async def handler(execution):
        if execution.tenant_id == "stuck":
            await gate.hold(execution)

    world.directory += ["stuck", "quick"]
    await world.start(poller(handler, tenancy="per-tenant"))
    runs = await world.has_runs(3)
    assert {(run.tenant_id, run.outcome) for run in runs} == {("quick", "succeeded")}
    assert_waits_after_each(runs)
    assert len(gate.began) == 1


async def test_a_tenant_that_joins_starts_at_once(world):
    await world.start(poller(lambda: None, "1h", tenancy="per-tenant"))
    world.directory.append("first")
    await world.has_runs(1)
    world.directory.append("second")
    assert [run.tenant_id for run in await world.has_runs(2)] == ["first", "second"]


async def test_a_tenant_that_leaves_stops(world, gate):
    async def handler(execution):
        if execution.tenant_id == "leaves":
            await gate.hold(execution)

    world.directory += ["leaves", "stays"]
    await world.start(poller(handler, tenancy="per-tenant"))
    await world.until(lambda: gate.began)
    world.directory.remove("leaves")
    gate.open()
    await world.has_runs(len(world.runs) + 4)
    assert len(gate.began) == 1


async def test_a_bad_tenant_fails_once_an_interval(world):
    world.directory.append("x" * 600)
    await world.start(poller(lambda: None, tenancy="per-tenant"))
    runs = await world.has_runs(2)
    assert {run.error_code for run in runs} == {"INVALID_TENANT"}
    assert runs[1].scheduled_at - runs[0].scheduled_at >= EVERY


async def test_an_instant_that_passed_with_no_worker_runs_however_late(world):
    job = poller(lambda: None, 0.5, late_after=0.05)
    scheduler = await world.start(job)
    await world.has_runs(1)
    await scheduler.stop()
    await world.pass_time(1.2)
    before = len(world.runs)
    await world.start(job)
    assert {run.outcome for run in await world.has_runs(before + 1)} == {"succeeded"}


async def test_a_restart_keeps_the_wait_and_a_shorter_interval_counts_from_the_same_end(world):
    scheduler = await world.start(poller(lambda: None, "1h"))
    (run,) = await world.has_runs(1)
    await scheduler.stop()
    scheduler = await world.start(poller(lambda: None, "2h"))
    await world.status(lambda status: status.next_run_at == run.finished_at + timedelta(hours=2))
    await scheduler.stop()
    assert len(world.runs) == 1
    await world.start(poller(lambda: None))
    assert_waits_after_each(await world.has_runs(3))


async def test_it_keeps_within_starts_at_and_ends_at(world):
    start = world.began + timedelta(days=1)
    ended = world.began - timedelta(days=1)
    over = Job("b.over", slowly, every=EVERY, measured_from="end", ends_at=ended)
    await world.start(poller(slowly, starts_at=start), over)
    await world.status(lambda status: status.next_run_at == start)
    await world.pass_time(0.5)
    assert world.runs == []


async def test_two_failures_in_a_row_are_overdue_and_a_long_run_is_not(world, gate):
    scheduler = await world.start(poller(gate.hold))
    await world.until(lambda: gate.began)
    await world.pass_time(0.6)
    assert not (await world.status()).overdue
    gate.open()
    await world.has_runs(1)
    await scheduler.stop()
    await world.start(poller(fail))
    await world.has_runs(2, outcome="failed")
    await world.status(lambda status: status.overdue)


@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
async def test_with_single_instance_false_each_worker_keeps_its_own_wait(world, tenancy):
    world.directory.append("acme")
    await world.start(poller(slowly, single_instance=False, tenancy=tenancy))
    runs = await world.has_runs(3)
    assert {run.outcome for run in runs} == {"succeeded"}
    # Both times are the worker's estimates of the database's clock, and a slow reply shifts those.
    # Measured from the start, the next instant would come before the run had ended.
    assert_waits_after_each(runs, at_least=timedelta(0))


async def test_two_workers_share_one_lane(world):
    await world.start(poller(lambda: None))
    await world.start(poller(lambda: None))
    assert_waits_after_each(await world.has_runs(4))


async def test_a_directory_that_fails_is_an_error_and_its_lanes_go_on_afterwards(world):
    world.directory.append("acme")
    await world.start(poller(lambda: None, tenancy="per-tenant"))
    await world.has_runs(1)
    world.broken = ConnectionError("down")
    assert "down" in (await world.status(lambda status: status.state == "error")).error
    world.broken = None
    await world.has_runs(len(world.runs) + 2)
    await world.status(lambda status: status.error is None)
