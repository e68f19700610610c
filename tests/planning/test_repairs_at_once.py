"""Two repairs of one period, as after a double click, run each instant once."""

import asyncio

import pytest

from pgsched import Job
from support import eventually

JOB = "billing.charge"
PAUSE_AT_COMMIT = """
create function pause() returns trigger language plpgsql as
    'begin perform pg_advisory_xact_lock_shared(1); return null; end';
create constraint trigger pause after insert on pgsched._occurrences initially deferred
    for each row execute function pause();
select pg_advisory_lock(1)"""
WAITING = """select count(*) from pg_stat_activity
    where datname = current_database() and wait_event_type = 'Lock'"""


@pytest.mark.parametrize("overlap", ["skip", "allow"])
@pytest.mark.parametrize("kind", ["backfill", "rerun"])
async def test_two_workers_do_not_both_repair_a_lane(stepped, db, numbered_tenants, kind, overlap):
    numbered_tenants(3)
    job = Job(JOB, lambda: None, every="1m", tenancy="per-tenant", overlap=overlap)
    one, other = await stepped(job), await stepped(job)
    await one.plan(1)
    db.execute(
        """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome, time_zone)
        select %s, id, %s, 'schedule', 'failed', 'UTC' from pgsched.tenants""",
        *(JOB, one.at(-60)),
    )
    for _ in range(2):
        db.execute(f"select pgsched.{kind}(%s, %s, %s)", JOB, one.at(-60), one.at(-59))
    db.execute(PAUSE_AT_COMMIT)
    first = asyncio.create_task(one.plan(2))
    await eventually(lambda: db.value(WAITING) == 1)
    second = asyncio.create_task(other.plan(2))
    await eventually(lambda: second.done() or db.value(WAITING) == 2)
    db.execute("select pg_advisory_unlock(1)")
    await asyncio.gather(first, second)
    await one.plan(3)
    assert db.column("select tenant_id from pgsched.occurrences order by 1") == ["t1", "t2", "t3"]
    assert db.value("select count(*) from pgsched._requests where done_at is null") == 0
