"""on=, with every kind of connection."""

import asyncio
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import asyncpg
import django.conf
import django.db
import django.db.transaction
import psycopg
import psycopg2.extras
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from pgsched import (
    Client,
    DeclarationError,
    InvalidRequestError,
    Job,
    RunLost,
    SyncClient,
    TenantTable,
    UnknownJobError,
)
from support import eventually

pytestmark = pytest.mark.filterwarnings("ignore:Accessing the database during app init")

JOB = "billing.charge"
WRITE = "insert into ledger values (1)"
LEDGER = sqlalchemy.Table("ledger", sqlalchemy.MetaData(), sqlalchemy.Column("n"))
DAILY = {"cron": "0 7 * * *", "ends_at": "2025-01-01T00:00Z"}
MARCH = datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 3, tzinfo=UTC)
ODD = "50% of :this $1 'and' \"that\" é"


class Undo(Exception):
    pass


# Each opens a transaction, writes a row of the application's, and gives what on= takes.
@asynccontextmanager
async def asyncpg_connection(url):
    connection = await asyncpg.connect(url)
    try:
        for kind in ("json", "jsonb"):  # as many applications do
            await connection.set_type_codec(kind, encoder=repr, decoder=len, schema="pg_catalog")
        async with connection.transaction():
            await connection.execute(WRITE)
            yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def asyncpg_pool(url):
    pool = asyncpg.create_pool(url, min_size=1)
    async with pool, pool.acquire() as connection, connection.transaction():
        await connection.execute(WRITE)
        yield connection


@asynccontextmanager
async def psycopg_async(url):
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await connection.execute(WRITE)
        yield connection


def sqlalchemy_async(driver, kind):
    @asynccontextmanager
    async def opened(url):
        engine = create_async_engine(url.replace("://", f"+{driver}://", 1))
        try:
            holder = AsyncSession(engine) if "session" in kind else engine.connect()
            async with holder as on, on.begin() as transaction:
                await on.execute(sqlalchemy.text(WRITE))
                yield transaction if "transaction" in kind else on
        finally:
            await engine.dispose()

    return opened


@contextmanager
def psycopg_sync(url):
    with psycopg.connect(url, row_factory=dict_row, options="-c timezone=Asia/Tokyo") as connection:
        connection.execute(WRITE)
        yield connection


@contextmanager
def psycopg_transaction(url):
    with psycopg.connect(url, autocommit=True) as connection, connection.transaction() as on:
        connection.execute(WRITE)
        yield on


@contextmanager
def psycopg2_connection(url):
    connection = psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor)
    with closing(connection), connection:
        connection.cursor().execute(WRITE)
        yield connection


@contextmanager
def sqlalchemy_binds(url):
    """A session with no default engine."""
    engine = sqlalchemy.create_engine(url.replace("://", "+psycopg2://", 1))
    try:
        with Session(binds={LEDGER: engine}) as session, session.begin():
            session.execute(LEDGER.insert().values(n=1))
            yield session
    finally:
        engine.dispose()


def sqlalchemy_sync(kind):
    @contextmanager
    def opened(url):
        engine = sqlalchemy.create_engine(url.replace("://", "+psycopg://", 1))
        try:
            holder = Session(engine) if "session" in kind else engine.connect()
            with holder as on, on.begin() as transaction:
                on.execute(sqlalchemy.text(WRITE))
                yield transaction if "transaction" in kind else on
        finally:
            engine.dispose()

    return opened


@contextmanager
def django_connection(url):
    """Django's default connection in this thread, pointed at the test's database."""
    if not django.conf.settings.configured:
        django.conf.settings.configure(USE_TZ=True)
    parts = urlsplit(url)
    login = {"USER": parts.username, "PASSWORD": parts.password, "NAME": parts.path[1:]}
    where = {"ENGINE": "django.db.backends.postgresql", "HOST": parts.hostname, "PORT": parts.port}
    connection = django.db.ConnectionHandler({"default": login | where})["default"]
    django.db.connections["default"] = connection
    try:
        yield django.db.connection
    finally:
        connection.close()
        del django.db.connections["default"]


@contextmanager
def django_atomic(url):
    with django_connection(url) as connection, django.db.transaction.atomic():
        connection.cursor().execute(WRITE)
        yield connection


HOLDERS = ("connection", "session", "connection-transaction", "session-transaction")
ASYNC = {
    "asyncpg": asyncpg_connection,
    "asyncpg-pool": asyncpg_pool,
    "psycopg-async": psycopg_async,
    **{f"sqlalchemy-asyncpg-{kind}": sqlalchemy_async("asyncpg", kind) for kind in HOLDERS},
    **{f"sqlalchemy-psycopg-{kind}": sqlalchemy_async("psycopg", kind) for kind in HOLDERS[:2]},
}
SYNC = {
    "psycopg": psycopg_sync,
    "psycopg-transaction": psycopg_transaction,
    "psycopg2": psycopg2_connection,
    "sqlalchemy-binds-psycopg2": sqlalchemy_binds,
    "django": django_atomic,
    **{f"sqlalchemy-{kind}": sqlalchemy_sync(kind) for kind in HOLDERS},
}


@pytest.fixture(params=[*ASYNC, *SYNC])
def transact(request, url, db):
    """Makes calls in one transaction of one kind. Each is (object, method, *arguments)."""
    db.execute("create table ledger (n int)")

    def blocking(calls, undo):
        with suppress(Undo), SYNC[request.param](url) as on:
            for target, name, *args in calls:
                target = SyncClient() if isinstance(target, Client) else target
                method = getattr(target, f"{name}_sync", None) or getattr(target, name)
                method(*args, on=on)
            if undo:
                raise Undo

    async def transact(*calls, undo=False):
        if request.param in SYNC:
            return await asyncio.to_thread(blocking, calls, undo)
        with suppress(Undo):
            async with ASYNC[request.param](url) as on:
                for target, name, *args in calls:
                    await getattr(target, name)(*args, on=on)
                if undo:
                    raise Undo

    return transact


async def test_a_run_s_writes_commit_with_the_transaction_or_not_at_all(
    transact, start, client, finished, db
):
    saved, executions = [], []

    async def charge(execution):
        executions.append(execution)
        await transact((execution, "save_progress", ODD))
        await transact((execution, "save_progress", "undone"), undo=True)
        saved.append(db.value("select progress from pgsched.occurrences"))
        await transact((execution, "complete"), undo=execution.args["undo"])
        if not execution.args["undo"]:
            raise OSError("after the commit")

    await start(Job(JOB, charge))
    (undone,) = (await finished(await client.trigger(JOB, args={"undo": True}))).runs
    assert (undone.outcome, undone.error_code) == ("failed", "COMPLETION_ROLLED_BACK")
    (done,) = (await finished(await client.trigger(JOB, args={"undo": False}))).runs
    assert (done.outcome, done.in_transaction) == ("succeeded", True)
    assert saved == [ODD, ODD]

    for call in (("complete",), ("save_progress", 1)):
        with pytest.raises(RunLost):
            await transact((executions[0], *call))
    assert db.value("select count(*) from ledger") == 3


async def test_the_client_s_writes_commit_with_the_transaction_or_not_at_all(transact, declare, db):
    db.execute("create table shops as select * from (values (1, 'a:b'), (2, '5%')) v (id, name)")
    shops = TenantTable("shops", where="name like '%:b' or name = '$x :y'")
    job = Job(JOB, lambda: None, tenancy="per-tenant", **DAILY)
    await declare(job, Job("a.gone", lambda: None), tenants=shops)
    client = Client()  # with on=, it needs no URL
    weekly = {"key": ODD, "tenant_id": ODD, "args": [ODD], "cron": "@weekly"}
    calls = [
        (client, "schedule_many", JOB, [weekly, {"key": "gone", "every": "1h"}]),
        (client, "unschedule", JOB, "gone"),
        (client, "pause", JOB),
        (client, "resume", JOB, ODD),
        (client, "trigger", JOB),
        (client, "backfill", JOB, *MARCH),
        (client, "rerun", JOB, *MARCH),
        (client, "cancel", JOB),
        (client, "forget", "a.gone"),
    ]

    def state():
        return (
            db.column("select array[key, args ->> 0, paused::text] from pgsched.schedules"),
            db.column("select kind from pgsched._requests order by id"),
            db.value("select count(*) from ledger"),
        )

    await transact(*calls, undo=True)
    assert state() == ([[None, None, "false"]], [], 0)
    await transact(*calls)
    schedules, requests, rows = state()
    assert sorted(schedules, key=str) == [[ODD, ODD, "false"], [None, None, "true"]]
    assert (requests, rows) == (["unschedule", "trigger", "backfill", "rerun", *["cancel"] * 2], 1)


async def test_a_connection_outside_a_transaction_is_refused(url, declare, client, db):
    await declare(Job(JOB, lambda: None))
    plain = await asyncpg.connect(url)
    engine = create_async_engine(url.replace("://", "+asyncpg://"), isolation_level="AUTOCOMMIT")
    automatic = await psycopg.AsyncConnection.connect(url, autocommit=True)
    async with automatic, engine.connect() as connection, AsyncSession(engine) as session:
        for on in (plain, automatic, db.connection, connection, session):
            with pytest.raises(InvalidRequestError, match="needs an open transaction"):
                await client.trigger(JOB, on=on)
        with pytest.raises(InvalidRequestError, match="not a pool or an engine"):
            await client.trigger(JOB, on=engine)
        with pytest.raises(InvalidRequestError, match="the call that you await"):
            SyncClient().trigger(JOB, on=plain)
    await plain.close()
    await engine.dispose()

    def in_django():
        with django_connection(url) as on, pytest.raises(InvalidRequestError, match="atomic"):
            SyncClient().trigger(JOB, on=on)

    await asyncio.to_thread(in_django)
    assert db.value("select count(*) from pgsched._requests") == 0


async def test_a_refused_call_leaves_the_transaction_usable(url, declare, db):
    await declare(Job(JOB, lambda: None, min_interval="1h"))
    client = SyncClient()
    with psycopg.connect(url) as on:
        for call in (
            lambda: client.trigger("billing.chrage", on=on),
            lambda: client.schedule(JOB, "k", every="1m", on=on),
            lambda: client.unschedule(JOB, on=on),
            lambda: client.trigger(JOB, args={1j}, on=on),
            lambda: client.trigger(JOB, scheduled_at=datetime(1900, 1, 1, tzinfo=UTC), on=on),
            lambda: client.backfill(JOB, *reversed(MARCH), on=on),
            lambda: client.rerun(JOB, MARCH[0], datetime.max.replace(tzinfo=UTC), on=on),
        ):
            with pytest.raises((UnknownJobError, DeclarationError, InvalidRequestError)):
                call()
        client.schedule(JOB, "k", every="1h", on=on)
    assert db.column("select key from pgsched.schedules") == ["k"]


async def test_a_report_schedule_commits_or_rolls_back_with_the_customer_s_row(
    url, start, client, db
):
    db.execute("create table reports (customer text)")
    await start(Job("reports.send", lambda execution: execution.args))
    for customer in ("undone", "kept"):
        async with await psycopg.AsyncConnection.connect(url) as on:
            await on.execute("insert into reports values (%s)", [customer])
            await client.schedule(
                "reports.send", "sales", tenant_id=customer, args=[customer], every=0.1, on=on
            )
            assert await client.schedules("reports.send") == []
            if customer == "undone":
                await on.rollback()
    await eventually(lambda: db.value("select count(*) > 1 from pgsched.runs"))
    assert db.column("select distinct tenant_id from pgsched.runs") == ["kept"]
    assert db.column("select customer from reports") == ["kept"]


def test_a_session_of_several_databases_is_told_how_to_name_one(url, empty_url):
    other = sqlalchemy.Table("other", sqlalchemy.MetaData())
    engines = [sqlalchemy.create_engine(u.replace("://", "+psycopg://")) for u in (url, empty_url)]
    session = Session(binds=dict(zip((LEDGER, other), engines, strict=True)))
    with session, pytest.raises(InvalidRequestError, match="bind_arguments"):
        SyncClient().trigger(JOB, on=session)
