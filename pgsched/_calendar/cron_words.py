"""A cron expression in English."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from pgsched._calendar.cron import LAST, MONTHS, WEEKDAYS, Cron
from pgsched._calendar.phrases import (
    MOST_LISTED,
    interval_in_words,
    listed,
    nth,
    numbered,
    ordinal,
    ranges,
    runs_of,
)


def cron_in_words(cron: Cron) -> str:
    times = len(cron.hours) * len(cron.minutes) * len(cron.seconds)
    days = _days(cron)
    if times > MOST_LISTED and (len(cron.hours) == 24 or times > len(cron.hours)):
        return f"{_rhythm(cron)} {days}".strip()
    clock = [_clock(cron.time_at(index), cron) for index in range(times)]
    steps = {later - earlier for earlier, later in pairwise(cron.hours)}
    if times > MOST_LISTED and len(steps) == 1:
        every = interval_in_words(timedelta(hours=steps.pop()))
        return f"every {every} from {clock[0]} to {clock[-1]} {days}".strip()
    return f"at {listed(clock)} {days or 'every day'}"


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
            words = f"{seconds} of {numbered(cron.minutes, 'minute')} of each hour"
        else:
            words = f"{seconds} of every minute" if seconds.startswith("at ") else seconds
    if all_day:
        return words
    spans = [f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in runs_of(cron.hours)]
    return f"{words} {listed(spans) if len(spans) <= 3 else 'in ' + numbered(cron.hours, 'hour')}"


def _within(values: Sequence[int], unit: str) -> str:
    # "Every 7 minutes" would be untrue of */7, which starts again on the hour.
    step = 60 // len(values)
    if step < 60 and tuple(values) == tuple(range(0, 60, step)) and 60 % step == 0:
        return f"every {unit}" if step == 1 else f"every {step} {unit}s"
    return f"at {numbered(values, unit)}"


def _days(cron: Cron) -> str:
    """Empty for every day."""
    dates = ranges([day for day in cron.days if day != LAST], lambda day: f"the {ordinal(day)}")
    dates += ["the last day"] * (LAST in cron.days)
    dates += [
        "the last weekday" if day == LAST else f"the weekday nearest the {ordinal(day)}"
        for day in cron.nearest_weekdays
    ]
    weekdays = ranges(sorted(day or 7 for day in cron.weekdays), lambda day: WEEKDAYS[day % 7])
    weekdays += [f"the {nth(which)} {WEEKDAYS[day]}" for day, which in cron.nth_weekdays]
    months = listed(ranges(cron.months, lambda month: MONTHS[month - 1]))
    of_months, in_months = f" of {months}", f" in {months}"
    if len(cron.months) == 12:
        of_months, in_months = " of the month", ""

    any_date, any_weekday = len(set(cron.days) - {LAST}) == 31, len(cron.weekdays) == 7
    if (any_date or any_weekday) if cron.either_day else (any_date and any_weekday):
        return in_months and f"every day{in_months}"
    on_dates = f"on {listed(dates)}{of_months}"
    on_weekdays = f"on {listed(weekdays)}{of_months if cron.nth_weekdays else in_months}"
    if any_date or any_weekday:
        return on_weekdays if any_date else on_dates
    if cron.either_day:
        return f"{on_dates} and {on_weekdays}"
    return f"{on_dates} if it is {listed(weekdays, 'or')}"
