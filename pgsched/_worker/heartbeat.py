"""The lease on a worker's runs, and the thread that renews it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage
from pgsched._db.statements import sql
from pgsched._execution.executor import Executor
from pgsched._execution.signal import LEASE_LOST
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import Wakeups

BEAT = 1.0
# A worker aborts its runs _EARLY before its lease ends, and cancels them _GRACE later. Others
# wait BURIAL_MARGIN past the lease, so a coroutine is gone before it can start elsewhere.
_EARLY, _GRACE, BURIAL_MARGIN = 0.25, 0.75, 0.75
_RETRY_AFTER = 0.2
_END_STUCK_SESSIONS_EVERY = 4.0

logger = logging.getLogger("pgsched")


class Heartbeat:
    """Beats on a thread and a connection of its own, so a blocked event loop keeps its lease."""

    def __init__(
        self, dsn: Dsn, lease: float, executor: Executor, wakeups: Wakeups, faults: FaultLog
    ) -> None:
        self.worker_id = ""
        self.buried = False  # the other workers have declared this id dead
        self.failure: str | None = None
        self._dsn, self._lease, self._executor = dsn, lease, executor
        self._wakeups, self._faults = wakeups, faults
        self._until = 0.0
        self._unstick_at = 0.0
        self._stopped = threading.Event()
        self._loop = asyncio.get_running_loop()
        self._watch_timer: asyncio.TimerHandle | None = None

    @property
    def holds_lease(self) -> bool:
        return not self.buried and time.monotonic() < self._until

    @property
    def may_claim(self) -> bool:
        return self.holds_lease

    def begin(self, worker_id: str, registered_at: float) -> None:
        """Keep the lease of a worker that registered at that time of ``time.monotonic``."""
        first, self.worker_id, self.buried = not self.worker_id, worker_id, False
        self._until = registered_at + self._lease - _EARLY
        if first:
            threading.Thread(target=self._beat, name="pgsched heartbeat", daemon=True).start()
            self._watch()

    def stop(self) -> None:
        self._stopped.set()
        if self._watch_timer is not None:
            self._watch_timer.cancel()

    def _beat(self) -> None:
        deadline = min(max(self._lease / 4, 1), 5)
        connection = BlockingConnection(self._dsn, "pgsched heartbeat", deadline=deadline)
        delay = BEAT
        while not self._stopped.wait(delay) and not self._loop.is_closed():
            self._end_stuck_sessions(connection)
            worker_id, sent, held = self.worker_id, time.monotonic(), self.holds_lease
            try:
                rows = connection.fetch(sql("membership/renew_lease")(worker=worker_id))
            except Exception as error:
                self.failure, delay = error_text(error), _RETRY_AFTER
                continue
            if self.failure is not None:
                logger.info("The database is back.")
            self.failure, delay = None, BEAT - (time.monotonic() - sent)
            if not rows:
                self._on_the_loop(self._bury, worker_id)
                continue
            self._until = max(self._until, sent + self._lease - _EARLY)
            if not held:
                self._on_the_loop(self._wakeups.claimer)
        connection.close()

    def _on_the_loop(self, function: Callable[..., None], *args: object) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            self._loop.call_soon_threadsafe(function, *args)

    def _end_stuck_sessions(self, connection: BlockingConnection) -> None:
        """Not on the event loop, which may itself be blocked on the lock of such a session."""
        if time.monotonic() < self._unstick_at:
            return
        try:
            connection.fetch(sql("membership/end_stuck_sessions")())
        except Exception as error:
            if not is_outage(error):  # the heartbeat that follows reports those
                self._faults.report("Ending stuck sessions", error)
        self._unstick_at = time.monotonic() + _END_STUCK_SESSIONS_EVERY

    def _watch(self) -> None:
        left = self._until - time.monotonic()
        if left <= 0:
            self._abort_runs()
        self._watch_timer = self._loop.call_later(left if left > 0 else _EARLY, self._watch)

    def _bury(self, worker_id: str) -> None:
        if worker_id == self.worker_id and not self.buried and not self._stopped.is_set():
            logger.warning("This worker was silent past its lease. It joins again as a new one.")
            self.buried = True
            self._abort_runs()
            self._wakeups.maintenance()

    def _abort_runs(self) -> None:
        for attempt in list(self._executor.running):
            self._executor.abort(attempt, LEASE_LOST, _GRACE)
