"""A worker as a whole process: its signals, its watchdog and its exit."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from pgsched._app.scheduler import Scheduler
from pgsched._rules.errors import PgschedError

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
PARENT = "PGSCHED_PARENT_PID"  # set for the workers of --processes

logger = logging.getLogger("pgsched")


def serve(scheduler: Scheduler) -> int:
    """Run until a signal comes or the worker cannot go on, and give the exit status."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    process = _Process(scheduler, loop)
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, process.signalled)
    # A forked child of a handler must not wake this loop with its own signals.
    os.register_at_fork(after_in_child=_default_signals)
    threading.Thread(target=process.watch, name="pgsched watchdog", daemon=True).start()
    loop.call_soon(process.begin)
    while not process.finished:
        # A handler may stop the loop, or leave a task behind that calls sys.exit().
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
    if process.error is not None:
        raise process.error
    return process.status


def leave(status: int) -> NoReturn:
    """Exit, even if a handler has left a thread that would keep the interpreter waiting."""

    def force() -> None:
        sys.stdout.flush()
        os._exit(status)

    timer = threading.Timer(2, force)
    timer.daemon = True
    timer.start()
    sys.exit(status)


def _default_signals() -> None:
    with suppress(ValueError):
        signal.set_wakeup_fd(-1)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)


class _Process:
    def __init__(self, scheduler: Scheduler, loop: asyncio.AbstractEventLoop) -> None:
        self.finished = False
        self.status = 0
        self.error: BaseException | None = None
        self._scheduler, self._loop = scheduler, loop
        self._task: asyncio.Task[None] | None = None  # the start, and then the stop
        self._stopping_since: float | None = None

    def begin(self) -> None:
        self._task = self._loop.create_task(self._scheduler.start())
        self._task.add_done_callback(self._started)

    def signalled(self) -> None:
        assert self._task is not None
        if self._stopping_since is not None:
            if (worker := self._scheduler._worker) is not None:
                worker.hurried = True
            return
        self._stopping_since = time.monotonic()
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
        asked_at = None
        while True:
            time.sleep(0.5)
            health = self._scheduler.health()
            orphaned = parent is not None and int(parent) != os.getppid()
            if asked_at is None and self._stopping_since is None and (orphaned or not health.alive):
                why = "Its parent is gone." if orphaned else " ".join(health.problems)
                logger.error("This worker cannot go on. %s", why)
                self.status, asked_at = 1, time.monotonic()
                self._loop.call_soon_threadsafe(self.signalled)
            since, limit = (
                (self._stopping_since, patience) if self._stopping_since else (asked_at, 2)
            )
            if since is not None and time.monotonic() - since > limit:
                logger.error("It could not stop in time. Other workers will recover its runs.")
                os._exit(1)

    def _started(self, task: "asyncio.Task[None]") -> None:
        if task.cancelled() or task.exception() is not None:
            self._finish(task)
            return
        # What the imports and the declarations made lives for good: collections need not scan it.
        gc.collect()
        gc.freeze()
        gc.set_threshold(max(gc.get_threshold()[0], 20_000))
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
