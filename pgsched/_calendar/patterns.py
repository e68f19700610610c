"""Patterns: the days and times of day at which a schedule fires, on a wall clock with no zone.

A cron expression and a recurrence rule are patterns. Exclusions and business calendars are
patterns that wrap another. ``wall_series`` turns any of them into instants.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Protocol

from pgsched._calendar.units import DAY, EPOCH_DAY


class Times(Protocol):
    """The times of one day, in order, as seconds since its midnight."""

    def times_before(self, second_of_day: int) -> int:
        """How many come before this one, which may lie outside the day."""

    def time_at(self, index: int) -> int: ...


class Pattern(Hashable, Protocol):
    """Patterns are hashed by identity, which is quick. Whoever builds one shares it."""

    @property
    def fixed_hour(self) -> bool:
        """Whether it fires only once when the clocks repeat one of its times."""

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, Times]]:
        """Each day on which it fires, from ``first`` to just before ``stop``, with its times."""


@dataclass(frozen=True)
class ListedTimes:
    seconds: Sequence[int]

    def times_before(self, second_of_day: int) -> int:
        return bisect_left(self.seconds, second_of_day)

    def time_at(self, index: int) -> int:
        return self.seconds[index]

    @cached_property
    def shortest_gap(self) -> int | None:
        seconds = self.seconds[:2] if isinstance(self.seconds, range) else self.seconds
        return min((later - earlier for earlier, later in pairwise(seconds)), default=None)


def each_time(times: Times) -> Iterator[int]:
    return map(times.time_at, range(times.times_before(DAY)))


@dataclass(frozen=True, eq=False)
class _Excluding:
    pattern: Pattern
    days: frozenset[int]

    @property
    def fixed_hour(self) -> bool:
        return self.pattern.fixed_hour

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, Times]]:
        return (match for match in self.pattern.matches(first, stop) if match[0] not in self.days)


@lru_cache(maxsize=4096)
def excluding(pattern: Pattern, dates: frozenset[date]) -> Pattern:
    return _Excluding(pattern, frozenset(map(date.toordinal, dates))) if dates else pattern


@dataclass(frozen=True, eq=False)
class _Interval:
    every: int
    offset: int
    fixed_hour: bool = False

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, Times]]:
        while True:
            wait = (self.offset - (first - EPOCH_DAY) * DAY) % self.every
            day, second = first + wait // DAY, wait % DAY
            if day >= stop:
                return
            yield day, ListedTimes(range(second, DAY, self.every))
            first = day + 1


@lru_cache(maxsize=4096)
def interval_pattern(every: int, offset: int) -> Pattern:
    """An interval of whole seconds, day by day in UTC, for a business calendar to move."""
    return _Interval(every, offset)
