"""The days of one year that a recurrence selects, worked out without passing through earlier years.

The answer depends only on the shape of the year and on where the year falls in the recurrence's
INTERVAL. Both repeat, so rules that differ in DTSTART or in time of day share their answers.
"""

from calendar import isleap, monthrange
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from pgsched._calendar.recurrence import WITHIN_A_DAY, Recurrence
from pgsched._calendar.units import days_of_year


class Year(NamedTuple):
    days: tuple[int, ...]  # counted from 1 January, which is 0
    # With BYSETPOS: for each of the days, the places among a day's times of those that it keeps.
    kept_times: tuple[tuple[int, ...], ...] | None = None


def days_only(recurrence: Recurrence) -> Recurrence:
    """The parts that select days. Within a day, INTERVAL and BYSETPOS select times."""
    if recurrence.frequency in WITHIN_A_DAY:
        recurrence = recurrence._replace(frequency="DAILY", interval=1, positions=())
    return recurrence._replace(hours=(), minutes=(), seconds=())


def select_days(recurrence: Recurrence, start: int, year: int, times_a_day: int) -> Year:
    """``recurrence`` is from ``days_only``, and ``start`` is the day of DTSTART."""
    periods = _period(recurrence, days_of_year(year).start) - _period(recurrence, start)
    phase = periods % recurrence.interval
    return _select(recurrence, _like(year), phase, times_a_day if recurrence.positions else 1)


def chosen_places(positions: Iterable[int], size: int) -> list[int]:
    """BYSETPOS, as places in a list of that size."""
    return sorted({n - 1 if n > 0 else size + n for n in positions if abs(n) <= size})


@lru_cache(maxsize=8192)
def _select(recurrence: Recurrence, year: int, phase: int, times_a_day: int) -> Year:
    whole = days_of_year(year)
    origin = _period(recurrence, whole.start) - phase
    # BYSETPOS counts within a whole week, which may reach into the year before or after.
    crosses = recurrence.positions and recurrence.frequency == "WEEKLY"
    filters = recurrence._replace(interval=1, positions=())
    years = (year - 1, year, year + 1) if crosses else (year,)
    days = [day for each in years for day in _matching(filters, each)]
    if recurrence.interval > 1:
        days = [d for d in days if (_period(recurrence, d) - origin) % recurrence.interval == 0]
    if not recurrence.positions:
        return Year(tuple(day - whole.start for day in days))
    kept: dict[int, list[int]] = {}
    places = cache(lambda size: chosen_places(recurrence.positions, size))
    for _, group in groupby(days, lambda day: _period(recurrence, day)):
        period = list(group)
        for place in places(len(period) * times_a_day):
            if (day := period[place // times_a_day]) in whole:
                kept.setdefault(day - whole.start, []).append(place % times_a_day)
    return Year(tuple(kept), tuple(map(tuple, kept.values())))


def _period(recurrence: Recurrence, day: int) -> int:
    """The number of the day, week, month or year that holds a day."""
    if recurrence.frequency == "DAILY":
        return day
    if recurrence.frequency == "WEEKLY":
        return (day - recurrence.week_start) // 7
    held = date.fromordinal(day)
    return held.year if recurrence.frequency == "YEARLY" else held.year * 12 + held.month


@cache
def _like(year: int) -> int:
    """One year that stands for all whose dates, and neighbours' dates, have the same weekdays."""

    def shape(year: int) -> tuple[int, ...]:
        return days_of_year(year).start % 7, *map(isleap, (year - 1, year, year + 1))

    wanted = shape(year)
    return next(other for other in range(2000, 2400) if shape(other) == wanted)


@lru_cache(maxsize=4096)
def _matching(recurrence: Recurrence, year: int) -> tuple[int, ...]:
    """The days that pass every BY part. Each part keeps only the days that it names."""
    whole = days_of_year(year)
    months = [_days_of_month(year, month) for month in recurrence.months or range(1, 13)]
    days = {day for month in months for day in month}
    if recurrence.month_days:
        days &= {day for month in months for day in _month_days(recurrence, month)}
    if recurrence.year_days:
        days &= {whole[place] for place in chosen_places(recurrence.year_days, len(whole))}
    if recurrence.weeks:
        days &= set(_days_of_weeks(recurrence, year))
    if recurrence.weekdays:
        in_months = recurrence.frequency == "MONTHLY" or recurrence.months
        spans = months if in_months else [whole]
        days &= {day for span in spans for day in _weekdays(recurrence, span)}
    return tuple(sorted(days))


def _days_of_month(year: int, month: int) -> range:
    first = date(year, month, 1).toordinal()
    return range(first, first + monthrange(year, month)[1])


def _month_days(recurrence: Recurrence, month: range) -> Iterator[int]:
    yield from (month[place] for place in chosen_places(recurrence.month_days, len(month)))
    if recurrence.skip_backward and recurrence.month_days[-1] > len(month):
        yield month[-1]


def _weekdays(recurrence: Recurrence, span: range) -> Iterator[int]:
    for weekday, nth in recurrence.weekdays:
        each = span[(weekday - span.start) % 7 :: 7]
        if nth == 0:
            yield from each
        elif abs(nth) <= len(each):
            yield each[nth - 1 if nth > 0 else nth]


def _days_of_weeks(recurrence: Recurrence, year: int) -> Iterator[int]:
    def first_week(year: int) -> int:
        fourth = date(year, 1, 4).toordinal()  # week 1 is the first with four days in the year
        return fourth - (fourth - recurrence.week_start) % 7

    for each in (year - 1, year, year + 1):
        weeks = range(first_week(each), first_week(each + 1), 7)
        for place in chosen_places(recurrence.weeks, len(weeks)):
            yield from range(weeks[place], weeks[place] + 7)
