"""Monthly billing is renamed in a rolling deploy, rolled back, and renamed again."""

import json
from datetime import UTC, datetime

import pytest

from pgsched import SyncClient
from support import wait_for

pytestmark = pytest.mark.slow

OLD, NEW = "billing.charge", "invoicing.charge"
TENANTS = 5_000
APP = """
import asyncpg, contextlib, os
from pgsched import Scheduler

@contextlib.asynccontextmanager
async def lifespan():
    global pool
    url = os.environ["PGSCHED_DATABASE_URL"]
    async with asyncpg.create_pool(url, min_size=1, max_size=3) as pool:
        yield

scheduler = Scheduler(lifespan=lifespan, poll_interval=0.2, concurrency=30, retention=None)

@scheduler.job({declaration}, once_per="month", missed="run-all")
async def charge(execution):
    async with pool.acquire() as connection, connection.transaction():
        bill = execution.tenant_id, execution.job
        await connection.execute("insert into bills values ($1, $2)", *bill)
        await execution.complete(on=connection)
"""


@pytest.fixture
def deploy(released, current, url, tmp_path):
    """Starts the last release with the old name, or this version with the new one."""

    def deploy(name):
        declaration = repr(OLD) if name == OLD else f"{NEW!r}, previous_names=[{OLD!r}]"
        file = f"{name.partition('.')[0]}.py"
        (tmp_path / file).write_text(APP.format(declaration=declaration))
        process = (released if name == OLD else current).start(url, "worker", file)
        wait_for(lambda: " is running " in process.output, 90)
        return process

    return deploy


def stop(process):
    process.signal(15)
    assert process.wait() == 0


@pytest.mark.timeout(600)
def test_each_tenant_gets_one_bill_a_month_and_there_is_one_history(deploy, url, db, cli):
    def bills(job="%"):
        return db.value("select count(*) from bills where job like %s", job)

    def wait_for_bills(more, job):
        target = bills(job) + more
        wait_for(lambda: bills(job) >= target, 120)

    def shown_as():
        return db.column("select job from pgsched.job_status")

    db.execute("create table bills (tenant text, job text)")
    month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    old = deploy(OLD)
    with SyncClient(url) as web:
        schedules = [
            {"key": "plan", "tenant_id": f"t{n}", "cron": "@monthly"} for n in range(TENANTS)
        ]
        assert web.schedule_many(OLD, schedules) == TENANTS
        # The month's instant is owed. Only a few are let through at each step of the deploy.
        release = """
            update pgsched._schedules set checkpoint = %s - interval '1 s', wake_at = now()
            where id in (select id from pgsched._schedules where key is not null
                         order by id limit %s offset %s)"""
        db.execute(release, month, 1_000, 0)
        wait_for_bills(1, OLD)

        new = deploy(NEW)
        assert shown_as() == [NEW]
        db.execute(release, month, 2_000, 1_000)
        wait_for_bills(100, NEW)
        wait_for_bills(1, OLD)

        stop(new)
        wait_for(lambda: shown_as() == [OLD])
        db.execute(release, month, 1_000, 3_000)
        wait_for_bills(100, OLD)

        deploy(NEW)
        stop(old)
        db.execute(release, month, 1_000, 4_000)
        wait_for(lambda: bills() >= TENANTS, 240)
        wait_for(lambda: db.value("select count(*) from pgsched.occurrences") == 0, 60)

        # Neither a backfill nor a trigger bills anyone again, whichever name billed them first.
        assert web.backfill(NEW, month, datetime.now(UTC), dry_run=True).occurrences == 0
        for tenant in db.column("select min(tenant) from bills group by job"):
            request = web.trigger(OLD, "plan", tenant_id=tenant, scheduled_at=month)
            (run,) = wait_for(lambda request=request: web.get(request).runs)
            assert (run.job, run.outcome) == (NEW, "skipped-done")
        assert len(web.schedules(OLD, limit=2 * TENANTS)) == TENANTS

    assert db.value("select count(distinct tenant) from bills") == bills() == TENANTS
    ran_as = "select tenant_id, job from pgsched.runs where outcome = 'succeeded'"
    assert db.rows(f"{ran_as} except select tenant, job from bills") == []
    assert db.column("select succeeded from pgsched.instants where job = %s", NEW) == [TENANTS]
    assert db.value("select count(*) from pgsched.periods where job = %s", NEW) == TENANTS
    listed = cli("runs", NEW, "--outcome", "succeeded", "--limit", 2 * TENANTS, "--json")
    assert len(json.loads(listed.stdout)) == TENANTS
    assert cli("health", "--strict").returncode == 0


def test_the_last_release_neither_repeats_later_runs_nor_takes_a_later_name(
    deploy, released, url, db, tmp_path
):
    db.execute("create table bills (tenant text, job text)")
    new = deploy(NEW)
    instant = datetime(2026, 1, 1, tzinfo=UTC)
    with SyncClient(url) as web:
        web.schedule(NEW, "plan", tenant_id="t", cron="@monthly")
        first = web.trigger(NEW, "plan", tenant_id="t", scheduled_at=instant)
        wait_for(lambda: web.get(first).state == "finished")
        stop(new)
        deploy(OLD)
        backfill = web.backfill(OLD, instant, instant.replace(day=2))
        script = f"from pgsched import SyncClient; print(SyncClient().trigger({OLD!r}))"
        later = int(released.script(url, script))
        wait_for(lambda: web.get(later).state == "finished")
        assert web.get(backfill.id).planned is None
        assert "needs a newer pgsched" in web.describe()[0].error

    (tmp_path / "later.py").write_text(APP.format(declaration=repr(NEW)))
    refused = released.start(url, "worker", "later.py")
    assert refused.wait() != 0
    assert f'was first named "{OLD}"' in refused.output
    assert db.column("select job from pgsched.job_status") == [OLD]
