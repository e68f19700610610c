"""What stands in for the database: who took an instant, and what handlers wrote."""

from collections.abc import Hashable
from datetime import datetime
from typing import Any
from weakref import WeakSet

from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import NO_TOKEN
from pgsched._values.errors import RunLost

_ENDED = "This run has ended. Roll back the transaction."


class InMemoryLock:
    """Schedulers that share one run each instant once; the others record ``skipped-locked``."""

    def __init__(self) -> None:
        self._taken: set[tuple[str, datetime]] = set()
        self._periods: set[Hashable] = set()  # of once_per, for which a lane has succeeded

    def acquire(self, job: str, instant: datetime) -> bool:
        """True the first time that it is asked for a job's instant."""
        free = (job, instant) not in self._taken
        self._taken.add((job, instant))
        return free


class MemoryFence:
    """``on`` is not used, so every completion counts as committed."""

    def __init__(self) -> None:
        self.completed: WeakSet[Attempt] = WeakSet()
        self.progress: dict[int, str] = {}

    async def complete(self, attempt: Attempt, token: int, on: Any) -> None:
        self.complete_sync(attempt, token, on)

    def complete_sync(self, attempt: Attempt, token: int, on: Any) -> None:
        if token == NO_TOKEN or attempt in self.completed:
            raise RunLost(_ENDED)
        self.completed.add(attempt)

    async def save_progress(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        self.save_progress_sync(attempt, token, progress, on)

    def save_progress_sync(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        if token == NO_TOKEN:
            raise RunLost(_ENDED)
        self.progress[attempt.id] = progress

    async def write(self, attempt: Attempt, token: int, progress: str | None, on: Any) -> None:
        self.write_sync(attempt, token, progress, on)

    def write_sync(self, attempt: Attempt, token: int, progress: str | None, on: Any) -> None:
        if token == NO_TOKEN or (progress is None and attempt in self.completed):
            raise RunLost("This run has ended. Roll back the transaction.")
        if progress is None:
            self.completed.add(attempt)
        else:
            self.progress[attempt.id] = progress
