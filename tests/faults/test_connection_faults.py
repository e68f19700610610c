"""Lost replies, frozen connections and PgBouncer."""

from contextlib import closing

import pytest

from pgsched import Scheduler
from pgsched._db.dsn import Dsn
from pgsched._db.pool import Pool
from pgsched._db.statements import Statement, sql
from pgsched._worker.heartbeat import end_stuck_sessions
from pgsched.testing.contract import JobSchedulerContract
from support import eventually

A_CLAIMED_TRIGGER = b"\0\0\0\x06manual"


class TestThroughPgBouncer(JobSchedulerContract):
    @pytest.fixture(autouse=True)
    def _database(self, pooled, db):
        self.url, self.db = pooled, db

    def make_scheduler(self, tenants):
        self.db.execute("insert into pgsched.tenants (id) select unnest(%s::text[])", list(tenants))
        return Scheduler(self.url)


async def test_a_claim_whose_reply_is_lost_runs_once_as_its_first_attempt(proxy, proxied, db):
    scheduler, attempts = Scheduler(proxied), []
    scheduler.job("t.job", on_crash="fail")(lambda execution: attempts.append(execution.attempt))
    async with scheduler:
        proxy.lose_reply(A_CLAIMED_TRIGGER)
        db.execute("select pgsched.trigger('t.job')")
        await eventually(lambda: db.value("select count(*) from pgsched.runs"))
    assert proxy.replies_lost == 1
    assert attempts == [1]
    assert db.column("select outcome from pgsched.runs") == ["succeeded"]


async def test_an_ending_whose_reply_is_lost_is_recorded_and_announced_once(proxy, proxied, db):
    announced = []
    scheduler = Scheduler(proxied, on_run=announced.append)

    @scheduler.job("t.job")
    async def job():
        proxy.lose_reply(b"the result")
        return "the result"

    async with scheduler:
        db.execute("select pgsched.trigger('t.job')")
        await eventually(lambda: announced)
    assert proxy.replies_lost == 1
    assert [run.outcome for run in announced] == ["succeeded"]
    assert db.column("select result from pgsched.runs") == ["the result"]


async def test_a_frozen_heartbeat_connection_does_not_cost_the_lease(proxy, proxied, db):
    async with Scheduler(proxied, lease=8) as scheduler:
        beating = await eventually(lambda: [x for x in proxy.links if "heartbeat" in x.name])
        proxy.freeze(beating)
        frozen = db.value("select now()")
        renewed = "select seen_at > %s + interval '1 s' from pgsched.workers"
        await eventually(lambda: db.value(renewed, frozen))
        assert scheduler.health().ok


async def test_a_worker_cut_off_aborts_its_run_and_says_that_it_is_unwell(proxy, proxied, db):
    scheduler, seen = Scheduler(proxied, lease=3), []

    @scheduler.job("t.job")
    async def job(execution):
        if execution.attempt == 1:
            proxy.freeze()
            await execution.signal.wait()
            seen.append((execution.signal.reason, scheduler.health().ok))
            proxy.thaw()

    async with scheduler:
        db.execute("select pgsched.trigger('t.job')")
        await eventually(lambda: db.value("select true from pgsched.runs where attempt = 2"))
    assert seen == [("lease-lost", False)]


async def test_behind_a_pooler_a_frozen_worker_cannot_hold_its_locks_for_ever(pooled):
    """There even one statement is a transaction, which stays open until the worker commits."""
    pool = Pool(Dsn.parse(pooled), 1, "test")
    setting = Statement("select current_setting('idle_in_transaction_session_timeout')")
    try:
        ((timeout,),) = await pool.fetch(setting())
    finally:
        pool.close()
    assert timeout != "0"


@pytest.mark.parametrize("name", ["pgsched", "pgsched alerts", "pgsched progress"])
async def test_a_worker_frozen_inside_a_statement_cannot_hold_its_locks_for_ever(url, name):
    frozen = Pool(Dsn.parse(url), 1, name)
    async with frozen.connection() as connection:
        await connection.execute("begin; set local idle_in_transaction_session_timeout = '1s'")
        await connection.fetch(sql("membership/lock_definitions")())
        await connection.raw.prepare("select")  # the server now waits for the other half
        async with Scheduler(url, start_timeout=30):
            await eventually(connection.raw.is_closed)


@pytest.mark.parametrize(
    ("name", "clients_may_take", "is_ended"),
    [
        ("pgsched client", 0.0, True),
        ("pgsched client", 3_600.0, False),
        ("pgsched migrate", 0.0, False),
        ("shop", 0.0, False),
    ],
)
async def test_a_stuck_client_has_longer_and_other_sessions_are_left_alone(
    url, db, name, clients_may_take, is_ended
):
    frozen, heartbeat = Pool(Dsn.parse(url), 1, name), Pool(Dsn.parse(url), 1, "test")
    waits = "select wait_event = 'ClientRead' from pg_stat_activity where pid = %s"
    with closing(frozen), closing(heartbeat):
        async with frozen.connection() as connection:
            await connection.execute("begin")
            await connection.raw.prepare("select")
            await eventually(lambda: db.value(waits, connection.raw.get_server_pid()))
            ended = await heartbeat.fetch(end_stuck_sessions(0.0, clients_may_take))
    assert bool(ended) == is_ended


async def test_a_blocked_event_loop_cannot_wait_for_its_own_workers_lock_for_ever(url, db):
    """The loop blocks while one of its statements is half sent, so only a thread can free it."""
    own = Pool(Dsn.parse(url), 1, "pgsched")
    async with Scheduler(url), own.connection() as connection:
        await connection.execute("begin; lock pgsched.tenants")
        await connection.raw.prepare("select")
        db.execute("set lock_timeout = '30s'")
        db.execute("insert into pgsched.tenants (id) values ('acme')")
        await eventually(connection.raw.is_closed)
    assert db.column("select id from pgsched.tenants") == ["acme"]
