"""Business calendars in jobs, stored schedules, SQL and the directory, on a real database."""

from datetime import UTC, datetime, timedelta

import pytest

from pgsched import (
    BackgroundService,
    Calendar,
    DeclarationError,
    Job,
    Scheduler,
    Tenant,
    TenantTable,
)
from support import eventually

JOB = "billing.close"
# 31 January 2030 is a Thursday. 31 May 2020 was a Sunday.
CALENDARS = {"UK": Calendar(["2030-01-31", "2020-05-29"]), "ae": Calendar(weekend="thu,fri")}
MONTH_END = {"cron": "0 18 L * *", "roll": "preceding"}
PER_TENANT = MONTH_END | {"calendar": "tenant", "tenancy": "per-tenant"}
MAY = datetime(2020, 5, 1, tzinfo=UTC), datetime(2020, 6, 1, tzinfo=UTC)


async def nothing():
    pass


async def test_a_moved_instant_keeps_the_period_of_its_date(fleet):
    job = Job(JOB, nothing, cron="0 18 L * *", calendar="uk", roll="following", once_per="month")
    await fleet.deploy(job, calendars=CALENDARS)
    await fleet.run_until("2030-03-01 00:00")
    assert fleet.history("period", "outcome") == [
        ("02-01 18:00", "2030-01", "succeeded"),
        ("02-28 18:00", "2030-02", "succeeded"),
    ]


@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
@pytest.mark.parametrize(("once_per", "runs"), [(None, 1), ("day", 3)])
async def test_dates_that_land_together_fire_once_for_each_period(
    tenancy, once_per, runs, fleet, tenants
):
    tenants("acme")
    options = {"calendar": "uk", "roll": "following", "once_per": once_per, "tenancy": tenancy}
    await fleet.deploy(Job(JOB, nothing, cron="0 9 5-7 1 *", **options), calendars=CALENDARS)
    await fleet.run_until("2030-01-09 00:00")
    assert fleet.history("outcome") == [("01-07 09:00", "succeeded")] * runs


class InCode:
    async def tenants(self):
        return [Tenant(id, zone, calendar=calendar) for id, zone, calendar in TENANTS]


TENANTS = [("a", "Asia/Dubai", "ae"), ("b", None, " Uk"), ("c", None, None), ("d", None, "ukk")]


@pytest.mark.parametrize("zone", ["tenant", "UTC"])
@pytest.mark.parametrize("directory", ["default", "table", "code"])
async def test_each_tenant_follows_its_own_calendar(directory, zone, fleet, db):
    db.execute("create table customers (id text, tz text, country text)")
    for tenant in TENANTS:
        db.execute("insert into customers values (%s, %s, %s)", *tenant)
    db.execute("insert into pgsched.tenants (id, time_zone, calendar) select * from customers")
    table = TenantTable("customers", time_zone="tz", calendar="country")
    tenants = {"default": None, "table": table, "code": InCode()}[directory]
    job = Job(JOB, nothing, **PER_TENANT, time_zone=zone)
    await fleet.deploy(job, calendars=CALENDARS, tenants=tenants)
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history("tenant_id", "error_code") == [
        ("01-30 14:00" if zone == "tenant" else "01-30 18:00", "a", None),
        ("01-30 18:00", "b", None),
        ("01-31 18:00", "c", None),
        ("01-31 18:00", "d", "INVALID_TENANT"),
    ]
    assert fleet.history("error")[-1][1].startswith('Unknown calendar "ukk".')
    stored = db.value("select definition -> 'directory' from pgsched._jobs")
    assert stored is None or set(stored) == {"table", "id", "time_zone", "where"}


async def test_tenants_own_schedules_follow_their_calendars(fleet, client, db):
    db.execute("insert into pgsched.tenants (id, calendar) values ('b', 'uk'), ('c', null)")
    await fleet.deploy(Job(JOB, nothing), calendars=CALENDARS)
    for tenant in "bc":
        await client.schedule(JOB, "k", tenant_id=tenant, calendar="tenant", **MONTH_END)
    await fleet.settle()
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history("tenant_id") == [("01-30 18:00", "b"), ("01-31 18:00", "c")]


async def test_a_backfill_and_a_rerun_follow_tenants_calendars(start, client, finished, db):
    db.execute("insert into pgsched.tenants (id, calendar) values ('b', 'uk'), ('d', 'atlantis')")
    options = PER_TENANT | {"roll": "following", "once_per": "month"}
    await start(Job(JOB, nothing, **options), calendars=CALENDARS)
    period = MAY[0] + timedelta(days=20), MAY[1] + timedelta(days=5)

    async def runs(submission):
        found = (await finished(submission.id)).runs
        return sorted((r.tenant_id, f"{r.scheduled_at:%m-%d}", r.period, r.outcome) for r in found)

    backfill = await client.backfill(JOB, *period)
    assert backfill.occurrences == 2
    failed = ("d", "06-01", "2020-05", "failed")
    assert await runs(backfill) == [("b", "06-01", "2020-05", "succeeded"), failed]
    assert await runs(await client.rerun(JOB, *period)) == [failed]
    db.execute("update pgsched.tenants set calendar = 'uk'")
    assert await runs(await client.rerun(JOB, *period)) == [("d", "06-01", "2020-05", "succeeded")]


async def test_a_wrong_schedule_written_through_sql_gets_its_error_and_stops_no_other(fleet, db):
    await fleet.deploy(Job(JOB, nothing), calendars=CALENDARS)
    wrong = {
        "cron => '0 9 * * *', calendar => 'ukk'": 'unknown calendar "ukk"',
        "cron => '0 9 * * *', calendar => 'tenant'": "needs a tenant_id",
        "cron => '0 9 * * *', calendar => 'uk', roll => 'sideways'": "roll",
        "cron => '0 9 * * *', offset_business_days => 2": "needs a business calendar",
        "cron => '0 9 * * SUN', calendar => 'uk'": "never fires",
        "cron => '0 9 * * *', measured_from => 'end'": "measured_from",
        "rrule => 'FREQ=OFTEN', starts_at => now()": "FREQ",
    }
    right = "rrule => 'FREQ=MONTHLY', starts_at => '2030-01-30 09:00Z', calendar => 'UK'"
    for key, options in [
        *zip(wrong, wrong, strict=True),
        ("right", f"{right}, offset_business_days => 1"),
    ]:
        db.execute(f"select pgsched.schedule(%s, %s, {options})", JOB, key)
    await fleet.settle()
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history("schedule_key") == [("02-01 09:00", "right")]
    errors = {row["key"]: row["error"] for row in db.rows("select * from pgsched.schedules")}
    assert [key for key, words in wrong.items() if words not in errors[key]] == []


async def test_a_schedule_is_mended_by_the_deploy_that_brings_its_calendar(fleet, db):
    await fleet.deploy(Job(JOB, nothing))
    db.execute("select pgsched.schedule(%s, 'k', cron => '0 9 2 1 *', calendar => 'uk')", JOB)
    await fleet.settle()
    assert "The scheduler has none" in db.value("select error from pgsched.schedules")
    await fleet.deploy(Job(JOB, nothing), calendars=CALENDARS)
    await fleet.run_until("2030-01-03 00:00")
    assert fleet.history("outcome") == [("01-02 09:00", "succeeded")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"calendar": "ukk"}, 'unknown calendar "ukk"'),
        ({"calendar": "tenant"}, "per-tenant"),
        ({"calendar": Calendar()}, "takes the name"),
        ({"calendar": "uk", "cron": "0 9 * * SUN"}, "never fires"),
    ],
)
async def test_a_wrong_calendar_is_refused_with_its_field(options, words, declare, client):
    options = {"cron": "0 9 * * *"} | options
    with pytest.raises(DeclarationError, match=words) as in_job:
        Scheduler(calendars=CALENDARS).register(Job(JOB, nothing, **options))
    await declare(Job(JOB, nothing), calendars=CALENDARS)
    with pytest.raises(DeclarationError, match=words) as in_schedule:
        await client.schedule(JOB, "key", **options)
    assert in_job.value.field == in_schedule.value.field == "calendar"


@pytest.mark.parametrize(
    "given",
    [
        Calendar(),
        {"uk": ["2030-01-01"]},
        {"tenant": Calendar()},
        {"": Calendar()},
        CALENDARS | {"uk": Calendar()},
    ],
)
def test_wrong_calendars_of_a_scheduler_are_refused(given):
    with pytest.raises(DeclarationError) as refused:
        Scheduler(calendars=given)
    assert refused.value.field == "calendars"


async def test_settings_the_environment_and_services_take_the_options(start, monkeypatch, db):
    class Close(BackgroundService):
        name, schedule, calendar, roll, run = (
            "a.service",
            "0 9 * * *",
            "ae",
            "following",
            lambda self: None,
        )

    monkeypatch.setenv("PGSCHED_JOB_A_ADDED_OFFSET_BUSINESS_DAYS", "-2")
    monkeypatch.setenv("PGSCHED_JOB_A_REMOVED_CALENDAR", "none")
    added = Job("a.added", nothing, cron="0 9 * * *")
    removed = Job("a.removed", nothing, calendar="uk", **MONTH_END)
    await start(
        Close, added, removed, calendars=CALENDARS, settings={"a.added": {"calendar": "uk"}}
    )
    assert db.column("select timing - 'cron' from pgsched.schedules order by job") == [
        {"calendar": "uk", "offset_business_days": -2},
        {},
        {"calendar": "ae", "roll": "following"},
    ]


async def test_a_services_own_attributes_are_not_taken_for_new_options(start, db):
    class Sync(BackgroundService):
        schedule, calendar, rrule, run = "0 9 * * *", "work", "FREQ=DAILY", lambda self: None

        def roll(self):
            pass

    await start(Sync)
    assert db.value("select timing from pgsched.schedules") == {"cron": "0 9 * * *"}


@pytest.mark.parametrize("retimed", [False, True])
async def test_a_one_off_whose_wall_time_has_passed_in_its_tenants_zone_is_late(
    retimed, start, client, tenants, db
):
    tenants(acme="Asia/Tokyo")
    await start(Job(JOB, nothing, missed="run-once"))
    instant = db.value("select date_trunc('second', now())").astimezone(UTC) - timedelta(hours=1)
    wall = instant.replace(tzinfo=None) + timedelta(hours=9)
    for at in [wall + timedelta(days=3)] * retimed + [wall]:
        await client.schedule(JOB, "once", tenant_id="acme", at=at, time_zone="tenant")
    (run,) = await eventually(lambda: client.runs(JOB))
    assert (run.scheduled_at, run.origin) == (instant, "catch-up")


async def test_a_paused_one_off_in_its_tenants_zone_is_recorded_as_missed(start, client, tenants):
    tenants("acme")
    await start(Job(JOB, nothing))
    await client.pause(JOB)
    await client.schedule(JOB, "once", tenant_id="acme", at="2020-01-01 09:00", time_zone="tenant")
    await eventually(lambda: client.runs(JOB, outcome="missed"))


async def test_a_tenant_table_with_no_calendar_column_is_refused(start, client, tenants, db):
    tenants("acme")
    options = {"calendars": CALENDARS, "tenants": TenantTable("pgsched.tenants")}
    with pytest.raises(DeclarationError, match="Add calendar= to TenantTable"):
        await start(Job(JOB, nothing, **PER_TENANT), **options)
    await start(Job(JOB, nothing), **options)
    await client.schedule(JOB, "k", tenant_id="acme", calendar="tenant", **MONTH_END)
    error = await eventually(lambda: db.value("select error from pgsched.schedules"))
    assert "Add calendar= to TenantTable" in error


@pytest.mark.slow
async def test_the_last_release_works_beside_calendars(released, declare, client, url, db, app):
    db.execute("create table customers as select 'acme' as id, 'uk' as country")
    job = Job(JOB, nothing, every="1s", tenancy="per-tenant")
    await declare(job, calendars=CALENDARS, tenants=TenantTable("customers", calendar="country"))
    await client.schedule(JOB, "k", every="1s", calendar="ae", roll="following")
    assert released.cli(url, "trigger", JOB, "--tenant", "acme").returncode == 0
    assert JOB in released.cli(url, "schedules").stdout

    source = f"scheduler.register(Job('{JOB}', lambda: None, every='1s', tenancy='per-tenant'))"
    released.start(url, "worker", app(source, "tenants=TenantTable('customers')"))
    await eventually(lambda: db.value("select count(*) from pgsched.workers"))
    since, succeeded = db.value("select now()"), "outcome = 'succeeded' and scheduled_at > %s"
    await eventually(
        lambda: db.value(f"select count(*) from pgsched.runs where {succeeded}", since)
    )
    assert db.value("select error from pgsched.schedules where key = 'k'") is None
    assert "needs a newer pgsched" in db.value("select error from pgsched.job_status")
