"""The application that the rig's workers run."""

import asyncio
import os
import random
import signal
import time
from contextlib import suppress
from typing import Any

import asyncpg
import psycopg

from chaos import clock, sabotage
from chaos.ledger import Ledger
from chaos.mix import (
    BROKEN,
    BYSTANDER,
    FOLLOWER,
    HELD,
    IN_THREAD,
    LEASE,
    PAGED,
    POISON,
    RATE,
    RATED,
    REMEMBERING,
    SUMMARY,
    UPSTREAM,
)
from pgsched import After, JobExecution, Retry, Scheduler, TenantTable
from pgsched._db.connect import connect_async, connect_sync
from pgsched._db.dsn import Dsn

# An open transaction holds its run, so a frozen one must not stay open for ever.
_BEGIN = "begin isolation level {}; set local idle_in_transaction_session_timeout = '2s'"
_WRITE = "insert into public.writes values ({}, {}, {}, {})"
_AGAIN = Retry(attempts=4, backoff="100ms", max_backoff="500ms")

if wrong_by := float(os.environ["CHAOS_CLOCK"]):
    clock.shift(wrong_by)
sabotage.in_worker(removed := os.environ["CHAOS_SABOTAGE"])
ledger = Ledger(os.environ["CHAOS_LEDGER"])
_table = os.environ.get("CHAOS_DIRECTORY")
scheduler = Scheduler(
    tenants=TenantTable(_table) if _table else None,
    lease=LEASE,
    concurrency=300,
    poll_interval=0.5,
    shutdown_grace=1,
    start_timeout="5m",
)
_idle_async: "list[asyncpg.Connection[Any]]" = []
_idle_sync: list[psycopg.Connection[Any]] = []


@scheduler.job("chaos.global", every="1s", missed="run-all")
@scheduler.job("chaos.fan-out", every="1s", tenancy="per-tenant", missed="run-once")
@scheduler.job(PAGED, tenancy="per-tenant", missed="run-once")
@scheduler.job(BYSTANDER)
@scheduler.job(RATED, rate=f"{RATE}/s")
@scheduler.job(FOLLOWER, **sabotage.following(removed, After(UPSTREAM[FOLLOWER])))
@scheduler.job(
    SUMMARY, **sabotage.following(removed, After(UPSTREAM[SUMMARY], even_if_failed=True))
)
async def quick(execution: JobExecution) -> None:
    with ledger.entry(execution):
        await asyncio.sleep(0)


@scheduler.job("chaos.cron", cron="*/2 * * * * *", late_after="1s")
@scheduler.job("chaos.stored", overlap="queue", concurrency=8)
def in_thread(execution: JobExecution) -> None:
    with ledger.entry(execution):
        time.sleep(0.01)


@scheduler.job("chaos.retried", retry=_AGAIN)
@scheduler.job(HELD, retry=_AGAIN, overlap="queue")
async def flaky(execution: JobExecution) -> None:
    with ledger.entry(execution):
        if execution.attempt < 3:
            await execution.save_progress(execution.attempt)
            raise ConnectionError("Not yet.")


@scheduler.job("chaos.slow", overlap="queue", timeout="3s")
async def slow(execution: JobExecution) -> None:
    with ledger.entry(execution):
        await asyncio.sleep(random.uniform(0.5, 3.2))


@scheduler.job(REMEMBERING, remember=True, overlap="queue")
async def remembering(execution: JobExecution) -> dict[str, Any]:
    with ledger.entry(execution):
        await asyncio.sleep(random.uniform(0, 0.5))
    last = execution.last_success
    return {"at": execution.scheduled_at.timestamp(), "saw": last and last.result["at"]}


@scheduler.job(BROKEN, every="2s")
async def broken(execution: JobExecution) -> None:
    with ledger.entry(execution):
        raise RuntimeError("Always.")


@scheduler.job(POISON)
async def poison(execution: JobExecution) -> None:
    with ledger.entry(execution):
        os.kill(os.getpid(), signal.SIGKILL)


@scheduler.job("chaos.once", retry=_AGAIN, overlap="queue")
async def once(e: JobExecution) -> None:
    with ledger.entry(e):
        await asyncio.sleep(random.uniform(0.2, 0.9))
    if _idle_async:
        connection = _idle_async.pop()
    else:
        connection = await connect_async(Dsn.resolve(None), name="app", statement_cache_size=0)
    cutter = asyncio.get_running_loop().call_later(10, connection.terminate)
    try:
        await connection.execute(_BEGIN.format("repeatable read"))
        await connection.execute(_WRITE.format("$1", "$2", "$3", "$4"), *_written(e))
        await e.complete(on=connection)
        await connection.execute("commit")
    except BaseException:
        connection.terminate()
        raise
    finally:
        cutter.cancel()
    _idle_async.append(connection)


@scheduler.job(IN_THREAD, retry=_AGAIN, overlap="queue", timeout="10s")
def once_in_thread(e: JobExecution) -> None:
    """Nothing can cancel a thread, and it ignores the signal: only the fence stops its write."""
    with ledger.entry(e):
        time.sleep(random.uniform(0.6, 0.9))
    connection = _borrow()
    try:
        connection.execute(_BEGIN.format("read committed").encode())
        connection.execute(_WRITE.format(*["%s"] * 4).encode(), _written(e))
        e.complete_sync(on=connection)
        connection.execute("commit")
    except BaseException:
        connection.close()
        raise
    _idle_sync.append(connection)


def _borrow() -> psycopg.Connection[Any]:
    with suppress(IndexError):
        return _idle_sync.pop()
    return connect_sync(Dsn.resolve(None), name="app")


def _written(e: JobExecution) -> tuple[object, ...]:
    return e.job, e.schedule_key, e.scheduled_at, e.attempt
