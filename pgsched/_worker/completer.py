"""Writes ended attempts to the history, in batches that grow with the load."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

from pgsched._db.encoding import escaped, fits
from pgsched._db.failures import StatementError
from pgsched._db.pool import Pool
from pgsched._db.sequences import mend_sequences
from pgsched._db.statements import Query, call, sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.endings import Raised, fail_with
from pgsched._execution.results import must_keep_result, refused_result
from pgsched._model.records import JobRun, from_row
from pgsched._worker.announcer import Announcer
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow, FlowState
from pgsched._worker.log_writer import LogWriter
from pgsched._worker.loop import FOR_EVER, Loop

BATCH = 2_000
_FULL, _LINGER = 500, 0.025  # a stream of runs waits so many seconds to fill such a batch
_SETTLE_BATCH = 500
_RESEND_AFTER = 0.1
_BAD_DATA = ("0A", "22", "23", "54")  # classes of SQLSTATE that sending the same again cannot cure
_DUPLICATE_KEY = "23505"
_PLAINEST_ENCODING = "ASCII"
_MESSAGES = ("error", "traceback", "correlation_id")
_ENDING = (
    *("id", "token", "outcome", "error_code", "error", "traceback", "result", "start", "took"),
    *("correlation_id", "trace_id", "retry_in", "charge", "period"),
)

logger = logging.getLogger("pgsched")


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
        self._logs = LogWriter(pool)
        self._queue: list[Attempt] = []  # an attempt stays here until it is written
        self._blocked: list[Attempt] = []  # by a transaction that its handler left open
        self._refusals: WeakKeyDictionary[Attempt, str] = WeakKeyDictionary()
        self._resend_at = 0.0
        self._warned_of_results: set[str] = set()

    @property
    def is_behind(self) -> bool:
        return len(self._queue) >= 2 * BATCH

    def held(self) -> list[Attempt]:
        return self._queue + self._blocked

    def refused(self) -> dict[Attempt, str]:
        """The attempts that it still holds after the database has refused them, and why."""
        refusals = self._refusals
        return {a: refusals[a] for a in self.held() if a in refusals} if refusals else {}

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
            await self._logs.store(batch)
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
        """The short way, for runs that simply succeeded. Returns the others."""
        if self._announcer.wants_every_run:
            return batch
        plain: list[Attempt] = []
        completed: list[Attempt] = []
        rest: list[Attempt] = []
        for a in batch:
            if a.waiter is not None:
                rest.append(a)
            elif a.outcome == "succeeded" and a.number == 1 and not a.touched and a.period is None:
                plain.append(a)
            else:
                (completed if _left_nothing_after_completing(a) else rest).append(a)
        if plain:
            rest += await self._send_successes(plain, _succeeding(plain))
        if completed:
            rest += await self._send_successes(completed, _closing(completed))
        return rest

    async def _send_successes(self, attempts: list[Attempt], query: Query) -> list[Attempt]:
        """Returns those that it could not record."""
        try:
            (answer,) = await self._pool.fetch(query)
        except StatementError as error:  # _settle finds the run that was refused
            await self._mend_if_duplicate(error)
            return attempts
        if answer["promoted"]:
            self._wake_claimer()
        unwritten = set(answer["unwritten"])
        self._announcer.succeeded([attempt for attempt in attempts if attempt.id not in unwritten])
        return [attempt for attempt in attempts if attempt.id in unwritten] if unwritten else []

    async def _settle(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Records any endings, and returns the attempts that must be sent again."""
        encoding = self._pool.encoding
        for attempt in attempts:
            self._fit(attempt, encoding)
        # A SQL_ASCII database refuses JSON's escapes for other characters, but takes them raw.
        endings = json.dumps([_ending(attempt) for attempt in attempts], ensure_ascii=False)
        try:
            rows = await self._pool.fetch(sql("recording/settle_endings")(endings=endings))
        except StatementError as error:
            if not error.sqlstate.startswith(_BAD_DATA):
                self._refusals.update(dict.fromkeys(attempts, str(error)))
                raise
            if await self._mend_if_duplicate(error):
                return await self._settle(attempts)
            # Halving finds the one run that is refused, so that it does not hold up the others.
            if half := len(attempts) // 2:
                return await self._settle(attempts[:half]) + await self._settle(attempts[half:])
            self._faults.report(f"Recording a run of {attempts[0].job._declared_name}", error)
            self._refusals[attempts[0]] = str(error)
            if error.sqlstate != _DUPLICATE_KEY:
                self._fit(attempts[0], _PLAINEST_ENCODING)
                _give_up_result(attempts[0], f"The database refused the result: {error}")
            return list(attempts)
        # An occurrence's old attempt and its new one may be in one batch.
        found = {(row["ending_id"], row["attempt"]): row for row in rows}
        again, written = [], []
        for attempt in attempts:
            if (row := found.get((attempt.id, attempt.number))) is not None:
                written.append((attempt, self._recorded(attempt, from_row(JobRun, row))))
            elif (attempt.id, None) in found:  # taken over, and its history already deleted
                written.append((attempt, _lost(attempt)))
            else:
                again.append(attempt)
        self._announcer.ended(written)
        return again

    async def _mend_if_duplicate(self, error: StatementError) -> bool:
        """Says whether the error came from sequences that were behind, and are now mended."""
        if error.sqlstate != _DUPLICATE_KEY:
            return False
        self._faults.report(self.name, error)
        async with self._pool.transaction() as connection:
            return await connection.run(mend_sequences())

    def _fit(self, attempt: Attempt, encoding: str) -> None:
        """Leave in the attempt only text that the encoding can hold."""
        for name in _MESSAGES:
            if text := getattr(attempt, name):
                setattr(attempt, name, escaped(text, encoding))
        if attempt.result is not None and not fits(attempt.result, encoding):
            why = f"The result has characters that the database's encoding, {encoding}, lacks."
            _give_up_result(attempt, why)
            if not must_keep_result(attempt) and attempt.job.name not in self._warned_of_results:
                self._warned_of_results.add(attempt.job.name)
                logger.warning(
                    "A result of %s has characters that the database's encoding, %s, lacks. "
                    "Such results are dropped.",
                    attempt.job._declared_name,
                    encoding,
                )

    def _recorded(self, attempt: Attempt, run: JobRun) -> JobRun:
        """The attempt's row of the history, unless it is that of another run with the same id."""
        if run.occurrence_id != attempt.id:
            logger.error(
                "A run of %s had an id that was already in the history, and is recorded as "
                "occurrence %s. The sequences had started again, as after a move by logical "
                "replication, and have been mended.",
                attempt.job._declared_name,
                run.occurrence_id,
            )
        is_its_own = (run.job, run.scheduled_at) == (
            attempt.job._declared_name,
            attempt.scheduled_at,
        )
        return run if is_its_own else _lost(attempt)


def _left_nothing_after_completing(attempt: Attempt) -> bool:
    """Its handler called complete() and returned nothing. If that committed, it succeeded."""
    only_in_doubt = attempt.error_code == "COMPLETION_ROLLED_BACK"
    return attempt.completed and only_in_doubt and attempt.result is None


def _succeeding(attempts: Sequence[Attempt]) -> Query:
    return call(
        "_succeed",
        ids=[attempt.id for attempt in attempts],
        tokens=[attempt.token for attempt in attempts],
        starts=[attempt.start for attempt in attempts],
        seconds=[attempt.took for attempt in attempts],
        correlation_ids=[attempt.correlation_id for attempt in attempts],
        trace_ids=[attempt.trace_id for attempt in attempts],
        results=[attempt.result for attempt in attempts],
    )


def _closing(attempts: Sequence[Attempt]) -> Query:
    return call(
        "_close_completed",
        ids=[attempt.id for attempt in attempts],
        tokens=[attempt.token for attempt in attempts],
    )


def _give_up_result(attempt: Attempt, why: str) -> None:
    """A success whose result the next run needs is no success without it."""
    if attempt.result is not None and attempt.outcome == "succeeded" and must_keep_result(attempt):
        fail_with(attempt, Raised.of(attempt.job, refused_result(escaped(why, _PLAINEST_ENCODING))))
    attempt.result = None


def _ending(attempt: Attempt) -> dict[str, Any]:
    values = ((name, getattr(attempt, name)) for name in _ENDING)
    return {name: value for name, value in values if value is not None} | {
        "attempt": attempt.number
    }


def _lost(attempt: Attempt) -> JobRun:
    return JobRun(
        occurrence_id=attempt.id,
        job=attempt.job._declared_name,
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
