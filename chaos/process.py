"""What the rig's applications share. The last release must be able to import it."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import asyncpg
import psycopg

from chaos import clock
from chaos.ledger import Ledger
from chaos.mix import LEASE
from pgsched import Retry, Scheduler, TenantTable

AGAIN = Retry(attempts=4, backoff="100ms", max_backoff="500ms")
IS_RELEASED = "CHAOS_RELEASED" in os.environ
_DIRECTORY = os.environ.get("CHAOS_DIRECTORY")
# An open transaction holds its run, so a frozen one must not stay open for ever.
_BEGIN = "begin isolation level {}; set local idle_in_transaction_session_timeout = '2s'"

if wrong_by := float(os.environ["CHAOS_CLOCK"]):
    clock.shift(wrong_by)
ledger = Ledger(os.environ["CHAOS_LEDGER"])

# Handlers connect as workers do, since the drivers give up at a host whose proxy hangs up.
_package = "pgsched._store" if IS_RELEASED else "pgsched._db"
_connecting = importlib.import_module(f"{_package}.connect")
_dsn = importlib.import_module(f"{_package}.dsn").Dsn.resolve(None)
_idle_async: "list[asyncpg.Connection[Any]]" = []
_idle_sync: list[psycopg.Connection[Any]] = []


def new_scheduler(concurrency: int, table: str | None = _DIRECTORY) -> Scheduler:
    return Scheduler(
        tenants=TenantTable(table) if table else None,
        lease=LEASE,
        concurrency=concurrency,
        poll_interval=0.5,
        shutdown_grace=1,
        start_timeout="5m",
    )


@asynccontextmanager
async def transaction(isolation: str) -> "AsyncIterator[asyncpg.Connection[Any]]":
    if _idle_async:
        connection = _idle_async.pop()
    else:
        connection = await _connecting.connect_async(_dsn, name="app", statement_cache_size=0)
    cutter = asyncio.get_running_loop().call_later(10, connection.terminate)
    try:
        await connection.execute(_BEGIN.format(isolation))
        yield connection
        await connection.execute("commit")
    except BaseException:
        connection.terminate()
        raise
    finally:
        cutter.cancel()
    _idle_async.append(connection)


@contextmanager
def transaction_sync() -> Iterator[psycopg.Connection[Any]]:
    connection = _borrow()
    try:
        connection.execute(_BEGIN.format("read committed").encode())
        yield connection
        connection.execute("commit")
    except BaseException:
        connection.close()
        raise
    _idle_sync.append(connection)


def _borrow() -> psycopg.Connection[Any]:
    with suppress(IndexError):
        return _idle_sync.pop()
    connection: psycopg.Connection[Any] = _connecting.connect_sync(_dsn, name="app")
    return connection
