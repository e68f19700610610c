"""The loops that finish what has been staged in pages. Jobs take turns, a step at a time."""

import time
from collections.abc import Callable
from datetime import datetime

from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._planning import pages
from pgsched._planning.lanes import Written
from pgsched._worker.directory_reader import DirectoryReader
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import FOR_EVER, Loop, Wakeup, Wakeups
from pgsched._worker.membership import Membership
from pgsched._worker.requests import LONG_DEADLINE, RequestTaker

_LOOK_AGAIN = 0.1  # while a job's pages wait for another loop or worker
_AFTER_A_FAULT = 2.0


class _PageLoop(Loop):
    takes_listed: bool  # whether it works on pages of tenants, or on rows still to be listed

    def __init__(
        self, pool: Pool, membership: Membership, faults: FaultLog, wakeup: Wakeup
    ) -> None:
        super().__init__(faults, wakeup)
        self._pool, self._membership = pool, membership
        self._round: list[str] = []  # the jobs that have yet to have their turn
        self._moved = False  # in this round
        self._failed_at: dict[str, float] = {}

    async def _advance(self, job: str, now: datetime | None) -> bool:
        """Take one step for a job. False if there was none to take."""
        raise NotImplementedError

    async def step(self, now: datetime | None = None) -> float:
        if not self._round:
            find = sql("planning/list_paged_jobs")(manifest=self._membership.manifest)
            self._round, self._moved = [row["job"] for row in await self._pool.fetch(find)], False
            if not self._round:
                return FOR_EVER
        job = self._round.pop(0)
        if time.monotonic() - self._failed_at.get(job, float("-inf")) > _AFTER_A_FAULT:
            try:
                self._moved |= await self._advance(job, now)
            except Exception as error:  # a job that fails holds up no other
                if is_outage(error):
                    raise
                self._failed_at[job] = time.monotonic()
                self._faults.report(f"Planning {job}", error)
                note = sql("planning/note_page_error")(
                    job=job, listed=self.takes_listed, error=error_text(error)
                )
                await self._pool.fetch(note)
        return 0 if self._round or self._moved else _LOOK_AGAIN


class Lister(_PageLoop):
    """Does the slow reading: a large directory, and what a backfill or a re-run covers.

    It locks no lane and no schedule, so nothing that is due waits for it.
    """

    name = "Listing tenants"
    takes_listed = False

    def __init__(
        self,
        pool: Pool,
        directory: DirectoryReader,
        membership: Membership,
        requests: RequestTaker,
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(pool, membership, faults, wakeups.lister)
        self._directory, self._requests, self._wake_pager = directory, requests, wakeups.pager

    async def step(self, now: datetime | None = None) -> float:
        repaired = not self._round and await self._requests.take_one("repair", now)
        delay = await super().step(now)
        return 0 if repaired else delay

    async def _advance(self, job: str, now: datetime | None) -> bool:
        async with self._directory.transaction() as connection:
            if not await connection.run(pages.lock_unlisted(job)):
                return False
            listing = await self._directory.listing()
            await connection.run(pages.list_tenants(job, listing, quickly=False), LONG_DEADLINE)
        self._wake_pager()
        return True


class Pager(_PageLoop):
    """Turns pages into occurrences."""

    name = "Planning pages"
    takes_listed = True

    def __init__(
        self,
        pool: Pool,
        membership: Membership,
        planned: Callable[[Written], None],
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(pool, membership, faults, wakeups.pager)
        self._planned = planned

    async def _advance(self, job: str, now: datetime | None) -> bool:
        written = Written()
        async with self._pool.transaction() as connection:
            moment = now or (await connection.fetch(sql("connection/read_clock")()))[0]["now"]
            moved = await connection.run(
                pages.plan_pages(job, moment, written, pages.LANES_AT_ONCE)
            )
        self._planned(written)
        return moved
