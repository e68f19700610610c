"""Takes due occurrences for the free slots, and starts them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from pgsched._db.statements import Query, Rows, sql
from pgsched._execution.attempt import Attempt
from pgsched._model.policy import period_of
from pgsched._worker.loop import Loop

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker

MOST_AT_ONCE = 500
_FLOOD = 25
_RECONCILE_EVERY = 10.0

logger = logging.getLogger("pgsched")


@dataclass
class Claim:
    worker: str
    manifest: str
    after: str
    free: int
    rows: Rows = ()
    started: int = 0

    @property
    def slots(self) -> int:
        return min(self.free, MOST_AT_ONCE)

    def query(self, now: datetime | None) -> Query:
        return sql("claiming/claim_occurrences")(
            worker=self.worker, manifest=self.manifest, slots=self.slots, after=self.after, now=now
        )


class Claimer(Loop):
    name = "Claiming"

    def __init__(self, worker: "Worker") -> None:
        super().__init__(worker)
        self.hungry = False  # there may be more to claim as soon as there is room
        self.flooded = False  # the last claim was large, and got all that it asked for
        # Held from the claim of an occurrence until it is known to be this worker's.
        self.claiming = asyncio.Lock()
        self._after = ""
        self._reconcile_at = time.monotonic() + _RECONCILE_EVERY

    async def step(self, now: datetime | None = None) -> float:
        worker = self.worker
        poll = worker.settings.poll_interval
        if time.monotonic() >= self._reconcile_at:
            await self.reconcile()
        self.hungry = True
        # The next claim is sent before the last one's runs begin, so both sides work at once.
        for _ in range(8):
            async with self.claim() as claim:
                if not claim.slots:
                    return poll
                claim.rows = await worker.pool.fetch(claim.query(now))
                worker.set_clock(claim.rows[-1]["scheduled_at"])
            self.flooded = claim.started >= max(claim.slots, _FLOOD)
            if claim.started < MOST_AT_ONCE or worker.host.draining:
                break
        wait: int | None = claim.rows[-1]["attempt"]  # the milliseconds until more is due
        if claim.started == claim.free and wait == 0:
            # Runs that ended meanwhile have woken this loop; otherwise the next to end will.
            return poll
        self.hungry = wait == 0
        return poll if wait is None else min(poll, wait / 1000)

    @asynccontextmanager
    async def claim(self) -> AsyncIterator[Claim]:
        """The block sends the claim's query and commits it. Its rows are then started."""
        worker, membership = self.worker, self.worker.membership
        async with self.claiming:
            able = worker.jobs and membership.holds and worker.fatal is None
            free = worker.settings.concurrency - len(worker.executor.running)
            room = max(0, free) if able and not worker.completer.overloaded else 0
            claim = Claim(membership.id, worker.manifest, self._after, room)
            try:
                yield claim
                if not claim.rows:
                    return
                self._after = claim.rows[-1]["job"]
                if membership.holds and membership.id == claim.worker:
                    claim.started = await self._start(claim.rows[:-1])
                else:  # this process was frozen meanwhile, and they may be another's by now
                    self.reconcile_soon()
            except BaseException:
                self.reconcile_soon()
                raise

    def reconcile_soon(self) -> None:
        """A claim may have committed without this worker learning of it."""
        self._reconcile_at = 0

    async def reconcile(self) -> None:
        worker = self.worker
        async with self.claiming:
            held = [attempt.id for attempt in (*worker.executor.running, *worker.completer.held())]
            release = sql("claiming/release_unknown_claims")(worker=worker.membership.id, held=held)
            async with worker.pool.transaction() as connection:
                (row,) = await connection.fetch(release)
        self._reconcile_at = time.monotonic() + _RECONCILE_EVERY
        if row["released"]:
            logger.info("Handed back %d occurrences that were claimed but not started.", *row)

    async def launch(self, attempts: list[Attempt]) -> None:
        """Start those whose once_per period is still open."""
        worker = self.worker
        if periodic := [attempt for attempt in attempts if attempt.job.once_per]:
            for attempt in periodic:
                once_per = attempt.job.once_per or ""
                attempt.period = period_of(once_per, attempt.scheduled_at, attempt.time_zone)
            done = await worker.pool.fetch(
                sql("claiming/find_done_periods")(
                    jobs=[attempt.job.name for attempt in periodic],
                    keys=[attempt.key or "" for attempt in periodic],
                    tenants=[attempt.tenant_id or "" for attempt in periodic],
                    periods=[attempt.period for attempt in periodic],
                )
            )
            for (place,) in done:
                attempt = periodic[place - 1]
                self._skip(attempt, "skipped-done", f"It has succeeded for {attempt.period}.")
            attempts = [attempt for attempt in attempts if not attempt.closed]
        worker.executor.start(attempts)

    async def _start(self, rows: Rows) -> int:
        attempts, jobs = [], self.worker.jobs
        for id, token, name, key, tenant, at, origin, *rest, expired in rows:
            if (job := jobs.get(name)) is None:  # no longer declared here
                self.reconcile_soon()
                continue
            attempt = Attempt(id, token, job, key, tenant, at, origin, *rest)
            if expired:
                self._skip(attempt, "missed", "It could not start within expires_after.")
            else:
                attempts.append(attempt)
        await self.launch(attempts)
        return len(attempts)

    def _skip(self, attempt: Attempt, outcome: str, why: str) -> None:
        attempt.closed, attempt.outcome, attempt.error = True, outcome, why
        self.worker.completer.add(attempt)
