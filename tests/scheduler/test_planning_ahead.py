"""An instant's writing is done before it comes, and nobody can tell."""

import asyncio
from datetime import timedelta

import pytest

from pgsched import Client, Job, Scheduler
from pgsched._worker import planner
from support import eventually, wait_for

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


@pytest.fixture
async def held(url, db):
    """A worker that holds the plan of a.b's one-off, and that one-off's instant."""
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", lambda: None))
    scheduler.register(Job("a.witness", lambda: None))
    scheduler.register(Job("a.off", lambda: None, enabled=False))
    async with scheduler, Client(url) as client:
        instant = db.value("select now()") + timedelta(seconds=2)
        for job in ("a.b", "a.off", "a.witness"):
            await client.schedule(job, "k", at=instant)
        await eventually(lambda: db.value(HELD))
        yield client, instant


async def ran_at(db, instant):
    await eventually(lambda: db.value("select true from pgsched.runs where job = 'a.witness'"))
    await eventually(lambda: not db.value("select true from pgsched.occurrences"))
    return db.column("select job from pgsched.runs where scheduled_at = %s order by 1", instant)


@pytest.mark.parametrize("call", ["pause", "unschedule", "move"])
async def test_a_held_plan_gives_way_to_a_change_asked_for_before_its_instant(held, db, call):
    client, instant = held
    if call == "move":
        await client.schedule("a.b", "k", at=instant + timedelta(hours=1))
    else:
        await getattr(client, call)("a.b", key="k")
    assert await ran_at(db, instant) == ["a.witness"]


async def test_a_held_plan_gives_way_to_a_deploy(held, url, db):
    _, instant = held
    deployed = Scheduler(url)
    deployed.register(Job("a.off", lambda: None))
    async with deployed:
        await eventually(lambda: db.value("select true from pgsched.runs where job = 'a.off'"))
        assert await ran_at(db, instant) == ["a.b", "a.off", "a.witness"]


async def test_a_worker_that_stalls_loses_its_held_plan(held, db):
    free = "select true from pgsched._schedules where key = 'k' for update skip locked"
    wait_for(lambda: db.value(free), 10)  # this blocks the worker's event loop
    assert await ran_at(db, held[1]) == ["a.b", "a.witness"]
