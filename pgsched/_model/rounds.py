"""Rounds: one wall time, in all the zones and calendars of the directory.

Each function takes ``timings``: one timing as each group of tenants has it, in its own zone and
with its own calendar. There must be at least one.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import groupby, takewhile
from typing import NamedTuple

from pgsched._calendar.offsets import changes_between
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import END_OF_TIME, TICK
from pgsched._calendar.wall_times import first_instant, furthest_wall_time, is_skipped
from pgsched._calendar.zones import zone_info

LOOK_BACK = timedelta(days=3_660)  # an older instant is not waited for
LONGEST_ROUND = timedelta(hours=27)  # as in pgsched._longest_round
_WIDEST_OFFSET = timedelta(days=1)
_LONGEST_REPEAT = timedelta(hours=2)  # of the wall clock, when it is set back


class Round(NamedTuple):
    wall: datetime  # naive
    instant: datetime  # its last
    closes_at: datetime  # when the wall time has passed in every zone
    dates: tuple[date, ...]  # that it stands for. They decide its once_per periods
    zone: str  # of its last instant


def readings(wall: datetime, zone: str) -> set[datetime]:
    """When a zone's clocks show a wall time, or jump over it. Twice if they are set back."""
    first = first_instant(wall, zone)
    second = wall.replace(tzinfo=zone_info(zone), fold=1).astimezone(UTC)
    return {first, max(first, second)}


def instants_at(timing: Timing, wall: datetime) -> list[datetime]:
    """The instants that one group of tenants has in the round of a wall time."""
    zone = timing.time_zone
    if is_skipped(wall, zone) and timing.dst_gap != "shift":
        return []
    return sorted(at for at in readings(wall, zone) if timing.count(at - TICK, at))


def round_at(timings: Sequence[Timing], wall: datetime) -> Round | None:
    """None if no group has an instant at that wall time."""
    found = [(at, timing) for timing in timings for at in instants_at(timing, wall)]
    if not found:
        return None
    last, timing = max(found, key=lambda pair: pair[0])
    passed = max(first_instant(wall, each.time_zone) for each in timings)
    return Round(wall, last, max(last, passed), timing.original_dates(last), timing.time_zone)


def rounds_after(timings: Sequence[Timing], moment: datetime) -> Iterator[Round]:
    """The rounds that close after a moment, oldest first."""
    start = _wall_everywhere(timings, moment)
    around = (moment - _LONGEST_REPEAT).timestamp(), (moment + _LONGEST_REPEAT).timestamp()
    if any(list(changes_between(each.time_zone, *around)) for each in timings):
        start -= _LONGEST_REPEAT  # a wall time that has passed everywhere may come again
    walls = heapq.merge(*(each.between(start, END_OF_TIME) for each in _on_the_wall(timings)))
    for wall, _ in groupby(walls):
        found = round_at(timings, wall.replace(tzinfo=None))
        if found and found.closes_at > moment:
            yield found


def rounds_closed_by(timings: Sequence[Timing], moment: datetime) -> Iterator[Round]:
    """The rounds that have closed at a moment, newest first."""
    patterns, until = _on_the_wall(timings), _wall_everywhere(timings, moment)
    while walls := [at for each in patterns for at in each.last(moment - LOOK_BACK, until, 1)]:
        found = round_at(timings, max(walls).replace(tzinfo=None))
        if found and found.closes_at <= moment:
            yield found
        until = max(walls) - TICK


def newest_round(timings: Sequence[Timing], at: datetime) -> Round | None:
    """The newest round whose last instant is at or before a moment. It may have yet to close."""
    still_open = list(takewhile(lambda round: round.instant <= at, rounds_after(timings, at)))
    return still_open[-1] if still_open else next(rounds_closed_by(timings, at), None)


def count_rounds(timings: Sequence[Timing], first: Round, last: Round) -> int:
    """From one to another, with both. With several calendars it counts those of the fullest."""
    after, until = first.wall.replace(tzinfo=UTC) - TICK, last.wall.replace(tzinfo=UTC)
    return max(each.count(after, until) for each in _on_the_wall(timings))


def _wall_everywhere(timings: Sequence[Timing], moment: datetime) -> datetime:
    """The latest wall time that every zone has reached, written as if it were UTC."""
    return min(furthest_wall_time(moment, each.time_zone) for each in timings).replace(tzinfo=UTC)


def _on_the_wall(timings: Sequence[Timing]) -> set[Timing]:
    """The timings in UTC, where an instant is its own wall time."""
    return {
        replace(
            each,
            time_zone="UTC",
            starts_at=each.starts_at and each.starts_at - _WIDEST_OFFSET,
            ends_at=each.ends_at
            and min(each.ends_at, END_OF_TIME - _WIDEST_OFFSET) + _WIDEST_OFFSET,
        )
        for each in timings
    }
