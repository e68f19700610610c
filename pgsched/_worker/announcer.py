"""Tells the log, the metrics, the hooks and run_now's callers what has entered the history."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._execution import telemetry
from pgsched._execution.attempt import Attempt
from pgsched._execution.hooks import Hooks
from pgsched._execution.journal import Journal
from pgsched._model.records import JobRun, from_row
from pgsched._values.errors import DatabaseError
from pgsched._worker.faults import FaultLog

_PAGE = 1_000
_MOST_UNHEARD = 4_000

logger = logging.getLogger("pgsched")


class Announcer:
    def __init__(
        self, pool: Pool, hooks: Hooks, faults: FaultLog, wake_claimer: Callable[[], None]
    ) -> None:
        self.journal = Journal()
        self._pool, self._hooks, self._faults = pool, hooks, faults
        self._wake_claimer = wake_claimer
        self._backlog: Counter[str] = Counter()  # runs that the hooks have yet to be told of
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def wants_every_run(self) -> bool:
        """Whether each recorded run must be given to ``ended`` in full."""
        return bool(self._hooks.on_run)

    @property
    def held_back(self) -> list[str]:
        """The jobs whose hooks are behind. The worker claims no more of them for now."""
        return [job for job, runs in self._backlog.items() if runs >= _MOST_UNHEARD]

    def succeeded(self, attempts: Sequence[Attempt]) -> None:
        """Plain successes, which nobody needs in full."""
        self.journal.succeeded(attempts)
        telemetry.time_runs(attempts)

    async def not_started(self, run: JobRun) -> None:
        """A run that this process was asked for, and could not start."""
        self.journal.ended(run)
        await self._hooks.announce(run, None)

    def ended(self, written: Sequence[tuple[Attempt, JobRun]]) -> None:
        for _, run in written:
            self.journal.ended(run)
        telemetry.time_runs(attempt for attempt, _ in written)
        if not self._hooks.on_run:
            written = [pair for pair in written if pair[0].exception or pair[0].waiter]
        if written:
            self._spawn(self._call_hooks(written), Counter(run.job for _, run in written))

    def never_started(self, run_ids: Sequence[int]) -> None:
        """Rows that a statement wrote by itself: missed, skipped, cancelled, lost."""
        if run_ids:
            self._spawn(self._read(run_ids), Counter())

    async def flush(self, patience: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience)
        for task in self._tasks:
            task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None], runs: Counter[str]) -> None:
        def done(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            if self.held_back:
                self._wake_claimer()
            self._backlog -= runs

        self._backlog += runs
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)

    async def _call_hooks(self, written: Sequence[tuple[Attempt, JobRun]]) -> None:
        try:
            for told, (attempt, run) in enumerate(written, 1):
                answered = await self._hooks.announce(run, attempt.exception)
                if not answered and (left := len(written) - told):
                    logger.error("A hook hung, so it is not told of %d more recorded runs.", left)
                    break
        finally:
            for attempt, run in written:
                attempt.exception = None
                if attempt.waiter is not None and not attempt.waiter.done():
                    attempt.waiter.set_result(run)

    async def _read(self, ids: Sequence[int]) -> None:
        try:
            for group in await self._pool.fetch(sql("recording/summarise_runs")(ids=ids), 60):
                self.journal.never_started(group)
            for first in range(0, len(ids) if self._hooks.on_run else 0, _PAGE):
                for row in await self._pool.fetch(
                    sql("recording/read_runs")(ids=ids[first : first + _PAGE])
                ):
                    await self._hooks.announce(from_row(JobRun, row), None)
        except DatabaseError as error:  # the history has them
            self._faults.report("Reporting runs", error)
