"""Schedules that follow each tenant's zone or calendar, whichever worker plans them."""

from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Calendar, Job, TenantTable
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import all_zones
from pgsched._planning import pages
from pgsched._planning.due import next_anywhere


@pytest.mark.parametrize("zone", ["UTC", "tenant"])
async def test_a_worker_with_no_calendar_column_leaves_the_listing_to_a_newer_one(
    fleet, db, monkeypatch, zone
):
    monkeypatch.setattr(pages, "FIRST_LISTING", 2)
    db.execute(
        "create table customers as select n as id, 'uk' as land from generate_series(1, 5) n"
    )
    options = {"cron": "0 18 L * *", "tenancy": "per-tenant", "time_zone": zone}
    old = await fleet.deploy(
        Job("billing.close", lambda: None, **options), tenants=TenantTable("customers")
    )
    new = await fleet.deploy(
        Job("billing.close", lambda: None, calendar="tenant", roll="preceding", **options),
        tenants=TenantTable("customers", calendar="land"),
        calendars={"uk": Calendar(["2030-01-31"])},
    )
    now = datetime(2030, 1, 30, 18, tzinfo=UTC)
    for worker, listing in ((new, False), (old, True)):
        for loop in worker.planning:
            if (loop.name == "Listing tenants") == listing:
                await loop.step(now)
    await fleet.tick(now)
    assert fleet.history("outcome") == [("01-30 18:00", "succeeded")] * 5


@pytest.mark.parametrize("day", ["2030-03-10", "2030-03-30", "2030-07-01"])
@pytest.mark.parametrize("cron", ["30 0 * * *", "30 2 10,31 * *"])
def test_the_planner_looks_again_at_the_next_instant_of_any_zone(day, cron):
    timing = Timing.parse(cron=cron, time_zone="tenant", dst_gap="shift")
    for minutes in range(285, 1500, 180):
        after = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=minutes)
        first = min(timing.in_zone(zone).next_after(after) for zone in all_zones())
        assert next_anywhere(timing, after) == first
