"""Cases in which nothing has failed, and the work is still not done; and one in which it is."""

import pytest

from pgsched import Defer, Job, Skip

IMPORT, RATE, BILL, SUMMARY = "usage.import", "usage.rate", "billing.bill", "billing.summary"
PER_TENANT = {"tenancy": "per-tenant"}


async def nothing():
    pass


async def broken():
    raise ConnectionError


async def seen(execution):
    return [execution.upstream.succeeded, execution.upstream.failed, execution.upstream.skipped]


def chain_below(upstream, between):
    """So many per-tenant followers, and then the summary."""
    names = [upstream, *[RATE, BILL][2 - between :]]
    followers = zip(names[1:], names, strict=False)
    jobs = [Job(name, nothing, after=after, **PER_TENANT) for name, after in followers]
    return [*jobs, Job(SUMMARY, seen, after=names[-1])]


@pytest.mark.slow
@pytest.mark.parametrize("between", [0, 1])
async def test_a_summary_does_not_succeed_when_every_tenant_is_auto_paused(world, between):
    world.directory = ["acme", "globex"]
    upstream = Job(IMPORT, broken, every="1s", pause_after_failures=1, **PER_TENANT)
    await world.start(upstream, *chain_below(IMPORT, between))
    summaries = await world.has_runs(3, SUMMARY)
    assert {run.outcome for run in summaries} == {"skipped-upstream"}


@pytest.mark.parametrize("between", [1, 2])
async def test_a_tenants_skip_further_up_the_chain_does_not_block_the_summary(world, between):
    async def handler(execution):
        if execution.tenant_id == "globex":
            raise Skip("no usage")

    world.directory = ["acme", "globex"]
    upstream = world.daily(IMPORT, handler, **PER_TENANT)
    await world.start(upstream, *chain_below(IMPORT, between), owed=1)
    (summary,) = await world.has_runs(1, SUMMARY)
    assert (summary.outcome, summary.result) == ("succeeded", [1, 0, 1])
    assert [run.tenant_id for run in await world.has_runs(1, BILL, "succeeded")] == ["acme"]


@pytest.mark.parametrize("between", [1, 2])
async def test_a_repair_that_raises_skip_releases_the_summary(world, between):
    async def handler(execution):
        if execution.tenant_id == "globex":
            raise Skip if execution.origin == "rerun" else ConnectionError

    world.directory = ["acme", "globex"]
    upstream = world.daily(IMPORT, handler, **PER_TENANT)
    await world.start(upstream, *chain_below(IMPORT, between), owed=1)
    (blocked,) = await world.has_runs(1, SUMMARY)
    assert blocked.outcome == "skipped-upstream"
    await world.client.rerun(IMPORT, blocked.scheduled_at)
    (summary,) = await world.has_runs(1, SUMMARY, "succeeded")
    assert summary.result == [1, 0, 1]


async def test_a_holiday_of_a_global_job_still_skips_the_summary(world):
    async def holiday():
        raise Skip

    world.directory = ["acme"]
    await world.start(world.daily(IMPORT, holiday), *chain_below(IMPORT, 1), owed=1)
    assert (await world.has_runs(1, SUMMARY))[0].outcome == "skipped-upstream"


@pytest.mark.slow
async def test_deferring_by_nothing_slows_down_to_once_a_second(world):
    async def never_ready():
        raise Defer("0")

    await world.start(world.daily(IMPORT, never_ready), owed=1)
    *_, before, last = (await world.has_runs(12))[:12]
    assert (last.started_at - before.finished_at).total_seconds() >= 0.95
