"""The calendar against a walk through every minute, which shares none of its code."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgsched._calendar.cron import parse_cron
from pgsched._calendar.offsets import BLOCK
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import zone_info

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CHANGES = [
    ("Europe/Paris", "2025-03-30T01:00Z"),
    ("Europe/Paris", "2025-10-26T01:00Z"),
    ("Europe/Dublin", "2025-10-26T01:00Z"),
    ("America/New_York", "2090-11-05T06:00Z"),  # past the listed changes, by rule
    ("America/Santiago", "2024-09-08T04:00Z"),  # at midnight
    ("America/Santiago", "2024-04-07T03:00Z"),  # back into yesterday
    ("America/St_Johns", "2006-10-29T02:31Z"),  # at 00:01
    ("America/Nuuk", "2025-03-30T01:00Z"),  # forward into tomorrow
    ("Australia/Lord_Howe", "2024-10-05T15:30Z"),  # half an hour
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Antarctica/Troll", "2025-03-30T01:00Z"),  # two hours
    ("Pacific/Chatham", "2026-09-26T14:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # a day lost
    ("Pacific/Kwajalein", "1969-09-30T13:00Z"),  # 23 hours repeated, before the epoch
]
seeded = settings(derandomize=True, deadline=None, database=None)


@st.composite
def fields(draw, low, high):
    """A field's text, and the values it stands for."""
    number = st.integers(low, high)
    first, last = sorted(draw(st.tuples(number, number)))
    step, extra = draw(st.integers(1, high // 2)), draw(number)
    forms = [
        ("*", range(low, high + 1)),
        (f"{low}-{high}", range(low, high + 1)),
        (f"*/{step}", range(low, high + 1, step)),
        (f"{first}/{step}", range(first, high + 1, step)),
        (f"{first}-{last}", range(first, last + 1)),
        (f"{first}-{last}/{step},{extra}", [*range(first, last + 1, step), extra]),
    ]
    text, values = draw(st.sampled_from(forms))
    return text, set(values)


def walk(zone, start, stop, matches, fixed_hour, shift):
    """Watch the wall clock, remembering the furthest it has been."""
    rules = zone_info(zone)
    furthest = start.astimezone(rules).replace(tzinfo=None)
    while (start := start + MINUTE) <= stop:
        wall = start.astimezone(rules).replace(tzinfo=None)
        fires = matches(wall) and (wall > furthest or not fixed_hour)
        while furthest < wall:
            furthest += MINUTE
            fires = fires or (shift and fixed_hour and matches(furthest))
        if fires:
            yield start


def assert_gives(timing, after, until, expected):
    assert list(timing.between(after, until)) == expected
    assert timing.count(after, until) == len(expected)
    for n in (0, 1, 7, len(expected) + 1):
        assert timing.last(after, until, n) == expected[max(0, len(expected) - n) :]
    for earlier, later in pairwise([after, *expected[:300]]):
        assert timing.next_after(earlier) == later


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@settings(seeded, max_examples=25)
@given(
    st.tuples(fields(0, 59), fields(0, 23), fields(1, 31), fields(0, 7)),
    st.booleans(),
    st.sets(st.integers(-1, 1), max_size=1),
    st.integers(-300, 30),
)
def test_a_cron_agrees_with_the_walk_across_a_clock_change(zone, change, parts, shift, off, lead):
    change = datetime.fromisoformat(change)
    assert len({m.astimezone(zone_info(zone)).utcoffset() for m in (change - MINUTE, change)}) == 2
    (minute, minutes), (hour, hours), (day, days), (weekday, weekdays) = parts
    exclude = {change.date() + n * DAY for n in off}
    combine = all if "*" in (day[0], weekday[0]) else any
    weekdays = {number % 7 for number in weekdays}

    def matches(wall):
        return (
            wall.minute in minutes
            and wall.hour in hours
            and combine((wall.day in days, wall.isoweekday() % 7 in weekdays))
            and wall.date() not in exclude
        )

    after, until = change + lead * timedelta(seconds=299.5), change + 1.25 * DAY
    walked = walk(zone, change - 1.25 * DAY, until, matches, hour[0] != "*", shift)
    timing = Timing.parse(
        cron=f"{minute} {hour} {day} * {weekday}",
        time_zone=zone,
        exclude=exclude,
        dst_gap="shift" if shift else "skip",
    )
    assert_gives(timing, after, until, [instant for instant in walked if instant > after])


@settings(seeded, max_examples=60)
@given(fields(0, 59), fields(0, 59), st.integers(-5, 500), st.floats(0, 900))
def test_seconds_agree_with_a_walk_across_the_edge_of_a_block(second, minute, block, lead):
    edge = EPOCH + timedelta(seconds=block * BLOCK)
    after, until = edge - timedelta(seconds=lead), edge + 15 * MINUTE
    every_second = (edge + timedelta(seconds=n) for n in range(-900, 901))
    expected = [
        m for m in every_second if m > after and m.second in second[1] and m.minute in minute[1]
    ]
    timing = Timing.parse(cron=f"{second[0]} {minute[0]} * * * *", time_zone="Asia/Tokyo")
    assert_gives(timing, after, until, expected)


@pytest.mark.parametrize("zone", ["Europe/Paris", "Africa/Casablanca", "America/Sao_Paulo"])
@pytest.mark.parametrize("days", ["* * *", "L * *", "29 2 *", "15W,LW 3,10 *", "* 1 5L,1#5"])
def test_a_noon_cron_fires_on_each_matching_date_for_years(zone, days):
    def nearest_weekday(day, target):
        month = [day.replace(day=1) + n * DAY for n in range(31)]
        working = (each for each in month if each.weekday() < 5)
        return day == min(working, key=lambda each: abs(each.day - target))

    matches = {
        "* * *": lambda d: True,
        "L * *": lambda d: (d + DAY).day == 1,
        "29 2 *": lambda d: (d.month, d.day) == (2, 29),
        "15W,LW 3,10 *": lambda d: (
            d.month in (3, 10) and (nearest_weekday(d, 15) or nearest_weekday(d, 31))
        ),
        "* 1 5L,1#5": lambda d: d.month == 1 and d.day >= {4: 25, 0: 29}.get(d.weekday(), 32),
    }[days]
    start = datetime(2015, 1, 1, 12, tzinfo=zone_info(zone))
    expected = [noon.astimezone(UTC) for n in range(4_000) if matches(noon := start + n * DAY)]
    timing = Timing.parse(cron=f"0 12 {days}", time_zone=zone)
    assert_gives(timing, start.astimezone(UTC) - MINUTE, expected[-1], expected)


@settings(seeded, max_examples=60)
@given(
    st.integers(1, 3_000),
    st.integers(0, 5_000),
    st.sets(st.dates(date(2026, 1, 1), date(2026, 1, 5)), max_size=3),
    st.integers(-100, 3_000),
    st.integers(0, 6_000),
)
def test_an_interval_agrees_with_the_walk(every, offset, exclude, starts, length):
    after = datetime(2026, 1, 1, tzinfo=UTC)
    timing = Timing(
        every=every * MINUTE,
        offset=offset * MINUTE,
        exclude=frozenset(exclude),
        starts_at=after + starts * MINUTE,
        ends_at=after + (starts + length) * MINUTE,
    )
    expected = [
        moment
        for moment in (after + n * MINUTE for n in range(1, 5 * 1_440 + 1))
        if ((moment - EPOCH) // MINUTE - offset) % every == 0
        and timing.starts_at <= moment <= timing.ends_at
        and moment.date() not in exclude
    ]
    assert_gives(timing, after, after + 5 * DAY, expected)


@settings(seeded, max_examples=60)
@given(fields(0, 59), fields(0, 23), fields(0, 7))
def test_the_shortest_gap_is_the_least_between_neighbours(minute, hour, weekday):
    timing = Timing.parse(cron=f"{minute[0]} {hour[0]} * * {weekday[0]}")
    instants = timing.between(EPOCH, EPOCH + 15 * DAY)
    assert timing.shortest_gap(EPOCH) == min(b - a for a, b in pairwise(instants))


@pytest.mark.parametrize("step", [1, 2, 7, 30, 59, 60])
def test_every_range_expands_to_its_own_values(step):
    for first in range(60):
        for last in range(first, 60):
            expanded = parse_cron(f"{first}-{last}/{step} * * * *").minutes
            assert expanded == tuple(range(first, last + 1, step))
