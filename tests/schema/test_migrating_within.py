"""pgsched.migrate(on=), in a transaction of the application's."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import psycopg2
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import pgsched
from pgsched._db.dsn import Dsn
from pgsched._db.schema import SCHEMA_VERSION, migrate
from support import Database, wait_for, with_parts

VERSION = "select version from pgsched._schema"
SETTINGS = "select name, setting from pg_settings order by 1"


def with_driver(module):
    def run(url, commit):
        with closing(module.connect(url)) as connection:
            pgsched.migrate(on=connection)
            connection.commit() if commit else connection.rollback()

    return run


def with_sqlalchemy(driver):
    def run(url, commit):
        address = url.replace("://", f"+{driver}://", 1)
        with sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).connect() as on:
            pgsched.migrate(on=on)
            on.commit() if commit else on.rollback()

    return run


def with_asyncpg(url, commit):
    async def run():
        address = url.replace("://", "+asyncpg://", 1)
        async with create_async_engine(address, poolclass=sqlalchemy.NullPool).connect() as on:
            with pytest.raises(pgsched.InvalidRequestError, match="run_sync"):
                pgsched.migrate(on=on)
            await on.run_sync(lambda on: pgsched.migrate(on=on))
            await (on.commit() if commit else on.rollback())

    asyncio.run(run())


WAYS = {
    "psycopg": with_driver(psycopg),
    "psycopg2": with_driver(psycopg2),
    "sqlalchemy-psycopg": with_sqlalchemy("psycopg"),
    "sqlalchemy-psycopg2": with_sqlalchemy("psycopg2"),
    "sqlalchemy-asyncpg": with_asyncpg,
}


@pytest.fixture
def empty(empty_url):
    with Database(empty_url) as db:
        yield db


@pytest.mark.parametrize("way", WAYS)
def test_it_commits_or_rolls_back_with_the_caller_and_makes_the_usual_schema(way, empty, url, dump):
    WAYS[way](empty.url, commit=False)
    assert empty.value("select to_regnamespace('pgsched')") is None
    WAYS[way](empty.url, commit=True)
    assert dump(empty.url) == dump(url)


def test_it_goes_up_in_steps_and_never_down(guest, empty, url, dump):
    for to, expected in ((1, 1), (1, 1), (2, 2), (1, 2), (None, SCHEMA_VERSION)):
        with empty.connection.transaction() as on:
            pgsched.migrate(on=on, to=to, grant=guest["user"])
        assert empty.value(VERSION) == expected
    migrate(Dsn.parse(url), grant=guest["user"])
    assert dump(empty.url) == dump(url)


def test_the_command_can_take_over_from_it(empty, url, dump):
    with empty.connection.transaction() as on:
        pgsched.migrate(on=on, to=1)
    assert migrate(Dsn.parse(empty.url)) is True
    assert dump(empty.url) == dump(url)


def test_the_callers_settings_neither_hinder_it_nor_change(empty):
    empty.execute("""set lock_timeout = '7s'; set datestyle = 'German, DMY'; set array_nulls = off;
        set search_path = nowhere; set standard_conforming_strings = off""")
    outside = empty.rows(SETTINGS)
    with empty.connection.transaction() as on:
        empty.execute("set transaction isolation level serializable")
        empty.execute("set local statement_timeout = '1min'; set local intervalstyle = iso_8601")
        inside = empty.rows(SETTINGS)
        pgsched.migrate(on=on, to=1)
        pgsched.migrate(on=on)
        # Its first use of PL/pgSQL adds that language's settings.
        assert [row for row in inside if row not in empty.rows(SETTINGS)] == []
    after = empty.rows(SETTINGS)
    assert [row for row in outside if row not in after] == []


@pytest.mark.slow
def test_it_waits_for_a_long_transaction_without_queueing_others_behind_it(empty):
    def upgrade():
        with psycopg.connect(empty.url, options="-c statement_timeout=1s") as on:
            pgsched.migrate(on=on)

    with empty.connection.transaction() as on:
        pgsched.migrate(on=on, to=1)
    resting = """select count(*) from pg_stat_activity
        where wait_event = 'PgSleep' and query_start < now() - interval '1.2 s'"""
    with ThreadPoolExecutor() as threads, psycopg.connect(empty.url) as reader:
        reader.execute("select from pgsched.runs")
        upgrades = [threads.submit(upgrade) for _ in range(2)]
        wait_for(lambda: empty.value(resting))
        empty.execute("set lock_timeout = '5s'; select from pgsched._workers, pgsched.runs")
        assert empty.value(VERSION) == 1
        reader.commit()
        assert [each.result() for each in upgrades] == [None, None]
    assert empty.value(VERSION) == SCHEMA_VERSION


def test_a_schema_in_use_is_not_upgraded_from_an_old_snapshot(empty):
    with empty.connection.transaction() as on:
        pgsched.migrate(on=on, to=1)
    empty.execute("insert into pgsched._jobs (name, digest, definition) values ('a.b', '', '{}')")
    empty.connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    refused = pytest.raises(pgsched.InvalidRequestError, match="under READ COMMITTED")
    with refused, empty.connection.transaction() as on:
        pgsched.migrate(on=on)


@pytest.mark.parametrize("to", [0, SCHEMA_VERSION + 1, "2", True, 1.0])
def test_a_version_that_does_not_exist_is_refused(empty, to):
    with empty.connection.transaction() as on:
        with pytest.raises(pgsched.InvalidRequestError, match=re.escape(f"not {to!r}")):
            pgsched.migrate(on=on, to=to)
        assert empty.value("select to_regnamespace('pgsched')") is None


def test_it_needs_a_transaction_and_the_right_to_create(guest, empty):
    with pytest.raises(pgsched.InvalidRequestError, match="needs an open transaction"):
        pgsched.migrate(on=empty.connection)
    refused = pytest.raises(pgsched.DatabaseError, match="Connect as the owner")
    with refused, psycopg.connect(with_parts(empty.url, **guest)) as on:
        pgsched.migrate(on=on)


def test_the_printed_sql_can_go_in_another_tools_transaction(empty, url, current, psql, dump):
    script = current.cli(None, "migrate", "--sql", "--no-transaction").stdout
    assert psql(empty.url, f"begin; {script} rollback;").returncode == 0
    assert empty.value("select to_regnamespace('pgsched')") is None
    assert psql(empty.url, f"begin; {script} {script} commit;").returncode == 0
    assert dump(empty.url) == dump(url)
