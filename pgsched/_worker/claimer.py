"""Takes due occurrences for the free slots, and starts them."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pgsched._db.pool import Pool
from pgsched._db.schema import SCHEMA_VERSION
from pgsched._db.statements import Json, Query, Rows, call, sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.executor import Executor
from pgsched._model import reasons
from pgsched._model.answers import LastSuccess
from pgsched._model.following import Upstream
from pgsched._model.periods import period_of
from pgsched._model.records import Outcome
from pgsched._model.settings import Settings
from pgsched._model.slots import reserved_slots
from pgsched._values.errors import DatabaseError
from pgsched._worker.ahead import ClaimedAhead
from pgsched._worker.announcer import Announcer
from pgsched._worker.completer import Completer
from pgsched._worker.cursors import Cursors
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow, FlowState
from pgsched._worker.loop import Loop, Wakeup
from pgsched._worker.membership import Membership

_LARGEST_CLAIM = 500
_CLAIMS_IN_A_ROW = 8
_STREAMING_FROM = 25  # runs in one claim
_RECONCILE_EVERY, _RECONCILE_AGAIN = 10.0, 0.1

logger = logging.getLogger("pgsched")


@dataclass
class Claim:
    """One call of the function _claim_v2. Whoever sends it puts its row in ``answer``."""

    arguments: dict[str, Any]
    slots: int  # that any job may have
    reserved: int  # that only a job with nothing running here may have
    ahead: int  # runs beyond the slots, for the job that has a backlog
    answer: Mapping[str, Any] | None = None
    started: int = 0  # or queued to start
    now: datetime | None = None  # only a test gives the time

    @property
    def has_room(self) -> bool:
        return self.slots + self.reserved + self.ahead > 0

    def query(self, now: datetime | None) -> Query:
        room = {"p_slots": self.slots, "p_reserved": self.reserved, "p_ahead": self.ahead}
        return call("_claim_v2", **self.arguments, **room, p_now=now)


class Claimer(Loop):
    name = "Claiming"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        flow: Flow,
        membership: Membership,
        executor: Executor,
        completer: Completer,
        announcer: Announcer,
        faults: FaultLog,
        wakeup: Wakeup,
    ) -> None:
        super().__init__(faults, wakeup)
        # Held from the claim of an occurrence until it is known to be this worker's.
        self.claiming = asyncio.Lock()
        self._pool, self._settings, self._flow = pool, settings, flow
        self._membership, self._executor = membership, executor
        self._completer, self._announcer = completer, announcer
        self._last_job = ""  # the next claim starts after it, so that jobs take turns
        self._reconcile_at = time.monotonic() + _RECONCILE_EVERY
        self._cursors = Cursors()
        self.ahead = ClaimedAhead(settings.concurrency, self._hand_back)
        self._refills_soon = False
        self._claim_is_under_way = False

    @property
    def is_free(self) -> bool:
        """Whether the planner may claim in its place without keeping it waiting."""
        return not (self._flow.waits_for_slots or self.claiming.locked())

    def slot_freed(self, attempt: Attempt) -> None:
        self.ahead.count_ended(attempt)
        if not self.ahead:
            if self._flow.waits_for_slots:
                self.wake()
        elif not self._refills_soon:  # once for all the runs that end in this turn of the loop
            self._refills_soon = True
            asyncio.get_running_loop().call_soon(self._refill)

    async def stop(self, patience: float = 1.0) -> None:
        await super().stop(patience)
        self.ahead.give_up()
        if self._reconcile_at == 0:  # other workers need not wait for this one's last runs
            with suppress(DatabaseError, TimeoutError):
                await asyncio.wait_for(self.reconcile(), patience)

    async def step(self, now: datetime | None = None) -> float:
        poll = self._settings.poll_interval
        if time.monotonic() >= self._reconcile_at:
            await self.reconcile()
        if not self._flow.waits_for_slots:  # a run that ends during the claim must wake this loop
            self._flow.enter(FlowState.BACKLOG)
        batches = self._completer.batches
        # The next claim is sent before the last one's runs begin, so both sides work at once.
        for _ in range(_CLAIMS_IN_A_ROW):
            async with self.claim(now) as claim:
                if not claim.has_room:
                    if self._completer.is_behind:
                        self._flow.enter(FlowState.THROTTLED)
                    return poll
                claim.answer = answer = (await self._pool.fetch(claim.query(now)))[0]
                self.set_clock(answer["clock"])
            if claim.started < _LARGEST_CLAIM:
                break
        wait: float = poll if answer["wait"] is None else min(poll, answer["wait"])
        wait = min(wait, self._cursors.longest_sleep)
        if claim.started >= claim.slots:
            is_large = claim.started >= _STREAMING_FROM or bool(self.ahead)
            streaming = is_large and not answer["limited"]
            self._flow.enter(FlowState.STREAMING if streaming else FlowState.BACKLOG)
            # Runs that ended meanwhile have woken this loop; otherwise the next to end will.
            return 0 if claim.slots == _LARGEST_CLAIM else wait
        if answer["claimed"]:
            self._flow.enter(FlowState.BACKLOG)
            return 0
        self._flow.enter(FlowState.LIMITED if answer["limited"] else FlowState.IDLE)
        return 0 if answer["limited"] and self._completer.batches != batches else wait

    @asynccontextmanager
    async def claim(self, now: datetime | None = None) -> AsyncIterator[Claim]:
        """The block sends the claim's query and commits it. What it took is then started."""
        membership = self._membership
        async with self.claiming:
            worker_id, claim = membership.id, self._next_claim()
            claim.now = now
            self._claim_is_under_way = True
            try:
                yield claim
                if claim.answer is None:
                    return
                self._last_job = claim.answer["last_job"]
                self._cursors.follow(claim.answer)
                if membership.heartbeat.holds_lease and membership.id == worker_id:
                    claim.started = await self._start(
                        claim.answer["claimed"], claim.answer["ahead"]
                    )
                    if claim.slots or claim.ahead:
                        has_backlog = claim.started >= max(claim.slots, 1)
                        self.ahead.follow(
                            membership.jobs.get(self._last_job) if has_backlog else None
                        )
                    if claim.answer["rated"]:
                        await self.confirm_starts(claim.now)
                else:  # this process was frozen meanwhile, and they may be another's by now
                    self.reconcile_soon()
            except BaseException:
                self.reconcile_soon()
                raise
            finally:
                self._claim_is_under_way = False

    def set_clock(self, database_now: datetime) -> None:
        """Runs are timed on the database's clock, whatever this machine's says."""
        self._executor.clock_offset = database_now.timestamp() - asyncio.get_running_loop().time()

    async def confirm_starts(self, now: datetime | None = None) -> None:
        """Tell their rates that the runs just launched have begun. Hold ``claiming``."""
        await asyncio.sleep(0)  # each of their tasks takes its first step
        await self._pool.fetch(call("_confirm_starts", p_worker=self._membership.id, p_now=now))

    def reconcile_soon(self) -> None:
        """For when a claim may have committed without this worker learning of it."""
        self._reconcile_at = 0

    async def reconcile(self) -> None:
        """Hand back what the database says that this worker holds, and that it does not know of."""
        async with self.claiming:
            self._reconcile_at = time.monotonic() + _RECONCILE_EVERY
            known = (*self._executor.running, *self.ahead, *self._completer.held())
            held = [attempt.id for attempt in known]
            release = sql("claiming/release_unknown_claims")(worker=self._membership.id, held=held)
            try:
                async with self._pool.transaction() as connection:
                    (row,) = await connection.fetch(release)
            except BaseException:
                self.reconcile_soon()
                raise
        if row["locked"]:
            self._reconcile_at = min(self._reconcile_at, time.monotonic() + _RECONCILE_AGAIN)
        self._announcer.never_started(row["runs"])
        if released := row["released"]:
            logger.info("Handed back %d occurrences that were claimed but not started.", released)

    async def launch(self, attempts: list[Attempt], ahead: int = 0) -> None:
        """Start those whose once_per period is still open. ``ahead`` of them have no slot yet."""
        slots = max(0, len(attempts) - ahead)
        if periodic := [attempt for attempt in attempts if attempt.period or attempt.job.once_per]:
            for attempt in periodic:
                if attempt.period is None:  # a local run, or one that an older worker planned
                    once_per = attempt.job.once_per or ""
                    attempt.period = period_of(once_per, attempt.scheduled_at, attempt.time_zone)
            known = await self._pool.fetch(
                call(
                    "_done_periods",
                    p_jobs=[attempt.job.name for attempt in periodic],
                    p_keys=[attempt.key for attempt in periodic],
                    p_tenants=[attempt.tenant_id for attempt in periodic],
                    p_periods=[attempt.period for attempt in periodic],
                    p_shared=[attempt.shares_period for attempt in periodic],
                    p_distinct_jobs=list({attempt.job.name for attempt in periodic}),
                )
            )
            for row in known:
                attempt = periodic[row["place"] - 1]
                attempt.times_reopened = row["times_reopened"]
                if row["is_done"]:
                    self._skip(attempt, "skipped-done", reasons.period_done(attempt.period))
            attempts = [attempt for attempt in attempts if not attempt.closed]
        if remembering := [attempt for attempt in attempts if attempt.job.remember]:
            await self._find_last_successes(remembering)
        self._executor.start(attempts[:slots])
        if ahead:
            self.ahead.add(attempts[slots:])
            self._start_queued()

    def _refill(self) -> None:
        self._refills_soon = False
        if self.claiming.locked() and not self._claim_is_under_way:
            self.wake()  # a local run may be counting on a slot that it has seen free
            return
        self._start_queued()
        if not self.ahead or self.ahead.wanted():
            self.wake()

    def _start_queued(self) -> None:
        """Gives the free slots, but not the reserved ones, to what was claimed ahead."""
        if not self.ahead:
            return
        job = next(iter(self.ahead)).job
        if self._may_start and self._membership.jobs.get(job.name) is job:
            self._executor.start(self.ahead.take(self._free_slots()[0]))
        else:
            self.ahead.give_up()

    def _hand_back(self) -> None:
        self.reconcile_soon()
        self.wake()

    async def _find_last_successes(self, attempts: list[Attempt]) -> None:
        """Each holds its lane by now, so no other run can succeed in between."""
        rows = await self._pool.fetch(
            sql("claiming/find_last_successes")(
                jobs=[attempt.job.name for attempt in attempts],
                keys=[attempt.key for attempt in attempts],
                tenants=[attempt.tenant_id for attempt in attempts],
                instants=[attempt.scheduled_at for attempt in attempts],
            )
        )
        for row in rows:
            success = LastSuccess(row["scheduled_at"], json.loads(row["result"] or "null"))
            attempts[row["place"] - 1].last_success = success

    @property
    def _may_start(self) -> bool:
        return self._membership.heartbeat.may_claim and not self._flow.stopped

    def _free_slots(self) -> tuple[int, int]:
        """Those that any job may have, and the reserved ones."""
        membership, running = self._membership, len(self._executor.running)
        concurrency = membership.heartbeat.pooler_limit.allowed(self._settings.concurrency, running)
        free = max(0, concurrency - running)
        reserved = min(free, reserved_slots(concurrency, len(membership.jobs)))
        return free - reserved, reserved

    def _next_claim(self) -> Claim:
        self._start_queued()
        membership, running = self._membership, self._executor.running
        slots = reserved = ahead = 0
        if membership.jobs and self._may_start and not self._completer.is_behind:
            slots, reserved = (min(free, _LARGEST_CLAIM) for free in self._free_slots())
            ahead = min(self.ahead.wanted(), _LARGEST_CLAIM - slots)
        arguments = {
            "p_worker": membership.id,
            "p_manifest": membership.manifest,
            "p_code_version": SCHEMA_VERSION,
            "p_running": list({attempt.job.name for attempt in running}) if reserved else [],
            "p_held_back": [membership.names.first_name(job) for job in self._announcer.held_back],
            "p_after": self._last_job,
            "p_ahead_job": self.ahead.job and self.ahead.job.name,
            "p_cursors": Json(self._cursors.for_claim()),
        }
        return Claim(arguments, slots, reserved, ahead)

    async def _start(self, rows: Rows, ahead: int) -> int:
        attempts: list[Attempt] = []
        expired: list[Attempt] = []
        jobs = self._membership.jobs
        for row in rows:
            if (job := jobs.get(row["job"])) is None:  # no longer declared here
                self.reconcile_soon()
                continue
            attempt = Attempt(
                row["id"],
                row["token"],
                job,
                row["schedule_key"],
                row["tenant_id"],
                row["scheduled_at"],
                row["origin"],
                row["attempt"],
                row["failures"],
                row["time_zone"],
                row["args"],
                row["progress"],
                row["period"],
            )
            if row["shares_period"]:
                attempt.shares_period = True
            if row["upstream"] is not None:
                attempt.upstream = Upstream.from_json(row["upstream"])
            (expired if row["expired"] else attempts).append(attempt)
        await self.launch(attempts, ahead)
        if expired:
            await self._pool.fetch(
                call("_note_unserved", p_ids=[attempt.id for attempt in expired])
            )
            for attempt in expired:
                self._skip(attempt, "missed", reasons.EXPIRED)
        return len(attempts)

    def _skip(self, attempt: Attempt, outcome: Outcome, why: str) -> None:
        attempt.closed, attempt.outcome, attempt.error = True, outcome, why
        self._completer.add(attempt)
