"""The instants of a pattern, such as a cron expression, in a zone.

Time is cut into windows in which the wall clock is UTC plus a constant. Inside one, matching is
arithmetic; what a clock change does to a schedule is settled once, in how the windows are cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pgsched._calendar.offsets import BLOCK, changes_in, offset_at
from pgsched._calendar.patterns import Pattern, Times
from pgsched._calendar.units import (
    DAY,
    FIRST_SECOND,
    LAST_DAY,
    LAST_SECOND,
    MICROSECONDS,
    day_of,
    midnight_of,
)

# A search gives up after this many blocks in a row whose matches all fall in gaps. Zones' rules
# repeat with the calendar, so by then they always will.
_MOST_EMPTY_BLOCKS = 128


class _Window(NamedTuple):
    """From ``start`` to just before ``stop``, a second fires if it matches at ``offset``."""

    start: int
    stop: int
    offset: int


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick: wall_series shares them
class WallSeries:
    """forward, backward and count take half-open ranges of microseconds since the epoch."""

    pattern: Pattern
    zone: str
    shift: bool

    def forward(self, start: int, stop: int) -> Iterator[int]:
        start, stop = _whole_seconds(start, stop)
        empty_blocks = 0
        while start < stop and empty_blocks < _MOST_EMPTY_BLOCKS:
            block = start // BLOCK
            empty_blocks += 1
            for first, end, offset in _windows(self, block):
                for wall in self.walls(max(start, first) + offset, min(stop, end) + offset):
                    empty_blocks = 0
                    yield (wall - offset) * MICROSECONDS
            start = (block + 1) * BLOCK
            if empty_blocks and start < stop:
                # Leap to the next match. No wall time is two days from its instant.
                ahead = next(self.walls(start - 2 * DAY, stop + 2 * DAY), None)
                start = stop if ahead is None else max(start, ahead - 2 * DAY)

    def backward(self, start: int, stop: int) -> Iterator[int]:
        for first, end, offset in self._windows_backward(start, stop):
            for midnight, times, inside in reversed(list(self._days(first + offset, end + offset))):
                for index in reversed(inside):
                    yield (midnight + times.time_at(index) - offset) * MICROSECONDS

    def count(self, start: int, stop: int) -> int:
        return sum(
            len(inside)
            for first, end, offset in self._windows_backward(start, stop)
            for _, _, inside in self._days(first + offset, end + offset)
        )

    def walls(self, start: int, stop: int) -> Iterator[int]:
        """The matching wall times in a range of them, as seconds, whether or not they exist."""
        for midnight, times, inside in self._days(start, stop):
            for index in inside:
                yield midnight + times.time_at(index)

    def walls_of(self, moment: int) -> range:
        """The wall times that a moment stands for: its own, and those of a gap shifted to it."""
        before, now = offset_at(self.zone, moment - 1), offset_at(self.zone, moment)
        shifted = self.shift and self.pattern.fixed_hour and before < now
        return range(moment + (before if shifted else now), moment + now + 1)

    def _days(self, start: int, stop: int) -> Iterator[tuple[int, Times, range]]:
        """Each matching day in a range of wall times: its midnight, its times, and the places of
        those that are in the range.
        """
        if start >= stop:
            return
        first, last = max(day_of(start), 1), min(day_of(stop - 1), LAST_DAY)
        for day, times in self.pattern.matches(first, last + 1):
            midnight = midnight_of(day)
            inside = range(
                times.times_before(start - midnight), times.times_before(stop - midnight)
            )
            yield midnight, times, inside

    def _windows_backward(self, start: int, stop: int) -> Iterator[_Window]:
        start, stop = _whole_seconds(start, stop)
        for block in range(stop // BLOCK, start // BLOCK - 1, -1):
            for first, end, offset in reversed(_windows(self, block)):
                yield _Window(max(start, first), min(stop, end), offset)


@lru_cache(maxsize=4096)
def wall_series(pattern: Pattern, zone: str, shift: bool) -> WallSeries:
    return WallSeries(pattern, zone, shift)


def _whole_seconds(start: int, stop: int) -> tuple[int, int]:
    return max(-(-start // MICROSECONDS), FIRST_SECOND), min(-(-stop // MICROSECONDS), LAST_SECOND)


@lru_cache(maxsize=8192)
def _windows(series: WallSeries, block: int) -> tuple[_Window, ...]:
    # From the block before, as a repeated hour may reach into this one.
    start = (block - 1) * BLOCK
    offset = offset_at(series.zone, start - 1)
    windows = []
    for moment, old, new in changes_in(series.zone, block - 1) + changes_in(series.zone, block):
        windows.append(_Window(start, moment, old))
        start, offset = moment, new
        if not series.pattern.fixed_hour:
            continue
        if new < old:
            start += old - new  # leave out the second pass
        elif (
            series.shift
            and (lost := next(series.walls(moment + old, moment + new), None)) is not None
        ):
            # The first second after the gap stands for a wall time in it.
            windows.append(_Window(moment, moment + 1, lost - moment))
            start += 1
    windows.append(_Window(start, (block + 1) * BLOCK, offset))
    return tuple(
        window._replace(start=max(window.start, block * BLOCK), stop=stop)
        for window in windows
        if (stop := min(window.stop, (block + 1) * BLOCK)) > block * BLOCK
    )
