"""The times of day that a recurrence selects."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from math import prod

from pgsched._calendar.patterns import ListedTimes
from pgsched._calendar.recurrence import WITHIN_A_DAY, Recurrence
from pgsched._calendar.rule_days import chosen_places
from pgsched._calendar.units import DAY

MAX_LISTED_TIMES = 10_000  # that BYHOUR, BYMINUTE and BYSECOND may allow in a day
_NONE = ListedTimes(())


class DayTimes:
    """The times of any day, for a recurrence whose missing parts have been filled from DTSTART.

    A day is cut into slots: hours, minutes or seconds by the frequency, or else one whole day.
    Every INTERVAL-th slot fires. Which those are differs from day to day, so the times are kept
    by phase: the number of the day's first such slot.
    """

    def __init__(self, recurrence: Recurrence) -> None:
        self._unit = WITHIN_A_DAY.get(recurrence.frequency, DAY)
        self._interval = recurrence.interval if self._unit < DAY else 1
        fields = (
            (recurrence.hours or range(24), 3_600),
            (recurrence.minutes or range(60), 60),
            (recurrence.seconds or range(60), 1),
        )
        slots = [field for field in fields if field[1] >= self._unit]
        inside = [field for field in fields if field[1] < self._unit]
        # With one time in every slot, a day's times are a range, and need not be listed.
        self._is_range = _size(slots) == DAY // self._unit and _size(inside) == 1
        if not self._is_range and _size(fields) > MAX_LISTED_TIMES:
            raise ValueError(
                f"allows {_size(fields):,} times of day with BYHOUR, BYMINUTE and BYSECOND, and "
                f"the most is {MAX_LISTED_TIMES:,}. Allow fewer, or use cron=."
            )
        self._in_slot = _seconds(inside)
        if recurrence.positions and self._unit < DAY:
            places = chosen_places(recurrence.positions, len(self._in_slot))
            self._in_slot = [self._in_slot[place] for place in places]
        by_phase = defaultdict[int, list[int]](list)
        for slot in () if self._is_range else _seconds(slots):
            by_phase[slot // self._unit % self._interval] += [slot + s for s in self._in_slot]
        self._listed = {phase: ListedTimes(times) for phase, times in by_phase.items()}
        self.same_every_day = DAY // self._unit % self._interval == 0

    def on(self, midnight: int, start: int) -> ListedTimes:
        """The times of the day that begins at one wall time, with DTSTART at another."""
        phase = (start // self._unit - midnight // self._unit) % self._interval
        if not (self._is_range and self._in_slot):
            return self._listed.get(phase, _NONE)
        first = phase * self._unit + self._in_slot[0]
        return ListedTimes(range(first, DAY, self._interval * self._unit))


@lru_cache(maxsize=1024)
def day_times(recurrence: Recurrence) -> DayTimes:
    return DayTimes(recurrence)


def _size(fields: Sequence[tuple[Sequence[int], int]]) -> int:
    return prod(len(values) for values, _ in fields)


def _seconds(fields: Sequence[tuple[Sequence[int], int]]) -> list[int]:
    return list(map(sum, product(*([n * unit for n in values] for values, unit in fields))))
