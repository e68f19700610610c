"""An instant's writing is done before it comes, and nobody can tell."""

import asyncio
from datetime import timedelta

import pytest

from pgsched import Client, Job, Scheduler
from pgsched._worker import planner
from support import eventually

HELD = """select true from pg_stat_activity
    where datname = current_database() and wait_event = 'PgSleep'"""


@pytest.fixture(autouse=True)
def long_lead(monkeypatch):
    """Long enough for a test to act while the plan is held."""
    monkeypatch.setattr(planner, "_LEAD", 1.2)
    monkeypatch.setattr(planner, "_CLAIM_LEAD", 1.2)


async def test_a_held_plan_is_seen_by_nobody_and_nothing_starts_early(url, db):
    scheduler, clocks = Scheduler(url), []

    @scheduler.job("a.b", every="2s")
    async def handler(execution):
        clocks.append((execution.scheduled_at, db.value("select clock_timestamp()")))

    early = """select from pgsched.occurrences where scheduled_at > clock_timestamp()
        union all select from pgsched.schedules where checkpoint > clock_timestamp()"""
    async with scheduler:
        await eventually(lambda: db.value(HELD))
        assert db.rows(early) == []
        await eventually(lambda: db.value("select count(*) > 1 from pgsched.runs"))
    assert all(instant <= clock for instant, clock in clocks)
    assert db.value("select bool_and(started_at >= scheduled_at) from pgsched.runs")


async def test_a_lane_that_is_freed_just_before_its_instant_is_not_skipped(url, db):
    scheduler, release = Scheduler(url), asyncio.Event()
    scheduler.register(Job("a.slow", release.wait))
    scheduler.register(Job("a.idle", lambda: None))
    async with scheduler, Client(url) as client:
        await client.trigger("a.slow", key="k")
        await eventually(lambda: db.value("select state = 'running' from pgsched.occurrences"))
        instant = db.value("select now()") + timedelta(seconds=3)
        for job in ("a.slow", "a.idle"):
            await client.schedule(job, "k", at=instant)
        await eventually(lambda: db.value(HELD))
        release.set()
        await eventually(lambda: db.value("select count(*) = 3 from pgsched.runs"))
    assert db.column("select distinct outcome from pgsched.runs") == ["succeeded"]


async def test_a_held_plan_that_is_lost_is_made_again_once(url, db):
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", lambda: None))
    async with scheduler, Client(url) as client:
        await client.schedule("a.b", "k", at=db.value("select now()") + timedelta(seconds=2))
        await eventually(lambda: db.value(HELD.replace("true", "pg_terminate_backend(pid)")))
        await eventually(lambda: db.value("select true from pgsched.runs"))
    assert db.rows("select outcome, attempt from pgsched.runs") == [
        {"outcome": "succeeded", "attempt": 1}
    ]
