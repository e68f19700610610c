"""Planning in memory: it turns the instants that are due into occurrences."""

import logging
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import cast

from pgsched._calendar.timing import Timing
from pgsched._model import following, reasons
from pgsched._model.from_end import is_from_end, never_skipping
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.records import Origin
from pgsched._model.rounds import Round
from pgsched._model.settings import Settings
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import FOLLOW, Gap, Span, find_due, most_to_run, next_instant
from pgsched._planning.rounds import find_due_rounds, next_closings
from pgsched._values.errors import ConfigurationError
from pgsched.testing._chains import Chain, periods_of, without_tenants
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._followers import Entrance, Followers
from pgsched.testing._from_end import FromEndLanes
from pgsched.testing._lanes import Lanes
from pgsched.testing._memory import InMemoryLock

logger = logging.getLogger("pgsched")


@dataclass
class Schedule:
    """The declared schedule of a job that is enabled."""

    job: Job
    chain: Chain
    policy: Policy
    checkpoints: MutableMapping[str, datetime]  # holds its checkpoint, under the job's name
    began: datetime  # its checkpoint when this scheduler declared it
    timings: tuple[Timing, ...]  # in its lanes' zones and calendars, when it was last planned
    next_fixed_instant: datetime | None = None
    from_end: FromEndLanes | None = None
    closed_wall: datetime | None = None  # of the last round that it has dealt with
    rounds_seen_at: datetime | None = None
    error: str | None = None

    @property
    def missed(self) -> str:
        """What becomes of instants that are found late, as ``find_due`` takes it."""
        takes_instants = self.job._timing is None
        return FOLLOW if takes_instants and self.policy.missed != "run-all" else self.policy.missed

    def rules_for(self, instants: int) -> Policy:
        """For so many that are planned together. A follower's own catch-ups make it skip none."""
        catches_up = self.missed == FOLLOW and instants > 1
        return never_skipping(self.policy) if catches_up else self.policy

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
        followers: Followers,
    ) -> None:
        self._followers, self._pauses = followers, lock._state.pauses
        self._planned_until: datetime | None = None
        self._calendars, self._versions = calendars, lock._state.calendars
        self.schedules: dict[str, Schedule] = {}
        self._lanes, self._history, self._settings = lanes, lanes.history, settings
        self._lock, self._checkpoints, self._tenants = lock, checkpoints, tenants

    def declare(self, jobs: Mapping[str, Job], now: datetime) -> None:
        earlier, self.schedules = self.schedules, {}
        chains = [self._followers.chain_of(job) for job in jobs.values()]
        for chain in sorted(chains, key=lambda chain: len(chain.jobs)):  # each after its upstream
            job, name, timing = chain.jobs[0], chain.jobs[0].name, chain.source._timing
            if not job.enabled:
                self._checkpoints.pop(name, None)  # so that it will not catch up
                continue
            # Each scheduler runs a single_instance=False job for itself, from its own start.
            checkpoints = self._checkpoints if job.single_instance else {}
            began = checkpoints.setdefault(name, now)
            if timing is not None:
                version = self._versions.version_of(self._calendars)
                policy = replace(Policy.of(job, self._settings), calendars=version)
                timings = (for_target(timing, without_tenants(chain.source), self._calendars),)
                schedule = earlier.get(name) or Schedule(
                    job, chain, policy, checkpoints, began, timings
                )
                schedule.job, schedule.chain = job, chain
                if is_from_end(timing) and schedule.from_end is None:
                    newest = self._lock._state.newest if job.single_instance else {}
                    schedule.from_end = FromEndLanes(timing, newest.setdefault(name, {}))
                self.schedules[name] = schedule

    def next_instant(self) -> datetime | None:
        """When there is next something to plan, a pause ends, or a round closes."""
        moments = [each.next_at for each in self.schedules.values()]
        moments += [self._next_pause_end(), self._followers.next_closing()]
        return min(filter(None, moments), default=None)

    async def plan(self, now: datetime, *, only_due: bool) -> None:
        """Without ``only_due`` it looks at every job, as the test may have changed the tenants."""
        if (end := self._next_pause_end()) is not None and end <= now:
            only_due = False
        for schedule in list(self.schedules.values()):
            if not only_due or (schedule.next_at is not None and schedule.next_at <= now):
                await self._plan(schedule, now)
        self._planned_until = now
        self._followers.planned(now)
        if only_due:
            self._lanes.start_ready()
        else:
            self._lanes.look_again()

    def _next_pause_end(self) -> datetime | None:
        return self._planned_until and self._pauses.next_end(self._planned_until)

    async def _plan(self, schedule: Schedule, now: datetime) -> None:
        job, chain = schedule.job, schedule.chain
        try:
            upstream = self.schedules.get(job._upstream) if job._upstream else None
            if upstream is not None and upstream.error is not None:
                raise ConfigurationError(upstream.error)
            targets = await targets_of(
                job, self._tenants(), calendars=self._calendars, timed_by=chain.source
            )
            enter = await self._followers.entrance(job)
            if chain.has_rounds:
                schedule.timings = tuple((await self._followers.instants_of(chain)).timings)
        except ConfigurationError as error:  # its instants stay owed, and other jobs go on
            if schedule.error != str(error):
                logger.error("%s cannot be planned. %s", job.name, error)
            schedule.error = str(error)
            if schedule.from_end is not None:
                schedule.from_end.postpone(now)
        else:
            submit = self._submit_rounds if chain.has_rounds else self._submit_due
            submit(schedule, targets, now, enter)
            if schedule.from_end is not None:
                paused = {t.tenant for t in targets if self._is_paused(job, t.tenant, now)}
                schedule.from_end.submit_due(
                    self._lanes, job, schedule.policy, targets, now, paused
                )
            schedule.error = None
        if chain.has_rounds:
            coming: list[datetime | None] = [*next_closings(schedule.timings, now, None)]
        else:
            coming = [next_instant(timing, now) for timing in schedule.timings]
        schedule.next_fixed_instant = min(filter(None, coming), default=None)

    def _is_paused(self, job: Job, tenant: str | None, now: datetime) -> bool:
        return self._pauses.is_paused(job.name, tenant, now)

    def _submit_due(
        self, schedule: Schedule, targets: list[Target], now: datetime, enter: Entrance
    ) -> None:
        job, policy = schedule.job, schedule.policy
        groups: dict[Target, list[Target]] = {}  # those of one zone and calendar share instants
        for target in targets:
            groups.setdefault(Target(zone=target.zone, calendar=target.calendar), []).append(target)
        groups = groups or {without_tenants(schedule.chain.source): []}
        checkpoint = schedule.checkpoints.get(job.name, now)
        spans = self._advance(schedule, list(groups), now)
        schedule.timings = tuple(span.timing for span in spans)
        missed = schedule.missed if targets else None
        ours: dict[datetime, bool] = {}
        gaps: set[tuple[str, Gap]] = set()
        for (group, members), span in zip(groups.items(), spans, strict=True):
            owed = list(self._pauses.outside(job.name, span))
            due = find_due(owed, missed, policy.late_after, now, group.zone)
            if due.gap is not None and job.single_instance and (group.zone, due.gap) not in gaps:
                gaps.add((group.zone, due.gap))
                too_late = _why_missed(schedule, was_moved=due.gap.first <= checkpoint)
                self._record_gap(
                    job, due.gap, group.zone, too_late if targets else reasons.NO_TENANTS
                )
            rules = schedule.rules_for(len(due.runs))
            for instant, origin in due.runs:
                if instant not in ours:
                    # Only one scheduler finds that a change has moved a date into the past.
                    ours[instant] = instant <= checkpoint or self._take(job, instant)
                if ours[instant]:
                    dates = span.timing.original_dates(instant) if span.timing.calendar else None
                    self._submit(job, rules, enter, members, instant, cast(Origin, origin), dates)

    def _submit_rounds(
        self, schedule: Schedule, targets: list[Target], now: datetime, enter: Entrance
    ) -> None:
        """For a follower that has one instant for each round of the directory's zones."""
        job, timings = schedule.job, schedule.timings
        checkpoint = schedule.checkpoints.get(job.name, now)
        schedule.checkpoints[job.name] = max(now, checkpoint)
        owed = self._pauses.outside(job.name, Span(timings[0], checkpoint, now))
        # A pause, or another scheduler, may have dealt with rounds since this one last looked.
        unbroken = checkpoint == schedule.rounds_seen_at
        state = {"closed_wall": schedule.closed_wall, "unbroken": unbroken}
        most = most_to_run(schedule.missed)
        due = find_due_rounds([(span, timings) for span in owed], state, checkpoint, most)
        schedule.closed_wall = due.closed_wall
        schedule.rounds_seen_at = None if self._is_paused(job, None, now) else now
        if due.gap is not None:
            self._record_gap(job, due.gap, "UTC", _why_missed(schedule, was_moved=False))
        for round in due.runs:
            on_time = (now - round.closes_at).total_seconds() <= schedule.policy.late_after
            origin: Origin = "schedule" if on_time and round is due.runs[-1] else "catch-up"
            if self._take(job, round.instant):
                lanes = [target._replace(zone=round.zone) for target in targets]
                rules = schedule.rules_for(len(due.runs))
                self._submit(job, rules, enter, lanes, round.instant, origin, round.dates, round)

    def _advance(self, schedule: Schedule, groups: list[Target], now: datetime) -> list[Span]:
        """Move the checkpoint. Gives what each group was owed."""
        name, timing = schedule.job.name, schedule.chain.source._timing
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
        self,
        job: Job,
        policy: Policy,
        enter: Entrance,
        targets: Sequence[Target],
        instant: datetime,
        origin: Origin,
        dates: Sequence[date] | None,
        round: Round | None = None,
    ) -> None:
        """An occurrence for each lane, and each period of the dates that the instant stands for.

        Several periods wait for each other whatever ``overlap`` says, so that none is lost.
        """
        periods = [None] if dates is None else periods_of(job, dates)
        rules = never_skipping(policy) if len(periods) > 1 else policy
        self._lock._state.outcomes.planned.add((job.name, instant))
        for target in targets:
            if target.tenant is None or not self._pauses.covers(job.name, target.tenant, instant):
                for period in periods:
                    made = self._lanes.make(job, rules, target, instant, origin, period=period)
                    enter(made, rules, round)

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


def _why_missed(schedule: Schedule, *, was_moved: bool) -> str:
    if schedule.missed == FOLLOW:
        return following.TOO_MANY_LATE
    moved = reasons.MOVED_INTO_THE_PAST if was_moved else None
    return reasons.planned_too_late(schedule.policy.missed, schedule.error or moved)
