"""The traps that the design avoids, each set on purpose."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgsched import Job, RunLost, TenantTable
from support import eventually

JOB = "billing.charge"


async def nothing():
    pass


@pytest.fixture
def other(url):
    """A connection whose transaction stays open until the test ends it."""
    with psycopg.connect(url) as connection:
        yield connection
        connection.rollback()


@pytest.fixture
def goes_on(db):
    """Waits until a lane has succeeded three more times."""

    async def goes_on(job, tenant=None):
        count = (
            "select count(*) from pgsched.runs where job = %s and outcome = 'succeeded'"
            " and tenant_id is not distinct from %s"
        )
        before = db.value(count, job, tenant)
        await eventually(lambda: db.value(count, job, tenant) >= before + 3)

    return goes_on


def strand(db, job):
    """Makes a job's running occurrences those of a worker that is gone."""
    db.execute(
        "update pgsched._occurrences set worker = 'gone' where job = %s and state = 'running'", job
    )


@pytest.mark.parametrize("commits", [True, False])
async def test_a_transaction_left_open_after_complete_blocks_nobody_else(
    commits, start, tenants, other, goes_on, client, db
):
    tenants("careless", "neighbour")
    held = []

    async def charge(execution):
        if execution.tenant_id == "careless" and not held:
            await execution.save_progress(1, on=other)
            await execution.complete(on=other)
            held.append(execution.occurrence_id)

    job = Job(JOB, charge, every="100ms", tenancy="per-tenant", retention="1h")
    await start(job, Job("a.other", nothing, every="100ms"))
    await eventually(lambda: held)
    await goes_on(JOB, "neighbour")
    await client.cancel(JOB)
    await goes_on(JOB, "neighbour")
    await goes_on("a.other")
    assert await client.runs(JOB, tenant_id="careless", outcome="skipped-overlap")

    other.commit() if commits else other.rollback()
    await goes_on(JOB, "careless")
    ending = "select coalesce(error_code, outcome) from pgsched.runs where occurrence_id = %s"
    assert db.column(ending, *held) == ["succeeded" if commits else "COMPLETION_ROLLED_BACK"]


async def test_a_transaction_left_open_after_schedule_blocks_nobody_else(
    start, other, goes_on, client, finished
):
    await start(Job(JOB, nothing))
    for tenant in ("edited", "removed", "neighbour"):
        await client.schedule(JOB, "k", tenant_id=tenant, every="100ms")
    await client.schedule(JOB, "k", tenant_id="edited", every="50ms", on=other)
    await client.schedule(JOB, "k", tenant_id="new", every="50ms", on=other)
    await client.unschedule(JOB, tenant_id="removed", on=other)
    await client.trigger(JOB, on=other)

    await goes_on(JOB, "neighbour")
    await client.schedule(JOB, "k", tenant_id="later", every="100ms")
    assert (await finished(await client.trigger(JOB))).succeeded == 1
    await start(Job(JOB, nothing, jitter="1ms"))  # a deploy
    await goes_on(JOB, "later")
    other.commit()
    await goes_on(JOB, "edited")
    await goes_on(JOB, "new")


async def test_a_removal_does_not_cancel_the_schedule_stored_again_after_it(
    start, other, client, finished
):
    worker = (await start(Job(JOB, nothing)))._worker
    await client.schedule(JOB, "reminder", at=datetime(2100, 1, 1, tzinfo=UTC))
    await asyncio.gather(worker.maintenance.stop(), worker.planner.stop())
    await client.unschedule(JOB, "reminder", on=other)
    await client.schedule(JOB, "reminder", at=datetime.now(UTC), on=other)
    other.commit()
    for loop in (worker.planner, worker.maintenance, worker.planner):
        await loop.step()
    assert [run.outcome for run in await eventually(lambda: client.runs(JOB))] == ["succeeded"]


async def test_a_stale_holder_under_repeatable_read_is_refused(start, other, client, finished, db):
    db.execute("create table ledger (attempt int)")
    other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    executions, release = [], asyncio.Event()

    async def charge(execution):
        executions.append(execution)
        await release.wait()

    await start(Job(JOB, charge))
    request = await client.trigger(JOB)
    await eventually(lambda: executions)
    other.execute("insert into ledger values (1)")  # its snapshot still shows the claim
    strand(db, JOB)
    await eventually(lambda: len(executions) == 2)
    with pytest.raises(RunLost):
        await executions[0].complete(on=other)
    other.commit()
    release.set()
    assert [run.error_code for run in (await finished(request)).runs] == ["WORKER_LOST", None]
    assert db.value("select count(*) from ledger") == 0


async def test_recovery_does_not_requeue_a_success_that_commits_late(
    start, other, client, finished, goes_on, db
):
    attempts = []

    async def charge(execution):
        await execution.complete(on=other)
        attempts.append(execution.attempt)
        await execution.signal.wait()

    await start(Job(JOB, charge), Job("a.other", nothing, every="100ms"))
    request = await client.trigger(JOB)
    await eventually(lambda: attempts)
    strand(db, JOB)
    other.execute("update pgsched.runs set worker = 'gone' where job = %s", [JOB])
    await goes_on("a.other")
    other.commit()
    assert [run.outcome for run in (await finished(request)).runs] == ["succeeded"]
    assert attempts == [1]


async def test_a_waiter_written_while_its_lane_s_run_ends_is_not_stranded(
    start, other, client, finished, db
):
    release = asyncio.Event()

    async def charge():
        await release.wait()

    await start(Job(JOB, charge))
    first = await client.trigger(JOB)
    await eventually(lambda: db.value("select state = 'running' from pgsched.occurrences"))
    # Two waiters from a planner that has yet to commit, which the run's end cannot see.
    other.execute(
        "insert into pgsched._occurrences (job, key, tenant, scheduled_at, run_at, origin,"
        " time_zone, exclusive, state) select %s, '', '', now(), now(), 'manual', 'UTC', true,"
        " 'waiting' from generate_series(1, 2)",
        [JOB],
    )
    release.set()
    await finished(first)
    other.commit()
    await eventually(lambda: db.value("select count(*) = 3 from pgsched.runs"))


async def test_a_lane_runs_one_at_a_time_while_triggers_race_with_its_runs(start, client, db):
    running, most = set(), []

    async def charge(execution):
        running.add(execution.occurrence_id)
        most.append(len(running))
        await asyncio.sleep(0.002)
        running.remove(execution.occurrence_id)

    for _ in range(3):
        await start(Job(JOB, charge))
    for _ in range(100):
        await client.trigger(JOB)
    await eventually(lambda: db.value("select count(*) = 100 from pgsched.runs"))
    assert most == [1] * 100


async def test_concurrency_holds_over_all_workers(start, client, finished, tenants):
    tenants(*map(str, range(200)))
    running, seen, full = set(), [], asyncio.Event()

    async def charge(execution):
        running.add(execution.tenant_id)
        seen.append(len(running))
        if len(running) == 3:
            full.set()
        await full.wait()
        await asyncio.sleep(0.005)
        running.remove(execution.tenant_id)

    for _ in range(4):
        await start(Job(JOB, charge, tenancy="per-tenant", concurrency=3), concurrency=2)
    assert (await finished(await client.trigger(JOB))).succeeded == 200
    assert max(seen) == 3


async def test_an_uncommitted_claim_counts_against_concurrency_and_locks_only_its_share(
    start, other, client, tenants, db
):
    tenants(*map(str, range(10)))
    jobs = [
        Job(name, nothing, tenancy="per-tenant", concurrency=most)
        for name, most in (("a.limited", 2), ("b.free", None), ("c.free", None))
    ]
    worker = (await start(*jobs))._worker
    await worker.claimer.stop()
    for job in jobs:
        await client.trigger(job.name)
    await eventually(lambda: db.value("select count(*) = 30 from pgsched.occurrences"))
    claim = "select job from pgsched._claim(%s, %s, 6, '', null) where id is not null"
    who = worker.membership.id, worker.membership.manifest

    taken = Counter(job for (job,) in other.execute(claim, who))
    assert taken == {"a.limited": 2, "b.free": 2, "c.free": 2}
    assert len(db.column("select id from pgsched._occurrences for update skip locked")) == 24
    assert Counter(db.column(claim, *who)) == {"b.free": 3, "c.free": 3}


async def test_a_locked_directory_holds_up_only_the_jobs_that_read_it(start, other, goes_on, db):
    db.execute("create table shops as select 1 as id")
    job = Job(JOB, nothing, every="200ms", tenancy="per-tenant", missed="run-all")
    await start(job, Job("a.other", nothing, every="100ms"), tenants=TenantTable("shops"))
    await goes_on(JOB, "1")
    # In a thread: the worker, which shares this event loop, may be reading the table.
    await asyncio.to_thread(other.execute, "lock table shops")
    error = "select error from pgsched.job_status where job = %s"
    assert "lock" in await eventually(lambda: db.value(error, JOB))
    checkpoint = "select checkpoint from pgsched.schedules where job = %s"
    stuck = db.value(checkpoint, JOB)
    await goes_on("a.other")
    assert db.value(checkpoint, JOB) == stuck

    other.rollback()
    await goes_on(JOB, "1")
    assert db.value(error, JOB) is None
    next_instant = "select origin from pgsched.runs where job = %s and scheduled_at = %s"
    assert db.column(next_instant, JOB, stuck + timedelta(seconds=0.2)) == ["catch-up"]


async def test_one_bad_zone_fails_only_its_tenant(start, tenants, rewind, client, finished, db):
    tenants("plain", typo="Europe/Pari", sloppy=" europe/paris ")
    options = {"cron": "0 7 * * *", "time_zone": "tenant", "missed": "run-once"}
    await start(Job(JOB, lambda execution: execution.time_zone, tenancy="per-tenant", **options))
    rewind(JOB, timedelta(hours=25))
    ran = "select count(distinct tenant_id) = 3 from pgsched.runs"
    await eventually(lambda: db.value(ran))
    runs = {run.tenant_id: run for run in await client.runs(JOB)}
    assert (runs["plain"].result, runs["sloppy"].result) == ("UTC", "Europe/Paris")
    assert runs["typo"].error_code == "INVALID_TENANT"
    assert 'Did you mean "Europe/Paris"' in runs["typo"].error

    db.execute("update pgsched.tenants set time_zone = 'Europe/Paris' where id = 'typo'")
    (mended,) = (await finished((await client.rerun(JOB, runs["typo"].scheduled_at)).id)).runs
    assert (mended.tenant_id, mended.result) == ("typo", "Europe/Paris")
