"""Slow chores: deleting old history, and reading the gauges."""

import time
from datetime import datetime

from pgsched._db.pool import Pool
from pgsched._db.statements import call, sql
from pgsched._execution import telemetry
from pgsched._model.policy import Policy
from pgsched._model.settings import Settings
from pgsched._worker.archive import remove_runs
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop
from pgsched._worker.membership import Membership

BATCH = 10_000
_DEADLINE = 60
_BETWEEN_BATCHES, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1, 15
_TIDY_DEFINITIONS_EVERY = 3_600
_MANY_JOBS, _GAUGES_EVERY = 100, 2


class Retention(Loop):
    name = "Retention"

    def __init__(
        self, pool: Pool, settings: Settings, membership: Membership, faults: FaultLog
    ) -> None:
        super().__init__(faults)
        self._pool, self._settings, self._membership = pool, settings, membership
        self._tidy_definitions_at = 0.0

    async def step(self, now: datetime | None = None) -> float:
        async with self._pool.transaction() as connection:
            (lock,) = await connection.fetch(sql("maintenance/lock_housekeeping")())
            if lock["locked"]:
                await connection.fetch(sql("following/tidy_waits")(now=now), _DEADLINE)
                delete = sql("maintenance/delete_old_runs")(most=BATCH, now=now)
                removed = await remove_runs(connection, delete, _DEADLINE)
                await connection.fetch(sql("maintenance/tidy_side_tables")(now=now), _DEADLINE)
                await connection.fetch(call("_tidy_problems"), _DEADLINE)
                delete = sql("audit/delete_old_entries")(most=BATCH, now=now)
                await connection.fetch(delete, _DEADLINE)
                if time.monotonic() >= self._tidy_definitions_at:  # last, as starts wait for it
                    self._tidy_definitions_at = time.monotonic() + _TIDY_DEFINITIONS_EVERY
                    await connection.fetch(call("_tidy_definitions"), _DEADLINE)
                if removed == BATCH:
                    return _BETWEEN_BATCHES
        return self._pause()

    def _pause(self) -> float:
        """Half of the shortest retention, within bounds."""
        settings = self._settings
        own = (job for job in self._membership.jobs.values() if job.retention is not None)
        kept = [settings.retention, *(Policy.of(job, settings).retention for job in own)]
        halves = [seconds / 2 for seconds in kept if seconds]
        return max(_SHORTEST_PAUSE, min([_LONGEST_PAUSE, *halves]))


class Gauges(Loop):
    name = "Metrics"

    def __init__(self, pool: Pool, membership: Membership, faults: FaultLog) -> None:
        super().__init__(faults)
        self._pool, self._membership = pool, membership

    async def step(self, now: datetime | None = None) -> float:
        pause = _GAUGES_EVERY if len(self._membership.jobs) < _MANY_JOBS else _LONGEST_PAUSE
        if telemetry.measuring():
            read = sql("maintenance/read_gauges")(manifest=self._membership.manifest)
            async with self._pool.transaction() as connection:
                rows = await connection.fetch(read)
            telemetry.set_gauges(rows, valid_for=3 * pause)
        return pause
