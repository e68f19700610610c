"""The clock of a real PostgreSQL jumps ahead, and is corrected."""

import asyncio
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgsched import Job, Retry
from pgsched._worker.planner import Planner
from support import Database, eventually

pytestmark = pytest.mark.slow

YEAR, DAY, TEN_MINUTES = 366 * 86_400, 86_400, 600


@pytest.fixture
def url(moving_url):
    return moving_url


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(ran):
    async def note(execution):
        ran.append(f"{execution.scheduled_at:%Y-%m-%d %H:%M:%S}")

    return note


@pytest.fixture
def status(db):
    return lambda job="t.job": db.rows("select * from pgsched.job_status where job = %s", job)[0]


@pytest.fixture
def resumed(db):
    """Waits until the correction has been repaired, and the planner has caught up."""

    async def resumed():
        repaired = (
            "select bool_and(warning like '%Schedules have resumed%') from pgsched.job_status"
        )
        await eventually(lambda: db.value(repaired))
        await planned(db)

    return resumed


async def planned(db):
    """Waits until nothing is due."""
    due = """select exists (select from pgsched._schedules where wake_at <= clock_timestamp())
        or exists (select from pgsched.occurrences where run_at <= clock_timestamp())"""
    await eventually(lambda: not db.value(due))


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def outcomes(db):
    return db.column("select outcome from pgsched.runs order by id")


@pytest.mark.parametrize("jump", [YEAR, DAY, TEN_MINUTES])
@pytest.mark.parametrize("single_instance", [True, False])
async def test_a_job_resumes_and_repeats_no_instant(
    start, clock, db, ran, note, status, resumed, caplog, jump, single_instance
):
    await start(Job("t.job", note, every="1s", single_instance=single_instance))
    await eventually(lambda: ran)
    ahead = f"{utc('2031-03-01 06:00') + timedelta(seconds=jump):%Y-%m-%d %H:%M:%S}"
    clock.move(jump)
    await eventually(lambda: sum(instant > ahead for instant in ran) >= 3)
    await eventually(lambda: "jumped ahead" in (status()["warning"] or ""))

    clock.move(-jump)
    await resumed()
    since = len(ran)
    await eventually(lambda: any(instant < ahead for instant in ran[since:]))
    assert status()["last_success_at"] < utc(ahead)
    assert "jumped ahead" not in status()["warning"]
    assert "ran early" in status()["warning"]
    await eventually(lambda: status()["state"] == "healthy")
    await eventually(lambda: "clock was set back" in caplog.text)
    future = "select count(*) from pgsched.runs where outcome = 'missed' and scheduled_at > now()"
    assert db.value(future) == 0

    early = [instant for instant in ran if instant > ahead]
    clock.set(early[0])  # that time really comes
    await eventually(lambda: ran[-1] > early[-1], 60)
    assert len(ran) == len(set(ran))


async def test_with_no_worker_to_repair_it_a_correction_fails_health(
    start, clock, db, note, status, resumed, cli
):
    job = Job("t.job", note, cron="0 7 * * *")
    scheduler = await start(job)
    await planned(db)
    clock.move(YEAR)
    await eventually(lambda: outcomes(db))
    await scheduler.stop()
    clock.move(-YEAR)

    health = await asyncio.to_thread(cli, "health")
    assert health.returncode == 1
    assert "clock was set back" in health.stdout + health.stderr
    await start(job)
    await resumed()
    assert (status()["next_run_at"], status()["state"]) == (utc("2031-03-01 07:00"), "healthy")
    assert outcomes(db) == []


async def test_the_gap_that_a_correction_withdraws_is_not_archived(start, clock, db, note, resumed):
    db.execute("create table old_runs (like pgsched.runs)")
    await start(Job("t.job", note, cron="0 7 * * *"), archive="old_runs", retention=None)
    await planned(db)
    clock.move(YEAR)
    await eventually(lambda: "missed" in outcomes(db))
    clock.move(-YEAR)
    await resumed()
    assert outcomes(db) == []
    assert db.value("select count(*) from old_runs") == 0


async def test_a_jump_between_a_look_and_its_plan_makes_no_instant_punctual(
    start, clock, db, ran, note, monkeypatch
):
    """A worker that is frozen at that point finds the same."""
    plan_ahead, overtaken = Planner._plan_ahead, []

    async def after_a_jump(planner, instant, comes_at):
        if not overtaken:
            overtaken.append(instant)
            clock.move(DAY)
        await plan_ahead(planner, instant, comes_at)

    monkeypatch.setattr(Planner, "_plan_ahead", after_a_jump)
    await start(Job("t.job", note, every="1s"))
    await eventually(lambda: "missed" in outcomes(db) and ran and ran[-1] > "2031-03-02")
    assert f"{overtaken[0]:%Y-%m-%d %H:%M:%S}" not in ran


async def test_each_month_runs_once_even_if_its_instant_came_while_the_clock_was_wrong(
    start, clock, db, ran, note, status, resumed
):
    await start(Job("t.job", note, cron="0 7 1 * *", once_per="month", missed="run-once"))
    await planned(db)
    clock.set("2031-05-20 06:00")
    await eventually(lambda: "succeeded" in outcomes(db))
    clock.set("2031-03-01 09:00")
    await resumed()
    for month in (4, 5, 6):
        clock.set(f"2031-0{month}-01 07:00:01")
        await planned(db)
        assert not status()["overdue"]
    assert ran == [f"2031-0{month}-01 07:00:00" for month in (5, 3, 4, 6)]
    assert outcomes(db) == ["succeeded"] * 3 + ["skipped-done", "succeeded"]


async def test_only_the_tenants_that_ran_early_are_left_out(start, clock, db, tenants, resumed):
    tenants(paris="Europe/Paris")
    options = {"tenancy": "per-tenant", "time_zone": "tenant", "missed": "run-once"}
    await start(Job("t.job", lambda: None, cron="0 9 * * *", **options))
    await planned(db)
    clock.move(DAY + 4 * 3600)
    await eventually(lambda: "succeeded" in outcomes(db))
    clock.set("2031-03-01 06:10")
    await resumed()
    tenants(rome="Europe/Rome")
    for day in (1, 2):
        clock.set(f"2031-03-0{day} 08:00:01")
        await planned(db)
    history = """select format('%s %s %s', extract(day from scheduled_at), tenant_id, outcome)
        from pgsched.runs order by 1"""
    assert db.column(history) == [
        "1 paris succeeded",
        "1 rome succeeded",
        "2 paris skipped-done",
        "2 paris succeeded",
        "2 rome succeeded",
    ]


@pytest.mark.parametrize("missed", ["skip", "run-once"])
@pytest.mark.parametrize("tenant_id", [None, "acme"])
async def test_a_one_off_runs_once(
    start, client, clock, db, ran, note, status, resumed, missed, tenant_id
):
    await start(Job("t.job", note, missed=missed))
    await client.schedule("t.job", "once", at=utc("2031-06-01 12:00"), tenant_id=tenant_id)
    clock.move(YEAR)
    await eventually(lambda: outcomes(db))
    clock.move(-YEAR)
    await resumed()
    await eventually(lambda: status()["state"] == "healthy")
    clock.set("2031-06-01 12:00:01")
    await planned(db)
    assert ran == ["2031-06-01 12:00:00"]
    await eventually(lambda: status()["state"] == "healthy")


async def test_what_was_stored_paused_and_resumed_under_the_wrong_clock_takes_effect(
    start, client, clock, db, tenants, resumed
):
    tenants("paused", "resumed")
    await start(
        Job("t.job", lambda: None, cron="0 7 * * *", tenancy="per-tenant"),
        Job("t.stored", lambda: None),
    )
    await client.pause("t.job", tenant_id="resumed")
    await client.schedule("t.stored", "edited", cron="0 8 * * *")
    clock.move(YEAR)
    await planned(db)
    await client.pause("t.job", tenant_id="paused")
    await client.resume("t.job", tenant_id="resumed")
    await client.schedule("t.stored", "edited", cron="0 7 * * *")
    await client.schedule("t.stored", "new", cron="0 7 * * *")
    clock.move(-YEAR)
    await resumed()
    clock.set("2031-03-01 07:00:01")
    await planned(db)
    lanes = "select coalesce(tenant_id, schedule_key), outcome from pgsched.runs order by 1"
    assert [tuple(row.values()) for row in db.rows(lanes)] == [
        (lane, "succeeded") for lane in ("edited", "new", "resumed")
    ]


async def test_a_retry_does_not_wait_for_a_year(start, client, clock, db, resumed):
    async def fails_once(execution):
        if execution.attempt == 1:
            raise ConnectionError

    await start(Job("t.job", fails_once, retry=Retry(2, backoff="1h", max_backoff="1h")))
    clock.move(YEAR)
    await client.trigger("t.job")
    await eventually(lambda: outcomes(db))
    await eventually(lambda: db.value("select read_at > '2032-01-01' from pgsched._clock"))
    clock.move(-YEAR)
    await resumed()
    assert outcomes(db) == ["failed", "succeeded"]


async def test_catch_ups_that_had_not_started_wait_for_their_true_time(
    start, clock, db, ran, note, resumed
):
    release = asyncio.Event()

    async def slow(execution):
        await note(execution)
        await release.wait()

    await start(Job("t.job", slow, cron="0 7 * * *", missed="run-all"))
    await planned(db)
    clock.move(YEAR)
    await eventually(lambda: ran)
    clock.move(-YEAR)
    await eventually(lambda: db.value("select count(*) from pgsched.occurrences") == 1)
    release.set()
    await resumed()
    for day in (1, 2):
        clock.set(f"2031-03-0{day} 07:00:01")
        await planned(db)
    assert ran == ["2031-03-01 07:00:00", "2031-03-02 07:00:00"]


async def test_an_early_success_does_not_hide_a_failure_of_today(start, clock, db, status, resumed):
    async def fails_in_2031(execution):
        assert execution.scheduled_at.year != 2031

    await start(Job("t.job", fails_in_2031, cron="0 7 * * *", missed="run-once"))
    await planned(db)
    clock.move(YEAR)
    await eventually(lambda: "succeeded" in outcomes(db))
    clock.move(-YEAR)
    await resumed()
    clock.set("2031-03-01 07:00:01")
    await eventually(lambda: "failed" in outcomes(db))
    assert status()["failing"] == 1


async def test_a_worker_that_died_under_the_wrong_clock_is_recovered(
    start, run_app, client, clock, db, ran, note
):
    source = """
        import time
        scheduler.job("t.job")(lambda: time.sleep(600))
        """
    clock.move(YEAR)
    dying = run_app("dying", source, env={"PGSCHED_LEASE": "3s"})
    await client.trigger("t.job")
    await eventually(lambda: db.value("select state = 'running' from pgsched.occurrences"))
    await start(Job("t.job", note))
    dying.kill_group()
    clock.move(-YEAR)
    await eventually(lambda: outcomes(db) == ["failed", "succeeded"], 60)


async def test_a_deploy_wins_over_a_definition_first_seen_under_the_wrong_clock(
    start, clock, db, note, resumed
):
    clock.move(YEAR)
    await start(Job("t.job", note, cron="0 7 * * *"))
    await planned(db)
    await eventually(lambda: db.value("select read_at from pgsched._clock"))
    clock.move(-YEAR)
    await resumed()
    await start(Job("t.job", note, cron="0 9 * * *"))
    assert db.value("select cron from pgsched.schedules") == "0 9 * * *"


@pytest.mark.parametrize("restarted", [False, True])
async def test_retention_keeps_the_history_for_a_week_after_a_jump(
    start, clock, db, note, restarted
):
    jobs = Job("t.job", note, retention="30d"), Job("t.brief", note, retention="1s")
    scheduler = await start(*jobs)
    await scheduler.run_now("t.job")
    await eventually(lambda: db.value("select read_at from pgsched._clock"))
    db.execute("select pgsched.trigger('t.brief')")
    await eventually(lambda: "t.brief" in db.column("select job from pgsched._marks"))
    if restarted:
        await scheduler.stop()
    clock.move(YEAR)
    if restarted:
        await start(*jobs)
    left = "select job from pgsched.runs"
    await eventually(lambda: db.column(left) == ["t.job"])  # retention is at work

    await eventually(lambda: db.value("select count(*) from pgsched._clock_leaps"))
    clock.move(8 * DAY)  # so it was no mistake
    await eventually(lambda: db.column(left) == [])


async def test_a_schedule_that_a_transaction_holds_is_repaired_when_it_is_free(
    start, client, clock, url, db, note, status, resumed
):
    await start(Job("t.job", note))
    await client.schedule_many(
        "t.job", [{"key": f"k{n}", "cron": "0 7 * * *"} for n in range(4500)]
    )
    clock.move(YEAR)
    await planned(db)
    with Database(url) as holder:
        holder.execute("begin; select pgsched.pause('t.job', 'k7')")
        clock.move(-YEAR)
        right = "select count(*) from pgsched.schedules where next_due_at = '2031-03-01 07:00Z'"
        await eventually(lambda: db.value(right) == 4499, 90)
        assert status()["state"] == "error"
        holder.execute("rollback")
    await resumed()
    assert db.value(right) == 4500
    assert outcomes(db) == []


async def test_a_planner_that_slept_through_the_correction_loses_its_locks(
    start, clock, url, db, note, resumed
):
    await start(Job("t.job", note, cron="0 7 * * *"))
    await planned(db)
    clock.move(YEAR)
    await eventually(lambda: outcomes(db))
    with Database(url) as planner:
        planner.execute("set application_name = pgsched; begin")
        planner.execute("select from pgsched._schedules for update")
        sleeping = asyncio.create_task(asyncio.to_thread(planner.execute, "select pg_sleep(60)"))
        asleep = "select true from pg_stat_activity where wait_event = 'PgSleep'"
        await eventually(lambda: db.value(asleep))
        clock.move(-YEAR)
        with pytest.raises(psycopg.errors.AdminShutdown):
            await sleeping
    await resumed()
