"""A worker's row: what it declares, and the lease that its heartbeats renew."""

import asyncio
import hashlib
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from pgsched._db.blocking import BlockingConnection
from pgsched._db.failures import is_outage
from pgsched._db.statements import sql
from pgsched._execution.signal import LEASE_LOST
from pgsched._model.policy import Definition
from pgsched._worker.loop import error_text

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker

BEAT = 1.0
# A worker aborts its runs _EARLY before its lease ends, and cancels them _GRACE later. Others
# wait BURIAL_MARGIN past the lease, so a coroutine is gone before it can start elsewhere.
_EARLY, _GRACE, BURIAL_MARGIN = 0.25, 0.75, 0.75
# Every start needs the definitions' lock. A frozen holder must lose it well within start_timeout.
DEFINING_IDLE = 4

logger = logging.getLogger("pgsched")


class Membership:
    def __init__(self, worker: "Worker") -> None:
        self.id = ""
        self.manifest = ""
        self.buried = False  # the others have declared this id dead
        self.failure: str | None = None
        self._worker = worker
        self._definitions: Mapping[str, Definition] = {}
        self._until = 0.0
        self._unstick_at = 0.0
        self._changing = asyncio.Lock()
        self._stopped = threading.Event()
        self._loop = asyncio.get_running_loop()
        self._watch_timer: asyncio.TimerHandle | None = None

    @property
    def holds(self) -> bool:
        return not self.buried and time.monotonic() < self._until

    async def join(self) -> None:
        """Under an id that nobody has had, so that no earlier life's runs seem to be its own."""
        async with self._changing:
            new_id = f"{socket.gethostname()[:40]}-{os.getpid()}-{secrets.token_hex(4)}"
            sent = time.monotonic()
            await self._register(new_id, self._definitions, joining=True)
            first, self.id, self.buried = not self.id, new_id, False
            self._until = sent + self._worker.settings.lease - _EARLY
        if first:
            threading.Thread(target=self._beat, name="pgsched heartbeat", daemon=True).start()
            self._watch()

    async def declare(self, definitions: Mapping[str, Definition]) -> None:
        async with self._changing:
            await self._register(self.id, definitions, joining=False)
            self._definitions = definitions

    def stop_beating(self) -> None:
        self._stopped.set()
        if self._watch_timer is not None:
            self._watch_timer.cancel()

    async def _register(
        self, worker_id: str, definitions: Mapping[str, Definition], *, joining: bool
    ) -> None:
        contents = sorted((job, definition.digest) for job, definition in definitions.items())
        manifest = hashlib.sha256(repr(contents).encode()).hexdigest()[:24]
        settings = self._worker.settings
        async with self._worker.pool.transaction(idle=DEFINING_IDLE) as connection:
            await connection.fetch(sql("membership/lock_definitions")())
            await connection.fetch(
                sql("membership/register_worker")(
                    worker=worker_id,
                    manifest=manifest,
                    jobs=list(definitions),
                    digests=[definition.digest for definition in definitions.values()],
                    definitions=[definition.json for definition in definitions.values()],
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    version=version("pgsched"),
                    lease=settings.lease,
                    concurrency=settings.concurrency,
                    joining=joining,
                )
            )
            await connection.fetch(sql("membership/adopt_definitions")())
        self.manifest = manifest

    def _beat(self) -> None:
        """On a thread and a connection of its own, so a blocked event loop keeps its lease."""
        lease = self._worker.settings.lease
        deadline = min(max(lease / 4, 1), 5)
        connection = BlockingConnection(self._worker.dsn, "pgsched heartbeat", deadline=deadline)
        delay = BEAT
        while not self._stopped.wait(delay) and not self._loop.is_closed():
            self._end_stuck_sessions(connection)
            worker_id, sent, held = self.id, time.monotonic(), self.holds
            try:
                rows = connection.fetch(sql("membership/renew_lease")(worker=worker_id))
            except Exception as error:
                self.failure, delay = error_text(error), 0.2
                continue
            if self.failure is not None:
                logger.info("The database is back.")
            self.failure, delay = None, BEAT - (time.monotonic() - sent)
            with suppress(RuntimeError):  # the event loop has closed
                if not rows:
                    self._loop.call_soon_threadsafe(self._bury, worker_id)
                    continue
                self._until = max(self._until, sent + lease - _EARLY)
                if not held:
                    self._loop.call_soon_threadsafe(self._worker.claimer.wake)
        connection.close()

    def _end_stuck_sessions(self, connection: BlockingConnection) -> None:
        """Not on the event loop, which may itself be blocked on the lock of such a session."""
        if time.monotonic() < self._unstick_at:
            return
        try:
            connection.fetch(sql("membership/end_stuck_sessions")())
        except Exception as error:
            if not is_outage(error):  # the heartbeat that follows reports those
                self._worker.faults.report("Ending stuck sessions", error)
        self._unstick_at = time.monotonic() + 4

    def _watch(self) -> None:
        left = self._until - time.monotonic()
        if left <= 0:
            self._abort_runs()
        self._watch_timer = self._loop.call_later(left if left > 0 else 0.25, self._watch)

    def _bury(self, worker_id: str) -> None:
        if worker_id == self.id and not self.buried and not self._stopped.is_set():
            logger.warning("This worker was silent past its lease. It joins again as a new one.")
            self.buried = True
            self._abort_runs()
            self._worker.maintenance.wake()

    def _abort_runs(self) -> None:
        executor = self._worker.executor
        for attempt in list(executor.running):
            executor.abort(attempt, LEASE_LOST, _GRACE)
