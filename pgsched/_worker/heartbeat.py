"""The lease on a worker's runs, and the thread that renews it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from pgsched._db import session_names
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage
from pgsched._db.pool import CLIENT_IDLE
from pgsched._db.statements import Query, Rows, Script, sql
from pgsched._execution.executor import Executor
from pgsched._execution.signal import LEASE_LOST
from pgsched._execution.threads import Threads
from pgsched._values.errors import ConfigurationError, PgschedError, SchemaError
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import Wakeups
from pgsched._worker.pooler_limit import POOLER_ADVICE, PoolerLimit

BEAT = 1.0
# A worker aborts its runs _ABORT_EARLY seconds before its lease ends, and cancels them _ABORT_GRACE
# later. Others wait BURIAL_MARGIN past the lease, so a run is gone before it starts elsewhere.
_ABORT_EARLY, _ABORT_GRACE, BURIAL_MARGIN = 0.25, 0.75, 0.75
_LATE_AFTER = 2.5 * BEAT  # two beats have been missed
_RETRY_AFTER = 0.2
_SHORTEST_DEADLINE, _LONGEST_DEADLINE = 1.0, 5.0
_END_STUCK_SESSIONS_EVERY = 4.0
_WORKER_STUCK_AFTER = 4.0
_NAME = session_names.HEARTBEAT

logger = logging.getLogger("pgsched")


class Heartbeat:
    """Beats on a thread and a connection of its own, so a blocked event loop keeps its lease.

    A beat that gets no answer in time is sent again on a new connection, as the old one may be
    dead. Behind a busy pooler, that would lose its place in the queue every time. So there, a
    second thread beats too, and waits as long as the lease.
    """

    def __init__(
        self,
        dsn: Dsn,
        lease: float,
        executor: Executor,
        wakeups: Wakeups,
        faults: FaultLog,
        direct_url: str | None = None,
    ) -> None:
        self.worker_id = ""
        self.buried = False  # the other workers have declared this id dead
        self.failure: str | None = None
        self.worker_dsn = dsn
        self.dsn = dsn if direct_url is None else _parse_direct(direct_url, dsn)
        self.pooler_limit = PoolerLimit()
        self._lease, self._executor = lease, executor
        self._wakeups, self._faults = wakeups, faults
        self._deadline = min(max(lease / 4, _SHORTEST_DEADLINE), _LONGEST_DEADLINE)
        self._connection = BlockingConnection(self.dsn, _NAME, deadline=self._deadline)
        self._renewed_at = float("-inf")
        self._end_stuck_sessions_at = 0.0
        self._stopped = threading.Event()
        self._loop = asyncio.get_running_loop()
        self._watch_timer: asyncio.TimerHandle | None = None

    @property
    def holds_lease(self) -> bool:
        return not self.buried and self._lease_left > 0

    @property
    def may_claim(self) -> bool:
        """Not while the beats are late: a run that started now would probably be lost."""
        return self.holds_lease and self._silence < _LATE_AFTER

    def problems(self) -> list[str]:
        """Why the worker is claiming less than it could, for its health."""
        problems = []
        if not self.holds_lease:
            problems.append(f"The lease has run out. {self.failure or ''}".strip())
        elif not self.may_claim and self.failure:
            problems.append(f"It holds back claims, as its heartbeat is late. {self.failure}")
        if problems and self._connection.pooled:
            problems.append(POOLER_ADVICE)
        elif limited := self.pooler_limit.problem(len(self._executor.running)):
            problems.append(limited)
        return problems

    def begin(self, worker_id: str, registered_at: float) -> None:
        """Keep the lease of a worker that registered at that time of ``time.monotonic``."""
        first, self.worker_id, self.buried = not self.worker_id, worker_id, False
        self._renewed_at = registered_at
        if first:
            threading.Thread(target=self._beat, name=_NAME, daemon=True).start()
            self._watch()

    async def verify(self) -> None:
        """Beat once, so that a worker whose heartbeat cannot work does not start."""
        sent, threads = time.monotonic(), Threads()
        try:
            rows = await threads.run(self._connection.fetch, _renewal(self.worker_id))
        except SchemaError:
            rows = []
        finally:
            threads.close()
        if rows:
            self._renewed_at = max(self._renewed_at, sent)
        elif self.dsn != self.worker_dsn:
            raise ConfigurationError(
                f"heartbeat_database_url reaches {self.dsn}, which is not the database "
                f"of this worker ({self.worker_dsn}). Give another address of the same database."
            )

    def stop(self) -> None:
        self._stopped.set()
        if self._watch_timer is not None:
            self._watch_timer.cancel()

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._renewed_at

    @property
    def _lease_left(self) -> float:
        return self._lease - _ABORT_EARLY - self._silence

    def _goes_on(self, after: float) -> bool:
        return not self._stopped.wait(after) and not self._loop.is_closed()

    def _beat(self) -> None:
        connection, delay = self._connection, BEAT
        patient = threading.Thread(target=self._beat_patiently, name=_NAME, daemon=True)
        while self._goes_on(after=delay):
            if connection.pooled and patient.ident is None:
                patient.start()
            self.pooler_limit.note_running(len(self._executor.running))
            self._end_stuck_sessions(connection)
            worker_id, sent = self.worker_id, time.monotonic()
            try:
                rows = connection.fetch(_renewal(worker_id))
            except Exception as error:
                self.failure, delay = error_text(error), _RETRY_AFTER
                self._report(error)
                continue
            if self.failure is not None:
                logger.info("The database is back.")
            self.failure = None
            self._answered(worker_id, sent, known=bool(rows))
            delay = BEAT - (time.monotonic() - sent)
        connection.close()

    def _beat_patiently(self) -> None:
        connection = BlockingConnection(self.dsn, _NAME, deadline=self._lease, idle=self._deadline)
        while self._goes_on(after=0):
            waiting_since = time.monotonic()
            while not self._beat_in_turn(connection, waiting_since) and self._goes_on(_RETRY_AFTER):
                pass
            self._stopped.wait(BEAT)
        connection.close()

    def _beat_in_turn(self, connection: BlockingConnection, waiting_since: float) -> bool:
        worker_id = self.worker_id

        def renew() -> Script[tuple[float, Rows]]:
            # The transaction has begun, so the wait is over, and the lease counts from now.
            sent = time.monotonic()
            if (waited := sent - waiting_since) >= _LATE_AFTER:
                yield from self.pooler_limit.after_late_beat(waited)
            else:
                yield from self.pooler_limit.after_prompt_beat()
            return sent, (yield _renewal(worker_id))

        try:
            sent, rows = connection.run(renew())
        except PgschedError:  # the other thread reports failures
            return False
        self._answered(worker_id, sent, known=bool(rows))
        return True

    def _report(self, error: Exception) -> None:
        if self._connection.pooled and is_outage(error):
            error = PgschedError(f"{error}. This worker holds back claims. {POOLER_ADVICE}")
        self._faults.report("Heartbeat", error)

    def _answered(self, worker_id: str, sent: float, *, known: bool) -> None:
        if not known:
            self._on_the_loop(self._bury, worker_id)
            return
        held_back = not self.may_claim
        self._renewed_at = max(self._renewed_at, sent)
        if held_back:
            self._on_the_loop(self._wakeups.claimer)

    def _on_the_loop(self, function: Callable[..., None], *args: object) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            self._loop.call_soon_threadsafe(function, *args)

    def _end_stuck_sessions(self, connection: BlockingConnection) -> None:
        """Not on the event loop, which may itself be blocked on the lock of such a session."""
        if time.monotonic() < self._end_stuck_sessions_at:
            return
        try:
            connection.fetch(end_stuck_sessions())
        except Exception as error:
            if not is_outage(error):  # the heartbeat that follows reports those
                self._faults.report("Ending stuck sessions", error)
        self._end_stuck_sessions_at = time.monotonic() + _END_STUCK_SESSIONS_EVERY

    def _watch(self) -> None:
        left = self._lease_left
        if left <= 0:
            self._abort_runs()
        self._watch_timer = self._loop.call_later(left if left > 0 else _ABORT_EARLY, self._watch)

    def _bury(self, worker_id: str) -> None:
        if worker_id == self.worker_id and not self.buried and not self._stopped.is_set():
            logger.warning("This worker was silent past its lease. It joins again as a new one.")
            self.buried = True
            self._abort_runs()
            self._wakeups.maintenance()

    def _abort_runs(self) -> None:
        for attempt in list(self._executor.running):
            self._executor.abort(attempt, LEASE_LOST, _ABORT_GRACE)


def end_stuck_sessions(
    worker_seconds: float = _WORKER_STUCK_AFTER, client_seconds: float = CLIENT_IDLE
) -> Query:
    return sql("membership/end_stuck_sessions")(
        workers=list(session_names.LOCKING),
        worker_seconds=worker_seconds,
        client=session_names.CLIENT,
        client_seconds=client_seconds,
    )


def _renewal(worker_id: str) -> Query:
    return sql("membership/renew_lease")(worker=worker_id)


def _parse_direct(url: str, worker: Dsn) -> Dsn:
    """It shares the worker's password function, unless it is another user's with a password."""
    try:
        direct = Dsn.parse(url)
    except ConfigurationError as error:
        raise ConfigurationError(f"heartbeat_database_url: {error}") from None
    own = direct.parameters
    has_own_login = "password" in own and own.get("user") != worker.parameters.get("user")
    return direct if has_own_login else Dsn(direct.items, worker.password)
