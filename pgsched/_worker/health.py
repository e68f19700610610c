"""The loop that needs no database: it shows that the event loop turns, and judges the health."""

import time
from collections.abc import Sequence
from datetime import datetime

from pgsched._db.logins import Refusals, refusals
from pgsched._db.security import log_security_warnings
from pgsched._execution.executor import Executor
from pgsched._model.records import Health
from pgsched._model.settings import Settings
from pgsched._worker.announcer import Announcer
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow, FlowState
from pgsched._worker.heartbeat import Heartbeat
from pgsched._worker.loop import Loop

MOST_LEFT_BEHIND = 1_000
_EVERY = 0.5


class HealthCheck(Loop):
    name = "Health check"

    def __init__(
        self,
        settings: Settings,
        flow: Flow,
        heartbeat: Heartbeat,
        executor: Executor,
        announcer: Announcer,
        vital_loops: Sequence[Loop],
        faults: FaultLog,
    ) -> None:
        super().__init__(faults)
        self._settings, self._flow, self._heartbeat = settings, flow, heartbeat
        self._executor, self._announcer, self._vital_loops = executor, announcer, vital_loops
        self._stepped_at: float | None = None
        self._behind_since: float | None = None

    async def step(self, now: datetime | None = None) -> float:
        self._stepped_at = time.monotonic()
        behind = self._flow.state is FlowState.THROTTLED or self._announcer.held_back
        self._behind_since = (self._behind_since or self._stepped_at) if behind else None
        self._executor.sweep()
        self._announcer.journal.flush(
            {attempt.job._declared_name for attempt in self._executor.running}
        )
        log_security_warnings(self._heartbeat.worker_dsn)
        return _EVERY

    def health(self) -> Health:
        """Safe from any thread, so that it can answer while the event loop is blocked."""
        settings, fatal_error = self._settings, self._flow.fatal_error
        problems = [f"{loop.name}: {loop.failure}" for loop in self._vital_loops if loop.failure]
        alive = fatal_error is None
        if fatal_error is not None:
            problems.append(str(fatal_error))
        problems += self._heartbeat.problems()
        if refused := self._refused_logins():
            problems.append(f"{refused.reason} If the password has changed, restart the worker.")
            alive &= refused.last_at - refused.first_at < settings.lease
        stalled = time.monotonic() - (self._stepped_at or time.monotonic())
        if stalled > min(settings.lease, settings.stall_limit):
            problems.append(f"The event loop has been blocked for {stalled:.0f} s.")
            alive &= stalled < settings.stall_limit
        if (since := self._behind_since) and time.monotonic() - since > settings.lease:
            problems.append(
                "It holds back claims, as it waits for its hooks or to record its runs."
            )
        if (hung := self._executor.left_behind) >= settings.concurrency:
            problems.append(f"{hung} aborted handlers have not returned. Restart the worker.")
            alive &= hung < max(MOST_LEFT_BEHIND, settings.concurrency)
        running = len(self._executor.running)
        return Health(ok=not problems, alive=alive, problems=tuple(problems), running=running)

    def _refused_logins(self) -> Refusals | None:
        """Old refusals do not count: the worker may have needed no new connection since."""
        for dsn in (self._heartbeat.worker_dsn, self._heartbeat.dsn):
            refused = refusals(dsn)
            if refused and time.monotonic() - refused.last_at < self._settings.lease:
                return refused
        return None
