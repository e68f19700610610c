"""What stands in for the database: who took an instant, and what handlers wrote."""

from collections import Counter
from collections.abc import Container
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import NO_TOKEN
from pgsched._model.audit import LogLine
from pgsched._model.lane_outcomes import deciding_run
from pgsched._model.names import Names
from pgsched._model.records import JobRun
from pgsched._values.errors import RunLost
from pgsched.testing._audit import Audit
from pgsched.testing._calendars import CalendarVersions
from pgsched.testing._failures import FailuresInARow
from pgsched.testing._occurrence import Lane, Occurrence, drop_lanes
from pgsched.testing._outcomes import Outcomes
from pgsched.testing._pauses import Pauses
from pgsched.testing._rates import Rates
from pgsched.testing._waits import Waits

_ENDED = "This run has ended. Roll back the transaction."


class SharedState:
    """What outlives a scheduler's stop, as it would in the database."""

    def __init__(self) -> None:
        self.done_periods: set[tuple[Lane, str | None]] = set()  # of once_per
        self.times_reopened: Counter[tuple[Lane, str | None]] = Counter()
        self.reopened_at: dict[tuple[Lane, str | None], datetime] = {}
        self.times_left_out: Counter[Lane] = Counter()  # instants in a row that have expired
        self.calendars = CalendarVersions()
        self.names = Names()
        self.outcomes, self.pauses, self.rates = Outcomes(), Pauses(), Rates()
        self.waits = Waits(self.outcomes, self.pauses)
        self.audit = Audit(self.pauses)
        self.logs: list[tuple[JobRun, list[LogLine]]] = []
        self._failures = FailuresInARow(self.pauses, self.audit)
        # For each job with measured_from="end", the newest occurrence of each tenant.
        self.newest: dict[str, dict[str | None, Occurrence]] = {}
        self.unfinished: list[Occurrence] = []  # that no scheduler holds now

    def reopen(self, job: str, period: str, tenant_id: str | None, now: datetime) -> int:
        """With no tenant, in every lane. Gives how many lanes had it done."""
        reopened = {
            (lane, done)
            for lane, done in self.done_periods
            if (lane[0], done) == (job, period) and tenant_id in (None, lane[1])
        }
        self.done_periods -= reopened
        self.times_reopened.update(reopened)
        self.reopened_at |= dict.fromkeys(reopened, now)
        return len(reopened)

    def erase(self, tenant: str) -> None:
        self.unfinished = [each for each in self.unfinished if each.tenant_id != tenant]
        self.done_periods -= {done for done in self.done_periods if done[0][1] == tenant}
        for reopened in [each for each in self.times_reopened if each[0][1] == tenant]:
            del self.times_reopened[reopened]
        drop_lanes(tenant, self.times_left_out)
        for newest in self.newest.values():
            newest.pop(tenant, None)
        for part in (self.outcomes, self.pauses, self.rates, self.waits, self._failures):
            part.erase(tenant)

    def take_unfinished(self, jobs: Container[str]) -> list[Occurrence]:
        """Those of the given jobs, oldest first."""
        taken = [each for each in self.unfinished if each.job.name in jobs]
        self.unfinished = [each for each in self.unfinished if each.job.name not in jobs]
        return sorted(taken, key=lambda occurrence: occurrence.id)

    def record(self, run: JobRun, occurrence: Occurrence, now: datetime) -> None:
        """What follows from a new row of the history."""
        self.outcomes.record(run, occurrence)
        if occurrence.job.pause_after_failures is not None and not run.will_retry:
            deciding = deciding_run(self.outcomes.runs_at(occurrence.lane, run.scheduled_at))
            self._failures.record(occurrence.job, deciding or run, now)
        self.waits.record(run)


class InMemoryLock:
    """Makes schedulers act as workers on one database.

    The first to reach an instant runs it, and the others record ``skipped-locked``. They also share
    their ``once_per`` periods, pauses, rates and remembered results, and the work that one of them
    leaves unfinished when it stops.
    """

    def __init__(self) -> None:
        self._taken: set[tuple[str, datetime]] = set()
        self._state = SharedState()

    def acquire(self, job: str, instant: datetime) -> bool:
        """True the first time that it is asked for a job's instant."""
        free = (job, instant) not in self._taken
        self._taken.add((job, instant))
        return free


class MemoryFence:
    """Takes a handler's writes. It ignores ``on``, so every completion counts as committed."""

    def __init__(self) -> None:
        self.completed: WeakKeyDictionary[Attempt, str | None] = WeakKeyDictionary()  # results
        self.progress: dict[int, str] = {}

    async def complete(self, attempt: Attempt, token: int, on: Any) -> None:
        self.complete_sync(attempt, token, on)

    def complete_sync(self, attempt: Attempt, token: int, on: Any) -> None:
        if token == NO_TOKEN or attempt in self.completed:
            raise RunLost(_ENDED)
        self.completed[attempt] = attempt.completion_result

    async def save_progress(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        self.save_progress_sync(attempt, token, progress, on)

    def save_progress_sync(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        if token == NO_TOKEN:
            raise RunLost(_ENDED)
        self.progress[attempt.id] = progress
