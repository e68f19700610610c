"""Schedules, pauses, cancellations and deploys that meet one another."""

import asyncio
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgsched import Job
from pgsched._execution import hooks
from support import Database, eventually

JOB = "billing.charge"


async def nothing():
    pass


def outcomes(db):
    return db.column("select concat_ws(' ', tenant_id, outcome) from pgsched.runs order by 1")


async def test_a_tenants_own_schedule_replaces_the_fan_out_of_the_same_key(
    start, client, tenants, finished, db
):
    tenants("a", "b")
    await start(Job(JOB, lambda e: e.args, tenancy="per-tenant", missed="run-all"))
    instant = db.value("select now()") + timedelta(seconds=2)
    await client.schedule(JOB, "monthly", tenant_id="a", at=instant, args="own")
    await client.schedule(JOB, "monthly", at=instant, args="all")
    await eventually(lambda: db.value("select count(next_due_at) = 0 from pgsched.schedules"))
    await eventually(lambda: not db.value("select true from pgsched.occurrences"))
    results = "select tenant_id || (result #>> '{}') from pgsched.runs order by 1"
    assert db.column(results) == ["aown", "ball"]

    period = instant, instant + timedelta(microseconds=1)
    await finished((await client.backfill(JOB, *period, force=True)).id)
    await finished((await client.backfill(JOB, *period, tenant_id="a", force=True)).id)
    assert db.column(results) == ["aown"] * 3 + ["ball"] * 2


@pytest.mark.parametrize(("first", "then"), [("pause", "resume"), ("resume", "pause")])
async def test_a_schedule_stored_while_its_job_is_paused_or_resumed_follows_it(
    start, client, url, db, first, then
):
    await start(Job(JOB, nothing))
    await getattr(client, first)(JOB)
    async with await psycopg.AsyncConnection.connect(url) as own, own.transaction():
        await client.schedule(JOB, "hourly", every="1h", on=own)
        await getattr(client, then)(JOB)
        await client.schedule(JOB, "once", at=db.value("select now()"), on=own)
    paused = "select distinct paused from pgsched.schedules"
    await eventually(lambda: db.column(paused) == [then == "pause"])
    if then == "resume":
        await eventually(lambda: "succeeded" in outcomes(db))


async def test_a_schedule_paused_by_itself_stays_paused_under_a_resumed_job(start, client, db):
    worker = (await start(Job(JOB, nothing)))._worker
    await client.pause(JOB)
    await client.resume(JOB)
    await client.schedule(JOB, "hourly", every="1h")
    await client.pause(JOB, key="hourly")
    await worker.maintenance.step()
    assert db.value("select paused from pgsched.schedules") is True


async def test_a_rollback_revives_the_schedules_that_a_deploy_refused(start, client, db):
    await start(Job(JOB, nothing))
    await client.schedule(JOB, "often", every="200ms")
    strict = await start(Job(JOB, nothing, min_interval="1h"))
    await eventually(lambda: db.value("select error from pgsched.schedules"))
    refused_at = db.value("select now()")
    await strict.stop()
    later = "select true from pgsched.runs where outcome = 'succeeded' and scheduled_at > %s"
    await eventually(lambda: db.value(later, refused_at))
    assert db.value("select error from pgsched.schedules") is None


async def test_removing_a_schedule_accounts_for_what_it_owed(start, declare, client, rewind, db):
    job = Job(JOB, nothing, missed="run-all")
    await declare(job)
    await client.schedule(JOB, "daily", every="1d")
    rewind(JOB, timedelta(days=3))
    assert await client.unschedule(JOB, key="daily") == 1
    assert await client.unschedule(JOB, key="daily") == 0
    await client.schedule(JOB, "daily", every="1d")
    await client.resume(JOB)
    worker = (await start(job))._worker
    await eventually(lambda: outcomes(db))
    assert db.rows("select outcome, missed_count, schedule_key from pgsched.runs") == [
        {"outcome": "missed", "missed_count": 3, "schedule_key": "daily"}
    ]

    async def tidied():
        await worker.retention.step()
        return db.value("select count(*) from pgsched._schedules where key = 'daily'") == 1

    await eventually(tidied)


async def test_an_instant_of_a_replaced_timing_keeps_its_zone(start, declare, client, rewind, db):
    job = Job(JOB, nothing, missed="run-all")
    await declare(job)
    await client.schedule(JOB, "k", cron="0 0 * * *", time_zone="Asia/Tokyo")
    rewind(JOB, timedelta(days=1))
    await client.schedule(JOB, "k", cron="0 0 1 1 *", time_zone="America/Lima")
    await start(job)
    assert await eventually(lambda: db.value("select time_zone from pgsched.runs")) == "Asia/Tokyo"


async def test_cancelling_a_tenant_reaches_a_fan_out_that_is_not_planned_yet(
    start, declare, client, tenants, finished, db
):
    tenants("a", "b")
    job = Job(JOB, nothing, tenancy="per-tenant")
    await declare(job)
    request = await client.trigger(JOB)
    await client.cancel(JOB, tenant_id="a")
    await start(job)
    await finished(request)
    assert outcomes(db) == ["a cancelled", "b succeeded"]


async def test_many_cancellations_are_matched_exactly_and_in_one_pass(declare, db):
    await declare(Job(JOB, nothing))
    db.execute(
        """insert into pgsched._occurrences (
            job, key, tenant, scheduled_at, run_at, exclusive, state, origin, time_zone)
        select %s, k, t, now(), now(), true, 'pending', 'manual', 'UTC'
        from generate_series(1, 30) k, generate_series(1, 30) t""",
        JOB,
    )
    db.execute("select pgsched.cancel(%s, '1', t::text) from generate_series(10, 29) t", JOB)
    db.execute("select pgsched.cancel(%s, '2'), pgsched.cancel(%s, null, '3')", JOB, JOB)
    read = """select sum(pg_stat_get_xact_tuples_returned(indexrelid)) from pg_index
        where indrelid = 'pgsched._occurrences'::regclass"""
    db.execute("begin")
    before = db.value(read)
    assert len(db.value("select pgsched._apply_stops()")) == 20 + 30 + 29
    assert 900 <= db.value(read) - before < 3 * 900
    db.execute("commit")
    assert db.value("select sum(planned) from pgsched._requests") == 79


class Stuck:
    def __init__(self):
        self.asked = asyncio.Event()

    async def tenants(self):
        self.asked.set()
        await asyncio.Event().wait()


async def test_a_stuck_directory_holds_up_no_other_job(start, client, finished, db):
    jobs = Job(JOB, nothing, tenancy="per-tenant"), Job("other.job", nothing, every="1d")
    await start(*jobs, tenants=(directory := Stuck()))
    await client.trigger(JOB)
    await directory.asked.wait()
    await client.cancel(JOB)
    await client.cancel("other.job", key="unrelated")
    now = datetime.now(UTC)
    await finished(await client.trigger("other.job", key="order-1"), 20)
    await finished((await client.backfill("other.job", now - timedelta(days=1), now)).id, 20)
    assert outcomes(db) == ["succeeded", "succeeded"]


async def test_a_hook_that_hangs_does_not_stop_the_runs(start, client, db, monkeypatch, caplog):
    monkeypatch.setattr(hooks, "HOOK_TIMEOUT", 0.5)
    db.execute("insert into pgsched.tenants select generate_series(1, 4500)")
    job = Job(JOB, nothing, tenancy="per-tenant")
    await start(job, on_run=lambda run: asyncio.Event().wait())
    await client.trigger(JOB)
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == 4500)
    await eventually(lambda: "A hook hung" in caplog.text)


def test_every_table_can_be_changed_under_a_publication_for_all_tables(admin_url):
    with Database(admin_url) as admin:
        admin.execute("create publication captured for all tables")
        tables = admin.column("select tablename::text from pg_tables where schemaname = 'pgsched'")
        assert "_marks" in tables
        for table in tables:
            admin.execute(f"delete from pgsched.{table}")
