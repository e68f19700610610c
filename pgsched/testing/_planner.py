"""Planning in memory: it turns the instants that are due into occurrences."""

import logging
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from pgsched._calendar.zones import TENANT
from pgsched._model import reasons
from pgsched._model.from_end import is_from_end
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.records import Origin
from pgsched._model.settings import Settings
from pgsched._planning.directory import Target
from pgsched._planning.due import Gap, find_due, localised, next_instant, owed_spans
from pgsched._values.errors import ConfigurationError
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._from_end import FromEndLanes
from pgsched.testing._lanes import Lanes
from pgsched.testing._memory import InMemoryLock

logger = logging.getLogger("pgsched")


@dataclass
class Schedule:
    """The declared schedule of a job that is enabled."""

    job: Job
    policy: Policy
    checkpoints: MutableMapping[str, datetime]  # holds its checkpoint, under the job's name
    began: datetime  # its checkpoint when this scheduler declared it
    zones: tuple[str, ...]  # of its lanes, when it was last planned
    next_fixed_instant: datetime | None = None
    from_end: FromEndLanes | None = None
    error: str | None = None

    @property
    def next_at(self) -> datetime | None:
        return self.from_end.next_instant() if self.from_end else self.next_fixed_instant


class Planner:
    def __init__(
        self,
        lanes: Lanes,
        settings: Settings,
        lock: InMemoryLock,
        checkpoints: MutableMapping[str, datetime],
        tenants: Callable[[], Tenants],
    ) -> None:
        self.schedules: dict[str, Schedule] = {}
        self._lanes, self._history, self._settings = lanes, lanes.history, settings
        self._lock, self._checkpoints, self._tenants = lock, checkpoints, tenants

    def declare(self, jobs: Mapping[str, Job], now: datetime) -> None:
        earlier, self.schedules = self.schedules, {}
        for name, job in jobs.items():
            if not job.enabled:
                self._checkpoints.pop(name, None)  # so that it will not catch up
                continue
            # Each scheduler runs a single_instance=False job for itself, from its own start.
            checkpoints = self._checkpoints if job.single_instance else {}
            began = checkpoints.setdefault(name, now)
            if job._timing is not None:
                policy, zone = Policy.of(job, self._settings), _zone_without_tenants(job)
                schedule = earlier.get(name) or Schedule(job, policy, checkpoints, began, (zone,))
                schedule.job = job
                if is_from_end(job._timing) and schedule.from_end is None:
                    newest = self._lock._state.newest if job.single_instance else {}
                    schedule.from_end = FromEndLanes(job._timing, newest.setdefault(name, {}))
                self.schedules[name] = schedule

    def next_instant(self) -> datetime | None:
        return min(filter(None, (each.next_at for each in self.schedules.values())), default=None)

    async def plan(self, now: datetime, *, only_due: bool) -> None:
        """Without ``only_due`` it looks at every job, as the test may have changed the tenants."""
        for schedule in list(self.schedules.values()):
            if not only_due or (schedule.next_at is not None and schedule.next_at <= now):
                await self._plan(schedule, now)
        self._lanes.start_ready()

    async def _plan(self, schedule: Schedule, now: datetime) -> None:
        job, timing = schedule.job, schedule.job._timing
        assert timing is not None
        try:
            targets = await targets_of(job, self._tenants())
        except ConfigurationError as error:  # its instants stay owed, and other jobs go on
            if schedule.error != str(error):
                logger.error("%s cannot be planned. %s", job.name, error)
            schedule.error = str(error)
            if schedule.from_end is not None:
                schedule.from_end.postpone(now)
        else:
            self._submit_due(schedule, targets, now)
            if schedule.from_end is not None:
                schedule.from_end.submit_due(self._lanes, job, schedule.policy, targets, now)
            schedule.error = None
        following = (next_instant(localised(timing, zone), now) for zone in schedule.zones)
        schedule.next_fixed_instant = min(filter(None, following), default=None)

    def _submit_due(self, schedule: Schedule, targets: list[Target], now: datetime) -> None:
        job, policy = schedule.job, schedule.policy
        by_zone: dict[str, list[Target]] = {}
        for target in targets:
            by_zone.setdefault(target.zone, []).append(target)
        by_zone = by_zone or {_zone_without_tenants(job): []}
        schedule.zones = tuple(by_zone)
        checkpoint = schedule.checkpoints.get(job.name, now)
        schedule.checkpoints[job.name] = max(now, checkpoint)
        spans = owed_spans([(job._timing, now)], checkpoint)
        missed = policy.missed if targets else None
        ours: dict[datetime, bool] = {}
        for zone, in_zone in by_zone.items():
            due = find_due(spans, missed, policy.late_after, now, zone)
            if due.gap is not None and job.single_instance:
                self._record_gap(schedule, due.gap, zone, has_tenants=bool(targets))
            for instant, origin in due.runs:
                if instant not in ours:
                    ours[instant] = self._take(job, instant)
                for target in in_zone if ours[instant] else ():
                    self._lanes.submit(job, policy, target, instant, cast(Origin, origin))

    def _take(self, job: Job, instant: datetime) -> bool:
        """Whether this scheduler runs the instant, and not another that shares its lock."""
        if not job.single_instance or self._lock.acquire(job.name, instant):
            return True
        self._history.whole_instant(job.name, instant, "skipped-locked")
        return False

    def _record_gap(self, schedule: Schedule, gap: Gap, zone: str, *, has_tenants: bool) -> None:
        too_late = reasons.planned_too_late(schedule.policy.missed, schedule.error)
        self._history.whole_instant(
            schedule.job.name,
            gap.last,
            "missed",
            missed_from=gap.first,
            missed_count=gap.instants,
            time_zone=zone,
            error=too_late if has_tenants else reasons.NO_TENANTS,
        )


def _zone_without_tenants(job: Job) -> str:
    return "UTC" if job.time_zone == TENANT else job.time_zone
