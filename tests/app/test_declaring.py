"""Making jobs known before any worker has started."""

from datetime import date

import pytest

from pgsched import (
    Calendar,
    DeclarationError,
    Scheduler,
    SchemaError,
    SyncClient,
    UnknownJobError,
    scheduled,
)
from pgsched.testing import ManualJobScheduler
from support import Database, eventually

JOB = "reports.send"


def reports(url, **options):
    scheduler = Scheduler(url, poll_interval=0.1)
    scheduler.job(JOB, **options)(lambda: "sent")
    return scheduler


async def test_a_schedule_stored_before_the_first_worker_runs_when_it_comes(url, client, db):
    scheduler = reports(url)
    with pytest.raises(UnknownJobError, match="--declare"):
        await client.schedule(JOB, "often", every="1s")
    await scheduler.declare()
    assert await client.schedule(JOB, "often", every="1s")
    assert [(job.state, job.workers) for job in await client.describe()] == [("no worker", 0)]
    async with scheduler:
        await eventually(lambda: db.value("select 1 from pgsched.runs where outcome = 'succeeded'"))


async def test_the_declared_schedule_starts_with_the_first_worker(url, db):
    scheduler = reports(url, every="100ms", missed="run-all")
    scheduler.declare_sync()
    declared_at = db.value("select now()")
    await eventually(lambda: db.value("select now() > %s + interval '0.3 s'", declared_at))
    assert db.value("select overdue from pgsched.job_status") is False
    started_at = db.value("select now()")
    async with scheduler:
        first = await eventually(lambda: db.value("select min(scheduled_at) from pgsched.runs"))
    assert first > started_at


async def test_only_what_no_worker_has_declared_is_replaced(url, client):
    await reports(url, min_interval="1h").declare()
    with pytest.raises(DeclarationError, match="min_interval"):
        await client.schedule(JOB, "often", every="1m")
    await reports(url).declare()
    assert await client.schedule(JOB, "often", every="1m")
    async with reports(url, cron="0 7 * * *"):
        pass
    await reports(url, cron="0 8 * * *").declare()
    assert (await client.describe())[0].schedule.startswith("0 7 ")


async def test_a_forgotten_job_becomes_known_again(url, client):
    await reports(url).declare()
    await client.forget(JOB)
    await reports(url).declare()
    assert await client.schedule(JOB, "daily", cron="0 7 * * *")


def test_calendars_come_too_and_no_class_is_built(url, db):
    @scheduled(JOB)
    class Send:
        def __init__(self, unavailable: Database): ...

        def run(self): ...

    scheduler = Scheduler(url, calendars={"uk": Calendar(holidays=[date(2030, 1, 1)])})
    scheduler.register(Send)
    scheduler.declare_sync()
    with SyncClient(url) as client:
        assert client.schedule(JOB, "working-days", cron="0 9 * * *", calendar="uk")


def test_it_rolls_back_with_the_callers_transaction(db):
    with db.connection.transaction(force_rollback=True) as on:
        reports(None).declare_sync(on=on)
        assert SyncClient().schedule(JOB, "daily", cron="0 7 * * *", on=on)
    assert db.rows("select from pgsched.job_status") == []


def test_it_says_when_there_is_no_schema(empty_url):
    with pytest.raises(SchemaError, match="pgsched migrate"):
        reports(empty_url).declare_sync()


async def test_start_up_code_can_call_it_on_the_scheduler_for_tests():
    manual = ManualJobScheduler.from_scheduler(reports(None))
    await manual.declare()
    assert manual.runs == []
    with pytest.raises(UnknownJobError):
        ManualJobScheduler(settings={"no.such": {"enabled": False}}).declare_sync()


def test_the_command_migrates_the_applications_own_database_and_declares(cli, empty_url, tmp_path):
    assert cli("migrate", "--declare", "app.py").returncode == 2
    (tmp_path / "app.py").write_text(
        f"import pgsched\nscheduler = pgsched.Scheduler({empty_url!r})\n"
        f"scheduler.job({JOB!r})(lambda: None)"
    )
    done = cli("migrate", "--declare", "app.py")
    assert done.returncode == 0, done.stderr
    with Database(empty_url) as db:
        assert db.column("select job from pgsched.job_status") == [JOB]
    assert "cannot go with --sql" in cli("migrate", "--sql", "--declare", "app.py").stderr
