"""Handlers that take every connection of the pool that their worker uses too."""

import asyncio
import logging

import asyncpg
import pytest

from pgsched import ConfigurationError, Scheduler
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import eventually

TENANTS = 45  # the pool has 30 connections
OUTCOMES = "select coalesce(error_code, outcome), count(*) from pgsched.runs group by 1"


class Hogs:
    """Each run keeps a connection of the pool until ``release`` is set."""

    def __init__(self, pooled, db, **options):
        db.execute("insert into pgsched.tenants (id) select generate_series(1, %s)", TENANTS)
        self.db, self.release = db, asyncio.Event()
        self.scheduler = Scheduler(pooled, poll_interval=0.1, **options)

        @self.scheduler.job("t.hog", tenancy="per-tenant")
        async def hog():
            connection = await asyncpg.connect(pooled, statement_cache_size=0)
            try:
                await connection.execute("begin")
                await self.release.wait()
                await connection.execute("commit")
            finally:
                connection.terminate()

    def says(self, text):
        return text in " ".join(self.scheduler.health().problems)

    async def outcomes(self):
        self.release.set()
        succeeded = "select count(*) from pgsched.runs where outcome = 'succeeded'"
        await eventually(lambda: self.db.value(succeeded) == TENANTS, 90)
        return dict(self.db.connection.execute(OUTCOMES).fetchall())


@pytest.mark.slow
async def test_a_starved_worker_loses_its_runs_once_and_then_takes_fewer(pooled, db, caplog):
    caplog.set_level(logging.INFO, "pgsched")
    hogs = Hogs(pooled, db, lease=8)
    async with hogs.scheduler:
        db.execute("select pgsched.trigger('t.hog')")
        await eventually(lambda: hogs.says("heartbeat_database_url"), 60)
        await eventually(lambda: hogs.says("runs at most"), 60)
        then = db.value("select now()")
        beats_go_on = "select seen_at > %s + interval '4 s' from pgsched.workers"
        await eventually(lambda: db.value(beats_go_on, then))
        assert await eventually(lambda: hogs.scheduler.health().running) < 30
        assert await hogs.outcomes() == {"WORKER_LOST": TENANTS, "succeeded": TENANTS}
        await eventually(lambda: hogs.scheduler.health().ok)

        # Work that leaves the pool alone gets its concurrency back.
        @hogs.scheduler.job("t.sleep", tenancy="per-tenant")
        async def sleep():
            await all_in.wait()

        all_in = asyncio.Event()
        await eventually(
            lambda: db.value("select true from pgsched.job_status where job = 't.sleep'")
        )
        db.execute("select pgsched.trigger('t.sleep')")
        await eventually(lambda: hogs.scheduler.health().running == TENANTS, 60)
        all_in.set()
    assert "holds back claims" in caplog.text


@pytest.mark.slow
async def test_a_heartbeat_with_a_direct_address_is_never_starved(pooled, url, db, monkeypatch):
    monkeypatch.setenv("PGSCHED_HEARTBEAT_DATABASE_URL", url)
    hogs = Hogs(pooled, db, lease=6)
    async with hogs.scheduler:
        db.execute("select pgsched.trigger('t.hog')")
        full = "select count(*) >= 30 from pg_stat_activity where state = 'idle in transaction'"
        await eventually(lambda: db.value(full), 60)
        then = db.value("select now()")
        a_lease_later = "select seen_at > %s + interval '6 s' from pgsched.workers"
        await eventually(lambda: db.value(a_lease_later, then))
        assert await hogs.outcomes() == {"succeeded": TENANTS}


@pytest.mark.parametrize("migrated", [False, True])
async def test_a_heartbeat_database_url_of_another_database_is_refused(
    url, empty_url, db, migrated
):
    if migrated:
        migrate(Dsn.parse(empty_url))
    with pytest.raises(ConfigurationError, match="not the database of this worker"):
        await Scheduler(url, heartbeat_database_url=empty_url).start()
    assert db.column("select id from pgsched.workers") == []


async def test_a_mistyped_heartbeat_database_url_is_named_without_its_password(url):
    with pytest.raises(ConfigurationError, match=r"^heartbeat_database_url: ") as raised:
        await Scheduler(url, heartbeat_database_url="mysql://ann:s3cret@127.0.0.1/shop").start()
    assert "s3cret" not in str(raised.value)
