"""The loop that needs no database: it shows that the event loop turns, and judges the health."""

import time
from datetime import datetime

from pgsched._model.records import Health
from pgsched._worker.loop import Loop

MOST_LEFT_BEHIND = 1_000


class Pulse(Loop):
    name = "Pulse"
    _beat_at: float | None = None
    _behind_since: float | None = None

    async def step(self, now: datetime | None = None) -> float:
        worker = self.worker
        self._beat_at = time.monotonic()
        behind = worker.completer.overloaded
        self._behind_since = (self._behind_since or self._beat_at) if behind else None
        worker.executor.sweep()
        worker.journal.flush({attempt.job.name for attempt in worker.executor.running})
        return 0.5

    def health(self) -> Health:
        """Safe from any thread, so that it can answer while the event loop is blocked."""
        worker, settings = self.worker, self.worker.settings
        problems = [f"{loop.name}: {loop.failure}" for loop in worker.vital_loops if loop.failure]
        alive = worker.fatal is None
        if worker.fatal is not None:
            problems.append(str(worker.fatal))
        if not worker.membership.holds:
            problems.append(f"The lease has run out. {worker.membership.failure or ''}".strip())
        stalled = time.monotonic() - (self._beat_at or time.monotonic())
        if stalled > min(settings.lease, settings.stall_limit):
            problems.append(f"The event loop has been blocked for {stalled:.0f} s.")
            alive &= stalled < settings.stall_limit
        if (since := self._behind_since) and time.monotonic() - since > settings.lease:
            problems.append("It claims nothing, as it waits for its hooks or to record its runs.")
        if (hung := worker.executor.left_behind) >= settings.concurrency:
            problems.append(f"{hung} aborted handlers have not returned. Restart the worker.")
            alive &= hung < max(MOST_LEFT_BEHIND, settings.concurrency)
        running = len(worker.executor.running)
        return Health(ok=not problems, alive=alive, problems=tuple(problems), running=running)
