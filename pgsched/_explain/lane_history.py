"""What is known of a lane's past: the timings that it had, its pauses, and its outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from pgsched._calendar.clock_changes import ClockChange, clock_changes
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT, TICK
from pgsched._explain.pauses import PauseInForce, end_of
from pgsched._explain.slot_shortage import SlotShortage
from pgsched._model.policy import Policy
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import Span


class Deployment(NamedTuple):
    """A definition of the job, and when it came into force."""

    start: datetime
    timing: Timing | None
    enabled: bool
    calendars: Calendars


class Pause(NamedTuple):
    start: datetime
    end: datetime | None
    of_tenant: bool = False
    actor: str | None = None  # these two are from the audit
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class VerdictGroup:
    """A row of count_outcomes.sql: the lanes of an instant that have one verdict.

    The fields after ``unlisted`` describe one of those lanes.
    """

    scheduled_at: datetime
    verdict: str
    lanes: int
    unlisted: bool  # one of the lanes stands for the tenants that are not listed yet
    tenant_id: str | None
    worker: str | None
    origin: str | None
    attempt: int | None
    since: datetime | None
    run_id: int | None
    started_at: datetime | None
    duration: timedelta | None
    error_code: str | None
    error: str | None
    blocker_run_id: int | None
    blocker_at: datetime | None
    period: str | None
    for_other_period: bool | None
    is_reopened: bool  # that period has been reopened, and is not done again
    waits_for: str | None  # as in pgsched.occurrences
    upstream: str | None  # the job that it follows. This and the rest are as in pgsched._waits
    upstream_at: datetime | None
    upstream_tenant: str | None
    upstream_wall: datetime | None


class MissedRow(NamedTuple):
    id: int
    missed_from: datetime
    scheduled_at: datetime
    missed_count: int
    error: str
    filled: Sequence[datetime]  # its instants that have since been run for all tenants

    def covers(self, at: datetime) -> bool:
        return self.missed_from <= at <= self.scheduled_at and at not in self.filled


@dataclass(frozen=True, kw_only=True)
class LaneHistory:
    """With no tenant, a schedule that fans out stands for the lanes of all tenants of ``zone``."""

    job: str
    first_name: str  # which the statements take
    key: str | None
    tenant_id: str | None
    policy: Policy
    now: datetime
    workers: int
    deployments: Sequence[Deployment]  # the first is taken to reach back for ever
    pauses: Sequence[Pause]
    in_force: Sequence[PauseInForce]  # the pauses that keep it from being planned now
    holds: Sequence[PauseInForce]  # on it, or on some of its tenants
    began_at: datetime | None  # None: there is no such schedule
    checkpoint: datetime | None
    error: str | None
    owner: str | None  # the tenant that a stored schedule belongs to
    tenants_have_key: bool  # no tenant was given, and only tenants have schedules of this key
    shortage: SlotShortage | None
    listed: bool | None = None  # whether the tenant is in the directory, if that can be known
    zone: str = "UTC"
    calendar: str = ""  # the tenants', under calendar="tenant"

    @property
    def fans_out(self) -> bool:
        return self.policy.per_tenant and self.owner is None

    @property
    def is_one_off(self) -> bool:
        return self.timing is not None and self.timing.is_one_off

    @property
    def timing(self) -> Timing | None:
        return self.timing_at(LATEST_INSTANT)

    def timing_at(self, moment: datetime) -> Timing | None:
        return self._timing_of(self.deployment_at(moment))

    def _timing_of(self, deployment: Deployment) -> Timing | None:
        target = Target(zone=self.zone, calendar=self.calendar)
        return deployment.timing and for_target(deployment.timing, target, deployment.calendars)

    def deployment_at(self, moment: datetime) -> Deployment:
        return next(
            (deployment for deployment in reversed(self.deployments) if deployment.start < moment),
            self.deployments[0],
        )

    def pause_at(self, moment: datetime) -> Pause | None:
        will_end = max((end_of(self.in_force) or LATEST_INSTANT) - TICK, self.now)
        return next((p for p in self.pauses if p.start < moment <= (p.end or will_end)), None)

    def hold_on(self, tenant_id: str | None) -> PauseInForce | None:
        return next((hold for hold in self.holds if hold.tenant_id in (None, tenant_id)), None)

    def is_past_retention(self, moment: datetime) -> bool:
        kept = self.policy.retention
        return kept is not None and (self.now - moment).total_seconds() > kept

    def newest(
        self, since: datetime, until: datetime, most: int, *, bounded: bool = True
    ) -> list[datetime]:
        """The newest instants from one moment up to another. Unbounded, also those left out."""
        spans = self._spans(since, until, bounded)
        return [at for timing, *ends in spans for at in timing.last(ends[0], ends[1], most)][-most:]

    def first(self, since: datetime, until: datetime, *, bounded: bool = True) -> datetime | None:
        spans = self._spans(since, until, bounded)
        return next((at for timing, after, end in spans for at in timing.between(after, end)), None)

    def has_instant(self, moment: datetime) -> bool:
        return self.first(moment, moment + TICK) is not None

    def clock_changes(self, since: datetime, until: datetime) -> list[ClockChange]:
        return [
            change for span in self._spans(since, until, True) for change in clock_changes(*span)
        ]

    def _spans(self, since: datetime, until: datetime, bounded: bool) -> Iterator[Span]:
        edges = [
            EARLIEST_INSTANT - TICK,
            *(deployment.start for deployment in self.deployments[1:]),
            LATEST_INSTANT,
        ]
        for deployment, start, end in zip(self.deployments, edges, edges[1:], strict=False):
            after, last = max(start, since - TICK), min(end, until - TICK)
            if (timing := self._timing_of(deployment)) is not None and after < last:
                if not bounded:
                    timing = replace(timing, starts_at=None, ends_at=None, exclude=frozenset())
                yield Span(timing, after, last)
