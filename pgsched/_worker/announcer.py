"""Tells the log, the metrics, the hooks and run_now's callers what has entered the history."""

import asyncio
import time
from array import array
from collections.abc import Callable, Coroutine, Sequence
from contextvars import Context
from typing import Any

from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Query, Rows, sql
from pgsched._execution import telemetry
from pgsched._execution.attempt import Attempt
from pgsched._execution.hook_queue import STOPPED, UNREADABLE, Delivery, HookQueue
from pgsched._execution.hooks import Hooks
from pgsched._execution.journal import Journal
from pgsched._execution.pacing import Pacer
from pgsched._model.records import JobRun, from_row
from pgsched._values.errors import DatabaseError
from pgsched._worker.faults import FaultLog

_PAGE = 2_000
_READ_SECONDS = 60
_RETRY_SECONDS = 1.0
_CHECK_SECONDS = 0.05
_UNKNOWN_JOB = "(unknown)"


class Announcer:
    """Each job has its own queue for the hooks, so that slow hooks hold back only that job."""

    def __init__(
        self,
        pool: Pool,
        hooks: Hooks,
        faults: FaultLog,
        wake_claimer: Callable[[], None],
        context_for: Callable[[Attempt | None], Context],
    ) -> None:
        self.journal = Journal()
        self._pool, self._hooks, self._faults = pool, hooks, faults
        self._context_for = context_for
        self._delivery = Delivery(
            hooks, Pacer(), self.journal, self._spawn, self._read_runs, wake_claimer
        )
        self._queues: dict[str, HookQueue] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unsorted = array("q")  # ids of rows that never started, whose jobs are not known yet
        self._sorting: asyncio.Task[None] | None = None
        self._stopping = self._flushed = False
        self._give_up_at = float("inf")

    @property
    def wants_every_run(self) -> bool:
        """Whether each recorded run must be given to ``ended`` in full."""
        return bool(self._hooks.on_run)

    @property
    def held_back(self) -> list[str]:
        """The jobs whose hooks are behind. The worker claims no more of them for now."""
        return [job for job, queue in self._queues.items() if queue.is_behind]

    def succeeded(self, attempts: Sequence[Attempt]) -> None:
        """Plain successes, which nobody needs in full."""
        self.journal.succeeded(attempts)
        telemetry.time_runs(attempts)

    async def not_started(self, run: JobRun) -> None:
        """A run that this process was asked for, and could not start."""
        self.journal.ended(run)
        await self._queue(run.job).call_now(run, None)

    def ended(self, written: Sequence[tuple[Attempt, JobRun]]) -> None:
        telemetry.time_runs(attempt for attempt, _ in written)
        for attempt, run in written:
            self.journal.ended(run)
            exception, attempt.exception = attempt.exception, None
            if attempt.waiter is not None:
                self._answer_after_hooks(attempt, run, exception)
            elif self._hooks.on_run or (exception is not None and self._hooks.on_error):
                self._queue(run.job).add(run, exception)

    def never_started(self, run_ids: Sequence[int]) -> None:
        """Rows that a statement wrote by itself: missed, skipped, cancelled, lost."""
        if self._flushed:
            self._drop_unsorted(len(run_ids))
            return
        self._unsorted.extend(run_ids)
        if self._unsorted and (self._sorting is None or self._sorting.done()):
            self._sorting = self._spawn(self._sort_unstarted())

    def give_up_in(self, seconds: float) -> None:
        """Shorten the time for which ``flush`` waits, or will wait."""
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    async def flush(self, patience: float) -> None:
        """Wait up to so many seconds for the hooks. Then drop the calls left, and count them."""
        self.give_up_in(patience)
        self._stopping = True
        self._delivery.pacer.longest_rest = 0  # no runs are left to make room for
        try:
            while self._tasks and time.monotonic() < self._give_up_at:
                await asyncio.wait(self._tasks, timeout=_CHECK_SECONDS)
        finally:
            self._flushed = True
            for queue in self._queues.values():
                queue.abandon()
            self._drop_unsorted(len(self._unsorted))
            for task in self._tasks:
                task.cancel()

    def _drop_unsorted(self, runs: int) -> None:
        if self._hooks.on_run:
            self.journal.hook_calls_dropped(_UNKNOWN_JOB, runs, STOPPED)

    def _queue(self, job: str) -> HookQueue:
        if job not in self._queues:
            self._queues[job] = HookQueue(job, self._delivery)
        return self._queues[job]

    def _spawn(
        self, work: Coroutine[Any, Any, None], attempt: Attempt | None = None
    ) -> "asyncio.Task[None]":
        task = asyncio.create_task(work, context=self._context_for(attempt))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _answer_after_hooks(
        self, attempt: Attempt, run: JobRun, exception: BaseException | None
    ) -> None:
        """Its caller waits, so it needs no queue. In one, a hook that calls run_now could hang."""

        def answer(_: object) -> None:
            if attempt.waiter is not None and not attempt.waiter.done():
                attempt.waiter.set_result(run)

        task = self._spawn(self._queue(run.job).call_now(run, exception), attempt)
        task.add_done_callback(answer)

    async def _sort_unstarted(self) -> None:
        """Log and count them, and pass their ids to their jobs' queues."""
        while ids := self._unsorted[:_PAGE].tolist():
            for group in await self._fetch(sql("recording/summarise_runs")(ids=ids)):
                self.journal.never_started(group)
            if self._hooks.on_run:
                groups = await self._fetch(sql("recording/group_runs_by_job")(ids=ids))
                for group in groups:
                    self._queue(group["job"]).add_unstarted(group["ids"])
                lost = len(ids) - sum(len(group["ids"]) for group in groups)
                self.journal.hook_calls_dropped(_UNKNOWN_JOB, lost, UNREADABLE)
            del self._unsorted[: len(ids)]

    async def _read_runs(self, ids: Sequence[int]) -> list[JobRun]:
        rows = await self._fetch(sql("recording/read_runs")(ids=ids))
        return [from_row(JobRun, row) for row in rows]

    async def _fetch(self, query: Query) -> Rows:
        """Waits out an outage, unless the worker is stopping. Any other fault gives no rows."""
        while True:
            try:
                async with self._pool.transaction() as connection:  # which forces index probes
                    return await connection.fetch(query, _READ_SECONDS)
            except DatabaseError as error:
                self._faults.report("Reporting runs", error)
                if not is_outage(error):
                    return []
                if self._stopping:  # flush counts what is left
                    raise asyncio.CancelledError from None
            await asyncio.sleep(_RETRY_SECONDS)
