"""Wherever the planner uses a shared rule, that has the instants of the schedule's own."""

import json
import random
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from pgsched import Calendar, DeclarationError, Job
from pgsched._calendar.shared_rules import split_rule
from pgsched._calendar.timing import Timing

RULES = """
    HOURLY MINUTELY;BYHOUR=9;BYMINUTE=0,30 DAILY DAILY;BYDAY=MO,FR WEEKLY WEEKLY;BYDAY=SU,TU;WKST=SU
    WEEKLY;BYDAY=MO,WE;BYSETPOS=-1 MONTHLY MONTHLY;BYDAY=-1FR MONTHLY;RSCALE=GREGORIAN;SKIP=BACKWARD
    YEARLY YEARLY;BYWEEKNO=1;BYDAY=MO DAILY;BYHOUR=2,14
"""
STARTS = ["2024-02-29 09:00", "2025-01-31 23:30", "2025-12-31 00:15", "2025-03-07 02:30"]
ZONES = ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"]
CALENDARS = Calendar(["2025-03-10", "2026-01-01", "2026-01-02"]), Calendar(weekend="thu-sat")
END = datetime(2199, 1, 1, tzinfo=UTC)


def random_rule(chance, start):
    """The JSON that a client stores, or that SQL does."""
    near = lambda: start + timedelta(chance.randrange(chance.choice([9, 90, 900])))  # noqa: E731
    rule = f"FREQ={chance.choice(RULES.split())};INTERVAL={chance.choice([1, 1, 2, 5, 13])}"
    count = f";COUNT={chance.randint(1, chance.choice([9, 60, 900]))}"
    until = f";UNTIL={near():{chance.choice(['%Y%m%d', '%Y%m%dT%H%M%S', '%Y%m%dT%H%M%SZ'])}}"
    rule += chance.choice(["", count, count, until])
    left_out = f"\nEXDATE:{near():%Y%m%dT%H%M%S}", f"\nEXDATE;VALUE=DATE:{near():%Y%m%d}"
    options = {
        "rrule": rule + chance.choice(["", "", *left_out]),
        "time_zone": chance.choice([*ZONES, "tenant"]),
        "dst_gap": chance.choice(["skip", "shift"]),
    }
    if chance.random() < 0.4:
        options["calendar"] = chance.choice(["uk", "tenant"])
        options["roll"] = chance.choice(["skip", "following", "preceding", "modified-following"])
        options["offset_business_days"] = chance.choice([0, 0, 3, -3])
    if chance.random() < 0.3 and options["time_zone"] != "tenant":
        return json.dumps(options | {"starts_at": f"{start.isoformat()}+00:00"})
    return Timing.parse(**options, starts_at=start).to_json()


def seen_by_the_planner(timing, zone, calendar, after, now):
    timing = timing.in_zone(zone) if timing.time_zone == "tenant" else timing
    timing = timing.with_calendar(calendar) if timing.calendar else timing
    instants = [*timing.between(after, now), *islice(timing.between(now, END), 2)]
    return [(instant, timing.original_dates(instant)) for instant in instants]


@pytest.mark.slow
def test_a_shared_rule_is_used_only_while_it_has_the_same_instants():
    chance, used, refused = random.Random(1), 0, 0
    for _ in range(800):
        start = datetime.fromisoformat(chance.choice(STARTS))
        start += timedelta(chance.choice([0, chance.randrange(700)]))
        try:
            own = Timing.from_json(text := random_rule(chance, start))
        except DeclarationError:
            continue
        rule = split_rule(text)
        shared, calendar = Timing.from_json(rule.shared), chance.choice(CALENDARS)
        bound = shared.with_calendar(calendar) if own.calendar == "uk" else shared
        for days in (0, 2, 9, 60, 900):
            after = start.replace(tzinfo=UTC) + timedelta(chance.uniform(-2, days))
            now = after + timedelta(chance.choice([0, 1, 7]))
            if not rule.agrees_with(bound, CALENDARS, after, now):
                refused += 1
                continue
            used += 1
            seen = chance.choice(ZONES), calendar, after, now
            assert seen_by_the_planner(shared, *seen) == seen_by_the_planner(own, *seen), text
    assert min(used, refused) > 500


def test_rules_that_differ_in_start_end_and_exclusions_share_a_timing():
    rules = ["FREQ=DAILY", "FREQ=DAILY;COUNT=90", "FREQ=DAILY;UNTIL=20300101\nEXDATE:20200301"]
    texts = [
        Timing.parse(rrule=rule, starts_at=f"2020-01-{day} 09:00Z").to_json()
        for day, rule in enumerate(rules, 10)
    ]
    texts.append('{"rrule": "freq=daily;count=70", "starts_at": "2020-01-20T09:00:00+00:00"}')
    assert len({split_rule(text).shared for text in texts}) == 1


@pytest.mark.parametrize(
    "rest",
    [
        "DAILY;COUNT=1000001",
        "DAILY;COUNT=0",
        "DAILY;COUNT=9000;UNTIL=20500101",
        "DAILY;COUNT=9000;COUNT=9000",
        "DAILY;UNTIL=20500230",
        "DAILY;UNTIL=20500101Z",
        "DAILY\nEXDATE:20200230T090000",
        "DAILY\nEXDATE:23000101T090000",
        "SECONDLY\nEXDATE:20200201T090000",
    ],
)
async def test_sharing_hides_no_fault_of_a_rule(fleet, db, rest):
    await fleet.deploy(Job("billing.renew", lambda: None))
    store = "select pgsched.schedule('billing.renew', 'k', rrule => %s, starts_at => '2020-01-01Z')"
    db.execute(store, f"FREQ={rest}")
    await fleet.settle()
    assert db.value("select error from pgsched.schedules where key = 'k'").startswith("rrule ")


async def test_shared_rules_each_keep_their_own_start_end_and_exclusions(fleet, db):
    await fleet.deploy(Job("billing.renew", lambda: None))
    store = "select pgsched.schedule('billing.renew', %s, rrule => %s, starts_at => %s)"
    db.execute(store, "count", "FREQ=DAILY;COUNT=9", "2029-12-28 09:00Z")
    db.execute(store, "until", "FREQ=DAILY;UNTIL=20300106", "2030-01-03 09:00Z")
    db.execute(store, "except", "FREQ=DAILY\nEXDATE:20300105T090000", "2020-01-01 09:00Z")
    await fleet.settle()
    await fleet.run_until("2030-01-08 00:00")
    days = {"count": "", "until": "", "except": ""}
    for at, key in fleet.history("schedule_key"):
        days[key] += at[4]
    assert days == {"count": "12345", "until": "3456", "except": "123467"}
