"""Plans the schedules that read the directory, each in a short transaction of its own."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._planning.directory import READ_TIMEOUT
from pgsched._planning.lanes import Written
from pgsched._planning.locked import lock_due, read_locked
from pgsched._planning.plans import Plan
from pgsched._worker.directory_reader import DirectoryReader
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import FOR_EVER, Loop, Wakeups
from pgsched._worker.membership import Membership
from pgsched._worker.requests import RequestTaker
from pgsched._worker.watch import Watch

_SINGLY_FOR = 30.0


class FanOut(Loop):
    """Starts each fan-out, of a schedule or a trigger. The Lister and the Pager finish it."""

    name = "Fanning out"

    def __init__(
        self,
        pool: Pool,
        directory: DirectoryReader,
        membership: Membership,
        watch: Watch,
        requests: RequestTaker,
        planned: Callable[[Written], None],
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(faults, wakeups.fan_out)
        self._pool, self._directory, self._membership = pool, directory, membership
        self._watch, self._requests, self._planned = watch, requests, planned
        self._wake_planner = wakeups.planner
        self._singly_until = 0.0

    async def step(self, now: datetime | None = None) -> float:
        with self._watch.noting_failure():
            planned = await self._plan_schedule(now)
        if planned:
            self._wake_planner()  # it has yet to learn of the schedule's next instant
        triggered = await self._requests.take_one("trigger", now)
        return 0 if planned or triggered else FOR_EVER

    async def _plan_schedule(self, now: datetime | None) -> bool:
        row, batch = None, []
        lock = partial(lock_due, self._membership.manifest, now, fans_out=True)
        try:
            async with self._directory.transaction() as connection:
                if not (rows := await connection.fetch(lock(most=1))):
                    return False
                row = rows[0]
                (schedule,) = await connection.run(read_locked(rows, row["now"]))
                plan = Plan(row["now"], self._watch.sighting(row["now"]))
                if schedule.fans_out:
                    plan.listing = await self._directory.listing()
                if (
                    schedule.follows_tenants
                    and row["tenant_id"]
                    and time.monotonic() > self._singly_until
                ):
                    batch = list(await connection.fetch(lock(own_zones=True)))
                if len(batch) > 1:
                    plan.now = batch[0]["now"]
                    schedules = await connection.run(read_locked(batch, plan.now))
                    await connection.run(plan.add_in_own_zones(schedules), READ_TIMEOUT)
                elif schedule.fans_out:
                    await connection.run(plan.add_with_directory(schedule), READ_TIMEOUT)
                else:
                    plan.add(schedule)
                written = await connection.run(plan.write(), READ_TIMEOUT)
        except Exception as error:
            if row is None:
                raise
            if len(batch) > 1:  # planned one by one, the one at fault will block only itself
                self._singly_until = time.monotonic() + _SINGLY_FOR
                return True
            self._faults.report(f"Planning {row['job']}", error)
            await self._pool.fetch(
                sql("planning/postpone_schedule")(
                    id=row["id"], checkpoint=row["checkpoint"], error=error_text(error), now=now
                )
            )
            return True
        self._planned(written)
        return True
