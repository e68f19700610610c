"""A schedule as an English sentence."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from pgsched._calendar.cron import LAST, MONTHS, WEEKDAYS, Cron, parse_cron
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._values.durations import split_duration

_MOST_LISTED = 6
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}


def describe(timing: Timing) -> str:
    """For example ``At 07:00 every day, Europe/Paris time``."""
    clauses = []
    if timing.cron is not None:
        clauses += [_cron(parse_cron(timing.cron)), _zone(timing.time_zone)]
    if timing.every is not None:
        clauses.append(f"every {_every(timing.every)}")
    if timing.offset:
        clauses.append(f"offset by {length_in_words(timing.offset)}")
    if timing.at is not None:
        clauses.append(f"once, at {_instant(timing.at)}")
    if timing.starts_at is not None:
        clauses.append(f"from {_instant(timing.starts_at)}")
    if timing.ends_at is not None:
        clauses.append(f"until {_instant(timing.ends_at)}")
    if timing.exclude:
        dates = [day.isoformat() for day in sorted(timing.exclude)]
        if len(dates) > _MOST_LISTED:
            dates = [f"{len(dates)} dates from {dates[0]} to {dates[-1]}"]
        clauses.append(f"except on {_listed(dates)}")
    if timing.dst_gap == "shift" and timing.cron and parse_cron(timing.cron).fixed_hour:
        clauses.append("or just after a clock change that skips that time")
    sentence = ", ".join(clauses)
    return sentence[0].upper() + sentence[1:]


def length_in_words(length: timedelta) -> str:
    return _listed([f"{n} {unit}{'s' * (n != 1)}" for n, _, unit in split_duration(length)])


def _every(length: timedelta) -> str:
    words = length_in_words(length)
    return words if " and " in words else words.removeprefix("1 ")


def _zone(name: str) -> str:
    return {TENANT: "in each tenant's time zone", "UTC": "UTC"}.get(name, f"{name} time")


def _instant(instant: datetime) -> str:
    precision = "auto" if instant.second or instant.microsecond else "minutes"
    return f"{instant.replace(tzinfo=None).isoformat(' ', precision)} UTC"


def _cron(cron: Cron) -> str:
    times = len(cron.hours) * len(cron.minutes) * len(cron.seconds)
    days = _days(cron)
    if times > _MOST_LISTED and (len(cron.hours) == 24 or times > len(cron.hours)):
        return f"{_rhythm(cron)} {days}".strip()
    clock = [_clock(cron.time_at(index), cron) for index in range(times)]
    steps = {later - earlier for earlier, later in pairwise(cron.hours)}
    if times > _MOST_LISTED and len(steps) == 1:
        every = _every(timedelta(hours=steps.pop()))
        return f"every {every} from {clock[0]} to {clock[-1]} {days}".strip()
    return f"at {_listed(clock)} {days or 'every day'}"


def _clock(second_of_day: int, cron: Cron) -> str:
    minutes, second = divmod(second_of_day, 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}"
    return clock if cron.seconds == (0,) else f"{clock}:{second:02}"


def _rhythm(cron: Cron) -> str:
    """Times of day too many to list."""
    all_day = len(cron.hours) == 24
    if cron.seconds == (0,) and cron.minutes == (0,):
        return "every hour"
    words = _within(cron.minutes, "minute")
    if words.startswith("at "):
        words += " of every hour" if all_day else " of each hour"
    if cron.seconds != (0,):
        seconds = _within(cron.seconds, "second")
        if len(cron.minutes) < 60:
            words = f"{seconds} of {_numbered(cron.minutes, 'minute')} of each hour"
        else:
            words = f"{seconds} of every minute" if seconds.startswith("at ") else seconds
    if all_day:
        return words
    spans = [f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in _runs(cron.hours)]
    return f"{words} {_listed(spans) if len(spans) <= 3 else 'in ' + _numbered(cron.hours, 'hour')}"


def _within(values: Sequence[int], unit: str) -> str:
    # "Every 7 minutes" would be untrue of */7, which starts again on the hour.
    step = 60 // len(values)
    if step < 60 and tuple(values) == tuple(range(0, 60, step)) and 60 % step == 0:
        return f"every {unit}" if step == 1 else f"every {step} {unit}s"
    return f"at {_numbered(values, unit)}"


def _numbered(values: Sequence[int], unit: str) -> str:
    return f"{unit}{'s' * (len(values) > 1)} {_listed(_ranges(values, str))}"


def _days(cron: Cron) -> str:
    """Empty for every day."""
    dates = _ranges([day for day in cron.days if day != LAST], lambda day: f"the {_ordinal(day)}")
    dates += ["the last day"] * (LAST in cron.days)
    dates += [
        "the last weekday" if day == LAST else f"the weekday nearest the {_ordinal(day)}"
        for day in cron.nearest_weekdays
    ]
    weekdays = _ranges(sorted(day or 7 for day in cron.weekdays), lambda day: WEEKDAYS[day % 7])
    weekdays += [f"the {_NTH[nth]} {WEEKDAYS[day]}" for day, nth in cron.nth_weekdays]
    months = _listed(_ranges(cron.months, lambda month: MONTHS[month - 1]))
    of_months, in_months = f" of {months}", f" in {months}"
    if len(cron.months) == 12:
        of_months, in_months = " of the month", ""

    any_date, any_weekday = len(set(cron.days) - {LAST}) == 31, len(cron.weekdays) == 7
    if (any_date or any_weekday) if cron.either_day else (any_date and any_weekday):
        return in_months and f"every day{in_months}"
    on_dates = f"on {_listed(dates)}{of_months}"
    on_weekdays = f"on {_listed(weekdays)}{of_months if cron.nth_weekdays else in_months}"
    if any_date or any_weekday:
        return on_weekdays if any_date else on_dates
    if cron.either_day:
        return f"{on_dates} and {on_weekdays}"
    return f"{on_dates} if it is {_listed(weekdays, 'or')}"


def _ordinal(day: int) -> str:
    suffix = "th" if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{day}{suffix}"


def _runs(values: Sequence[int]) -> list[list[int]]:
    grouped = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    return [[value for _, value in run] for _, run in grouped]


def _ranges(values: Sequence[int], name: Callable[[int], str]) -> list[str]:
    words = []
    for run in _runs(values):
        words += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else list(map(name, run))
    return words


def _listed(words: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)
