"""Between wall times and instants, where a clock change skips or repeats the wall time."""

from datetime import UTC, datetime

from pgsched._calendar.offsets import Change, changes_between
from pgsched._calendar.units import DAY, MICROSECONDS, TICK, from_microseconds, wall_time
from pgsched._calendar.zones import zone_info


def is_skipped(wall: datetime, zone: str) -> bool:
    by_old_offset, by_new_offset = _readings(wall, zone)
    return by_old_offset > by_new_offset


def first_instant(wall: datetime, zone: str) -> datetime:
    """When the clocks first show a wall time, or jump over it."""
    by_old_offset, by_new_offset = _readings(wall, zone)
    if by_old_offset <= by_new_offset:
        return by_old_offset
    return from_microseconds(_changes_before(by_old_offset, zone)[-1].moment * MICROSECONDS)


def last_instant(wall: datetime, zone: str) -> datetime:
    """The last instant before the clocks first show a later wall time."""
    return first_instant(wall + TICK, zone) - TICK


def furthest_wall_time(instant: datetime, zone: str) -> datetime:
    """The latest wall time that the clocks have shown by an instant."""
    local = instant.astimezone(zone_info(zone))
    if not local.fold:
        return local.replace(tzinfo=None)
    change = _changes_before(instant, zone)[-1]
    return wall_time(change.moment + change.old - 1)


def _readings(wall: datetime, zone: str) -> tuple[datetime, datetime]:
    old, new = (wall.replace(tzinfo=zone_info(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
    return old, new


def _changes_before(instant: datetime, zone: str) -> list[Change]:
    return list(changes_between(zone, instant.timestamp() - 2 * DAY, instant.timestamp()))
