"""Where a zone's offset from UTC changes. Moments are whole seconds since the Unix epoch."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache, partial
from typing import NamedTuple

from pgsched._calendar.units import DAY, EPOCH, FIRST_SECOND, LAST_SECOND
from pgsched._calendar.zones import zone_info

BLOCK = 64 * DAY  # changes are found, and remembered, a block at a time


class Change(NamedTuple):
    """At ``moment`` the offset goes from ``old`` to ``new`` seconds."""

    moment: int
    old: int
    new: int


def offset_at(zone: str, moment: int) -> int:
    # Not datetime.fromtimestamp, which on Windows knows only the years 1970 to 3000.
    instant = EPOCH + timedelta(0, min(max(moment, FIRST_SECOND), LAST_SECOND))
    offset = instant.astimezone(zone_info(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@lru_cache(maxsize=8192)
def changes_in(zone: str, block: int) -> tuple[Change, ...]:
    """zoneinfo does not list its changes, so look once a day: no zone has had two in one day."""
    changes = []
    old = offset_at(zone, block * BLOCK - 1)
    for start in range(block * BLOCK, (block + 1) * BLOCK, DAY):
        new = offset_at(zone, start + DAY - 1)
        if new != old:
            day = range(start, start + DAY)
            moment = day[bisect_left(day, True, key=partial(_has_offset, zone, new))]
            changes.append(Change(moment, old, new))
        old = new
    return tuple(changes)


def changes_between(zone: str, after: float, until: float) -> Iterator[Change]:
    for block in range(int(after // BLOCK), int(until // BLOCK) + 1):
        yield from (change for change in changes_in(zone, block) if after < change.moment <= until)


def _has_offset(zone: str, offset: int, moment: int) -> bool:
    return offset_at(zone, moment) == offset
