"""Workers of two versions, side by side and one after the other."""

from datetime import UTC, datetime
from itertools import pairwise

import pytest

from pgsched import Job, JobAborted, Retry
from support import eventually

JOB = "reports.export"
EVEN, ODD = "0/2 * * * * *", "1/2 * * * * *"


async def nothing():
    pass


@pytest.mark.parametrize("watches_for_the_drain", [True, False])
async def test_an_interrupted_export_resumes_without_using_up_an_attempt(
    watches_for_the_drain, start, client, finished
):
    exported = []

    async def export(execution):
        for page in range(execution.progress or 0, 10):
            if (execution.attempt, page) in ((1, 3), (2, 6)):
                await eventually(lambda: watches_for_the_drain and execution.draining)
                raise JobAborted
            if (execution.attempt, page) == (3, 8):
                raise OSError
            exported.append(page)
            await execution.save_progress(page + 1)

    job = Job(JOB, export, retry=Retry(attempts=2, backoff=0))
    options = {"shutdown_grace": 30 if watches_for_the_drain else 0.1, "abort_grace": 0.1}
    old = await start(job, **options)
    request = await client.trigger(JOB)
    for pages in (3, 6):

        async def reached(pages=pages):
            return (await client.get(request)).progress == pages

        await eventually(reached)
        new = await start(job, **options)
        await old.stop()
        old = new
    runs = (await finished(request)).runs
    assert [run.error_code for run in runs] == [*["JOB_ABORTED"] * 2, "UNEXPECTED_ERROR", None]
    assert exported == list(range(10))


async def test_a_deploy_a_restart_and_a_rollback_account_for_each_instant_once(start, db):
    async def in_force(cron):
        """Waits until two instants have run from now on, and checks whose they are."""
        since = db.value("select now()")
        later = "select scheduled_at from pgsched.runs where scheduled_at > %s"
        await eventually(lambda: len(db.column(later, since)) >= 2)
        assert {at.second % 2 for at in db.column(later, since)} == {int(cron[0])}

    async def version(cron):
        return await start(Job(JOB, nothing, cron=cron, overlap="allow"))

    first, _ = await version(EVEN), await version(EVEN)
    await in_force(EVEN)
    new = await version(ODD)
    await first.stop()
    await version(EVEN)
    await in_force(ODD)
    await new.stop()
    await eventually(lambda: db.value("select cron = %s from pgsched.schedules", EVEN))
    await in_force(EVEN)

    end = db.value("select max(scheduled_at) from pgsched.runs")
    await eventually(
        lambda: not db.value("select true from pgsched.occurrences where scheduled_at <= %s", end)
    )
    changes = db.column("select at from pgsched._changes order by at")
    assert len(changes) == 3
    owed = [
        datetime.fromtimestamp(second, UTC)
        for number, (after, until) in enumerate(pairwise([*changes, end]))
        for second in range(int(after.timestamp()) + 1, int(until.timestamp()) + 1)
        if second % 2 == number % 2
    ]
    recorded = (
        "select generate_series(coalesce(missed_from, scheduled_at), scheduled_at, '2 s') at"
        " from pgsched.runs where scheduled_at <= %s order by at"
    )
    assert db.column(recorded, end) == owed


async def test_what_was_due_under_the_old_cron_is_settled_first(declare, start, rewind, client):
    options = {"missed": "run-all", "ends_at": "2024-03-04T00:00Z"}
    await declare(Job(JOB, nothing, cron="0 7 * * *", **options))
    rewind(JOB, datetime(2024, 3, 1, tzinfo=UTC))
    await start(Job(JOB, nothing, cron="0 9 * * *", **options))

    async def three():
        return len(runs := await client.runs(JOB)) == 3 and runs

    ran = [(run.scheduled_at.day, run.scheduled_at.hour) for run in await eventually(three)]
    assert ran == [(3, 7), (2, 7), (1, 7)]


async def test_a_job_that_no_worker_declares_waits_with_its_schedules(
    declare, start, client, finished
):
    await declare(Job(JOB, nothing))
    await start(Job("a.other", nothing))
    await client.schedule(JOB, "k", every="100ms")
    request = await client.trigger(JOB)
    await finished(await client.trigger("a.other"))
    assert ((await client.get(request)).state, await client.runs(JOB)) == ("pending", [])
    await start(Job(JOB, nothing))
    assert (await finished(request)).succeeded == 1
    await eventually(lambda: client.runs(JOB, key="k", outcome="succeeded"))
