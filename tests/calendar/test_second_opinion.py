"""Cron against croniter, which was written by others. Every known difference is listed."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from croniter import CroniterError, croniter

from pgsched import DeclarationError, upcoming

START = "2026-03-01 00:00"


def ours(cron, zone="UTC", start=START, count=3):
    after = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone))
    try:
        return upcoming(after, count, cron=cron, time_zone=zone)
    except DeclarationError:
        return "refused"


def theirs(cron, zone="UTC", start=START, count=3):
    after = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone))
    try:
        walk = croniter(cron, after, second_at_beginning=True, implement_cron_bug=True)
        return [walk.get_next(datetime).astimezone(UTC) for _ in range(count)]
    except CroniterError:
        return "refused"


def field(rng, low, high):
    first, last = sorted(rng.sample(range(low, high), 2))
    step = rng.randint(2, 4)
    forms = [
        "*",
        first,
        f"{first},{last}",
        f"{first}-{last}",
        f"*/{step}",
        f"{first}-{last}/{step}",
    ]
    return str(rng.choice(forms))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_croniter_agrees_on_random_expressions(zone):
    rng = random.Random(zone)
    for _ in range(200):
        fields = [field(rng, *limits) for limits in [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)]]
        cron = " ".join([field(rng, 0, 59)] * (rng.random() < 0.2) + fields)
        assert ours(cron, zone, count=8) == theirs(cron, zone, count=8), cron


@pytest.mark.parametrize(
    "cron",
    [
        *("@hourly", "@daily", "@weekly", "@monthly", "@yearly", "0 0 L * *", "0 0 15W * *"),
        *("0 0 * * 1#2", "0 0 29 2 *", "0 0 13 * fri", "0 0 * jan-mar fri-sun", "5/20 * * * *"),
        *("0 0 * * 7", "0 0 ? * mon", "0 0 30 2 *", "60 * * * *"),
    ],
)
def test_croniter_agrees_on_the_special_forms(cron):
    assert ours(cron, count=12) == theirs(cron, count=12)


PARIS = "Europe/Paris"
DIFFERENCES = {
    "a range of one value is that value, not every value": ("0 9-9 * * *",),
    "a range does not wrap round": ("0 22-2 * * *",),
    "a step cannot be longer than its field": ("*/90 * * * *",),
    "there is no year field": ("0 0 0 1 * * 2030",),
    "there are no random values": ("R 0 * * *",),
    "the last Friday is 5L": ("0 0 * * 5L",),
    "the last Friday is not L5": ("0 0 * * L5",),
    "LW is the last weekday": ("0 0 LW * *",),
    "31W passes over shorter months": ("0 0 31W * *",),
    "a plain and a numbered weekday can be listed together": ("0 0 * * 1,5#2",),
    "a time that the clocks skip does not fire": ("30 2 * * *", PARIS, "2026-03-28 12:00"),
    "a time that the clocks repeat fires once": ("30 2 * * *", PARIS, "2026-10-24 12:00"),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_unlike_in_croniter(difference):
    assert ours(*DIFFERENCES[difference]) != theirs(*DIFFERENCES[difference])
