"""Valid input that would lose a bill without a word."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from pgsched import Calendar, Job
from pgsched._calendar.timing import Timing
from pgsched._values.warnings import collecting_warnings
from support import eventually

JOB = "billing.close"
BERLIN = datetime(2026, 10, 1, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))
MONTHLY = {"rrule": "FREQ=MONTHLY;SKIP=BACKWARD"}


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        (MONTHLY | {"starts_at": BERLIN}, ["START_IN_ANOTHER_ZONE"]),
        (MONTHLY | {"starts_at": " 2026-10-01 00:30+02:00"}, ["START_IN_ANOTHER_ZONE"]),
        (MONTHLY | {"starts_at": BERLIN, "time_zone": "Europe/Berlin"}, []),
        (MONTHLY | {"starts_at": "2026-10-01T00:30Z"}, []),
        (MONTHLY | {"starts_at": "2026-10-01T00:30Z", "calendar": "uk"}, ["DAY_OFF_SKIPPED"]),
        ({"cron": "0 18 L * *", "calendar": "uk"}, ["DAY_OFF_SKIPPED"]),
        ({"cron": "@monthly", "calendar": "uk", "offset_business_days": 2}, ["DAY_OFF_SKIPPED"]),
        ({"cron": "0 18 L * *", "calendar": "uk", "roll": "skip"}, []),
        ({"cron": "0 18 * * *", "calendar": "uk"}, []),
    ],
)
def test_a_schedule_that_may_lose_a_month_gives_a_warning(options, codes):
    with collecting_warnings() as found:
        Timing.parse(**options)
    assert [warning.code for warning in found] == codes


@pytest.mark.parametrize("lane", ["global", "per-tenant", "stored"])
async def test_a_trigger_for_a_moved_instant_has_the_period_of_its_date(lane, start, client, db):
    db.execute("insert into pgsched.tenants (id, calendar) values ('acme', 'uk')")
    timing = {"cron": "0 18 L * *", "roll": "following", "calendar": "uk"}
    options = {
        "global": timing,
        "per-tenant": timing | {"calendar": "tenant", "tenancy": "per-tenant"},
        "stored": {},
    }[lane]
    await start(Job(JOB, lambda: None, once_per="month", **options), calendars={"uk": Calendar()})
    key = {"key": "k"} if lane == "stored" else {}
    if key:
        await client.schedule(JOB, "k", **timing)
    periods = "select period from pgsched.periods order by period"
    for done, hour in enumerate((18, 19), 1):  # 31 May 2020 was a Sunday
        await client.trigger(JOB, scheduled_at=datetime(2020, 6, 1, hour, tzinfo=UTC), **key)
        await eventually(lambda n=done: db.value("select count(*) from pgsched.runs") == n)
    assert db.column(periods) == ["2020-05", "2020-06"]
