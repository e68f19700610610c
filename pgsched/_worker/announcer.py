"""Tells the log, the metrics, the hooks and run_now's callers what has entered the history."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from pgsched._db.statements import sql
from pgsched._execution import telemetry
from pgsched._execution.attempt import Attempt
from pgsched._model.records import JobRun, from_row
from pgsched._values.errors import DatabaseError

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker

_PAGE = 1_000

logger = logging.getLogger("pgsched")


class Announcer:
    def __init__(self, worker: "Worker") -> None:
        self.backlog = 0  # runs that the hooks have yet to be told of
        self._worker = worker
        self._tasks: set[asyncio.Task[None]] = set()

    def ended(self, written: Sequence[tuple[Attempt, JobRun]]) -> None:
        for _, run in written:
            self._worker.journal.ended(run)
        telemetry.time_runs(attempt for attempt, _ in written)
        if not self._worker.hooks.on_run:
            written = [pair for pair in written if pair[0].exception or pair[0].waiter]
        if written:
            self._spawn(self._call_hooks(written), len(written))

    def never_started(self, run_ids: Sequence[int]) -> None:
        """Rows that a statement wrote by itself: missed, skipped, cancelled, lost."""
        if run_ids:
            self._spawn(self._read(run_ids), 0)

    async def flush(self, patience: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience)
        for task in self._tasks:
            task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None], runs: int) -> None:
        def done(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            overloaded = self._worker.completer.overloaded
            self.backlog -= runs
            if overloaded:
                self._worker.claimer.wake()

        self.backlog += runs
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)

    async def _call_hooks(self, written: Sequence[tuple[Attempt, JobRun]]) -> None:
        try:
            for told, (attempt, run) in enumerate(written, 1):
                answered = await self._worker.hooks.announce(run, attempt.exception)
                if not answered and (left := len(written) - told):
                    logger.error("A hook hung, so it is not told of %d more recorded runs.", left)
                    break
        finally:
            for attempt, run in written:
                attempt.exception = None
                if attempt.waiter is not None and not attempt.waiter.done():
                    attempt.waiter.set_result(run)

    async def _read(self, ids: Sequence[int]) -> None:
        worker = self._worker
        try:
            for group in await worker.pool.fetch(sql("recording/summarise_runs")(ids=ids), 60):
                worker.journal.never_started(group)
            for first in range(0, len(ids) if worker.hooks.on_run else 0, _PAGE):
                for row in await worker.pool.fetch(
                    sql("recording/read_runs")(ids=ids[first : first + _PAGE])
                ):
                    await worker.hooks.announce(from_row(JobRun, row), None)
        except DatabaseError as error:  # the history has them
            worker.faults.report("Reporting runs", error)
