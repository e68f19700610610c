"""Whatever a role or a database has set, pgsched works, or refuses with the fix."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlsplit

import asyncpg
import psycopg
import pytest
import sqlalchemy

from pgsched import (
    Client,
    ConfigurationError,
    DatabaseError,
    Retry,
    Scheduler,
    SyncClient,
    UnknownJobError,
)
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, eventually

SET_UPS = {
    "formats": {
        "DateStyle": "SQL, DMY",
        "IntervalStyle": "iso_8601",
        "TimeZone": "Pacific/Chatham",
        "extra_float_digits": "-15",
        "client_encoding": "LATIN1",
        "bytea_output": "escape",
    },
    "other formats": {
        "DateStyle": "German",
        "IntervalStyle": "sql_standard",
        "TimeZone": "<+0330>-3:30",
        "extra_float_digits": "3",
        "client_encoding": "SQL_ASCII",
    },
    "parsing": {
        "search_path": "",
        "standard_conforming_strings": "off",
        "backslash_quote": "off",
        "array_nulls": "off",
        "transform_null_equals": "on",
        "quote_all_identifiers": "on",
        "check_function_bodies": "off",
        "row_security": "off",
        "exit_on_error": "on",
    },
    "transactions": {
        "default_transaction_isolation": "serializable",
        "default_transaction_deferrable": "on",
        "synchronous_commit": "off",
        "search_path": "pgsched",
    },
    "planning": {
        "enable_indexscan": "off",
        "enable_tidscan": "off",
        "enable_nestloop": "off",
        "plan_cache_mode": "force_generic_plan",
        "jit_above_cost": "1000",
        "work_mem": "64kB",
    },
}
TIMEOUTS = (
    "statement_timeout",
    "lock_timeout",
    "idle_in_transaction_session_timeout",
    "transaction_timeout",
)
NEW_YEAR = datetime(datetime.now(UTC).year + 1, 1, 1, tzinfo=UTC)
JANUARY = datetime(2024, 1, 2, tzinfo=UTC), datetime(2024, 1, 5, tzinfo=UTC)


@pytest.fixture
def url(empty_url):
    return empty_url


@pytest.fixture
def configure(postgres, url):
    """Sets the database's defaults, where this version of PostgreSQL has them."""

    def configure(settings):
        with Database(postgres.url) as admin:
            for name, value in settings.items():
                if admin.value("select current_setting(%s, true)", name) is not None:
                    admin.execute(f"alter database {urlsplit(url).path[1:]} set {name} = '{value}'")

    return configure


@pytest.fixture(params=["direct", "through PgBouncer"])
def address(request, url):
    return url if request.param == "direct" else request.getfixturevalue("pooled")


@pytest.mark.slow
@pytest.mark.parametrize("set_up", SET_UPS)
async def test_migrating_running_and_reading_give_the_same_answers(configure, address, set_up, cli):
    configure(SET_UPS[set_up])
    assert migrate(Dsn.parse(address))
    scheduler = Scheduler(address, poll_interval=0.1)

    @scheduler.job("t.job", cron="0 0 * * *", retry=Retry(2, "10ms"), timeout="90s")
    async def job(execution):
        if execution.attempt == 1:
            await execution.save_progress([0.1, "é\\"])
            raise ValueError("é\\")
        return execution.progress

    began = datetime.now(UTC)
    async with scheduler, Client(address) as client:
        with SyncClient(address) as blocking:
            assert blocking.schedule("t.job", "yearly", cron="0 0 1 1 *")
            request = blocking.backfill("t.job", *JANUARY)
            assert request.occurrences == 3
            await eventually(lambda: blocking.get(request.id).state == "finished", 90)
            runs = blocking.runs("t.job")
            assert runs == await client.runs("t.job")
            assert NEW_YEAR in {row.next_due_at for row in blocking.schedules("t.job")}
    assert {run.scheduled_at for run in runs} == {JANUARY[0] + timedelta(n) for n in range(3)}
    assert [run.result for run in runs if run.outcome == "succeeded"] == [[0.1, "é\\"]] * 3
    assert {run.error for run in runs} == {None, "ValueError: é\\"}
    for run in runs:
        assert began - timedelta(seconds=5) < run.started_at < datetime.now(UTC)
        assert abs(run.finished_at - run.started_at - run.duration) < timedelta(milliseconds=1)
    why = cli("why", "t.job", "--at", "2024-01-03T00:00Z", env={"PGSCHED_DATABASE_URL": address})
    assert "succeeded" in why.stdout, why.stderr


async def test_short_timeouts_end_none_of_pgscheds_statements(configure, url, address):
    with Database(url) as blocker:
        blocker.execute("select")  # this session keeps the ordinary settings
        configure(dict.fromkeys(TIMEOUTS, "250ms"))
        assert migrate(Dsn.parse(address))
        scheduler, began, go = Scheduler(address), asyncio.Event(), asyncio.Event()

        @scheduler.job("t.job")
        async def job(execution):
            began.set()
            await go.wait()
            await execution.save_progress(1)

        async with scheduler, Client(address) as client:
            await client.trigger("t.job")
            await began.wait()
            blocker.execute("begin; lock pgsched._progress, pgsched._requests")
            go.set()
            asked = asyncio.create_task(client.cancel("t.job", "absent"))
            waiting = (
                "select count(*) >= 2 from pg_locks "
                "where not granted and waitstart < clock_timestamp() - interval '0.5 s'"
            )
            await eventually(lambda: blocker.value(waiting))
            blocker.execute("commit")
            await asked
            (run,) = await eventually(lambda: client.runs("t.job"))
    assert (run.outcome, run.error) == ("succeeded", None)


@pytest.mark.slow
async def test_saving_progress_never_meets_a_serialization_failure(configure, address, db):
    configure({"default_transaction_isolation": "serializable"})
    migrate(Dsn.parse(address))
    db.execute("insert into pgsched.tenants (id) select generate_series(1, 90)")

    async def job(execution):
        for step in range(3):
            await execution.save_progress(step)

    one, two, three = (Scheduler(address, concurrency=8, poll_interval=0.05) for _ in range(3))
    for scheduler in (one, two, three):
        scheduler.job("t.job", tenancy="per-tenant")(job)
    async with one, two, three, Client(address) as client:
        await client.trigger("t.job")
        await eventually(lambda: len(db.column("select id from pgsched.runs")) == 90, 90)
    assert db.column("select distinct outcome from pgsched.runs") == ["succeeded"]


def test_a_pooler_gives_others_none_of_pgscheds_settings(configure, url, pooled):
    migrate(Dsn.parse(url))
    configure({"statement_timeout": "77s"})
    with SyncClient(pooled) as client, Database(pooled) as other:
        client.describe()
        assert {other.value("show statement_timeout") for _ in range(5)} == {"77s"}


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("default_transaction_read_only", "on", DatabaseError),
        ("session_replication_role", "replica", ConfigurationError),
    ],
)
async def test_what_cannot_work_is_refused_at_migrate_and_at_start(
    configure, url, name, value, error
):
    migrate(Dsn.parse(url))
    configure({name: value})
    with pytest.raises(error, match=name):
        migrate(Dsn.parse(url))
    with pytest.raises(error, match=name):
        await Scheduler(url, start_timeout=0).start()
    with SyncClient(url) as client:
        assert client.runs() == []


class Callers:
    """A transaction of each library, which commits at the end. Each yields ``on`` and a reader."""

    async def psycopg(url):
        with psycopg.connect(url) as connection:

            async def read(query):
                return connection.execute(query).fetchone()[0]

            yield connection, read

    async def asyncpg(url):
        connection = await asyncpg.connect(url)
        async with connection.transaction():
            yield connection, connection.fetchval
        await connection.close()

    async def sqlalchemy(url):
        engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as connection:

            async def read(query):
                return connection.exec_driver_sql(query).scalar()

            yield connection, read
        engine.dispose()


@pytest.mark.parametrize("library", ["psycopg", "asyncpg", "sqlalchemy"])
async def test_a_callers_connection_works_and_keeps_its_own_settings(url, db, library):
    migrate(Dsn.parse(url))
    settings = SET_UPS["parsing"] | SET_UPS["formats"]
    del settings["client_encoding"], settings["exit_on_error"]
    options = " ".join(f"-c{name}={value.replace(' ', '')}" for name, value in settings.items())
    transaction = asynccontextmanager(getattr(Callers, library))
    own = f"{url}?options={quote(options)}"
    scheduler = Scheduler(url, poll_interval=0.1)

    @scheduler.job("t.job", cron="0 0 * * *")
    async def job(execution):
        async with transaction(own) as (on, _):
            await execution.save_progress("\\", on=on)
            await execution.complete(on=on)

    async with scheduler, Client(url) as client:
        async with transaction(own) as (on, read):
            await client.schedule("t.job", "yearly", cron="0 0 1 1 *", on=on)
            assert (await client.backfill("t.job", *JANUARY, on=on)).instants == 3
            with pytest.raises(UnknownJobError):
                await client.trigger("t.absent", on=on)
            assert await read("show DateStyle") == "SQL, DMY"
            assert await read("show extra_float_digits") == "-15"
        await eventually(lambda: db.value("select count(*) >= 3 from pgsched.runs"))
    assert db.value("select next_due_at from pgsched.schedules where key = 'yearly'") == NEW_YEAR
    assert db.column("select distinct in_transaction from pgsched.runs") == [True]


async def test_a_client_outlives_a_migration_that_adds_a_column(url, db, client):
    migrate(Dsn.parse(url))
    assert await client.runs() == []
    db.execute("alter table pgsched.runs add column later integer")
    assert await client.runs() == []
