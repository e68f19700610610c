"""Mends schedules whose next time was worked out under other time zone rules."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from tzdata import IANA_VERSION  # type: ignore[import-untyped]

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.pool import Pool
from pgsched._db.statements import call, sql
from pgsched._model.settings import Settings
from pgsched._planning.due import next_instant, next_two
from pgsched._values.errors import DeclarationError
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop
from pgsched._worker.membership import Membership

ZONE_RULES: str = IANA_VERSION

_LONGEST_PAUSE, _BETWEEN_PAGES = 5.0, 0.01
# The pause for each schedule that is woken, so that the planner keeps room for what is due.
_PLANNING_TIME = 0.0002
_BETWEEN_YIELDS = 50
# New rules move a wall time by no more than this, unless a country crosses the date line.
_LARGEST_SHIFT = timedelta(hours=3)


class ZoneReview(Loop):
    """Only finds and wakes such schedules. The planner then works out their next time."""

    name = "Reviewing time zones"

    def __init__(
        self, pool: Pool, settings: Settings, membership: Membership, faults: FaultLog
    ) -> None:
        super().__init__(faults)
        self._pool, self._membership = pool, membership
        self._pause = min(5 * settings.poll_interval, _LONGEST_PAUSE)

    async def step(self, now: datetime | None = None) -> float:
        take = call("_next_zone_review", p_manifest=self._membership.manifest, p_rules=ZONE_RULES)
        async with self._pool.transaction() as connection:
            (taken,) = await connection.fetch(take)
            if taken["answer"] is None:
                return self._pause
            rows = await connection.fetch(sql("clocks/read_schedules")(ids=taken["answer"]))
            stale = []
            for place, row in enumerate(rows):
                if (checkpoint := _replan_from(row)) is not None:
                    stale.append((row["id"], row["checkpoint"], checkpoint))
                if place % _BETWEEN_YIELDS == 0:
                    await asyncio.sleep(0)
            if not stale:
                return _BETWEEN_PAGES
            ids, old, new = map(list, zip(*stale, strict=True))
            wake = sql("clocks/wake_schedules")(ids=ids, checkpoints=old, new_checkpoints=new)
            await connection.fetch(wake)
        return _BETWEEN_PAGES + len(stale) * _PLANNING_TIME


def _replan_from(row: Mapping[str, Any]) -> datetime | None:
    """The checkpoint to plan a schedule from again, or None if it agrees with our rules."""
    checkpoint: datetime = row["checkpoint"]
    try:
        timing = Timing.from_json(row["timing"])
    except DeclarationError:
        return None if row["in_error"] else checkpoint
    # Only the planner can tell the next time in tenants' zones, as it reads the directory.
    # Only the planner has the calendars, too.
    if row["in_error"] or timing.time_zone == TENANT or timing.calendar:
        return checkpoint
    first, second = next_two(timing, checkpoint)
    if (first, second) == (row["next_due_at"], row["following_at"]):
        return None
    if first is not None and _has_moved_later(timing, checkpoint, first, row["next_due_at"]):
        return first
    return checkpoint


def _has_moved_later(
    timing: Timing, checkpoint: datetime, first: datetime, expected: datetime | None
) -> bool:
    """Whether ``first`` is the wall time that has just run at the checkpoint, under the old rules.

    A checkpoint on a whole second is an instant that was planned; any other is a clock's reading.
    """
    if checkpoint.microsecond or first - checkpoint > _LARGEST_SHIFT:
        return False
    still_an_instant = next_instant(timing, checkpoint - timedelta(seconds=1)) == checkpoint
    return not still_an_instant and (expected is None or first < expected)
