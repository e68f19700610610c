"""A rule whose DTSTART the planner moves back has the instants that it had."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice

from pgsched._calendar.shared_rules import shared_form
from pgsched._calendar.timing import Timing

RULES = """
    HOURLY MINUTELY;BYHOUR=9 DAILY DAILY;BYDAY=MO,FR WEEKLY WEEKLY;BYDAY=SU,TU;WKST=SU
    WEEKLY;BYDAY=MO,WE;BYSETPOS=-1 MONTHLY MONTHLY;BYDAY=-1FR MONTHLY;RSCALE=GREGORIAN;SKIP=BACKWARD
    YEARLY YEARLY;BYWEEKNO=1;BYDAY=MO DAILY;COUNT=400 WEEKLY;UNTIL=20400101
"""
STARTS = ["2024-02-29 09:00", "2025-01-31 23:30", "2025-12-31 00:15"]
END = datetime(2100, 1, 1, tzinfo=UTC)


def test_moving_dtstart_back_changes_no_later_instant():
    chance, moved = random.Random(1), 0
    for _ in range(400):
        start = datetime.fromisoformat(chance.choice(STARTS))
        start += timedelta(chance.choice([0, chance.randrange(700)]))
        timing = Timing.parse(
            rrule=f"FREQ={chance.choice(RULES.split())};INTERVAL={chance.choice([1, 1, 2, 5, 13])}",
            starts_at=start,
            time_zone=chance.choice(["UTC", "Pacific/Kiritimati", "America/Los_Angeles"]),
        )
        after = start.replace(tzinfo=UTC) + timedelta(chance.choice([-9, 1, 3, 40, 900]))
        shared = Timing.from_json(shared_form(timing.to_json(), after))
        moved += shared != timing
        own, its = (list(islice(each.between(after, END), 8)) for each in (timing, shared))
        assert its == own, timing
    assert moved > 150


def test_daily_rules_that_began_on_different_days_share_a_timing():
    texts = [
        Timing.parse(rrule="FREQ=DAILY", starts_at=f"2020-01-{day} 09:00Z").to_json()
        for day in (10, 21)
    ]
    assert len({shared_form(text, END) for text in texts}) == 1
