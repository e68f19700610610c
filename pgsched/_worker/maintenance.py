"""Each second: recovers dead workers' runs, follows deploys, and carries out cancellations."""

import logging
from collections.abc import Awaitable, Callable
from datetime import datetime

from pgsched._db.failures import StatementError
from pgsched._db.pool import Pool
from pgsched._db.schema import check_oldest_code
from pgsched._db.statements import Query, Rows, call, sql
from pgsched._execution.executor import Executor
from pgsched._execution.signal import CANCELLED
from pgsched._model.settings import Settings
from pgsched._values.errors import SchemaError
from pgsched._worker.announcer import Announcer
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow
from pgsched._worker.heartbeat import BURIAL_MARGIN
from pgsched._worker.loop import Loop, Wakeups
from pgsched._worker.membership import Membership

_FIRST_LANE = {"job": "", "key": "", "tenant": ""}
_WAITERS_AT_ONCE = 5_000
_EXPIRED_AT_ONCE = 2_000

logger = logging.getLogger("pgsched")


class Maintenance(Loop):
    name = "Maintenance"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        flow: Flow,
        membership: Membership,
        executor: Executor,
        announcer: Announcer,
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(faults, wakeups.maintenance)
        self._pool, self._settings, self._flow = pool, settings, flow
        self._membership, self._executor = membership, executor
        self._announcer, self._wakeups = announcer, wakeups
        self._manifests: list[str] | None = None  # whose definitions were last put in force
        self._lane = _FIRST_LANE  # where the search for stranded waiters goes on

    async def step(self, now: datetime | None = None) -> float:
        membership = self._membership
        if membership.heartbeat.buried and not self._flow.stopped:
            await membership.join()
            self._wakeups.claimer()
        (found,) = await self._pool.fetch(call("_survey", p_worker=membership.id, p_now=now))
        try:
            check_oldest_code(found["oldest_code"])
        except SchemaError as error:
            self._flow.give_up(error)
            return 1
        self._abort(found["cancelled"])
        delay = min(1.0, self._settings.poll_interval)
        if found["silence"] is not None and found["silence"] + BURIAL_MARGIN > 0:
            delay = min(delay, found["silence"] + BURIAL_MARGIN)
        elif found["silence"] is not None:
            delay = 0 if await self._bury(now) else min(delay, 0.25)
        chores: dict[str, Callable[[], Awaitable[bool]]] = {
            "deployed": lambda: self._adopt(found["manifests"]),
            "stops": self._apply_stops,
            "strays": lambda: self._follow_pauses(now),
            "orphans": lambda: self._write(sql("maintenance/recover_orphans")()),
            "expired": lambda: self._write(
                sql("maintenance/expire_occurrences")(now=now, most=_EXPIRED_AT_ONCE)
            ),
            "waiters": self._promote,
        }
        needed = dict(found) | {"deployed": found["manifests"] != self._manifests}
        changed, failure = False, None
        for name, chore in chores.items():
            try:
                changed |= needed[name] and await chore()
            except StatementError as error:  # the others are still done
                failure = error
        if failure is not None:
            raise failure
        if changed:
            self._wakeups.claimer()
            return 0
        return min(delay, 0.1) if found["stops"] else delay

    def _abort(self, cancelled: list[int]) -> None:
        if ids := set(cancelled):
            executor = self._executor
            for attempt in [attempt for attempt in executor.running if attempt.id in ids]:
                executor.abort(attempt, CANCELLED)

    async def _adopt(self, manifests: list[str]) -> bool:
        row = await self._membership.adopt_definitions()
        self._manifests = None if row["postponed"] else manifests
        if not row["unchanged"]:
            self._wakeups.planner()
        return False

    async def _bury(self, now: datetime | None) -> bool:
        judge = self._membership.id
        dead = await self._fetch(
            sql("membership/bury_workers")(worker=judge, margin=BURIAL_MARGIN, now=now)
        )
        for row in dead:
            logger.warning("The worker %s went silent. Its runs are recovered.", row["id"])
        return bool(dead)

    async def _apply_stops(self) -> bool:
        (row,) = await self._fetch(call("_apply_stops"), 120)
        self._announcer.never_started(row["answer"])
        self._wakeups.claimer()
        return bool(row["answer"])

    async def _follow_pauses(self, now: datetime | None) -> bool:
        return bool((await self._fetch(call("_follow_pauses", p_now=now), 120))[0]["answer"])

    async def _write(self, query: Query) -> bool:
        ids = [row["id"] for row in await self._fetch(query)]
        self._announcer.never_started(ids)
        return bool(ids)

    async def _promote(self) -> bool:
        """A page of waiters each time, for the lanes that a race left without a head."""
        rows = await self._fetch(
            sql("maintenance/promote_waiters")(**self._lane, most=_WAITERS_AT_ONCE)
        )
        more = rows and rows[0]["seen"] == _WAITERS_AT_ONCE
        self._lane = {name: rows[0][name] for name in _FIRST_LANE} if more else _FIRST_LANE
        return bool(rows and rows[0]["promoted"])

    async def _fetch(self, query: Query, deadline: float = 10) -> Rows:
        async with self._pool.transaction() as connection:
            return await connection.fetch(query, deadline)
