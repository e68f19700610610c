"""complete(on=) and once_per together."""

import signal
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from pgsched import Job, Retry, RunLost
from support import eventually, wait_for

APP = Path(__file__).with_name("monthly_billing_app.py")
JOB = "billing.charge"


def test_billing_survives_kills_a_new_cron_and_a_backfill(worker, cli, rewind, db):
    db.execute("create table ledger (tenant text, month int)")
    db.execute("insert into pgsched.tenants select generate_series(1, 100)")
    db.execute("select pg_advisory_lock(4)")  # April waits, so there is work until both have died
    workers = [worker(APP), worker(APP)]
    wait_for(lambda: db.value("select workers = 2 from pgsched.job_status"))
    rewind(JOB, datetime(2024, 1, 20, tzinfo=UTC))  # February, March and April are owed
    busy = (
        "select true from pgsched.occurrences o join pgsched.workers w on w.id = o.worker"
        " where w.pid = %s and (select count(*) from ledger) > 20"
    )
    for victim in workers:
        wait_for(lambda pid=victim.pid: db.value(busy, pid))
        victim.signal(signal.SIGKILL)
        victim.wait()
    db.execute("select pg_advisory_unlock(4)")

    new_cron = {"PGSCHED_JOB_BILLING_CHARGE_CRON": "0 0 15 * *"}
    victim = worker(APP, env=new_cron)
    wait_for(lambda: db.value("select cron = '0 0 15 * *' from pgsched.schedules"))
    backfill = ("backfill", JOB, "2024-01-01", "2024-05-01", "--force")
    assert cli(*backfill).returncode == 0
    if db.value("select true from pgsched.occurrences"):
        victim.signal(signal.SIGKILL)
    worker(APP, env=new_cron)
    assert cli(*backfill, "--wait").returncode == 0
    wait_for(lambda: not db.value("select true from pgsched.occurrences"), 60)

    assert db.column("select count(*) from ledger group by tenant, month") == [1] * 400
    ends = set(db.column("select coalesce(error_code, outcome) from pgsched.runs"))
    assert ends == {"succeeded", "skipped-done", "WORKER_LOST"}
    assert db.value("select count(*) from pgsched.runs where outcome = 'succeeded'") == 400


async def test_a_period_stays_done_after_its_history_is_gone(start, client, finished, db):
    keys = []

    async def charge(execution):
        keys.append(execution.idempotency_key)
        assert len(keys) > 1

    await start(Job(JOB, charge, once_per="month", cron="0 0 1 1 *", time_zone="Asia/Tokyo"))

    async def outcome(*when):
        request = await client.trigger(JOB, scheduled_at=datetime(2024, *when, tzinfo=UTC))
        return (await finished(request)).runs[0].outcome

    assert [await outcome(3, 1), await outcome(3, 2)] == ["failed", "succeeded"]
    db.execute("delete from pgsched.runs")
    assert await outcome(3, 31, 14) == "skipped-done"
    assert await outcome(3, 31, 15) == "succeeded"  # April, in Tokyo
    assert keys[0] == keys[1] != keys[2]


async def test_a_rolled_back_completion_leaves_the_period_open_for_the_retry(
    start, client, finished, url
):
    def charge(execution):
        with psycopg.connect(url) as connection:
            execution.complete_sync(on=connection)
            if execution.attempt == 1:
                connection.rollback()

    await start(Job(JOB, charge, once_per="year", retry=Retry(2, backoff=0)))
    runs = (await finished(await client.trigger(JOB))).runs
    assert [run.error_code for run in runs] == ["COMPLETION_ROLLED_BACK", None]


@pytest.mark.parametrize("ending", ["JOB_TIMEOUT", "cancelled"])
async def test_an_aborted_run_cannot_commit_even_if_it_swallows_the_refusal(
    ending, start, client, finished, url, db
):
    db.execute("create table ledger (n int)")
    refused = []

    def charge(execution):
        execution.signal.wait_sync()
        with psycopg.connect(url) as connection:
            connection.execute("insert into ledger values (1)")
            try:
                execution.complete_sync(on=connection)
            except RunLost as error:
                refused.append(error)

    timeout = 0.1 if ending == "JOB_TIMEOUT" else None
    await start(Job(JOB, charge, timeout=timeout), abort_grace=20)
    request = await client.trigger(JOB)
    if ending == "cancelled":
        await eventually(lambda: db.value("select state = 'running' from pgsched.occurrences"))
        await client.cancel(JOB)
    (run,) = (await finished(request)).runs
    assert (run.error_code or run.outcome, len(refused)) == (ending, 1)
    assert db.value("select count(*) from ledger") == 0
