"""What belongs to one run stays its own: its context, its errors and its lease."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar
from urllib.parse import urlsplit

import psycopg
import pytest

from chaos.proxy import Proxy
from pgsched import Job, Retry, RunLost, Scheduler
from support import eventually, with_parts

caller = ContextVar("caller", default=None)


async def as_caller(name, call, *args):
    async def named():
        caller.set(name)
        return await call(*args)

    return await asyncio.create_task(named())


@pytest.fixture
async def held_open(either):
    """A scheduler that a run_now of the caller "first" keeps open, and what its hooks saw."""
    began, release, heard = asyncio.Event(), asyncio.Event(), []

    async def hold():
        began.set()
        await release.wait()

    scheduler = either.make(
        Job("a.hold", hold),
        Job("a.read", lambda: caller.get(), every="200ms"),
        on_run=[lambda run: heard.append(caller.get())],
    )
    first = asyncio.create_task(as_caller("first", scheduler.run_now, "a.hold"))
    await began.wait()
    yield scheduler, heard
    release.set()
    await first


async def test_overlapping_callers_of_run_now_keep_their_own_context(held_open):
    scheduler, heard = held_open
    assert (await as_caller("second", scheduler.run_now, "a.read")).result == "second"
    assert (await scheduler.run_now("a.read")).result is None
    assert heard == ["second", None]


async def test_scheduled_runs_have_the_context_of_start_whoever_came_first(held_open, either):
    scheduler, heard = held_open
    await as_caller("start", scheduler.start)
    await either.until(lambda: "succeeded" in either.outcomes("a.read"))
    assert {run.result for run in either.runs if run.outcome == "succeeded"} == {"start"}
    assert "first" not in heard


def history(db):
    return db.column("select coalesce(error_code, outcome) from pgsched.runs order by id")


def provoke_serialization_failure(url, connection):
    """Write skew, after which the next write in ``connection`` fails with 40001."""
    connection.execute("set transaction isolation level serializable")
    connection.execute("select count(*) from ledger")
    with psycopg.connect(url) as other:
        other.execute("set transaction isolation level serializable")
        other.execute("select count(*) from ledger")
        connection.execute("insert into ledger values ('mine')")
        other.execute("insert into ledger values ('other')")


@pytest.mark.parametrize("write", ["complete", "complete_sync", "save_progress"])
async def test_an_ordinary_serialization_failure_is_judged_by_retry(start, url, db, write):
    async def charge(execution):
        with psycopg.connect(url) as connection:
            if execution.attempt == 1:
                provoke_serialization_failure(url, connection)
            if write == "complete_sync":
                execution.complete_sync(connection)
            elif write == "complete":
                await execution.complete(connection)
            else:
                await execution.save_progress(1, connection)

    db.execute("create table ledger (entry text)")
    retry = Retry(2, backoff=0, on=psycopg.errors.SerializationFailure)
    await start(Job("a.b", charge, retry=retry))
    db.execute("select pgsched.trigger('a.b')")
    await eventually(lambda: len(history(db)) == 2)
    assert history(db) == ["UNEXPECTED_ERROR", "succeeded"]
    assert f"in {write}" in db.value("select max(traceback) from pgsched.runs")


async def test_a_handler_that_swallows_the_error_of_complete_has_not_succeeded(start, url, db):
    def charge(execution):
        with suppress(psycopg.Error), psycopg.connect(url) as connection:
            provoke_serialization_failure(url, connection)
            execution.complete_sync(connection)

    db.execute("create table ledger (entry text)")
    run = await (await start(Job("a.b", charge))).run_now("a.b")
    assert (run.outcome, run.error_code) == ("failed", "COMPLETION_ROLLED_BACK")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
async def test_a_takeover_since_the_snapshot_is_a_lost_run(start, url, db, level):
    raised = []

    def charge(execution):
        with psycopg.connect(url) as connection:
            connection.execute(f"set transaction isolation level {level}")
            connection.execute("select 1")
            db.execute("update pgsched._occurrences set token = token + 1")
            try:
                execution.complete_sync(connection)
            except Exception as error:
                raised.append(error)
                raise

    await start(Job("a.b", charge, at_startup=True))
    error, *_ = await eventually(lambda: raised)
    assert (type(error), error.__cause__.sqlstate) == (RunLost, "40001")


@pytest.mark.slow
async def test_progress_is_saved_whatever_the_default_isolation(start, url, db, tenants):
    async def export(execution):
        for page in range(5):
            await execution.save_progress(page)

    name = urlsplit(url).path[1:]
    db.execute(f"alter database {name} set default_transaction_isolation = serializable")
    tenants(*map(str, range(60)))
    for _ in range(3):
        await start(Job("a.b", export, tenancy="per-tenant"), concurrency=5)
    db.execute("select pgsched.trigger('a.b')")
    await eventually(lambda: len(history(db)) == 60, 90)
    assert set(history(db)) == {"succeeded"}


@pytest.mark.slow
async def test_losing_the_lease_cuts_short_the_grace_of_an_earlier_abort(postgres, url, db):
    timed_out, cancelled = asyncio.Event(), asyncio.Event()

    async def deaf(execution):
        await execution.signal.wait()
        timed_out.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with Proxy(postgres.port) as proxy:
        proxied = with_parts(url, port=proxy.ports[0]) + "?sslmode=disable"
        scheduler = Scheduler(proxied, lease=3, abort_grace="10m", shutdown_grace=0)
        scheduler.register(Job("a.b", deaf, timeout="100ms", at_startup=True))
        async with scheduler:
            await timed_out.wait()
            proxy.freeze()
            try:
                await eventually(cancelled.is_set)
            finally:
                proxy.thaw()
