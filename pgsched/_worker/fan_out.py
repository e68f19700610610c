"""Plans what reads the directory or may be large, each fan-out in a transaction of its own."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from functools import partial
from typing import Any

from pgsched._db.failures import is_outage
from pgsched._db.pool import Connection, Pool
from pgsched._db.statements import sql
from pgsched._model.policy import Policy
from pgsched._planning.directory import READ_TIMEOUT, Directory, Listing, TenantTable
from pgsched._planning.lanes import Written, insert
from pgsched._planning.plans import Locked, Plan, lock_due
from pgsched._planning.requests import RequestScope
from pgsched._values.errors import ConfigurationError, InvalidRequestError
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import FOR_EVER, Loop, Wakeups
from pgsched._worker.membership import Membership


def _deadline(lanes: int) -> float:
    return 15 + lanes * 0.0002


class FanOut(Loop):
    name = "Fanning out"

    def __init__(
        self,
        pool: Pool,
        directory: Directory,
        reading: asyncio.Lock,
        membership: Membership,
        planned: Callable[[Written], None],
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(faults, wakeups.fan_out)
        self._pool, self._directory, self._reading = pool, directory, reading
        self._membership, self._planned, self._wakeups = membership, planned, wakeups
        self._singly_until = 0.0

    async def step(self, now: datetime | None = None) -> float:
        planned = await self._plan_schedule(now)
        if planned:
            self._wakeups.planner()  # it has yet to learn of the schedule's next instant
        asked = await self._plan_request(now)
        return 0 if planned or asked else FOR_EVER

    def _transaction(self) -> AbstractAsyncContextManager[Connection]:
        in_python = not isinstance(self._directory, TenantTable)
        return self._pool.transaction(idle=READ_TIMEOUT + 10 if in_python else 15)

    async def _listing(self) -> Listing:
        """One loop at a time asks a directory in code, so a hung one leaves a loop free."""
        reading = self._reading
        try:
            await asyncio.wait_for(reading.acquire(), 2)
        except TimeoutError:
            raise ConfigurationError("The directory has yet to answer an earlier call.") from None
        try:
            return await Listing.read(self._directory)
        finally:
            reading.release()

    async def _plan_schedule(self, now: datetime | None) -> bool:
        row, batch = None, []
        lock = partial(lock_due, self._membership.manifest, now, fans_out=True)
        try:
            async with self._transaction() as connection:
                if not (rows := await connection.fetch(lock(most=1))):
                    return False
                row = rows[0]
                schedule, plan = Locked(row, row["now"]), Plan(row["now"])
                if schedule.fans_out:
                    plan.listing = await self._listing()
                if schedule.local and row["tenant_id"] and time.monotonic() > self._singly_until:
                    batch = list(await connection.fetch(lock(own_zones=True)))
                if len(batch) > 1:
                    plan.now = batch[0]["now"]
                    schedules = [Locked(each, plan.now) for each in batch]
                    await connection.run(plan.add_in_own_zones(schedules), READ_TIMEOUT)
                elif schedule.fans_out:
                    await connection.run(plan.add_with_directory(schedule), READ_TIMEOUT)
                    await connection.fetch(sql("planning/lock_lanes")(job=row["job"]))
                else:
                    plan.add(schedule)
                written = await connection.run(plan.write(), _deadline(plan.lanes))
        except Exception as error:
            if row is None:
                raise
            if len(batch) > 1:  # planned one by one, the one at fault will block only itself
                self._singly_until = time.monotonic() + 30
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

    async def _plan_request(self, now: datetime | None) -> bool:
        row = None
        lock = sql("planning/lock_requests")(
            manifest=self._membership.manifest, plain=False, most=1, now=now
        )
        try:
            async with self._transaction() as connection:
                if not (rows := await connection.fetch(lock)):
                    return False
                row = rows[0]
                written = await self._carry_out(connection, row)
        except Exception as error:
            if row is None or is_outage(error):
                raise
            self._faults.report(f"The {row['kind']} of {row['job']}", error)
            seconds = None if isinstance(error, InvalidRequestError) else 2
            await self._pool.fetch(
                sql("planning/postpone_requests")(
                    ids=[row["id"]], error=error_text(error), seconds=seconds
                )
            )
            return True
        self._planned(written)
        return True

    async def _carry_out(self, connection: Connection, row: Mapping[str, Any]) -> Written:
        policy, written = Policy.from_json(row["policy"]), Written()
        listing = await self._listing() if policy.per_tenant else None
        given = {name: row[name] for name in ("key", "tenant_id", "args", "until", "force", "id")}
        given |= {"since": row["since"] or row["created_at"], "now": row["now"]}
        scope = RequestScope(row["kind"], row["job"], policy, listing, **given)
        await connection.fetch(sql("planning/lock_lanes")(job=scope.job))
        found = await connection.run(scope.lanes(), READ_TIMEOUT)
        if scope.lacked_directory:  # a global job needs it only for a schedule in its tenant's zone
            scope = RequestScope(row["kind"], row["job"], policy, await self._listing(), **given)
            found = await connection.run(scope.lanes(), READ_TIMEOUT)
        if scope.unplanned:  # or the planner would make those instants a second time
            await connection.fetch(
                sql("planning/postpone_requests")(ids=[scope.id], error=None, seconds=0.5)
            )
            return written
        for lanes in found:
            await connection.run(insert(lanes, scope.now, written), 60 + _deadline(scope.size))
        planned = written.planned + len(written.runs)
        overtaken = sql("planning/cancel_overtaken")(id=scope.id, job=scope.job)
        written.runs += [
            run["id"] for run in await connection.fetch(overtaken, _deadline(scope.size))
        ]
        await connection.fetch(sql("planning/close_requests")(ids=[scope.id], planned=planned))
        return written
