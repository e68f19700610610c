"""The recorded runs of one job that its hooks have yet to hear of."""

import asyncio
from array import array
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pgsched._execution.hooks import Hooks
from pgsched._execution.journal import Journal
from pgsched._execution.pacing import Pacer
from pgsched._model.records import JobRun

CALLS_AT_ONCE = 50
MAX_BACKLOG = 200  # runs. With more, or with more than MAX_BACKLOG_SECONDS of work, it is behind.
MAX_BACKLOG_SECONDS = 1.0
MAX_UNREAD = 2_000_000  # ids of rows that never started, at 8 bytes each
STOPPED, UNREADABLE = "The worker had to stop", "The history could not be read"
_PAGE = 200
_RESTART_SECONDS = 0.5


class Delivery(NamedTuple):
    """What the queues of one worker share."""

    hooks: Hooks
    pacer: Pacer
    journal: Journal
    spawn: Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"]
    read_runs: Callable[[Sequence[int]], Awaitable[list[JobRun]]]
    caught_up: Callable[[], None]


class _Entry(NamedTuple):
    run: JobRun
    exception: BaseException | None
    is_backlog: bool


class HookQueue:
    """Calls the hooks for several runs at once.

    Runs that this worker claimed are its backlog, which claiming less can keep short. Rows that
    never started come in any number whatever it claims, so only their ids are kept, and they are
    read a page at a time.
    """

    def __init__(self, job: str, delivery: Delivery) -> None:
        self._job, self._delivery = job, delivery
        self._entries: deque[_Entry] = deque()
        self._backlog = 0
        self._unread = array("q")
        self._reading = False
        self._callers: set[asyncio.Task[None]] = set()
        self._seconds_each = 0.0  # what a run has lately added to the time to empty the queue
        self._answered = 0
        self._in_flight: set[object] = set()

    @property
    def is_behind(self) -> bool:
        seconds = self._backlog * self._seconds_each
        return self._backlog >= MAX_BACKLOG or (self._backlog > 1 and seconds > MAX_BACKLOG_SECONDS)

    def add(self, run: JobRun, exception: BaseException | None) -> None:
        self._entries.append(_Entry(run, exception, is_backlog=True))
        self._backlog += 1
        self._add_caller()

    def add_unstarted(self, ids: Sequence[int]) -> None:
        room = MAX_UNREAD - len(self._unread)
        self._unread.extend(ids[:room])
        self._report_dropped(len(ids[room:]), f"{MAX_UNREAD:,} rows are waiting for them")
        self._add_caller()

    async def call_now(self, run: JobRun, exception: BaseException | None) -> None:
        """Call the hooks in the current task, ahead of the queue."""
        loop, answered_before = asyncio.get_running_loop(), self._answered
        began, call = loop.time(), object()
        self._in_flight.add(call)
        try:
            called = await self._delivery.hooks.announce(run, exception, self._delivery.pacer)
        except asyncio.CancelledError:
            if call in self._in_flight:  # otherwise abandon() has counted it
                self._report_dropped(1, "A hook's task was cancelled")
            raise
        finally:
            self._in_flight.discard(call)
        if called.timed_out:
            # If nothing was answered in all that time, those that wait would only hang in turn.
            waiting = self._clear() if self._answered == answered_before else 0
            self._report_dropped(1 + waiting, "A hook hung")
            return
        self._answered += 1
        # Calls that block go one at a time, with a rest as long as each. Others overlap.
        seconds = max(2 * called.blocked_for, (loop.time() - began) / CALLS_AT_ONCE)
        with self._noticing_catch_up():
            self._seconds_each = max(seconds, (self._seconds_each + seconds) / 2)

    def abandon(self) -> None:
        """Count all that is left as dropped. The caller then cancels the tasks."""
        left = self._clear() + len(self._unread) + len(self._in_flight)
        self._unread = array("q")
        self._in_flight.clear()
        self._report_dropped(left, STOPPED)

    def _report_dropped(self, runs: int, cause: str) -> None:
        self._delivery.journal.hook_calls_dropped(self._job, runs, cause)

    def _clear(self) -> int:
        count = len(self._entries)
        self._entries.clear()
        with self._noticing_catch_up():
            self._backlog = 0
        return count

    @contextmanager
    def _noticing_catch_up(self) -> Iterator[None]:
        was_behind = self.is_behind
        yield
        if was_behind and not self.is_behind:
            self._delivery.caught_up()

    def _add_caller(self) -> None:
        has_work = self._entries or (self._unread and not self._reading)
        if has_work and len(self._callers) < CALLS_AT_ONCE:
            task = self._delivery.spawn(self._call_each())
            self._callers.add(task)
            task.add_done_callback(self._caller_ended)

    def _caller_ended(self, task: "asyncio.Task[None]") -> None:
        self._callers.discard(task)
        if task.cancelled():  # perhaps by a handler. After abandon(), there is no work left.
            task.get_loop().call_later(_RESTART_SECONDS, self._add_caller)
        else:
            self._add_caller()  # for a run that came as this one was ending

    async def _call_each(self) -> None:
        while True:
            if self._unread and not self._reading and len(self._entries) == self._backlog:
                await self._read_page()
            if not self._entries:
                return
            run, exception, is_backlog = self._entries.popleft()
            with self._noticing_catch_up():
                self._backlog -= is_backlog
            self._add_caller()
            await self.call_now(run, exception)

    async def _read_page(self) -> None:
        ids = self._unread[:_PAGE].tolist()
        self._reading = True
        try:
            runs = await self._delivery.read_runs(ids)
        finally:
            self._reading = False
        del self._unread[: len(ids)]
        self._entries.extend(_Entry(run, None, is_backlog=False) for run in runs)
        self._report_dropped(len(ids) - len(runs), UNREADABLE)
