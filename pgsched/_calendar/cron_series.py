"""The instants of a cron expression in a zone.

Time is cut into windows in which the wall clock is UTC plus a constant. Inside one, matching is
arithmetic; what a clock change does to a schedule is settled once, in how the windows are cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from pgsched._calendar.cron import Cron
from pgsched._calendar.offsets import BLOCK, changes_in, offset_at
from pgsched._calendar.units import DAY, EPOCH_DAY, FIRST_SECOND, LAST_SECOND, MICROSECONDS

# A search gives up after this many blocks in a row whose matches all fall in gaps. Zones' rules
# repeat with the calendar, so by then they always will.
_PATIENCE = 128


class _Window(NamedTuple):
    """From ``start`` to just before ``stop``, a second fires if it matches at ``offset``."""

    start: int
    stop: int
    offset: int


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick: cron_series shares them
class CronSeries:
    """forward, backward and count take half-open ranges of microseconds since the epoch."""

    cron: Cron
    zone: str
    shift: bool
    exclude: frozenset[date]

    def forward(self, start: int, stop: int) -> Iterator[int]:
        start, stop = _whole_seconds(start, stop)
        barren = 0
        while start < stop and barren < _PATIENCE:
            block = start // BLOCK
            barren += 1
            for first, end, offset in _windows(self, block):
                for wall in self.walls(max(start, first) + offset, min(stop, end) + offset):
                    barren = 0
                    yield (wall - offset) * MICROSECONDS
            start = (block + 1) * BLOCK
            if barren and start < stop:
                # Leap to the next match. No wall time is two days from its instant.
                ahead = next(self.walls(start - 2 * DAY, stop + 2 * DAY), None)
                start = stop if ahead is None else max(start, ahead - 2 * DAY)

    def backward(self, start: int, stop: int) -> Iterator[int]:
        for first, end, offset in self._windows_backward(start, stop):
            for midnight, times in reversed(list(self._days(first + offset, end + offset))):
                for index in reversed(times):
                    yield (midnight + self.cron.time_at(index) - offset) * MICROSECONDS

    def count(self, start: int, stop: int) -> int:
        return sum(
            len(times)
            for first, end, offset in self._windows_backward(start, stop)
            for _, times in self._days(first + offset, end + offset)
        )

    def walls(self, start: int, stop: int) -> Iterator[int]:
        """The matching wall times in a range of them, as seconds, whether or not they exist."""
        for midnight, times in self._days(start, stop):
            for index in times:
                yield midnight + self.cron.time_at(index)

    def _days(self, start: int, stop: int) -> Iterator[tuple[int, range]]:
        """Each matching day in a range of wall times, and which of its times are in the range."""
        if start >= stop:
            return
        opening = date.fromordinal(EPOCH_DAY + max(start, FIRST_SECOND - DAY) // DAY)
        times_before = self.cron.times_before
        for month in range(opening.year * 12 + opening.month - 1, 10_000 * 12):
            midnights, month_end = _midnights(self, month)
            for midnight in midnights:
                if midnight >= stop:
                    return
                if midnight + DAY > start:
                    yield (
                        midnight,
                        range(times_before(start - midnight), times_before(stop - midnight)),
                    )
            if month_end >= stop:
                return

    def _windows_backward(self, start: int, stop: int) -> Iterator[_Window]:
        start, stop = _whole_seconds(start, stop)
        for block in range(stop // BLOCK, start // BLOCK - 1, -1):
            for first, end, offset in reversed(_windows(self, block)):
                yield _Window(max(start, first), min(stop, end), offset)


@lru_cache(maxsize=4096)
def cron_series(cron: Cron, zone: str, shift: bool, exclude: frozenset[date]) -> CronSeries:
    return CronSeries(cron, zone, shift, exclude)


def _whole_seconds(start: int, stop: int) -> tuple[int, int]:
    return max(-(-start // MICROSECONDS), FIRST_SECOND), min(-(-stop // MICROSECONDS), LAST_SECOND)


@lru_cache(maxsize=8192)
def _midnights(series: CronSeries, months_since_year_0: int) -> tuple[tuple[int, ...], int]:
    """The wall times at which a month's matching days begin, and at which the month ends."""
    year, month = divmod(months_since_year_0, 12)
    last = (
        date(year, 12, 31).toordinal() if month == 11 else date(year, month + 2, 1).toordinal() - 1
    )
    midnights = tuple(
        (day - EPOCH_DAY) * DAY
        for day in series.cron.days_in(year, month + 1)
        if date.fromordinal(day) not in series.exclude
    )
    return midnights, (last + 1 - EPOCH_DAY) * DAY


@lru_cache(maxsize=8192)
def _windows(series: CronSeries, block: int) -> tuple[_Window, ...]:
    # From the block before, as a repeated hour may reach into this one.
    start = (block - 1) * BLOCK
    offset = offset_at(series.zone, start - 1)
    windows = []
    for moment, old, new in changes_in(series.zone, block - 1) + changes_in(series.zone, block):
        windows.append(_Window(start, moment, old))
        start, offset = moment, new
        if not series.cron.fixed_hour:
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
