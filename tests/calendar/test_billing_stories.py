"""Billing dates as a team would ask for them. docs/how-to/billing-dates.md tells each story."""

import calendar
from datetime import UTC, date, datetime, timedelta

import holidays
import pytest

from pgsched import Calendar, Job, in_words, upcoming
from pgsched._calendar.zones import zone_info

JOB = "billing.invoice"
COUNTRIES = ["GB", "US", "DE", "JP", "IL"]
ZONES = """
    Pacific/Honolulu America/Anchorage America/Los_Angeles America/Vancouver America/Denver
    America/Phoenix America/Chicago America/Mexico_City America/New_York America/Toronto
    America/Bogota America/Halifax America/St_Johns America/Sao_Paulo UTC Europe/London
    Europe/Dublin Europe/Lisbon Europe/Paris Europe/Berlin Europe/Madrid Europe/Rome Africa/Lagos
    Europe/Athens Europe/Helsinki Africa/Cairo Asia/Jerusalem Europe/Istanbul Asia/Riyadh Asia/Dubai
    Asia/Kolkata Asia/Bangkok Asia/Singapore Asia/Shanghai Asia/Tokyo Asia/Seoul Australia/Brisbane
    Australia/Sydney Pacific/Auckland Pacific/Kiritimati
""".split()  # noqa: SIM905


async def nothing():
    pass


def last_working_day(country, month):
    """Worked out from the holidays package alone."""
    day, days_off = (
        date(2030, month, calendar.monthrange(2030, month)[1]),
        holidays.country_holidays(country),
    )
    while day in days_off or day.weekday() in ((4, 5) if country == "IL" else (5, 6)):
        day -= timedelta(days=1)
    return day


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_20_000_tenants_are_billed_on_their_own_last_working_day_for_a_year(fleet, db):
    db.execute(
        "insert into pgsched.tenants (id, time_zone, calendar) "
        "select n, (%s::text[])[1 + n %% 40], (%s::text[])[1 + n / 40 %% 5] "
        "from generate_series(1, 20000) n",
        *(ZONES, COUNTRIES),
    )
    calendars = {
        country: Calendar(
            holidays.country_holidays(country), "fri,sat" if country == "IL" else "sat,sun"
        )
        for country in COUNTRIES
    }
    job = Job(
        JOB,
        nothing,
        cron="0 18 L * *",
        time_zone="tenant",
        calendar="tenant",
        roll="preceding",
        tenancy="per-tenant",
        once_per="month",
    )
    await fleet.tick("2030-01-02 00:00")  # the last year has ended in every zone
    await fleet.deploy(job, calendars=calendars, concurrency=2_000, retention=None)
    await fleet.run_until("2031-01-02 00:00")

    billed = db.rows(
        "select t.time_zone, t.calendar, r.period, r.scheduled_at, r.origin, r.outcome, "
        "count(*) as runs, count(distinct t.id) as tenants "
        "from pgsched.runs r left join pgsched.tenants t on t.id = r.tenant_id "
        "group by 1, 2, 3, 4, 5, 6"
    )
    days = {(c, month): last_working_day(c, month) for c in COUNTRIES for month in range(1, 13)}
    assert {tuple(row.values()) for row in billed} == {
        (zone, country, f"2030-{month:02}", at.astimezone(UTC), "schedule", "succeeded", 100, 100)
        for zone in ZONES
        for (country, month), day in days.items()
        for at in [datetime(2030, month, day.day, 18, tzinfo=zone_info(zone))]
    }


async def test_a_subscription_that_began_on_31_january_bills_on_each_months_last_day(fleet, client):
    await fleet.deploy(Job(JOB, nothing, once_per="month"))
    await client.schedule(
        JOB,
        "plan",
        tenant_id="acme",
        rrule="FREQ=MONTHLY;RSCALE=GREGORIAN;SKIP=BACKWARD",
        starts_at="2030-01-31 09:00",
        time_zone="Europe/Paris",
    )
    await fleet.settle()
    await fleet.run_until("2030-05-01 00:00")
    assert fleet.history("period") == [
        ("01-31 08:00", "2030-01"),
        ("02-28 08:00", "2030-02"),
        ("03-31 07:00", "2030-03"),
        ("04-30 07:00", "2030-04"),
    ]


async def test_every_other_tuesday_ten_times_is_previewed_and_saved(fleet, client, db):
    form = {
        "rrule": "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;COUNT=10",
        "starts_at": "2030-03-05 09:00",
        "time_zone": "America/New_York",
    }
    shown = upcoming(datetime(2030, 1, 1, tzinfo=UTC), 5, **form)
    assert [f"{at:%m-%d %H}" for at in shown] == [
        "03-05 14",
        "03-19 13",
        "04-02 13",
        "04-16 13",
        "04-30 13",
    ]
    assert "Tuesday" in in_words(**form)

    await fleet.deploy(Job(JOB, nothing, min_interval="1d"))
    await client.schedule(JOB, "report", tenant_id="acme", **form)
    await fleet.settle()
    await fleet.run_until("2031-01-01 00:00")
    ran = db.column("select scheduled_at from pgsched.runs order by 1")
    assert (ran[:5], len(ran)) == (shown, 10)
    assert db.value("select next_due_at from pgsched.schedules") is None
