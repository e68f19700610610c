"""Pauses, limits and followers over long times, and across restarts."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Defer, InvalidRequestError, Job, LastSuccess, Rate, Tenant, Upstream
from pgsched.testing import FixedClock, InMemoryLock, ManualJobScheduler, execution

START = datetime(2026, 3, 1, tzinfo=UTC)
PER_TENANT = {"tenancy": "per-tenant"}


async def nothing():
    pass


@pytest.fixture
def make():
    """Schedulers on one database."""
    shared = {"clock": FixedClock(START), "lock": InMemoryLock(), "checkpoints": {}}

    def make(*jobs, **options):
        manual = ManualJobScheduler(**shared, **options)
        for job in jobs:
            manual.register(job)
        return manual

    return make


def of(manual, job):
    return [run for run in manual.runs if run.job == job]


async def test_a_month_of_rounds_has_one_follower_a_day_across_a_clock_change(make):
    tenants = [Tenant("tokyo", "Asia/Tokyo"), Tenant("york", "America/New_York")]
    local = {"cron": "0 23 * * *", "time_zone": "tenant", **PER_TENANT}
    jobs = [
        Job("c.mail", nothing, after="b.summary", **PER_TENANT),
        Job("b.summary", lambda e: e.upstream.succeeded, after="a.import", once_per="day"),
        Job("a.import", nothing, **local),
    ]
    async with make(*jobs, tenants=tenants) as manual:
        await manual.advance("30d12h")
        first, *summaries = of(manual, "b.summary")
        assert (first.period, first.outcome) == ("2026-02-28", "skipped-upstream")  # began in it
        assert [(r.period, r.result) for r in summaries] == [
            (f"2026-03-{day:02}", 2) for day in range(1, 31)
        ]
        assert Counter(run.scheduled_at.hour for run in summaries) == {4: 7, 3: 23}
        assert Counter(r.outcome for r in of(manual, "c.mail"))["succeeded"] == 60
        assert {status.state for status in await manual.describe()} == {"healthy"}


async def test_a_wait_a_hold_and_a_remembered_result_outlive_a_restart(make):
    def load(execution):
        if execution.attempt == 1:
            raise Defer("10m")
        return execution.last_success.result + 1 if execution.last_success else 1

    jobs = (
        Job("a.import", load, every="1h", remember=True),
        Job("b.bill", nothing, after="a.import"),
    )
    async with make(*jobs) as first:
        await first.advance("2h5m")
        await first.client.pause("b.*", hold=True)
    async with make(*jobs) as second:
        await second.advance("10m")
        assert [(run.job, run.result) for run in second.runs] == [("a.import", 2)]
        await second.client.resume("b.*")
        assert [run.scheduled_at.hour for run in of(second, "b.bill")] == [2]


async def test_a_tenant_that_leaves_is_no_longer_waited_for(make):
    def load(execution):
        if execution.tenant_id == "gone":
            raise Defer("10d")

    jobs = Job("a.import", load, every="1d", **PER_TENANT), Job("b.sum", nothing, after="a.import")
    async with make(*jobs, tenants=["acme", "gone"]) as manual:
        await manual.advance("25h")
        assert of(manual, "b.sum") == []
        manual.tenants.remove("gone")
        await manual.advance(0)
        assert [run.outcome for run in of(manual, "b.sum")] == ["succeeded"]


async def test_after_an_outage_a_follower_takes_the_newest_fifty_instants(make):
    upstream = Job("a.import", nothing, every="1h", missed="run-all")
    async with make(upstream, Job("b.bill", nothing, after="a.import")) as manual:
        await manual.jump("60h")
        missed, *followed = of(manual, "b.bill")
        assert missed.missed_count == 10
        assert [run.outcome for run in followed] == ["succeeded"] * 50


async def test_another_period_waits_behind_a_deferred_run(make):
    def bill(execution):
        if (execution.period, execution.attempt) == ("2026-03-02", 1):
            raise Defer("30h")

    async with make(Job("a.bill", bill, cron="0 0,12 * * *", once_per="day")) as manual:
        await manual.advance("2d11h")
        assert [(run.period[-1], run.outcome) for run in manual.runs[1:]] == [
            ("2", "deferred"),
            ("2", "skipped-overlap"),
            ("2", "succeeded"),
            ("3", "succeeded"),
        ]


async def test_a_paused_lane_stops_after_its_failures_and_the_others_go_on(make):
    job = Job("a.sync", lambda e: 1 / (e.tenant_id == "fine"), every="1h", **PER_TENANT)
    settings = {"a.sync": {"pause_after_failures": 5}}
    async with make(job, tenants=["fine", "revoked"], settings=settings) as manual:
        await manual.advance("1d")
        assert Counter(run.tenant_id for run in manual.runs) == {"fine": 24, "revoked": 5}


async def test_a_paused_poller_waits_and_starts_when_its_pause_ends(make):
    async with make(Job("a.poll", nothing, every="1h", measured_from="end")) as manual:
        await manual.client.pause("a.poll", until=START + timedelta(hours=5, minutes=30))
        await manual.advance("7h")
        assert [f"{run.started_at:%H:%M}" for run in manual.runs] == ["00:00", "05:30", "06:30"]


async def test_a_handler_and_a_hook_may_call_the_client(make):
    async def sync(execution):
        await manual.client.pause("a.sync", tenant_id=execution.tenant_id)

    async def on_run(run):
        if run.job == "a.sync":
            await manual.client.trigger("b.mail", args={"to": run.tenant_id})

    jobs = Job("a.sync", sync, every="1h", **PER_TENANT), Job("b.mail", lambda e: e.args["to"])
    async with make(*jobs, tenants=["acme", "globex"], on_run=on_run) as manual:
        await manual.advance("3h")
        assert sorted(run.result for run in of(manual, "b.mail")) == ["acme", "globex"]
        assert len(of(manual, "a.sync")) == 2


async def test_run_now_waits_for_its_rate_though_nobody_moves_the_clock(make):
    async with make(Job("a.call", nothing, rate="1/h")) as manual:
        first, second = await manual.run_now("a.call"), await manual.run_now("a.call")
        assert second.started_at - first.started_at == timedelta(hours=1)


async def test_a_thousand_tenants_keep_to_a_rate(make):
    job = Job("a.sync", nothing, every="1d", rate=Rate("200/s"), **PER_TENANT)
    jobs = job, Job("b.sum", lambda e: e.upstream.succeeded, after="a.sync")
    async with make(*jobs, tenants=[str(n) for n in range(1000)]) as manual:
        await manual.advance("25h")
        assert list(Counter(r.started_at for r in of(manual, "a.sync")).values()) == [200] * 5
        assert of(manual, "b.sum")[0].result == 1000


async def test_a_request_needs_a_running_scheduler(make):
    with pytest.raises(InvalidRequestError, match="needs a running scheduler"):
        await make(Job("a.job", nothing)).client.trigger("a.job")


async def test_an_execution_for_a_direct_call_has_what_a_handler_reads():
    last, upstream = LastSuccess(START, 7), Upstream(START, 2, 0, 0)
    made = execution(last_success=last, upstream=upstream)
    await made.complete(object(), result={"cursor": 8})
    assert (made.last_success, made.upstream) == (last, upstream)
    assert made.completed_result == {"cursor": 8}
