"""A recurrence rule in English."""

from datetime import date
from itertools import product

from pgsched._calendar.cron import MONTHS, WEEKDAYS
from pgsched._calendar.phrases import (
    MOST_LISTED,
    date_and_time,
    dates_in_words,
    listed,
    nth,
    numbered,
    ordinal,
    ranges,
)
from pgsched._calendar.recurrence import WITHIN_A_DAY, Recurrence
from pgsched._calendar.rule import Rule
from pgsched._calendar.units import wall_time

_PERIODS = {
    "SECONDLY": "second",
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}


def recurrence_in_words(recurrence: Recurrence) -> str:
    """For example ``every 2 weeks on Tuesday at 09:00``."""
    period = _PERIODS[recurrence.frequency]
    every = f"{recurrence.interval:,} {period}s" if recurrence.interval > 1 else period
    words = " ".join(filter(None, (f"every {every}", *_days(recurrence), _times(recurrence))))
    if recurrence.skip_backward:
        words += ", or on the last day of a shorter month"
    if recurrence.positions:
        chosen = listed([nth(n) for n in _from_the_start(recurrence.positions)])
        words += f", but only the {chosen} of these in each {period}"
    if recurrence.week_start != 1 and (
        recurrence.weeks
        or (period == "week" and recurrence.interval > 1 < len(recurrence.weekdays))
    ):
        words += f", with weeks starting on {WEEKDAYS[recurrence.week_start]}"
    return words


def extent_in_words(rule: Rule) -> list[str]:
    """The clauses about where a rule starts and ends, and its single dates."""
    clauses = [f"from {_wall(rule.start)}"]
    if rule.count is not None:
        clauses.append("once" if rule.count == 1 else f"{rule.count:,} times")
    if rule.until is not None:
        clauses.append(f"until {_wall(rule.until).removesuffix(' 23:59:59')}")
    if rule.added:
        clauses.append(f"also on {dates_in_words(list(map(_wall, rule.added)))}")
    removed = [*map(_wall, rule.removed), *(str(date.fromordinal(d)) for d in rule.removed_days)]
    if removed:
        clauses.append(f"except on {dates_in_words(sorted(removed))}")
    return clauses


def _days(recurrence: Recurrence) -> list[str]:
    """Each part narrows the one before it."""
    parts = []
    if recurrence.year_days:
        days = [f"the {nth(day)}" for day in _from_the_start(recurrence.year_days)]
        parts.append(f"{listed(days)} day of the year")
    if recurrence.month_days:
        days = ranges([d for d in recurrence.month_days if d > 0], lambda d: f"the {ordinal(d)}")
        days += [f"the {nth(day)} day" for day in recurrence.month_days if day < 0]
        each_month = recurrence.frequency != "MONTHLY" and not recurrence.months
        parts.append(listed(days) + " of each month" * each_month)
    if recurrence.weekdays:
        each = sorted(day or 7 for day, which in recurrence.weekdays if not which)
        days = ranges(each, lambda day: WEEKDAYS[day % 7])
        days += [f"the {nth(which)} {WEEKDAYS[day]}" for day, which in recurrence.weekdays if which]
        parts.append(listed(days, "or" if parts else "and"))
    words = [f"{'if it is' if place else 'on'} {part}" for place, part in enumerate(parts)]
    if recurrence.weeks:
        weeks = [f"the {nth(week)}" for week in _from_the_start(recurrence.weeks)]
        words.append(f"{'in' if parts else 'on each day of'} {listed(weeks)} week")
    if recurrence.months:
        words.append(f"in {listed(ranges(recurrence.months, lambda month: MONTHS[month - 1]))}")
    return words


def _times(recurrence: Recurrence) -> str:
    hours, minutes, seconds = recurrence.hours, recurrence.minutes, recurrence.seconds
    on_the_minute = seconds == (0,) and recurrence.frequency != "SECONDLY"
    few = len(hours) * len(minutes) * len(seconds) <= MOST_LISTED
    if few and recurrence.frequency not in WITHIN_A_DAY:
        clocks = [f"{h:02}:{m:02}:{s:02}" for h, m, s in product(hours, minutes, seconds)]
        return f"at {listed([clock[:5] if on_the_minute else clock for clock in clocks])}"
    fields = ((() if on_the_minute else seconds, "second"), (minutes, "minute"), (hours, "hour"))
    named = [numbered(values, unit) for values, unit in fields if values]
    if not named:
        return ""
    finest = next(unit for values, unit in fields if values)
    return f"{'in' if finest == 'hour' else 'at'} {' of '.join(named)}"


def _from_the_start(numbers: tuple[int, ...]) -> list[int]:
    return sorted(numbers, key=lambda number: (number < 0, number))


def _wall(seconds: int) -> str:
    return date_and_time(wall_time(seconds))
