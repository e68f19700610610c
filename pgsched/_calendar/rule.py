"""A recurrence rule as a pattern: its recurrence, from DTSTART to its end, with single dates
added and removed. All its times are wall times, in seconds.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from heapq import merge
from itertools import accumulate, groupby, islice
from operator import itemgetter

from pgsched._calendar.patterns import ListedTimes
from pgsched._calendar.recurrence import WITHIN_A_DAY, Recurrence
from pgsched._calendar.rule_days import Year, days_only, select_days
from pgsched._calendar.rule_times import day_times
from pgsched._calendar.units import DAY, LAST_DAY, day_of, days_of_year, midnight_of, wall_time

# A rule fires only in these years. That bounds the work of every search, whatever the rule.
RULE_YEARS = range(1900, 2200)
# A day with a single time added or removed has its times listed one by one.
MAX_EDITED_TIMES = 1_440
_LAST_WALL = midnight_of(days_of_year(RULE_YEARS[-1]).stop) - 1
_DAYS_SAMPLED = 1_500  # for the shortest gap: four years of a daily rule, 28 of a weekly one


class Rule:
    """Hashed by identity, which is quick: ``parse_rule`` shares them."""

    fixed_hour = True

    def __init__(
        self,
        recurrence: Recurrence,
        start: int,
        *,
        count: int | None,
        until: int | None,
        added: Iterable[int],
        removed: Iterable[int],
        removed_days: Iterable[int],
    ) -> None:
        self.recurrence = _filled_from_start(recurrence, start)
        self.start, self.count, self.until = start, count, until
        self.added, self.removed = sorted(added), sorted(removed)
        self.removed_days = frozenset(removed_days)
        self._days = days_only(self.recurrence)
        self._times = day_times(self.recurrence)
        self._first_times = self._times.on(midnight_of(day_of(start)), start)
        self._years: dict[int, Year] = {}
        self._totals: dict[int, Sequence[int]] = {}
        self._added_by_day, self._removed_by_day = _by_day(self.added), _by_day(self.removed)
        self._added_days = sorted(self._added_by_day)
        if self.added or self.removed:
            next_times = self._times.on(midnight_of(day_of(start) + 1), start)
            if max(len(self._first_times.seconds), len(next_times.seconds)) > MAX_EDITED_TIMES:
                raise ValueError(
                    f"fires over {MAX_EDITED_TIMES:,} times a day, so it cannot have an RDATE, or "
                    "an EXDATE with a time. Remove them."
                )

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, ListedTimes]]:
        repeating = self._repeating(first, stop, self._end)
        if self.added or self.removed or self.removed_days:
            return self._edited(repeating, first, stop)
        return repeating

    def repeats_between(self, start: int, stop: int) -> int:
        """How much of a COUNT is spent from one wall time to just before another."""
        years = range(_year_of(start), _year_of(stop))
        whole_years = sum(self._running_totals(year)[-1] for year in years)
        return whole_years - self._passed_before(start) + self._passed_before(stop)

    @cached_property
    def first(self) -> int | None:
        """Its first wall time, or None if it never fires."""
        firsts = (midnight_of(day) + times.seconds[0] for day, times in self.matches(1, LAST_DAY))
        return next(firsts, None)

    @cached_property
    def shortest_gap(self) -> int | None:
        """The fewest seconds between two times, on a clock that never changes."""
        gap = _shortest_gap(islice(self.matches(1, LAST_DAY), _DAYS_SAMPLED))
        for day in self._added_days:
            reach = (gap or 0) // DAY + 1
            near = _shortest_gap(self.matches(day - reach, day + reach + 1))
            gap = min(filter(None, (gap, near)), default=None)
        return gap

    @cached_property
    def _end(self) -> int:
        """The last wall time at which the recurrence may fire. COUNT is spent a year at a time."""
        if self.count is None:
            return _LAST_WALL if self.until is None else min(self.until, _LAST_WALL)
        opening = _year_of(self.start)
        left = self.count + self._passed_before(self.start)
        for year in range(opening, RULE_YEARS.stop):
            totals = self._running_totals(year)
            if totals[-1] >= left:
                place = bisect_left(totals, left) - 1
                day, times = self._day_at(year, place)
                return midnight_of(day) + times.seconds[left - totals[place] - 1]
            left -= totals[-1]
        return _LAST_WALL

    def _passed_before(self, wall: int) -> int:
        """How many times the recurrence has before a wall time, in that year."""
        year = _year_of(wall)
        days = self._year(year).days
        place = bisect_left(days, day_of(wall) - days_of_year(year).start)
        passed = self._running_totals(year)[place]
        if place < len(days):
            day, times = self._day_at(year, place)
            passed += times.times_before(wall - midnight_of(day))
        return passed

    def _running_totals(self, year: int) -> Sequence[int]:
        """How many times a year has before each of its days, and then in all."""
        if year not in self._totals:
            self._totals[year] = self._add_up(year)
        return self._totals[year]

    def _add_up(self, year: int) -> Sequence[int]:
        days, kept_times = self._year(year)
        if kept_times is not None:
            return list(accumulate(map(len, kept_times), initial=0))
        if days and self._times.same_every_day:
            each = len(self._first_times.seconds)
            return range(0, (len(days) + 1) * each, each)
        new_year = days_of_year(year).start
        sizes = (len(self._times_on(new_year + day).seconds) for day in days)
        return list(accumulate(sizes, initial=0))

    def _day_at(self, year: int, place: int) -> tuple[int, ListedTimes]:
        days, kept_times = self._year(year)
        day = days_of_year(year).start + days[place]
        times = self._times_on(day)
        if kept_times is not None:
            times = ListedTimes([times.seconds[kept] for kept in kept_times[place]])
        return day, times

    def _repeating(self, first: int, stop: int, end: int) -> Iterator[tuple[int, ListedTimes]]:
        """The recurrence alone, from DTSTART up to and including ``end``."""
        opening, closing = day_of(self.start), day_of(end)
        first, stop = max(first, opening), min(stop, closing + 1)
        if first >= stop:
            return
        for year in range(date.fromordinal(first).year, date.fromordinal(stop - 1).year + 1):
            days, new_year = self._year(year).days, days_of_year(year).start
            places = range(bisect_left(days, first - new_year), bisect_left(days, stop - new_year))
            for place in places:
                day, times = self._day_at(year, place)
                if day in (opening, closing):
                    edges = self.start - midnight_of(day), end + 1 - midnight_of(day)
                    times = ListedTimes(times.seconds[slice(*map(times.times_before, edges))])
                if times.seconds:
                    yield day, times

    def _year(self, year: int) -> Year:
        if year not in self._years:
            times_a_day = len(self._first_times.seconds)
            selected = select_days(self._days, day_of(self.start), year, times_a_day)
            if not self._times.same_every_day:
                new_year = days_of_year(year).start
                firing = (day for day in selected.days if self._times_on(new_year + day).seconds)
                selected = Year(tuple(firing))
            elif not times_a_day:
                selected = Year(())
            self._years[year] = selected
        return self._years[year]

    def _times_on(self, day: int) -> ListedTimes:
        if self._times.same_every_day:
            return self._first_times
        return self._times.on(midnight_of(day), self.start)

    def _edited(
        self, repeating: Iterator[tuple[int, ListedTimes]], first: int, stop: int
    ) -> Iterator[tuple[int, ListedTimes]]:
        inside = slice(*(bisect_left(self._added_days, edge) for edge in (first, stop)))
        added = ((day, ListedTimes(self._added_by_day[day])) for day in self._added_days[inside])
        for day, group in groupby(merge(repeating, added, key=itemgetter(0)), itemgetter(0)):
            if day in self.removed_days:
                continue
            times, *more = (times for _, times in group)
            if more or day in self._removed_by_day:
                seconds = set(times.seconds).union(*(other.seconds for other in more))
                times = ListedTimes(sorted(seconds.difference(self._removed_by_day.get(day, ()))))
            if times.seconds:
                yield day, times


def _filled_from_start(recurrence: Recurrence, start: int) -> Recurrence:
    """What a rule leaves unsaid about its day and time is the same as in DTSTART."""
    moment, frequency = wall_time(start), recurrence.frequency
    if not any(
        (recurrence.weeks, recurrence.year_days, recurrence.month_days, recurrence.weekdays)
    ):
        if frequency == "YEARLY":
            recurrence = recurrence._replace(months=recurrence.months or (moment.month,))
        if frequency in ("YEARLY", "MONTHLY"):
            recurrence = recurrence._replace(month_days=(moment.day,))
        if frequency == "WEEKLY":
            recurrence = recurrence._replace(weekdays=((moment.toordinal() % 7, 0),))
    unit = WITHIN_A_DAY.get(frequency, DAY)
    return recurrence._replace(
        hours=recurrence.hours or ((moment.hour,) if unit > 3_600 else ()),
        minutes=recurrence.minutes or ((moment.minute,) if unit > 60 else ()),
        seconds=recurrence.seconds or ((moment.second,) if unit > 1 else ()),
    )


def _year_of(wall: int) -> int:
    return date.fromordinal(day_of(wall)).year


def _by_day(walls: list[int]) -> dict[int, list[int]]:
    return {day: [wall % DAY for wall in group] for day, group in groupby(walls, day_of)}


def _shortest_gap(matches: Iterable[tuple[int, ListedTimes]]) -> int | None:
    gaps, previous = [], None
    for day, times in matches:
        gaps.append(times.shortest_gap)
        if previous is not None:
            gaps.append(midnight_of(day) + times.seconds[0] - previous)
        previous = midnight_of(day) + times.seconds[-1]
    return min(filter(None, gaps), default=None)
