"""Moving a pattern's dates to the working days of a business calendar.

A later date never lands before an earlier one. So the dates that land in a range of days are
themselves a range, and nothing outside it has to be looked at.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from pgsched._calendar.business_days import MOST_YEARS_MOVED, Calendar, is_working, working_day
from pgsched._calendar.patterns import ListedTimes, Pattern, Times, each_time
from pgsched._calendar.units import LAST_DAY

ROLLS = ("skip", "following", "preceding", "modified-following")
MAX_OFFSET = 366  # working days, either way

_DAY = itemgetter(0)
_YEAR = 366
# A search gives up after this many years with no working match. A date such as 29 February meets
# every weekday within 40.
_MOST_EMPTY_YEARS = 50


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick: move_of shares them
class Move:
    calendar: Calendar
    roll: str
    offset: int


@dataclass(frozen=True, eq=False)
class Rolled:
    """A pattern, moved. Times that land together on one day fire once."""

    pattern: Pattern
    move: Move

    @property
    def fixed_hour(self) -> bool:
        return self.pattern.fixed_hour

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, Times]]:
        empty_years = 0
        while first < stop and empty_years < _MOST_EMPTY_YEARS:
            end = min(stop, first + _YEAR)
            empty_years += 1
            for day, landed in groupby(self.landing(first, end), _DAY):
                empty_years = 0
                (_, _, times), *more = landed
                yield day, _together(times, [other for _, _, other in more]) if more else times
            first = self._leap(end) if empty_years and end < stop else end

    def landing(self, first: int, stop: int) -> Iterator[tuple[int, int, Times]]:
        """The matches that land in a range of days: where each lands, its own day, its times."""
        start, end = sources(self.move, first, stop)
        for source, times in self.pattern.matches(start, end):
            day = lands_on(self.move, source)
            if day is not None and first <= day < stop:
                yield day, source, times

    def _leap(self, day: int) -> int:
        """A day, not before this one, before which nothing more can land."""
        start, _ = sources(self.move, day, day)
        for source, _ in self.pattern.matches(start, LAST_DAY + 1):
            return max(day, working_day(self.move.calendar, source, self.move.offset - 1) or day)
        return LAST_DAY + 1


@lru_cache(maxsize=1024)
def move_of(calendar: Calendar, roll: str, offset: int) -> Move:
    return Move(calendar, roll, offset)


@lru_cache(maxsize=4096)
def rolled(pattern: Pattern, move: Move) -> Rolled:
    return Rolled(pattern, move)


@lru_cache(maxsize=16_384)
def lands_on(move: Move, source: int) -> int | None:
    calendar = move.calendar
    day: int | None = source
    if not is_working(calendar, source):
        if move.roll == "skip":
            return None
        day = None if move.roll == "preceding" else working_day(calendar, source, 0)
        if move.roll != "following" and (day is None or _month(day) != _month(source)):
            day = working_day(calendar, source, -1)
    return None if day is None else working_day(calendar, day, move.offset)


@lru_cache(maxsize=4096)
def sources(move: Move, first: int, stop: int) -> tuple[int, int]:
    """A range of days that holds every date that lands in the given one."""
    reach = (MOST_YEARS_MOVED + 1) * _YEAR
    # A date rolls no further than the working day on either side of it.
    before = working_day(move.calendar, first, -move.offset - 1)
    after = working_day(move.calendar, min(stop, LAST_DAY), -move.offset)
    return before or max(first - reach, 1), after or min(stop + reach, LAST_DAY + 1)


def _month(day: int) -> date:
    return date.fromordinal(day).replace(day=1)


def _together(first: Times, others: list[Times]) -> Times:
    if all(times == first for times in others):
        return first
    return ListedTimes(sorted({time for times in (first, *others) for time in each_time(times)}))
