"""Keeps a worker's business calendars in the database, and its schedules in step with them."""

from collections.abc import Callable
from datetime import datetime

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._model.settings import Settings
from pgsched._planning import calendars
from pgsched._planning.directory import Calendars
from pgsched._planning.locked import BATCH
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import FOR_EVER, Loop
from pgsched._worker.membership import Membership
from pgsched._worker.requests import run_in_thread

# The pause for each schedule that is woken, so that the planner keeps room for what is due.
_PLANNING_TIME = 0.0002


class CalendarKeeper(Loop):
    """Only wakes the schedules of a changed calendar. The planner then moves their dates."""

    name = "Keeping calendars"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        declared: Calendars,
        membership: Membership,
        faults: FaultLog,
        wake_planner: Callable[[], None],
    ) -> None:
        super().__init__(faults)
        self._pool, self._declared, self._membership = pool, declared, membership
        self._pause, self._wake_planner = settings.poll_interval, wake_planner
        self._version: calendars.Version | None = None

    async def store(self, now: datetime) -> None:
        """Store the calendars, if they lack years, and have definitions name their version."""
        stored = self._version.years if self._version else range(0)
        if not self._declared or calendars.years_around(now.year)[-1] in stored:
            return
        async with self._pool.transaction() as connection:
            find = calendars.find_version(self._declared, now.year)
            version = self._version or await run_in_thread(connection, find)
            store = calendars.store(self._declared, version, now.year)
            version = await run_in_thread(connection, store)
        self._version, self._membership.calendars = version, version.id

    async def step(self, now: datetime | None = None) -> float:
        if not self._declared:
            return FOR_EVER
        wake = sql("calendars/wake_outdated_schedules")
        (row,) = await self._pool.fetch(
            wake(manifest=self._membership.manifest, now=now, most=BATCH)
        )
        await self.store(row["now"])
        woken: int = row["woken"]
        if not woken:
            return self._pause
        self._wake_planner()
        return woken * _PLANNING_TIME
