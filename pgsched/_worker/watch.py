"""Since when a worker has been there to plan, and since when it has known of work that is due."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from pgsched._planning.plans import Sighting
from pgsched._worker.faults import error_text

_LONGEST_STEP = 5.0  # seconds, beyond its sleep, for which a planner that is working may not look


class Watch:
    """Lateness is judged when work is first found due, not when its turn comes in our own queues.

    A planner that has not looked for a while was not there: it starts afresh.
    """

    def __init__(self, poll_interval: float) -> None:
        self._longest_gap = timedelta(seconds=poll_interval + _LONGEST_STEP)
        self._looked_at: datetime | None = None
        self._present_since: datetime | None = None
        self._due_since: datetime | None = None
        self._failure: str | None = None
        self._failed_until: datetime | None = None

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """A read-only database lets the planner look, and refuses only its writing."""
        try:
            yield
        except Exception as error:
            if self._looked_at is not None:
                self._failure = error_text(error)
                self._failed_until = self._looked_at + self._longest_gap
            raise

    def looked(self, now: datetime, *, found_work: bool) -> None:
        if not self._was_there(now):
            self._present_since, self._due_since = now, None
        self._looked_at = now
        self._due_since = (self._due_since or now) if found_work else None

    def sighting(self, now: datetime) -> Sighting:
        if self._present_since is None or not self._was_there(now):
            return Sighting(now, now)
        due_since = min(self._due_since or now, now)
        return Sighting(self._present_since, due_since, self._failure, self._failed_until)

    def _was_there(self, now: datetime) -> bool:
        return self._looked_at is not None and abs(now - self._looked_at) <= self._longest_gap
