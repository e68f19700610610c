"""Fair sharing, retry, expires_after and missed="run-all"."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from pgsched import Job, Retry
from support import eventually

JOB = "mail.newsletter"


async def nothing():
    pass


async def test_a_job_due_during_a_100_000_tenant_fan_out_gets_the_next_free_slot(start, client, db):
    db.execute("insert into pgsched.tenants select generate_series(1, 100000)")
    started, leave = [], asyncio.Semaphore(0)

    async def hold(execution):
        started.append(execution.job)
        await leave.acquire()

    urgent = ("alerts.page", "zones.sync")  # named before it and after it
    jobs = [Job(JOB, hold, tenancy="per-tenant"), *(Job(name, hold) for name in urgent)]
    await start(*jobs, concurrency=4, abort_grace=0.01)
    await client.trigger(JOB)
    await eventually(lambda: len(started) == 4, 90)
    pending = "select true from pgsched.occurrences where job = %s"
    for name in urgent:
        await client.schedule(name, "now", at=datetime.now(UTC))
        await eventually(lambda name=name: db.value(pending, name))
        for expected in (name, JOB):
            started.clear()
            leave.release()
            assert await eventually(lambda: started) == [expected]
    lanes = "select unfinished + succeeded from pgsched.instants where job = %s"
    await eventually(lambda: db.value(lanes, JOB) == 100_000)


async def test_retries_back_off_and_end_after_the_last_attempt(start, client, finished, db):
    async def send(execution):
        raise OSError if execution.args else ValueError

    await start(Job(JOB, send, retry=Retry(4, backoff=0.1, max_backoff=0.3, on=(OSError,))))
    request = await finished(await client.trigger(JOB, args=True))
    assert [run.will_retry for run in request.runs] == [True, True, True, False]
    for (before, after), least in zip(pairwise(request.runs), (0.1, 0.2, 0.3), strict=True):
        assert after.scheduled_at == before.scheduled_at
        assert (after.started_at - before.started_at).total_seconds() >= least * 0.9
    assert (request.failed, db.value("select failed from pgsched.instants")) == (1, 1)
    assert len((await finished(await client.trigger(JOB))).runs) == 1


async def test_a_timeout_is_retried_and_a_retry_keeps_the_lane_busy(start, client, db):
    async def hang(execution):
        await execution.signal.wait()

    await start(Job(JOB, hang, every="200ms", timeout=0.05, retry=Retry(2, backoff="1h")))
    (failed,) = await eventually(lambda: client.runs(JOB, outcome="failed"))
    assert (failed.error_code, failed.will_retry) == ("JOB_TIMEOUT", True)
    later = failed.finished_at + timedelta(seconds=0.1)
    assert await eventually(lambda: client.runs(JOB, outcome="skipped-overlap", since=later))


async def test_only_expires_after_drops_what_waits_for_a_worker(start, client, finished, db):
    release = asyncio.Event()

    async def hold():
        await release.wait()

    jobs = Job("a.hog", hold), Job(JOB, nothing, expires_after=0.3), Job("a.patient", nothing)
    await start(*jobs, concurrency=1, late_after=1)
    await client.trigger("a.hog")
    await eventually(lambda: db.value("select state = 'running' from pgsched.occurrences"))
    patient = await client.trigger("a.patient")
    (run,) = (await finished(await client.trigger(JOB))).runs
    assert (run.outcome, run.missed_count) == ("missed", 1)
    release.set()
    assert (await finished(patient)).succeeded == 1


async def test_a_retry_does_not_expire(start, client, finished):
    async def send(execution):
        assert execution.attempt == 2

    await start(Job(JOB, send, expires_after=2, retry=Retry(2, backoff=2.2)))
    assert (await finished(await client.trigger(JOB))).succeeded == 1


async def test_run_all_runs_the_last_1_000_in_order_and_counts_the_rest(start, rewind, client, db):
    ran = []

    async def send(execution):
        ran.append((execution.scheduled_at, execution.origin))

    end = datetime(2024, 3, 1, tzinfo=UTC)
    await start(Job(JOB, send, every="1h", ends_at=end, missed="run-all"), retention=None)
    rewind(JOB, end - timedelta(hours=1_200))
    await eventually(lambda: len(ran) == 1_000, 120)
    assert ran == [(end - timedelta(hours=n), "catch-up") for n in reversed(range(1_000))]
    (gap,) = await client.runs(JOB, outcome="missed")
    assert (gap.missed_count, gap.scheduled_at) == (200, end - timedelta(hours=1_000))
