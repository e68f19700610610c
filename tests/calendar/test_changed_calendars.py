"""A deploy that changes a calendar neither repeats nor drops a date.

In 2030, 31 January is a Thursday, and 28 February is a Thursday too.
"""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Calendar, Job
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import zone_info
from pgsched._planning.directory import Target
from pgsched._planning.due import find_due
from pgsched._planning.locked import Locked

JOB = "billing.close"
PLAIN = {"uk": Calendar()}
LAST_IS_OFF = {"uk": Calendar(["2030-01-31"])}


async def nothing():
    pass


def month_end(**options):
    options = {"cron": "0 18 L * *", "calendar": "uk", "roll": "preceding"} | options
    return Job(JOB, nothing, **options)


@pytest.fixture(params=["named", "tenant's"])
def job(request, db):
    """Makes the job, with a calendar of its own or with that of its one tenant."""
    if request.param == "named":
        return month_end
    db.execute("insert into pgsched.tenants (id, calendar) values ('acme', 'UK')")
    return lambda **options: month_end(calendar="tenant", tenancy="per-tenant", **options)


async def test_a_holiday_announced_two_days_ahead_in_a_rolling_deploy_moves_the_run_once(
    fleet, job
):
    old = await fleet.deploy(job(), calendars=PLAIN)
    await fleet.run_until("2030-01-29 12:00")
    await fleet.deploy(job(), calendars=LAST_IS_OFF)
    await fleet.deploy(job(), calendars=PLAIN)  # an old worker that restarts is no deploy
    await fleet.run_until("2030-01-31 12:00")
    await fleet.stop(old)
    await fleet.run_until("2030-03-01 00:00")
    assert fleet.history("outcome") == [("01-30 18:00", "succeeded"), ("02-28 18:00", "succeeded")]


async def test_a_rollback_does_not_repeat_a_date_that_has_run_early(fleet, job, db):
    await fleet.deploy(job(), calendars=PLAIN)
    new = await fleet.deploy(job(), calendars=LAST_IS_OFF)
    await fleet.run_until("2030-01-31 12:00")
    await fleet.stop(new)
    await fleet.run_until("2030-03-01 00:00")
    assert fleet.history() == [("01-30 18:00",), ("02-28 18:00",)]
    assert db.value("select earlier_calendars from pgsched._schedules") is None


async def test_a_rollback_before_the_run_restores_its_date(fleet, job):
    await fleet.deploy(job(), calendars=PLAIN)
    new = await fleet.deploy(job(), calendars=LAST_IS_OFF)
    await fleet.run_until("2030-01-30 12:00")
    await fleet.stop(new)
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history() == [("01-31 18:00",)]


@pytest.mark.parametrize(
    ("missed", "row"), [("skip", ("schedule", "missed")), ("run-once", ("catch-up", "succeeded"))]
)
async def test_a_date_moved_into_the_past_counts_as_late(missed, row, fleet, job, db):
    await fleet.deploy(job(missed=missed), calendars=PLAIN)
    await fleet.run_until("2030-01-31 09:00")
    db.execute("update pgsched._schedules set checkpoint = '2030-01-31 09:00Z'")
    await fleet.tick("2030-01-31 09:01")
    for holidays in (["2030-01-31"], ["2030-01-31", "2030-12-25"]):
        await fleet.deploy(job(missed=missed), calendars={"uk": Calendar(holidays)})
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history("origin", "outcome") == [("01-30 18:00", *row)]
    if missed == "skip":
        assert "calendar moved it into the past" in fleet.history("error")[0][1]


@pytest.mark.parametrize(
    ("once_per", "periods"), [(None, [None]), ("day", ["2030-01-02", "2030-01-03"])]
)
async def test_a_date_moved_onto_an_instant_that_has_run_runs_only_for_a_new_period(
    once_per, periods, fleet, job
):
    daily = job(cron="0 9 2,3 * *", once_per=once_per, missed="run-all")
    await fleet.deploy(daily, calendars=PLAIN)
    await fleet.run_until("2030-01-02 12:00")
    await fleet.deploy(daily, calendars={"uk": Calendar(["2030-01-03"])})
    await fleet.run_until("2030-01-09 00:00")
    assert fleet.history("period", "outcome") == [("01-02 09:00", p, "succeeded") for p in periods]


async def test_a_holiday_taken_out_of_the_past_brings_no_run(fleet, job):
    monthly = job(cron="0 9 2,3 * *", roll="skip", missed="run-all")
    await fleet.deploy(monthly, calendars={"uk": Calendar(["2030-01-02", "2029-07-02"])})
    await fleet.run_until("2030-01-20 00:00")
    await fleet.deploy(monthly, calendars=PLAIN)
    await fleet.run_until("2030-01-25 00:00")
    assert fleet.history() == [("01-03 09:00",)]


async def test_a_stored_schedule_follows_the_change(fleet, client):
    await fleet.deploy(Job(JOB, nothing), calendars=PLAIN)
    await client.schedule(JOB, "k", cron="0 18 L * *", calendar="uk", roll="preceding")
    await fleet.settle()
    await fleet.run_until("2030-01-29 12:00")
    await fleet.deploy(Job(JOB, nothing), calendars=LAST_IS_OFF)
    await fleet.run_until("2030-02-02 00:00")
    assert fleet.history("schedule_key") == [("01-30 18:00", "k")]


async def test_a_running_worker_stores_more_years_as_time_passes(fleet, db):
    calendars = {"uk": Calendar(["2045-01-31"])}
    await fleet.deploy(month_end(starts_at="2045-01-01 00:00Z"), calendars=calendars)
    await fleet.tick("2035-01-01 00:00")
    await fleet.deploy(month_end(starts_at="2045-01-01 00:00Z"), calendars=calendars)
    assert db.column("select last_year from pgsched._calendars") == [2045]
    await fleet.run_until("2045-02-02 00:00")
    assert fleet.history() == [("01-30 18:00",)]


@pytest.mark.parametrize("seed", range(30))
def test_each_date_is_owed_once_however_the_calendar_changes(seed):
    chance, first = random.Random(seed), datetime(2030, 1, 1, tzinfo=UTC)
    dates = [first.date() + timedelta(number) for number in range(120)]
    versions = {str(n): {"uk": Calendar(chance.sample(dates, 25))} for n in range(4)}
    timing = Timing.parse(
        cron=chance.choice(["0 9 * * *", "0 1,23 * * *", "30 2 */3 * *"]),
        time_zone=chance.choice(["UTC", "Pacific/Kiritimati", "Pacific/Honolulu"]),
        calendar="uk",
        roll=chance.choice(["following", "preceding", "modified-following"]),
        offset_business_days=chance.choice([0, 0, -3, 2]),
    )
    row = defaultdict(lambda: None, timing=timing.to_json(), checkpoint=first, has_calendar=True)
    target, now, version, owed = Target(zone=timing.time_zone), first, "0", []
    while now.month < 5:
        now += timedelta(hours=chance.choice([1, 7, 30, 100]))
        version = chance.choice([version, version, *versions])
        row["policy"] = json.dumps({"once_per": "day", "calendars": version})
        schedule = Locked(row, now, versions)
        due = find_due(schedule.spans_for(target), "run-all", 60, now)
        for at, _ in due.runs:
            hour = at.astimezone(zone_info(timing.time_zone)).hour
            owed += [(day, hour) for day in schedule.original_dates(at, target)]
        row["checkpoint"] = max(row["checkpoint"], due.newest or first)
        row["calendars"] = version
        row["earlier_calendars"] = schedule.history.to_keep(schedule.timing, row["checkpoint"])

    plain = Timing.parse(cron=timing.cron).between(first, now)
    wanted = [(at.date(), at.hour) for at in plain if at.month in (2, 3)]
    assert sorted(each for each in owed if each[0].month in (2, 3)) == wanted
