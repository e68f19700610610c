"""Writes ended attempts to the history, in batches that grow with the load."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from pgsched._db.failures import StatementError
from pgsched._db.pool import Pool
from pgsched._db.statements import call, sql
from pgsched._execution.attempt import Attempt
from pgsched._model.records import JobRun, from_row
from pgsched._worker.announcer import Announcer
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow, FlowState
from pgsched._worker.loop import FOR_EVER, Loop

BATCH = 2_000
_FULL, _LINGER = 500, 0.01
_SETTLE_BATCH = 500
_RESEND_AFTER = 0.1
_BAD_DATA = ("22", "23", "54")  # classes of SQLSTATE that sending the same again cannot cure
_ENDING = (
    *("id", "token", "outcome", "error_code", "error", "traceback", "result", "start", "took"),
    *("correlation_id", "trace_id", "retry_in", "charge", "period"),
)


class Completer(Loop):
    name = "Recording runs"

    def __init__(
        self,
        pool: Pool,
        flow: Flow,
        announcer: Announcer,
        faults: FaultLog,
        wake_claimer: Callable[[], None],
    ) -> None:
        super().__init__(faults)
        self.batches = 0  # how many it has recorded
        self._pool, self._flow, self._announcer = pool, flow, announcer
        self._wake_claimer = wake_claimer
        self._queue: list[Attempt] = []  # an attempt stays here until it is written
        self._blocked: list[Attempt] = []  # by a transaction that its handler left open
        self._resend_at = 0.0

    @property
    def is_behind(self) -> bool:
        return len(self._queue) >= 2 * BATCH

    def held(self) -> list[Attempt]:
        return self._queue + self._blocked

    def add(self, attempt: Attempt) -> None:
        self._queue.append(attempt)
        self.wake()

    async def flush(self, patience: float) -> None:
        give_up = time.monotonic() + patience
        while self._queue and time.monotonic() < give_up:
            await asyncio.sleep(0.005)
        give_up = min(give_up, time.monotonic() + 3 * _RESEND_AFTER)
        while self.held() and time.monotonic() < give_up:
            await asyncio.sleep(0.005)

    async def step(self, now: datetime | None = None) -> float:
        if self._blocked and time.monotonic() >= self._resend_at:
            self._queue += self._blocked
            self._blocked = []
        if 0 < len(self._queue) < _FULL and self._flow.state is FlowState.STREAMING:
            await asyncio.sleep(_LINGER)  # more are on their way, and a statement has a fixed cost
        if batch := self._queue[:BATCH]:
            rest = await self._record_successes(batch)
            self._queue[: len(batch)] = rest
            for first in range(0, len(rest), _SETTLE_BATCH):
                part = rest[first : first + _SETTLE_BATCH]
                self._blocked += await self._settle(part)
                del self._queue[: len(part)]
            if rest:
                self._resend_at = time.monotonic() + _RESEND_AFTER
            self.batches += 1
            if rest or self._flow.waits_for_recording:
                self._wake_claimer()
        return 0 if self._queue else _RESEND_AFTER if self._blocked else FOR_EVER

    async def _record_successes(self, batch: list[Attempt]) -> list[Attempt]:
        """The short way, for first attempts that simply succeeded. Gives the others."""
        if self._announcer.wants_every_run:
            return batch
        plain: list[Attempt] = []
        rest: list[Attempt] = []
        for a in batch:
            simple = a.outcome == "succeeded" and a.number == 1 and not a.touched
            (plain if simple and a.period is None and a.waiter is None else rest).append(a)
        if not plain:
            return rest
        try:
            (answer,) = await self._pool.fetch(
                call(
                    "_succeed",
                    ids=[attempt.id for attempt in plain],
                    tokens=[attempt.token for attempt in plain],
                    starts=[attempt.start for attempt in plain],
                    seconds=[attempt.took for attempt in plain],
                    correlation_ids=[attempt.correlation_id for attempt in plain],
                    trace_ids=[attempt.trace_id for attempt in plain],
                    results=[attempt.result for attempt in plain],
                )
            )
        except StatementError:
            return batch
        if answer["promoted"]:
            self._wake_claimer()
        if unwritten := set(answer["unwritten"]):
            rest += [attempt for attempt in plain if attempt.id in unwritten]
            plain = [attempt for attempt in plain if attempt.id not in unwritten]
        self._announcer.succeeded(plain)
        return rest

    async def _settle(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Gives those that must be sent again."""
        endings = json.dumps([_ending(attempt) for attempt in attempts])
        try:
            rows = await self._pool.fetch(sql("recording/settle_endings")(endings=endings))
        except StatementError as error:
            if not error.sqlstate.startswith(_BAD_DATA):
                raise
            if half := len(attempts) // 2:
                return await self._settle(attempts[:half]) + await self._settle(attempts[half:])
            self._faults.report(f"Recording a run of {attempts[0].job.name}", error)
            _simplify(attempts[0])
            return list(attempts)
        # An occurrence's old attempt and its new one may be in one batch.
        found = {(row["ending_id"], row["attempt"]): row for row in rows}
        again, written = [], []
        for attempt in attempts:
            if (row := found.get((attempt.id, attempt.number))) is not None:
                written.append((attempt, from_row(JobRun, row)))
            elif (attempt.id, None) in found:  # taken over, and its history already deleted
                written.append((attempt, _lost(attempt)))
            else:
                again.append(attempt)
        self._announcer.ended(written)
        return again


def _ending(attempt: Attempt) -> dict[str, Any]:
    values = ((name, getattr(attempt, name)) for name in _ENDING)
    return {name: value for name, value in values if value is not None} | {
        "attempt": attempt.number
    }


def _simplify(attempt: Attempt) -> None:
    """Leave only what any database can store, whatever its encoding."""
    attempt.result = None
    attempt.error, attempt.traceback = (
        text and text.encode("ascii", "backslashreplace").decode()
        for text in (attempt.error, attempt.traceback)
    )


def _lost(attempt: Attempt) -> JobRun:
    return JobRun(
        occurrence_id=attempt.id,
        job=attempt.job.name,
        schedule_key=attempt.key,
        tenant_id=attempt.tenant_id,
        scheduled_at=attempt.scheduled_at,
        finished_at=datetime.now(UTC),
        attempt=attempt.number,
        origin=attempt.origin,
        outcome="failed",
        error_code="WORKER_LOST",
        error="The run had passed to another worker.",
    )
