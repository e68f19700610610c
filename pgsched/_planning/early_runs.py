"""After the database's clock was ahead and has been set back: not repeating what ran early."""

from collections.abc import Collection
from datetime import datetime, timedelta

from pgsched._db.statements import Script
from pgsched._planning.lanes import Lanes, Written

_TOLERANCE = timedelta(seconds=10)  # as in pgsched._clock_tolerance


def without_early_runs(lanes: Lanes, jobs: Collection[str], written: Written) -> Script[Lanes]:
    """The lanes whose instant has yet to run. ``jobs`` are those whose schedules were rewound."""
    if not jobs:
        return lanes
    rows = yield lanes.query("clocks/record_early_runs")
    written.runs += [row["id"] for row in rows]
    return lanes.through("clocks/omit_early_runs", rewound_jobs=list(jobs))


class LocalCheckpoint:
    """The checkpoint that a worker keeps in memory, for a job that each worker runs for itself.

    It follows the clock back, and remembers the times that it has already been through.
    """

    def __init__(self, now: datetime) -> None:
        self.at = now
        self._unbroken_from = now
        self._been_through: list[tuple[datetime, datetime]] = []

    def advance(self, now: datetime, late_after: float) -> datetime:
        """Move to ``now``. Gives the moment after which instants have come due."""
        if now < self.at - _TOLERANCE:
            self._been_through.append((self._unbroken_from, self.at))
            self._unbroken_from = self.at = now
        too_late = now - timedelta(seconds=late_after)
        if self.at < too_late:  # the instants in between are missed
            self._unbroken_from = too_late
        after, self.at = self.at, max(self.at, now)
        return after

    def ran_early(self, instant: datetime) -> bool:
        return any(start < instant <= end for start, end in self._been_through)
