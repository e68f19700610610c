"""Hooks slow only the job whose runs they hear of, and none is dropped without a word."""

import asyncio
import logging
import re
import signal
import time

import pytest

from pgsched import Job
from support import eventually, wait_for

pytestmark = pytest.mark.slow


async def nothing():
    pass


async def waits():
    await asyncio.sleep(0.2)


def blocks():
    time.sleep(0.2)


async def blocks_in_a_coroutine():
    blocks()


def count(db, job, outcome="succeeded"):
    return db.value(
        "select count(*) from pgsched.runs where (job, outcome) = (%s, %s)", job, outcome
    )


def dropped(log):
    return sum(int(n.replace(",", "")) for n in re.findall(r"hook calls for ([\d,]+) runs", log))


@pytest.mark.parametrize("slow", [waits, blocks, blocks_in_a_coroutine])
async def test_a_slow_hook_holds_back_only_its_own_job(start, db, numbered_tenants, slow):
    heard = []

    def hook(run):
        heard.append(run.job)
        return slow() if run.job == "a.large" else None

    numbered_tenants(20_000)
    large, tick = Job("a.large", nothing, tenancy="per-tenant"), Job("a.tick", nothing, every="1s")
    await start(large, tick, on_run=hook)
    db.execute("select pgsched.trigger('a.large')")
    await eventually(lambda: "a.large" in heard)
    before = heard.count("a.tick")
    await eventually(lambda: heard.count("a.tick") >= before + 4)
    backlog = count(db, "a.large") - heard.count("a.large")
    assert 0 < backlog < 2_000
    assert count(db, "a.large") < 20_000  # so the ticks were heard while it was being held back


APP = """
import asyncio, os
from pgsched import Scheduler

async def hook(run):
    await asyncio.sleep(float(os.environ["HOOK_SECONDS"]))
    os.write(1, b"heard\\n")

scheduler = Scheduler(on_run=hook)

@scheduler.job("a.large", tenancy="per-tenant")
async def large():
    pass
"""


@pytest.fixture
def busy_worker(write, worker, db, numbered_tenants):
    def busy_worker(*args, **env):
        write("app.py", APP)
        numbered_tenants(10_000)
        process = worker("app.py", *args, env=env)
        wait_for(lambda: " is running " in process.output, 90)
        db.execute("select pgsched.trigger('a.large')")
        wait_for(lambda: count(db, "a.large") >= 200)
        return process

    return busy_worker


def test_stopping_waits_for_the_hooks(busy_worker, db):
    process = busy_worker(HOOK_SECONDS=0.2)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert (process.output.count("heard\n"), dropped(process.output)) == (count(db, "a.large"), 0)


def test_calls_that_outlast_the_grace_are_counted(busy_worker, db):
    process = busy_worker(HOOK_SECONDS=20, PGSCHED_SHUTDOWN_GRACE=0.5)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert dropped(process.output) > 0
    assert process.output.count("heard\n") + dropped(process.output) == count(db, "a.large")


def test_a_second_signal_ends_the_wait_for_the_hooks(busy_worker, db):
    process = busy_worker(HOOK_SECONDS=25, PGSCHED_SHUTDOWN_GRACE="10m")
    process.signal(signal.SIGTERM)
    wait_for(lambda: "Stopping" in process.output)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert dropped(process.output) > 0


async def test_rows_that_never_started_are_all_heard_of_and_summed_up_in_the_log(
    start, db, client, numbered_tenants, caplog
):
    heard, release = [], asyncio.Event()

    async def hook(run):
        await release.wait()
        heard.append(run.id)

    caplog.set_level(logging.INFO, "pgsched")
    numbered_tenants(20_000)
    scheduler = await start(
        Job("a.large", nothing, tenancy="per-tenant"), on_run=hook, shutdown_grace="2m"
    )
    await client.trigger("a.large")
    live = "select count(*) from pgsched.occurrences"
    await eventually(lambda: db.value(live) + count(db, "a.large") == 20_000)
    db.execute("select pgsched.cancel('a.large')")
    await eventually(lambda: db.value(live) == 0)
    release.set()
    await scheduler.stop()
    assert sorted(heard) == db.column("select id from pgsched.runs order by id")
    lines = re.findall(r": ([\d,]+) cancelled\. ", caplog.text)
    assert 0 < len(lines) <= 5
    assert sum(int(n.replace(",", "")) for n in lines) == count(db, "a.large", "cancelled")


async def test_a_hook_may_run_a_job_and_wait_for_it(start, db, numbered_tenants):
    async def hook(run):
        if run.job == "a.large":
            await scheduler.run_now("a.follow")

    numbered_tenants(60)
    jobs = Job("a.large", nothing, tenancy="per-tenant"), Job("a.follow", nothing, overlap="allow")
    scheduler = await start(*jobs, on_run=hook)
    db.execute("select pgsched.trigger('a.large')")
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == 120)
