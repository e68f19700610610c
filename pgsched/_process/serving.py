"""A worker as a whole process: its signals, its watchdog and its exit."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from pgsched._app.scheduler import Scheduler
from pgsched._process.exporting import Exporting
from pgsched._process.garbage import pace_collector
from pgsched._process.protection import protect_process
from pgsched._values.errors import PgschedError

PARENT = "PGSCHED_PARENT_PID"  # set for the workers of --processes
_Result = TypeVar("_Result")

logger = logging.getLogger("pgsched")


def serve(scheduler: Scheduler, exporting: Exporting) -> int:
    """Run until a signal comes or the worker cannot go on, and give the exit status."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    process = _Process(scheduler, loop)
    loop.call_soon(process.begin, exporting)
    protect_process(loop, process.ask_to_stop)
    threading.Thread(target=process.watch, name="pgsched watchdog", daemon=True).start()
    while not process.finished:
        # A handler may stop the loop, or leave a task behind that calls sys.exit().
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
    if process.error is not None:
        raise process.error
    return process.status


async def with_telemetry(
    scheduler: Scheduler, exporting: Exporting, work: Callable[[], Awaitable[_Result]]
) -> _Result:
    """Set up exporting between the start of the lifespan, which may set providers, and the work."""
    async with scheduler._lifespan.use():
        exporting.set_up()
        return await work()


def leave(status: int) -> NoReturn:
    """Exit, even if a handler has left a thread that would keep the interpreter waiting."""

    def force() -> None:
        with suppress(ValueError, OSError):  # it is closed
            sys.stdout.flush()
        os._exit(status)

    timer = threading.Timer(2, force)
    timer.daemon = True
    timer.start()
    sys.exit(status)


class _Process:
    def __init__(self, scheduler: Scheduler, loop: asyncio.AbstractEventLoop) -> None:
        self.finished = False
        self.status = 0
        self.error: BaseException | None = None
        self._scheduler, self._loop = scheduler, loop
        self._task: asyncio.Task[None] | None = None  # the start, and then the stop
        self._asked_at: float | None = None
        self._stopping = False  # the event loop has taken up the request

    def begin(self, exporting: Exporting) -> None:
        self._scheduler._engines.steadfast = True  # a handler may cancel every task
        starting = with_telemetry(self._scheduler, exporting, self._scheduler.start)
        self._task = self._loop.create_task(starting)
        self._task.add_done_callback(self._started)

    def ask_to_stop(self) -> None:
        """Safe in a signal handler, and from any thread."""
        self._asked_at = self._asked_at or time.monotonic()
        self._loop.call_soon_threadsafe(self._stop)

    def _stop(self) -> None:
        assert self._task is not None
        if self._stopping:
            if (worker := self._scheduler._worker) is not None:
                worker.hurry()
            return
        self._stopping = True
        if not self._task.done():
            self._task.cancel()
            return
        logger.info("Stopping. A second signal aborts the runs in flight.")
        self._task = self._loop.create_task(self._scheduler.stop())
        self._task.add_done_callback(self._finish)

    def watch(self) -> None:
        """On a thread, because the fault may be an event loop that no longer turns."""
        settings, parent = self._scheduler._settings, os.environ.pop(PARENT, None)
        patience = settings.shutdown_grace + 2 * settings.abort_grace + 20
        while True:
            time.sleep(0.5)
            health = self._scheduler.health()
            orphaned = parent is not None and int(parent) != os.getppid()
            if self._asked_at is None and (orphaned or not health.alive):
                why = "Its parent is gone." if orphaned else " ".join(health.problems)
                logger.error("This worker cannot go on. %s", why)
                self.status = 1
                self.ask_to_stop()
            # A handler that blocks the loop gets the grace of any run, unless it has stalled.
            blocked_for = 2 + settings.shutdown_grace * health.alive
            limit = patience if self._stopping else blocked_for
            if self._asked_at is not None and time.monotonic() - self._asked_at > limit:
                logger.error("It could not stop in time. Other workers will recover its runs.")
                os._exit(1)

    def _started(self, task: "asyncio.Task[None]") -> None:
        if task.cancelled() or task.exception() is not None:
            self._finish(task)
            return
        pace_collector(self._loop)
        if (worker := self._scheduler._worker) is None:
            logger.warning("run_jobs is off, so this worker schedules nothing.")
            return
        jobs = f"{len(worker.jobs):,} job{'s' * (len(worker.jobs) != 1)}"
        logger.info("Worker %s is running %s on %s.", worker.membership.id, jobs, worker.dsn)

    def _finish(self, task: "asyncio.Task[None]") -> None:
        self.error = None if task.cancelled() else task.exception()
        if self.error is not None and not isinstance(self.error, PgschedError):
            logger.error("The worker failed.", exc_info=self.error)
            self.error, self.status = None, 1
        self.finished = True
        self._loop.stop()
