"""Rules, rolls and offsets against a slow reference, which shares none of their code.

python-dateutil walks each rule from its DTSTART. The clock changes and the calendar are applied to
its wall times one by one.
"""

import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise, takewhile

import pytest
from dateutil.rrule import rrulestr

from pgsched import Calendar, DeclarationError, in_words, upcoming
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import zone_info

DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)
NAMES = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
ZONES = ["UTC", "Europe/Paris", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe"]
SPANS = {"YEARLY": 4_000, "MONTHLY": 1_200, "WEEKLY": 600, "DAILY": 400, "HOURLY": 40}
SPANS |= {"MINUTELY": 3, "SECONDLY": 0.1}  # in days
CHANGE_DAYS = [(3, 29), (3, 30), (4, 5), (9, 6), (10, 4), (10, 25)]  # in those zones, in 2025


def wall_clock(text):
    return datetime.fromisoformat(text)


def some(rng, values, most=3):
    return ",".join(map(str, rng.sample(list(values), rng.randint(1, most))))


def random_rule(rng, frequency):
    """Its text and its DTSTART. No rule is so rare that dateutil would search for long."""
    month, day = rng.choice([*CHANGE_DAYS, (12, 31), (1, 31), (rng.randint(1, 12), 15)])
    start = wall_clock(f"2025-{month:02}-{day:02} {rng.choice([0, 1, 2, 9, 23]):02}:30")
    long = frequency in ("MONTHLY", "YEARLY")
    interval = rng.choice([1, 1, 2, 3, 5] if SPANS[frequency] > 100 else [1, 11, 13, 97])
    parts = {"FREQ": frequency, "INTERVAL": interval, "WKST": rng.choice(NAMES)}
    days = [{}, {"BYDAY": some(rng, NAMES, 5)}]
    if long:
        days += [
            {"BYDAY": ",".join(f"{rng.choice([1, 2, 4, -1, -2])}{n}" for n in NAMES[2:4])},
            {"BYMONTHDAY": some(rng, [1, 15, 28, 30, 31, -1, -3])},
            {"BYMONTHDAY": some(rng, range(1, 29)), "BYDAY": some(rng, NAMES)},
        ]
    if frequency == "YEARLY":
        days += [
            {"BYYEARDAY": some(rng, [1, 60, 100, 365, -1, -306])},
            {"BYWEEKNO": some(rng, [1, 2, 20, 51, -1]), "BYDAY": some(rng, NAMES)},
            {"BYMONTH": some(rng, range(1, 13)), "BYDAY": "-1SU,2SU"},
        ]
    if frequency in ("DAILY", "WEEKLY"):
        days.append({"BYMONTH": some(rng, range(1, 13), 6)})
    if frequency != "SECONDLY":
        parts |= rng.choice(days)
        parts |= rng.choice([{}, {"BYHOUR": some(rng, [0, 1, 2, 3, 23])}])
        parts |= rng.choice([{}, {"BYMINUTE": some(rng, [0, 15, 30, 59])}])
    parts |= rng.choice([{}, {}, {"BYSECOND": some(rng, [0, 20, 59])}])
    if any(name.startswith("BY") for name in parts) and rng.random() < 0.3:
        parts["BYSETPOS"] = rng.choice(["1", "-1", "1,-2", "2,-1"])
        if frequency == "WEEKLY":  # dateutil cuts the first week short: see the test below
            start -= (start.weekday() - NAMES.index(parts["WKST"])) % 7 * DAY
    until = start + rng.random() * SPANS[frequency] * DAY
    parts |= rng.choice([{}, {"COUNT": rng.randint(1, 150)}, {"UNTIL": f"{until:%Y%m%dT%H%M%S}"}])
    return ";".join(f"{name}={value}" for name, value in parts.items()), start


def instant_of(wall, zone, shift):
    """A repeated time fires the first time. A skipped one fires when the gap ends, or never."""
    while True:
        instant = wall.replace(tzinfo=zone_info(zone)).astimezone(UTC)
        if instant.astimezone(zone_info(zone)).replace(tzinfo=None) == wall:
            return instant
        if not shift:
            return None
        wall = wall.replace(second=0) + MINUTE


def moved(day, is_working, roll, offset):
    def walk(day, step):
        while not is_working(day):
            day += step
        return day

    if roll == "skip" and not is_working(day):
        return None
    following, preceding = walk(day, DAY), walk(day, -DAY)
    back = roll == "preceding" or (roll == "modified-following" and following.month != day.month)
    day = preceding if back else following
    step = DAY if offset > 0 else -DAY
    for _ in range(abs(offset)):
        day = walk(day + step, step)
    return day


def assert_gives(timing, after, until, instants, rng):
    expected = sorted(instant for instant in instants if after < instant <= until)
    assert list(timing.between(after, until)) == expected
    assert timing.count(after, until) == len(expected)
    assert timing.last(after, until, 7) == expected[-7:]
    neighbours = list(pairwise(expected))
    for earlier, later in rng.sample(neighbours, min(10, len(neighbours))):
        assert timing.next_after(earlier) == later
        assert timing.next_after(earlier + (later - earlier) / 2) == later


@pytest.mark.parametrize("frequency", SPANS)
@pytest.mark.parametrize("seed", range(3))
def test_a_rule_agrees_with_the_reference_across_clock_changes(frequency, seed):
    rng, compared = random.Random(f"{frequency} {seed}"), 0
    for _ in range(25):
        text, start = random_rule(rng, frequency)
        zone, shift = rng.choice(ZONES), rng.random() < 0.5
        end = start + SPANS[frequency] * DAY
        walls = list(takewhile(end.__ge__, rrulestr(text, dtstart=start)))
        if walls and frequency != "SECONDLY" and rng.random() < 0.4:
            removed, added = rng.choice(walls), start + rng.randint(-3_000, 3_000) * MINUTE
            walls = list({*walls, added} - {removed})
            text = f"RRULE:{text}\nEXDATE:{removed:%Y%m%dT%H%M%S}\nRDATE:{added:%Y%m%dT%H%M%S}"
        instants = {instant_of(wall, zone, shift) for wall in walls} - {None}
        options = {"time_zone": zone, "dst_gap": "shift" if shift else "skip"}
        try:
            timing = Timing.parse(rrule=text, starts_at=start, **options)
        except DeclarationError as error:
            assert "never fires" in str(error) and not instants, text
            continue
        print(text, start, options)
        after, until = instant_of(start - 5 * DAY, zone, True), instant_of(end - MINUTE, zone, True)
        assert_gives(Timing.from_json(timing.to_json()), after, until, instants, rng)
        assert in_words(rrule=text, starts_at=start, **options).startswith("Every ")
        compared += bool(instants)
    assert compared > 12


@pytest.mark.parametrize("roll", ["skip", "following", "preceding", "modified-following"])
@pytest.mark.parametrize("seed", range(3))
def test_rolls_and_offsets_agree_with_the_reference_across_clock_changes(roll, seed):
    rng = random.Random(f"{roll} {seed}")
    start, end = wall_clock("2024-06-01"), wall_clock("2026-09-01")
    schedules = [
        ({"cron": "30 2 * * *"}, "FREQ=DAILY;BYHOUR=2;BYMINUTE=30"),
        ({"cron": "30 23 * * *"}, "FREQ=DAILY;BYHOUR=23;BYMINUTE=30"),
        ({"cron": "0 0,18 1,L * *"}, "FREQ=MONTHLY;BYMONTHDAY=1,-1;BYHOUR=0,18"),
        ({"cron": "15 2 * * sat,sun"}, "FREQ=WEEKLY;BYDAY=SA,SU;BYHOUR=2;BYMINUTE=15"),
        *(
            ({"rrule": rule, "starts_at": start}, rule)
            for rule in ("FREQ=HOURLY;INTERVAL=17", "FREQ=DAILY;INTERVAL=3;COUNT=150")
        ),
    ]
    for schedule, rule in schedules:
        weekend = rng.choice([(5, 6), (4, 5), (0,), (), (0, 1, 2, 3, 4)])
        holidays = {start.date() + rng.randrange(820) * DAY for _ in range(60)}
        closure = start.date() + rng.randrange(200, 500) * DAY
        holidays |= {closure + n * DAY for n in range(rng.choice([3, 45]))}
        exclude = {start.date() + rng.randrange(820) * DAY for _ in range(20)}
        zone, shift, offset = (
            rng.choice(ZONES),
            rng.random() < 0.5,
            rng.choice([0, 0, 1, -1, 4, -6]),
        )

        def is_working(day, weekend=weekend, holidays=holidays):
            return day.weekday() not in weekend and day not in holidays

        origins = {}
        for wall in takewhile(end.__ge__, rrulestr(rule, dtstart=start)):
            day = moved(wall.date(), is_working, roll, offset)
            if day is not None and not {day, wall.date()} & exclude:
                instant = instant_of(datetime.combine(day, wall.time()), zone, shift)
                origins.setdefault(instant, set()).add(wall.date())
        origins.pop(None, None)
        options = {"time_zone": zone, "dst_gap": "shift" if shift else "skip", "exclude": exclude}
        options |= {"calendar": "shop", "roll": roll, "offset_business_days": offset, **schedule}
        print(options, weekend)
        calendar = Calendar(holidays, [NAMES[day] for day in weekend])
        timing = Timing.preview(options).with_calendar(calendar)
        after, until = datetime(2024, 11, 1, tzinfo=UTC), datetime(2026, 4, 10, tzinfo=UTC)
        assert_gives(timing, after, until, origins, rng)
        for instant in timing.between(after, until):
            assert timing.original_dates(instant) == tuple(sorted(origins[instant]))


def days_of(rule, start, count):
    instants = upcoming(datetime(2000, 1, 1, tzinfo=UTC), count, rrule=f"DTSTART:{start}\n{rule}")
    return [instant.date() for instant in instants]


def test_unlike_dateutil_a_position_counts_in_the_whole_first_week():
    rule = "RRULE:FREQ=WEEKLY;BYDAY=MO,FR;BYSETPOS=1"  # it starts on a Wednesday
    assert days_of(rule, "20260304", 1) == [date(2026, 3, 9)]
    assert rrulestr(rule, dtstart=wall_clock("2026-03-04"))[0].date() == date(2026, 3, 6)


def test_unlike_dateutil_plain_and_numbered_weekdays_add_up():
    rule = "RRULE:FREQ=MONTHLY;BYDAY=MO,1TU"
    assert [day.day for day in days_of(rule, "20260301", 3)] == [2, 3, 9]
    mixed = rrulestr("FREQ=MONTHLY;BYDAY=MO,1MO", dtstart=wall_clock("2026-03-01"))
    assert mixed[1].date() == date(2026, 4, 6)  # it keeps only the days that match both
