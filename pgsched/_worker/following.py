"""Releases, or skips, the followers whose upstream has ended."""

import time
from collections.abc import Callable
from datetime import datetime

from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Query, Rows, call, sql
from pgsched._model import reasons
from pgsched._model.settings import Settings
from pgsched._planning.directory import READ_TIMEOUT
from pgsched._planning.lanes import Written
from pgsched._planning.listing import Listing
from pgsched._planning.upstreams import NeedsDirectory
from pgsched._planning.waits import WAITS_AT_ONCE, decide_waits
from pgsched._worker.directory_reader import DirectoryReader
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import Loop, Wakeup
from pgsched._worker.membership import Membership

_LOOKS_IN_A_POLL = 4  # while a follower waits
_WITHOUT_FOLLOWERS = 30.0  # others' waits still expire, and their endings must not pile up
_ASK_DIRECTORY_EVERY = 4.0  # whether a round's unfinished tenants have left
_PASS_TIMINGS_ON_EVERY = 5.0
_AFTER_A_FAULT = 2.0


class Following(Loop):
    name = "Following"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        directory: DirectoryReader,
        membership: Membership,
        planned: Callable[[Written], None],
        faults: FaultLog,
        wakeup: Wakeup,
    ) -> None:
        super().__init__(faults, wakeup)
        self._pool, self._directory, self._membership = pool, directory, membership
        self._poll, self._planned = settings.poll_interval, planned
        self._pass_timings_on_at = 0.0
        self._ask_directory_at: dict[str, float] = {}
        self._try_again_at: dict[str, float] = {}  # after a fault

    async def step(self, now: datetime | None = None) -> float:
        has_followers = any(job.after for job in self._membership.jobs.values())
        if has_followers and time.monotonic() >= self._pass_timings_on_at:
            await self._fetch(call("_pass_timings_on"))
            self._pass_timings_on_at = time.monotonic() + _PASS_TIMINGS_ON_EVERY
        survey = call("_survey_waits", p_manifest=self._membership.manifest, p_now=now)
        (found,) = await self._pool.fetch(survey)
        more = False
        if found["expired"]:
            expire = sql("following/expire_waits")
            rows = await self._fetch(expire(now=now, most=WAITS_AT_ONCE, reason=reasons.EXPIRED))
            self._planned(Written(runs=[row["id"] for row in rows]))
            more = bool(rows)
        for upstream in found["ended"]:
            (row,) = await self._fetch(call("_wake_waits", p_upstream=upstream, p_now=now))
            more |= row["answer"]
        if found["ended"]:
            (found,) = await self._pool.fetch(survey)
        for job, upstream in zip(found["followers"], found["upstreams"], strict=True):
            more |= await self._decide_patiently(job, upstream, now)
        if more:
            return 0
        if found["followers"] or (has_followers and found["waiting"]):
            return self._poll / _LOOKS_IN_A_POLL
        return self._poll if has_followers or found["waiting"] else _WITHOUT_FOLLOWERS

    async def _decide_patiently(self, job: str, upstream: str, now: datetime | None) -> bool:
        """A follower whose waits cannot be decided holds up no other."""
        if time.monotonic() < self._try_again_at.get(job, 0):
            return False
        try:
            try:
                return await self._decide(job, upstream, now, None)
            except NeedsDirectory:
                more = await self._decide(job, upstream, now, await self._directory.listing())
                self._ask_directory_at[job] = time.monotonic() + _ASK_DIRECTORY_EVERY
                return more
        except Exception as error:
            if is_outage(error):
                raise
            self._try_again_at[job] = time.monotonic() + _AFTER_A_FAULT
            self._faults.report(f"Following {upstream} for {job}", error)
            await self._fetch(
                sql("following/note_wait_error")(
                    job=job, upstream=upstream, error=error_text(error)
                )
            )
            return False

    async def _decide(
        self, job: str, upstream: str, now: datetime | None, listing: Listing | None
    ) -> bool:
        written = Written()
        ask = listing is not None or time.monotonic() >= self._ask_directory_at.get(job, 0)
        async with self._pool.transaction() as connection:
            script = decide_waits(job, upstream, now, listing, written, ask_directory=ask)
            more = await connection.run(script, READ_TIMEOUT)
        self._planned(written)
        return more or bool(written.runs)  # a skip may be what another follower waits for

    async def _fetch(self, query: Query) -> Rows:
        async with self._pool.transaction() as connection:
            return await connection.fetch(query)
