"""What a rename does to work in flight, to SQL and to the commands."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from pgsched import DeclarationError, Job, Scheduler
from support import Database, eventually, with_parts

OLD, NEW = "billing.charge", "invoicing.charge"
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def nothing():
    pass


def key_of(execution):
    return [execution.job, execution.idempotency_key]


def renamed(handler=nothing, **options):
    return Job(NEW, handler, previous_names=[OLD], **options)


async def test_a_transaction_that_is_open_during_the_rename_still_closes_its_period(
    start, client, finished, url, db
):
    completed, may_commit = asyncio.Event(), asyncio.Event()

    async def charge(execution):
        connection = await asyncpg.connect(url)
        async with connection.transaction():
            await execution.complete(on=connection)
            completed.set()
            await may_commit.wait()
        await connection.close()

    old = await start(Job(OLD, charge, once_per="month"), shutdown_grace=60)
    first = await client.trigger(OLD, scheduled_at=NEW_YEAR)
    await completed.wait()
    await start(renamed(once_per="month"))
    stopping = asyncio.create_task(old.stop())
    second = await client.trigger(NEW, scheduled_at=NEW_YEAR + DAY)
    waiting = "select job from pgsched.occurrences where state = 'waiting'"
    assert await eventually(lambda: db.column(waiting)) == [NEW]
    may_commit.set()
    await stopping
    runs = [(await finished(request)).runs[0] for request in (first, second)]
    assert [(run.job, run.outcome) for run in runs] == [(OLD, "succeeded"), (NEW, "skipped-done")]


async def test_every_sql_call_and_view_knows_the_job_by_both_names(declare, db):
    await declare(Job(OLD, nothing, cron="@daily", once_per="day"))
    await declare(renamed(cron="@daily", once_per="day"))
    for name in (OLD, NEW):
        for call in (
            "schedule(%s, 'kept', cron => '@daily')",
            "schedule(%s, 'gone', cron => '@daily')",
            "unschedule(%s, 'gone')",
            "trigger(%s, period => '2026-01-01')",
            "backfill(%s, '2026-01-01Z', '2026-01-02Z')",
            "rerun(%s, '2026-01-01Z')",
            "reopen(%s, '2026-01-01', everyone => true)",
            "dismiss(%s)",
            "cancel(%s)",
            "resume(%s)",
        ):
            db.execute(f"select pgsched.{call}", name)
    for name in (OLD, NEW):
        db.execute("select pgsched.pause(%s, hold => true)", name)
    assert db.column("select pattern from pgsched.pauses where job = %s", NEW) == [NEW]
    for view, rows in (("schedules", 2), ("job_status", 1), ("backlog", 1)):
        assert (
            db.column(f"select first_name from pgsched.{view} where job = %s", NEW) == [OLD] * rows
        )
    assert db.column("select distinct job from pgsched._requests") == [OLD]
    db.execute("select pgsched.forget(%s)", NEW)
    assert db.column("select job from pgsched.job_status") == []


async def test_jitter_stays_where_it_was(start, declare, rewind, db):
    def delay():
        return db.value("select run_at - scheduled_at from pgsched.occurrences")

    options = {"every": "1h", "jitter": "300d", "missed": "run-once"}
    delays = []
    for job in (Job(OLD, nothing, **options), renamed(**options)):
        scheduler = await start(job)
        rewind(OLD, timedelta(hours=1))
        delays.append(await eventually(delay))
        await scheduler.stop()
        db.execute("delete from pgsched._occurrences")
    assert delays[0] == delays[1]


async def test_retention_covers_the_runs_of_every_name(start, db):
    scheduler = await start(renamed(retention="1s"))
    assert (await scheduler.run_now(NEW)).job == NEW
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == 0)


async def test_an_old_failure_does_not_hide_a_newer_success_under_the_other_name(start, url):
    await (await start(renamed())).run_now(NEW, scheduled_at=NEW_YEAR + DAY)
    old = await start(Job(OLD, lambda: 1 / 0))
    assert (await old.run_now(OLD, scheduled_at=NEW_YEAR)).outcome == "failed"
    assert (await old.describe())[0].failing == 0


async def test_a_forgotten_job_with_no_periods_gives_its_name_up(declare, client):
    await declare(Job(OLD, nothing), Job(NEW, nothing))
    await client.schedule(OLD, "plan", cron="@monthly")
    await client.forget(NEW)
    with pytest.raises(DeclarationError, match=f'Did you mean "{OLD}"'):
        await declare(Job(NEW, nothing, previous_names=["billing.chrage"]))
    await declare(renamed())
    assert [(each.job, each.key) for each in await client.schedules(NEW)] == [(NEW, "plan")]


async def test_a_web_deploy_can_use_the_new_name_before_any_worker_has_it(declare, client, url):
    await declare(Job(OLD, nothing))
    web = Scheduler(url)
    web.register(renamed())
    await web.declare()
    await client.schedule(NEW, "plan", cron="@monthly")
    assert [(each.job, each.key) for each in await client.schedules()] == [(OLD, "plan")]


@pytest.mark.slow
async def test_a_child_process_has_the_new_name_and_the_old_key(start):
    results = []
    for job in (Job(OLD, key_of), renamed(key_of, isolation="process")):
        run = await (await start(job)).run_now(job.name, scheduled_at=NEW_YEAR)
        results.append(run.result)
    assert results[1] == [NEW, results[0][1]]


@pytest.mark.slow
async def test_the_commands_show_one_job_with_one_history(start, client, finished, cli, tmp_path):
    old = await start(Job(OLD, nothing, cron="@daily"))
    await finished(await client.trigger(OLD, scheduled_at=NEW_YEAR))
    await old.stop()
    (tmp_path / "app.py").write_text(
        "from pgsched import Scheduler\nscheduler = Scheduler()\n"
        f"scheduler.job({NEW!r}, previous_names=[{OLD!r}], cron='@daily')(lambda: None)"
    )
    assert cli("diff", "app.py").stdout.startswith(f"renamed  {NEW}: was {OLD};")

    new = await start(renamed(lambda: 1 / 0, cron="@daily"))
    await finished(await client.trigger(NEW, scheduled_at=NEW_YEAR + DAY))
    await new.stop()
    assert cli("diff", "app.py").stdout == "No job would change.\n"
    assert [run["job"] for run in json.loads(cli("runs", OLD, "--json").stdout)] == [NEW, OLD]
    assert "succeeded" in cli("why", NEW, "--at", "2026-01-01").stdout
    assert f"pgsched rerun {NEW}" in cli("why", OLD, "--at", "2026-01-02").stdout
    assert f"pgsched resume {NEW}" in cli("pause", OLD, "--hold").stdout
    health = cli("health", "--strict").stdout
    assert f"{NEW} is failing" in health and f"{NEW} is held" in health and OLD not in health


@pytest.mark.slow
async def test_the_command_forget_spares_a_job_that_is_given_by_its_old_name(declare, client, cli):
    await declare(renamed())
    await client.schedule(NEW, "plan", cron="@monthly")
    refused = cli("forget", OLD)
    assert refused.returncode == 2 and f"pgsched forget {NEW}" in refused.stderr
    assert [each.key for each in await client.schedules()] == ["plan"]
    assert cli("forget", NEW).returncode == 0
    assert await client.schedules() == []


async def test_a_role_that_may_only_read_the_views_sees_the_new_name(declare, db, url, admin_url):
    await declare(renamed(cron="@daily"))
    db.execute("select pgsched.pause(%s, hold => true)", OLD)
    with Database(admin_url) as admin:
        admin.execute(
            """create role reads_names login password 'reads';
            grant usage on schema pgsched to reads_names;
            grant select on pgsched.job_status, pgsched.pauses to reads_names"""
        )
    with Database(with_parts(url, user="reads_names", password="reads")) as reader:
        assert f"the hold on {NEW}" in reader.value("select warning from pgsched.job_status")
        assert reader.column("select pattern from pgsched.pauses") == [NEW]


@pytest.mark.slow
async def test_an_open_alert_stays_open_and_is_resolved_under_the_new_name(start, client, db):
    alerts = []
    old = await start(Job(OLD, lambda: 1 / 0), on_alert=alerts.append)
    await client.trigger(OLD, scheduled_at=NEW_YEAR)
    await eventually(lambda: alerts, 60)
    await start(renamed(), on_alert=alerts.append)
    await old.stop()
    await client.rerun(OLD, NEW_YEAR)
    await eventually(lambda: alerts[-1].resolved_at, 60)
    assert [(alert.id, alert.job) for alert in alerts] == [(alerts[0].id, OLD), (alerts[0].id, NEW)]
