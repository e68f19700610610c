"""The lanes in memory of a schedule with measured_from="end"."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from pgsched._calendar.timing import Timing
from pgsched._model.from_end import instant_after, never_skipping, overdue_at
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun
from pgsched._planning.directory import Target
from pgsched.testing._lanes import Lanes
from pgsched.testing._occurrence import Occurrence


class FromEndLanes:
    """``newest`` holds each tenant's newest occurrence. Schedulers on one lock share it."""

    def __init__(self, timing: Timing, newest: dict[str | None, Occurrence]) -> None:
        assert timing.every is not None
        self._timing, self._every, self._newest = timing, timing.every, newest
        self._first_instant: datetime | None = None  # of new lanes, before starts_at
        self._not_before: datetime | None = None  # while the directory cannot be read

    def next_instant(self) -> datetime | None:
        ended = min(filter(None, (each.ended_at for each in self._newest.values())), default=None)
        after_end = ended and instant_after(self._timing, ended, ended)
        instant = min(filter(None, (after_end, self._first_instant)), default=None)
        return instant and max(instant, self._not_before or instant)

    def postpone(self, now: datetime) -> None:
        self._first_instant = instant_after(self._timing, None, now)
        self._not_before = now + self._every

    def submit_due(
        self,
        lanes: Lanes,
        job: Job,
        policy: Policy,
        targets: Sequence[Target],
        now: datetime,
        paused: Collection[str | None],
    ) -> None:
        self._first_instant = self._not_before = None
        for tenant in self._newest.keys() - {target.tenant for target in targets}:
            if self._newest[tenant].ended_at is not None:
                del self._newest[tenant]
        policy = never_skipping(policy)
        for target in targets:
            last = self._newest.get(target.tenant)
            if last is not None and last.ended_at is None:
                continue
            instant = instant_after(self._timing, last.ended_at if last else None, now)
            if instant is not None and instant <= now and target.tenant in paused:
                self._newest.pop(target.tenant, None)  # it starts as a new lane when it is resumed
            elif instant is not None and instant <= now:
                self._newest[target.tenant] = lanes.submit(job, policy, target, instant, "schedule")
            elif last is None:
                self._first_instant = instant

    def is_overdue(
        self, policy: Policy, work: Sequence[JobRun | Occurrence], since: datetime, now: datetime
    ) -> bool:
        """``since`` is when the job last succeeded, or else when it began."""
        owed = {
            (each.tenant_id, each.scheduled_at)
            for each in work
            if each.origin == "schedule" and each.scheduled_at >= since and not _succeeded(each)
        }
        due = self.next_instant()
        if policy.alert_after is not None:
            first = min(filter(None, [due, *(instant for _, instant in owed)]), default=None)
            return first is not None and first + timedelta(seconds=policy.alert_after) <= now
        unfinished = (each for each in self._newest.values() if each.ended_at is None)
        limits = [overdue_at(self._timing, policy, each.scheduled_at) for each in unfinished]
        limits.append(due and due + self._every)
        in_a_row = max(Counter(tenant for tenant, _ in owed).values(), default=0)
        return in_a_row > 1 or any(limit is not None and limit <= now for limit in limits)


def _succeeded(work: JobRun | Occurrence) -> bool:
    return isinstance(work, JobRun) and work.outcome in ("succeeded", "skipped", "skipped-done")
