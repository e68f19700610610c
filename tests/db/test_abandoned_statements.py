"""The server gives up on a statement after its caller has, and never before."""

import asyncio
import threading

import pytest

from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Statement, just
from pgsched._values.errors import DatabaseError
from support import eventually

LIMIT = Statement("select extract(epoch from current_setting('statement_timeout')::interval) s")()


async def alone(dsn, query, deadline):
    pool = Pool(dsn, 1, "a test")
    try:
        return await pool.fetch(query, deadline)
    finally:
        pool.close()


async def in_a_script(dsn, query, deadline):
    pool = Pool(dsn, 1, "a test")
    try:
        return await pool.run(just(query), deadline)
    finally:
        pool.close()


async def in_a_transaction(dsn, query, deadline):
    pool = Pool(dsn, 1, "a test")
    try:
        async with pool.transaction() as connection:
            await connection.execute("savepoint first")
            await connection.fetch(LIMIT, deadline)
            await connection.execute("rollback to first")
            return await connection.fetch(query, deadline)
    finally:
        pool.close()


async def blocking(dsn, query, deadline):
    connection = BlockingConnection(dsn, "a test", deadline=deadline)
    try:
        return await asyncio.to_thread(connection.fetch, query)
    finally:
        connection.close()


@pytest.fixture(params=["url", "pooled"])
def dsn(request):
    return Dsn.parse(request.getfixturevalue(request.param))


@pytest.mark.parametrize("deadline", [10, 120])
@pytest.mark.parametrize("ask", [alone, in_a_script, in_a_transaction, blocking])
async def test_the_server_allows_twice_the_deadline(dsn, ask, deadline):
    assert (await ask(dsn, LIMIT, deadline))[0]["s"] == 2 * deadline


async def test_a_long_deadline_does_not_stay_on_the_connection(dsn):
    pool = Pool(dsn, 1, "a test")
    await pool.fetch(LIMIT, 120)
    assert (await pool.fetch(LIMIT))[0]["s"] == 20
    async with pool.transaction() as connection:
        assert (await connection.fetch(LIMIT, 60))[0]["s"] == 120
    pool.close()


@pytest.mark.parametrize("ask", [in_a_script, blocking])
async def test_a_statement_that_is_given_up_does_not_run_on(url, db, ask):
    with pytest.raises(DatabaseError):
        await ask(Dsn.parse(url), Statement("select pg_sleep(600)")(), 1)
    busy = """select count(*) from pg_stat_activity
        where datname = current_database() and wait_event = 'PgSleep'"""
    await eventually(lambda: db.value(busy) == 0)


async def test_the_servers_timeout_is_an_outage_if_the_callers_timer_is_late(url, monkeypatch):
    monkeypatch.setattr(threading.Timer, "run", lambda timer: None)  # as when a process thaws
    with pytest.raises(DatabaseError, match="no answer in time") as raised:
        await blocking(Dsn.parse(url), Statement("select pg_sleep(600)")(), 0.5)
    assert is_outage(raised.value)
