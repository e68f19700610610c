"""What keeps a due occurrence from starting though a slot is free: a hold, a rate or a limit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime

from pgsched._model.job import Job
from pgsched.testing._clock import ClockTimers, FixedClock
from pgsched.testing._memory import SharedState
from pgsched.testing._occurrence import Lane, Occurrence


class Limits:
    """``wake`` is called when a rate has room again, with the lane if it is one tenant's rate."""

    def __init__(
        self,
        clock: FixedClock,
        timers: ClockTimers,
        shared: SharedState,
        wake: Callable[[Lane | None], None],
    ) -> None:
        self.declared: Mapping[str, Job] = {}
        self._clock, self._timers, self._wake = clock, timers, wake
        self._pauses, self._rates = shared.pauses, shared.rates
        self._running: Counter[Lane] = Counter()
        self._parked: dict[Lane, list[Occurrence]] = defaultdict(list)
        self._alarms: set[tuple[datetime, Lane | None]] = set()

    def allow_job(self, job: Job) -> bool:
        now = self._clock.now()
        if self._pauses.is_held(job.name, None, now):
            return False
        return self._has_rate(self._rates.full_until(job, self.declared.values(), now), None)

    def allow_lane(self, occurrence: Occurrence) -> bool:
        job, tenant, now = occurrence.job, occurrence.tenant_id, self._clock.now()
        if self._pauses.is_held(job.name, tenant, now) or self.tenant_is_at_limit(occurrence):
            return False
        full_until = self._rates.full_until(job, self.declared.values(), now, lane=tenant or "")
        return self._has_rate(full_until, occurrence.lane)

    def next_room(self, occurrence: Occurrence) -> datetime | None:
        """When its rates allow a start. None if they do now."""
        job, jobs, now = occurrence.job, self.declared.values(), self._clock.now()
        lanes = None, occurrence.tenant_id or ""
        ends = (self._rates.full_until(job, jobs, now, lane=lane) for lane in lanes)
        return max(filter(None, ends), default=None)

    def tenant_is_at_limit(self, occurrence: Occurrence) -> bool:
        most = occurrence.job.tenant_concurrency
        return bool(most and occurrence.tenant_id and self._running[occurrence.lane] >= most)

    def park(self, occurrence: Occurrence) -> None:
        self._parked[occurrence.lane].append(occurrence)

    def unpark(self, lane: Lane | None = None) -> list[Occurrence]:
        """Those of one lane, or of all. Some may have ended since they were parked."""
        lanes = list(self._parked) if lane is None else [lane]
        return [occurrence for each in lanes for occurrence in self._parked.pop(each, ())]

    def started(self, occurrence: Occurrence) -> None:
        self._running[occurrence.lane] += 1
        self._rates.count_start(occurrence.job, occurrence.tenant_id or "", self._clock.now())

    def ended(self, occurrence: Occurrence) -> None:
        self._running[occurrence.lane] -= 1

    def _has_rate(self, full_until: datetime | None, lane: Lane | None) -> bool:
        if full_until is not None and (full_until, lane) not in self._alarms:
            self._alarms.add((full_until, lane))
            self._timers.call_at(full_until, self._ring, full_until, lane)
        return full_until is None

    def _ring(self, at: datetime, lane: Lane | None) -> None:
        self._alarms.remove((at, lane))
        self._wake(lane)
