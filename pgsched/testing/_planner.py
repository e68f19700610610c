"""Planning in memory: it turns the instants that are due into occurrences."""

import logging
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._model import reasons
from pgsched._model.from_end import is_from_end, never_skipping
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.records import Origin
from pgsched._model.settings import Settings
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import Gap, Span, find_due, next_instant
from pgsched._planning.lanes import for_original_dates, make_entry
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
    timings: tuple[Timing, ...]  # in its lanes' zones and calendars, when it was last planned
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
        calendars: Calendars,
    ) -> None:
        self._calendars, self._versions = calendars, lock._state.calendars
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
                version = self._versions.version_of(self._calendars)
                policy = replace(Policy.of(job, self._settings), calendars=version)
                timings = (for_target(job._timing, _without_tenants(job), self._calendars),)
                schedule = earlier.get(name) or Schedule(job, policy, checkpoints, began, timings)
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
        job = schedule.job
        try:
            targets = await targets_of(job, self._tenants(), calendars=self._calendars)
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
        following = (next_instant(timing, now) for timing in schedule.timings)
        schedule.next_fixed_instant = min(filter(None, following), default=None)

    def _submit_due(self, schedule: Schedule, targets: list[Target], now: datetime) -> None:
        job, policy = schedule.job, schedule.policy
        groups: dict[Target, list[Target]] = {}  # those of one zone and calendar share instants
        for target in targets:
            groups.setdefault(Target(zone=target.zone, calendar=target.calendar), []).append(target)
        groups = groups or {_without_tenants(job): []}
        checkpoint = schedule.checkpoints.get(job.name, now)
        spans = self._advance(schedule, list(groups), now)
        schedule.timings = tuple(span.timing for span in spans)
        missed = policy.missed if targets else None
        ours: dict[datetime, bool] = {}
        gaps: set[tuple[str, Gap]] = set()
        for (group, members), span in zip(groups.items(), spans, strict=True):
            due = find_due([span], missed, policy.late_after, now, group.zone)
            if due.gap is not None and job.single_instance and (group.zone, due.gap) not in gaps:
                gaps.add((group.zone, due.gap))
                moved = reasons.MOVED_INTO_THE_PAST if due.gap.first <= checkpoint else None
                too_late = reasons.planned_too_late(policy.missed, schedule.error or moved)
                self._record_gap(
                    job, due.gap, group.zone, too_late if targets else reasons.NO_TENANTS
                )
            for instant, origin in due.runs:
                if instant not in ours:
                    # Only one scheduler finds that a change has moved a date into the past.
                    ours[instant] = instant <= checkpoint or self._take(job, instant)
                for target in members if ours[instant] else ():
                    self._submit(schedule, span.timing, target, instant, cast(Origin, origin))

    def _advance(self, schedule: Schedule, groups: list[Target], now: datetime) -> list[Span]:
        """Move the checkpoint. Gives what each group was owed."""
        name, timing = schedule.job.name, schedule.job._timing
        assert timing is not None
        checkpoint = schedule.checkpoints.get(name, now)
        schedule.checkpoints[name] = reached = max(now, checkpoint)
        if timing.calendar is None or not schedule.job.single_instance:
            return [Span(for_target(timing, g, self._calendars), checkpoint, now) for g in groups]
        history, spans = self._versions.history(name, schedule.policy, checkpoint), []
        for group in groups:
            owed = history.owed(timing, group)
            late_from = history.late_from(owed) if history.has_changed else None
            spans.append(Span(owed, min(checkpoint, late_from or checkpoint), now))
        self._versions.note_planned(name, history, timing, reached)
        return spans

    def _submit(
        self, schedule: Schedule, timing: Timing, target: Target, instant: datetime, origin: Origin
    ) -> None:
        """One occurrence, or one for each period of the dates that a calendar has moved here."""
        job, policy = schedule.job, schedule.policy
        if timing.calendar is None or policy.once_per is None:
            self._lanes.submit(job, policy, target, instant, origin)
            return
        entry = make_entry(job.name, None, policy, target, instant, origin, instant)
        for each in for_original_dates(entry, policy, timing.original_dates(instant)):
            rules = never_skipping(policy) if each.when_busy == "wait" else policy
            self._lanes.submit(job, rules, target, instant, origin, period=each.period)

    def _take(self, job: Job, instant: datetime) -> bool:
        """Whether this scheduler runs the instant, and not another that shares its lock."""
        if not job.single_instance or self._lock.acquire(job.name, instant):
            return True
        self._history.whole_instant(job.name, instant, "skipped-locked")
        return False

    def _record_gap(self, job: Job, gap: Gap, zone: str, reason: str) -> None:
        self._history.whole_instant(
            job.name,
            gap.last,
            "missed",
            missed_from=gap.first,
            missed_count=gap.instants,
            time_zone=zone,
            error=reason,
        )


def _without_tenants(job: Job) -> Target:
    return Target(zone="UTC" if job.time_zone == TENANT else job.time_zone)
