from collections import Counter
from datetime import timedelta

import pytest

from pgsched import Job, Rate, Retry

SLACK = timedelta(milliseconds=10)  # a worker's idea of the clock is a little off


async def nothing():
    pass


async def trigger(world, job="a.job", **counts):
    for tenant, count in counts.items():
        for _ in range(count):
            await world.client.trigger(job, tenant_id=tenant)


async def test_a_quiet_tenant_does_not_wait_behind_a_backlog(world):
    await world.start(Job("a.job", nothing, overlap="allow"), concurrency=1)
    await world.client.pause("a.job", hold=True)
    await trigger(world, busy=8, quiet=1)
    await world.requests_are_planned()
    await world.client.resume("a.job")
    runs = sorted(await world.has_runs(9), key=lambda run: run.started_at)
    assert "quiet" in [run.tenant_id for run in runs[:3]]


async def test_a_tenant_runs_no_more_than_its_limit_and_holds_up_no_other(world, gate):
    await world.start(Job("a.job", gate.hold, overlap="allow", tenant_concurrency=2))
    await trigger(world, busy=5, quiet=1)
    await world.until(lambda: len(gate.began) >= 3)
    await world.pass_time(0.2)
    assert Counter(each.tenant_id for each in gate.began) == {"busy": 2, "quiet": 1}
    gate.open()
    await world.has_runs(6, outcome="succeeded")


async def test_a_higher_priority_gets_the_free_slots_first(world, gate):
    world.directory = ["a", "b"]
    ranks = {"a.low": -1, "b.usual": 0, "c.high": 5}
    jobs = [
        world.daily(name, nothing, tenancy="per-tenant", priority=priority)
        for name, priority in ranks.items()
    ]
    await world.start(*jobs, Job("d.blocker", gate.hold), concurrency=1)
    await world.client.trigger("d.blocker")
    await world.until(lambda: gate.began)
    for name in ranks:
        await world.client.trigger(name)
    await world.requests_are_planned()
    gate.open()
    runs = sorted(await world.has_runs(7), key=lambda run: run.started_at)
    assert [run.job[0] for run in runs] == list("dccbbaa")


def closest(runs, starts):
    """The shortest time that holds one more than so many starts."""
    times = sorted(run.started_at for run in runs)
    return min(late - early for early, late in zip(times, times[starts:], strict=False))


async def test_a_rate_holds_in_any_window_and_counts_retries(world):
    world.directory = list("abcd")
    options = {"tenancy": "per-tenant", "rate": "3/200ms", "retry": Retry(backoff=0)}
    await world.start(world.daily("a.job", lambda e: 1 / (e.attempt - 1), **options), owed=1)
    assert closest(await world.has_runs(8), 3) >= timedelta(milliseconds=200) - SLACK


async def test_jobs_that_share_a_name_keep_to_the_strictest_rate(world):
    world.directory = list("abc")
    rates = {"a.loose": Rate("100/s", name="vendor"), "a.strict": Rate("2/200ms", name="vendor")}
    jobs = [world.daily(name, nothing, tenancy="per-tenant", rate=r) for name, r in rates.items()]
    await world.start(*jobs, owed=1)
    assert closest(await world.has_runs(6), 2) >= timedelta(milliseconds=200) - SLACK


async def test_a_rate_for_each_tenant_holds_up_no_other(world):
    await world.start(Job("a.job", nothing, rate=Rate("2/h", per_tenant=True)))
    await trigger(world, busy=4, quiet=1)
    await world.has_runs(3)
    await world.pass_time(0.2)
    assert Counter(run.tenant_id for run in world.runs) == {"busy": 2, "quiet": 1}


@pytest.mark.parametrize("per_tenant", [False, True])
async def test_what_waits_for_a_rate_starts_when_there_is_room(world, per_tenant):
    await world.start(Job("a.job", nothing, rate=Rate("1/150ms", per_tenant=per_tenant)))
    await trigger(world, acme=3)
    assert closest(await world.has_runs(3), 1) >= timedelta(milliseconds=150) - SLACK
