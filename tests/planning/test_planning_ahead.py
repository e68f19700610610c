"""An instant's writing is done before it comes, and nobody can tell."""

import asyncio
import math
from contextlib import suppress
from datetime import timedelta

import pytest

from pgsched import Client, Job, Scheduler
from pgsched._worker import planner
from support import eventually, wait_for

HELD = """select true from pg_stat_activity
    where datname = current_database() and wait_event = 'PgSleep'"""
UNLOCKED = "select job from pgsched._schedules where wake_at is not null for update skip locked"


@pytest.fixture
async def ticking(url, db, monkeypatch):
    """A worker that holds each plan of a.b, so that a test which misses one can catch the next.

    Gives the instant and the database's clock of each start.
    """
    monkeypatch.setattr(planner, "_LEAD", 1.2)
    monkeypatch.setattr(planner, "_CLAIM_LEAD", 1.2)
    scheduler, starts = Scheduler(url), []

    @scheduler.job("a.b", every="2s", missed="run-all")
    async def handler(execution):
        starts.append((execution.scheduled_at, db.value("select clock_timestamp()")))

    async with scheduler:
        yield starts


async def goes_on_with_each_instant_once(db):
    later = "select true from pgsched.runs where scheduled_at > %s"
    now = db.value("select now()")
    await eventually(lambda: db.value(later, now))
    runs = db.rows("select * from pgsched.runs order by scheduled_at")
    first = runs[0]["scheduled_at"]
    assert first - db.value("select created_at from pgsched._schedules") <= timedelta(seconds=2)
    assert [(run["scheduled_at"], run["outcome"], run["attempt"]) for run in runs] == [
        (first + timedelta(seconds=2 * n), "succeeded", 1) for n in range(len(runs))
    ]


async def test_a_held_plan_is_seen_by_nobody_and_nothing_starts_early(ticking, db):
    early = """select from pgsched.occurrences where scheduled_at > clock_timestamp()
        union all select from pgsched.schedules where checkpoint > clock_timestamp()"""
    await eventually(lambda: db.value(HELD))
    assert db.rows(early) == []
    await eventually(lambda: db.value("select count(*) > 1 from pgsched.runs"))
    assert all(instant <= clock for instant, clock in ticking)
    assert db.value("select bool_and(started_at >= scheduled_at) from pgsched.runs")


async def test_a_held_plan_that_is_lost_is_made_again_once(ticking, db):
    await eventually(lambda: db.value(HELD.replace("true", "pg_terminate_backend(pid)")))
    await goes_on_with_each_instant_once(db)


async def test_a_worker_that_stalls_loses_its_held_plan(ticking, db):
    await eventually(lambda: db.value(HELD))
    wait_for(lambda: db.value(UNLOCKED), 10)  # this blocks the worker's event loop
    await goes_on_with_each_instant_once(db)


@pytest.fixture
async def hold(db):
    """Has a stepped worker plan an instant that never comes. The task ends if it gives way."""
    tasks = []

    async def hold(s, seconds):
        tasks.append(asyncio.create_task(s.worker.planner._plan_ahead(s.at(seconds), math.inf)))
        await eventually(lambda: db.value(HELD))
        return tasks[-1]

    yield hold
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_a_lane_that_is_freed_just_before_its_instant_is_not_skipped(stepped, hold, url, db):
    release = asyncio.Event()
    idle = Job("a.idle", lambda: None, every="2m")
    s = await stepped(Job("a.slow", release.wait, every="1m"), idle)
    await s.plan(60)
    await s.claim(60)
    holding = await hold(s, 120)
    assert db.column(UNLOCKED) == ["a.slow"]
    release.set()
    await s.finish()
    async with Client(url) as client:
        await client.pause("a.idle")
    await holding
    await s.tick(120)
    assert s.history("job", "outcome") == [(at, "a.slow", "succeeded") for at in (60, 120)]


@pytest.fixture
async def held(stepped, hold, url):
    """A stepped worker, a client, and the task that holds the plan of the one-offs at 60 s."""
    jobs = [Job(name, lambda: None) for name in ("a.b", "a.witness")]
    s = await stepped(*jobs, Job("a.off", lambda: None, enabled=False))
    async with Client(url) as client:
        for job in ("a.b", "a.witness"):
            await client.schedule(job, "k", at=s.at(60))
        await client.schedule("a.off", "k", every="1m", starts_at=s.at(60), ends_at=s.at(60))
        await s.plan(0)
        yield s, client, await hold(s, 60)


@pytest.mark.parametrize("call", ["pause", "unschedule", "move"])
async def test_a_held_plan_gives_way_to_a_change_asked_for_before_its_instant(held, call):
    s, client, holding = held
    if call == "move":
        await client.schedule("a.b", "k", at=s.at(3600))
    else:
        await getattr(client, call)("a.b", key="k")
    await holding
    await s.tick(60)
    assert s.history("job") == [(60, "a.witness")]


async def test_a_held_plan_gives_way_to_a_deploy(held, stepped):
    s, _, holding = held
    deployed = await stepped(Job("a.off", lambda: None))
    await holding
    await deployed.tick(60)
    await s.tick(60)
    assert sorted(s.history("job")) == [(60, "a.b"), (60, "a.off"), (60, "a.witness")]
