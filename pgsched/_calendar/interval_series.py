"""The instants of an interval, in half-open ranges of microseconds since the epoch."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain

from pgsched._calendar.units import DAY, EPOCH_DAY, MICROSECONDS


@dataclass(frozen=True)
class IntervalSeries:
    every: int
    offset: int
    exclude: frozenset[date]

    def forward(self, start: int, stop: int) -> Iterator[int]:
        return chain.from_iterable(self._stretches(start, stop))

    def backward(self, start: int, stop: int) -> Iterator[int]:
        return chain.from_iterable(map(reversed, reversed(list(self._stretches(start, stop)))))

    def count(self, start: int, stop: int) -> int:
        return sum(map(len, self._stretches(start, stop)))

    def _stretches(self, start: int, stop: int) -> Iterator[range]:
        """The instants between one excluded date and the next."""
        for day in sorted(self.exclude):
            midnight = (day.toordinal() - EPOCH_DAY) * DAY * MICROSECONDS
            yield self._aligned(start, min(stop, midnight))
            start = max(start, midnight + DAY * MICROSECONDS)
        yield self._aligned(start, stop)

    def _aligned(self, start: int, stop: int) -> range:
        return range(start + (self.offset - start) % self.every, stop, self.every)
