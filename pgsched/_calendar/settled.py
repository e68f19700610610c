"""After a calendar has changed: leaving out the dates that were dealt with under the old one.

A checkpoint is an instant, and a new calendar can move a date across it in either direction. So
what has been dealt with is judged by the date that the schedule names, before it is moved.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from pgsched._calendar.business_days import working_day
from pgsched._calendar.patterns import Pattern, Times
from pgsched._calendar.rolling import Move, lands_on, move_of, rolled, sources
from pgsched._calendar.units import DAY, day_of, midnight_of

# Gives the same value for dates that fire once if they land together.
Grouping = Callable[[date], Hashable]


class Settled(NamedTuple):
    """All that ``move`` put at or before a wall time, in seconds, has been dealt with."""

    move: Move
    wall: int

    @property
    def first_open_date(self) -> int:
        """Every date before this one has been dealt with."""
        return sources(self.move, day_of(self.wall), day_of(self.wall))[0]

    def seconds_of(self, day: int) -> int:
        """How much of a day lies at or before the wall time."""
        return min(max(self.wall + 1 - midnight_of(day), 0), DAY)


@dataclass(frozen=True)
class _LaterTimes:
    times: Times
    dropped: int

    def times_before(self, second_of_day: int) -> int:
        return max(self.times.times_before(second_of_day) - self.dropped, 0)

    def time_at(self, index: int) -> int:
        return self.times.time_at(index + self.dropped)


@dataclass(frozen=True, eq=False)
class _Unsettled:
    pattern: Pattern
    move: Move
    settled: tuple[Settled, ...]
    grouping: Grouping

    @property
    def fixed_hour(self) -> bool:
        return self.pattern.fixed_hour

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, Times]]:
        first = max(first, *(old.first_open_date for old in self.settled))
        for day, times in self.pattern.matches(first, stop) if first < stop else ():
            dropped = times.times_before(max(self._dealt_with(day, old) for old in self.settled))
            if dropped < times.times_before(DAY):
                yield day, _LaterTimes(times, dropped) if dropped else times

    def _dealt_with(self, day: int, old: Settled) -> int:
        """The seconds of a date whose times need no run."""
        # A date that the old calendar skipped counts as passed with the next working day.
        was = lands_on(old.move, day) or lands_on(_following(old.move), day)
        seconds = 0 if was is None else old.seconds_of(was)
        now = lands_on(self.move, day)
        if now is not None and old.seconds_of(now) > seconds:
            group = self.grouping(date.fromordinal(day))
            fired = rolled(self.pattern, old.move).landing(now, now + 1)
            if any(self.grouping(date.fromordinal(other)) == group for _, other, _ in fired):
                return old.seconds_of(now)  # it lands on an instant that has stood for it
        return seconds


@lru_cache(maxsize=4096)
def unsettled(
    pattern: Pattern, move: Move, settled: tuple[Settled, ...], grouping: Grouping
) -> Pattern:
    """A pattern without what has been dealt with, for ``move`` to move."""
    return _Unsettled(pattern, move, settled, grouping)


def first_open_day(old: Settled, move: Move) -> int:
    """No date that is still open lands before this day under a new move."""
    return working_day(move.calendar, old.first_open_date, move.offset - 1) or 1


def last_settled_day(old: Settled, move: Move) -> int | None:
    """No date that has been dealt with lands after this day under a new move."""
    _, stop = sources(old.move, day_of(old.wall), day_of(old.wall) + 1)
    return working_day(move.calendar, stop, move.offset)


def _following(move: Move) -> Move:
    return move_of(move.calendar, "following", move.offset)
