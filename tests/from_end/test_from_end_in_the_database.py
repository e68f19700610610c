"""What only the database can do to a schedule with measured_from="end".

The rules that the scheduler in memory shares are in tests/behaviour/test_measured_from_end.py.
"""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import psycopg
import pytest

from pgsched import DeclarationError, InvalidRequestError, Job
from support import eventually

EVERY, HOUR = timedelta(milliseconds=200), timedelta(hours=1)
QUICK = {"every": EVERY, "measured_from": "end"}
HOURLY = {"every": HOUR, "measured_from": "end"}


def nothing():
    pass


async def until_aborted(execution):
    await execution.signal.wait()
    execution.signal.raise_if_aborted()


@pytest.fixture
def runs(db):
    """Waits for so many rows of the history that meet a condition, and gives them."""

    async def runs(count, where="true"):
        query = f"select * from pgsched.runs where {where} order by id"
        return await eventually(lambda: len(rows := db.rows(query)) >= count and rows)

    return runs


@pytest.fixture
def value(db):
    return lambda query: eventually(lambda: db.value(query))


async def test_stored_schedules_keep_their_own_waits_and_arguments(start, client, runs, value):
    await start(Job("a.poll", lambda execution: execution.args))
    await client.schedule("a.poll", "quick", tenant_id="acme", args={"n": 1}, **QUICK)
    await client.schedule("a.poll", "hourly", **HOURLY)
    quick = await runs(3, "schedule_key = 'quick'")
    assert all(b["scheduled_at"] >= a["finished_at"] + EVERY for a, b in pairwise(quick))
    assert (quick[0]["tenant_id"], quick[0]["result"]) == ("acme", {"n": 1})
    (hourly,) = await runs(1, "schedule_key = 'hourly'")
    due = await value("select next_due_at from pgsched.schedules where key = 'hourly'")
    assert due == hourly["finished_at"] + HOUR


async def test_it_can_be_stored_through_sql(start, db, runs):
    await start(Job("a.poll", nothing))
    db.execute("select pgsched.schedule('a.poll', 'k', every => '0.2 s', measured_from => 'end')")
    first, second, *_ = await runs(2)
    assert second["scheduled_at"] >= first["finished_at"] + EVERY


async def test_the_next_instant_shows_within_bounds_too(start, runs, value):
    await start(Job("a.poll", nothing, ends_at="2200-01-01T00:00Z", **HOURLY))
    (run,) = await runs(1)
    assert await value("select next_due_at from pgsched.schedules") == run["finished_at"] + HOUR


async def test_a_schedule_that_is_stored_again_starts_at_once(start, client, runs):
    await start(Job("a.poll", nothing))
    await client.schedule("a.poll", "k", **HOURLY)
    await runs(1)
    await client.unschedule("a.poll", "k")
    await client.schedule("a.poll", "k", **HOURLY)
    assert [run["outcome"] for run in await runs(2)] == ["succeeded"] * 2


async def test_a_tenants_own_schedule_replaces_its_part_in_the_fan_out(
    start, client, tenants, runs
):
    tenants("own", "other")
    await start(Job("a.poll", nothing, tenancy="per-tenant"))
    await client.schedule("a.poll", "k", tenant_id="own", **HOURLY)
    await client.schedule("a.poll", "k", **QUICK)
    await runs(3, "tenant_id = 'other'")
    assert len(await runs(1, "tenant_id = 'own'")) == 1


async def test_it_goes_on_after_a_cancellation(start, client, runs, value):
    await start(Job("a.poll", until_aborted, **QUICK))
    await value("select count(*) from pgsched.occurrences where state = 'running'")
    await client.cancel("a.poll")
    (run,) = await runs(1)
    assert run["outcome"] == "cancelled"
    assert await value("select scheduled_at from pgsched.occurrences") >= run["finished_at"] + EVERY


async def test_it_goes_on_after_a_cancellation_before_the_start(start, client, runs, value):
    await start(Job("a.poll", nothing, jitter="1d", **QUICK))
    await value("select count(*) from pgsched.occurrences")
    await client.cancel("a.poll")
    (run,) = await runs(1)
    assert await value("select scheduled_at from pgsched.occurrences") >= run["finished_at"] + EVERY


async def test_after_complete_the_wait_begins_when_the_handler_returns(start, url, runs):
    async def handler(execution):
        async with await psycopg.AsyncConnection.connect(url) as connection:
            await execution.complete(on=connection)
        await asyncio.sleep(0.3)

    await start(Job("a.poll", handler, **QUICK))
    first, second, *_ = await runs(2)
    assert first["in_transaction"] and second["outcome"] == "succeeded"
    assert second["scheduled_at"] >= first["finished_at"] + timedelta(seconds=0.3) + EVERY


async def test_a_trigger_runs_in_the_wait_and_does_not_move_it(start, client, runs, value):
    await start(Job("a.poll", nothing, **HOURLY))
    (run,) = await runs(1)
    await client.trigger("a.poll")
    assert (await runs(2))[1]["outcome"] == "succeeded"
    assert await value("select next_due_at from pgsched.schedules") == run["finished_at"] + HOUR


async def test_an_instant_waits_for_a_trigger_that_has_its_lane(start, client, runs, value):
    release = asyncio.Event()

    async def handler():
        await release.wait()

    await start(Job("a.poll", handler))
    await client.trigger("a.poll", key="k")
    await value("select count(*) from pgsched.occurrences where state = 'running'")
    await client.schedule("a.poll", "k", **HOURLY)
    await value("select count(*) from pgsched.occurrences where state = 'waiting'")
    release.set()
    found = [(run["origin"], run["outcome"]) for run in await runs(2)]
    assert found == [("manual", "succeeded"), ("schedule", "succeeded")]


async def test_after_a_pause_it_runs_at_once_and_has_missed_nothing(start, client, db, runs, value):
    await start(Job("a.poll", nothing, **QUICK), Job("a.clock", nothing, **QUICK))
    await runs(1, "job = 'a.poll'")
    await client.pause("a.poll")
    paused = db.value("select now()")
    await runs(4, f"job = 'a.clock' and scheduled_at > '{paused}'")
    assert db.value("select next_due_at from pgsched.schedules where job = 'a.poll'") is None
    resumed = db.value("select now()")
    await client.resume("a.poll")
    first, *_ = await runs(1, f"job = 'a.poll' and scheduled_at > '{paused + EVERY}'")
    assert first["outcome"] == "succeeded" and first["scheduled_at"] > resumed


async def test_a_short_pause_does_not_shorten_the_wait(start, client, runs, value):
    await start(Job("a.poll", nothing, **HOURLY))
    (run,) = await runs(1)
    await client.pause("a.poll")
    await client.resume("a.poll")
    assert await value("select next_due_at from pgsched.schedules") == run["finished_at"] + HOUR


async def test_one_tenant_can_be_paused_and_resumed(start, client, db, tenants, runs):
    await start(Job("a.poll", nothing, tenancy="per-tenant", **QUICK))
    await client.pause("a.poll", tenant_id="paused")
    tenants("paused", "other")
    assert {run["tenant_id"] for run in await runs(3)} == {"other"}
    await client.resume("a.poll", tenant_id="paused")
    await runs(2, "tenant_id = 'paused'")


async def test_a_job_that_is_enabled_again_goes_on(start, declare, runs):
    await declare(Job("a.poll", nothing, enabled=False, **HOURLY))
    await start(Job("a.poll", nothing, **HOURLY))
    assert [run["outcome"] for run in await runs(1)] == ["succeeded"]


async def test_a_schedule_can_change_to_it_and_back(start, client, db, runs):
    await start(Job("a.poll", nothing))
    await client.schedule("a.poll", "k", cron="@yearly")
    await client.schedule("a.poll", "k", **HOURLY)
    await runs(1)
    await client.schedule("a.poll", "k", every=EVERY)
    assert (await runs(2))[1]["scheduled_at"].microsecond % EVERY.microseconds == 0


async def test_a_backfill_is_refused_with_the_reason(start, client, db, finished):
    await start(Job("a.poll", nothing, **HOURLY))
    end = datetime.now(UTC)
    with pytest.raises(InvalidRequestError, match="depends on when the last run ended"):
        await client.backfill("a.poll", end - 3 * HOUR, end)
    id = db.value("select pgsched.backfill('a.poll', now() - interval '3 h', now())")
    error = await eventually(lambda: _error_of(client, id))
    assert "use trigger" in error


async def _error_of(client, id):
    return (await client.get(id)).error


async def test_min_interval_holds(declare, client):
    await declare(Job("a.poll", nothing, min_interval="1m"))
    with pytest.raises(DeclarationError, match="min_interval"):
        await client.schedule("a.poll", "k", **QUICK)


@pytest.mark.parametrize(
    "damage",
    [
        "update pgsched._from_end_lanes set ended_at = null",  # as if the trigger had not fired
        "update pgsched._from_end_lanes set ended_at = now() + interval '1 year'",  # a wrong clock
    ],
)
async def test_a_lane_whose_end_is_lost_or_in_the_future_goes_on(damage, start, db, runs):
    scheduler = await start(Job("a.poll", nothing, **QUICK))
    await runs(1)
    await scheduler.stop()
    assert db.execute(damage) == 1
    before = len(await runs(1))
    await start(Job("a.poll", nothing, **QUICK))
    await runs(before + 2)


async def test_a_run_that_hangs_makes_the_job_overdue(start, db, value):
    await start(Job("a.poll", until_aborted, **QUICK))
    await value("select running from pgsched.job_status")
    assert db.value("select state from pgsched.job_status") == "healthy"
    db.execute("update pgsched._from_end_lanes set overdue_at = overdue_at - interval '61 min'")
    assert db.value("select state from pgsched.job_status") == "overdue"


async def test_a_stored_one_that_no_worker_plans_is_overdue(start, client, db, value):
    scheduler = await start(Job("a.poll", nothing))
    await client.schedule("a.poll", "k", **HOURLY)
    await value("select next_due_at from pgsched.schedules")
    await scheduler.stop()
    an_hour_passes = """update pgsched._schedules set next_due_at = next_due_at - interval '1 h',
                        following_at = following_at - interval '1 h'"""
    db.execute(an_hour_passes)
    assert not db.value("select overdue from pgsched.job_status")
    db.execute(an_hour_passes)
    assert db.value("select overdue from pgsched.job_status")


@pytest.mark.slow
async def test_more_tenants_than_one_transaction_plans_each_start_once(
    start, db, numbered_tenants, value
):
    async def handler():
        pass

    numbered_tenants(6_000)
    await start(Job("a.poll", handler, tenancy="per-tenant", **HOURLY), concurrency=200)
    await value("select count(distinct tenant_id) = 6000 from pgsched.runs")
    assert db.value("select count(*) from pgsched.runs") == 6_000
    assert db.value("select count(*) from pgsched.occurrences") == 0


async def test_why_says_what_the_next_instant_waits_for(start, client, cli, runs, value):
    async def why(job):
        return " ".join((await asyncio.to_thread(cli, "why", job)).stdout.split())

    await start(Job("a.poll", nothing, **HOURLY), Job("a.long", until_aborted, **HOURLY))
    (run,) = await runs(1)
    await value("select sum(running) from pgsched.job_status")
    due = f"{(run['finished_at'] + HOUR).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    assert f"Its next instant is {due}, 1h after its last scheduled run" in await why("a.poll")
    assert "comes 1h after the unfinished run ends" in await why("a.long")
    await client.pause("a.poll")
    assert "pgsched resume a.poll" in await why("a.poll")
