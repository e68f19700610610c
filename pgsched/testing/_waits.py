"""The occurrences in memory that wait for another job, and those that it made them skip."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from datetime import datetime

from pgsched._model import following
from pgsched._model.following import Upstream, count_lanes, releases
from pgsched._model.lane_outcomes import deciding_run
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun
from pgsched.testing._chains import Awaited, Chain
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._outcomes import Outcomes
from pgsched.testing._pauses import Pauses

_NOT_FOLLOWED = ("manual", "startup")  # origins


@dataclass(eq=False)
class Wait:
    occurrence: Occurrence
    policy: Policy
    upstream: Chain
    awaited: Awaited
    was_skipped: bool = False  # it then waits only for a repair

    @property
    def follower(self) -> str:
        return self.occurrence.job.name

    @property
    def job(self) -> str:
        return self.upstream.jobs[0].name

    @property
    def upstream_name(self) -> str:
        """Its current one, for reasons."""
        return self.upstream.jobs[0]._declared_name

    @property
    def own_run(self) -> tuple[str, str | None, datetime]:
        return self.follower, self.occurrence.tenant_id, self.occurrence.scheduled_at

    @property
    def is_for_every_tenant(self) -> bool:
        return self.upstream.jobs[0].tenancy == "per-tenant" and not self.policy.per_tenant


@dataclass(frozen=True)
class Verdict:
    upstream: Upstream
    refusal: str | None  # why the upstream does not release its follower


class Waits:
    def __init__(self, outcomes: Outcomes, pauses: Pauses) -> None:
        self._outcomes, self._pauses = outcomes, pauses
        self.directory: Collection[str | None] = ()  # as the planner last read it
        self.open: dict[Occurrence, Wait] = {}  # also those that a repair may have released
        self._to_judge: dict[Wait, None] = {}
        self._by_run: dict[tuple[str, str | None, datetime], list[Wait]] = defaultdict(list)
        self._by_own_run: dict[tuple[str, str | None, datetime], Wait] = {}

    def of(self, job: str) -> list[Wait]:
        """Those of a follower that are unfinished."""
        return [w for w in self.open.values() if w.follower == job and not w.was_skipped]

    def add(self, wait: Wait) -> None:
        self.open[wait.occurrence] = wait
        self._to_judge[wait] = None
        self._by_own_run[wait.own_run] = wait
        for key in _runs_awaited(wait):
            self._by_run[key].append(wait)

    def remove(self, wait: Wait) -> None:
        self.set_aside(wait)
        wait.occurrence.cancel_timers()
        self._by_own_run.pop(wait.own_run, None)
        for key in _runs_awaited(wait):
            self._by_run[key].remove(wait)
            if not self._by_run[key]:
                del self._by_run[key]

    def erase(self, tenant: str) -> None:
        """Also the waits that were skipped, which a repair could have released."""
        for wait in set(self.open.values()).union(*self._by_run.values()):
            if wait.occurrence.tenant_id == tenant:
                self.remove(wait)

    def set_aside(self, wait: Wait) -> None:
        """Do not look at it again until a repair."""
        self.open.pop(wait.occurrence, None)
        self._to_judge.pop(wait, None)

    def record(self, run: JobRun) -> None:
        if run.origin not in _NOT_FOLLOWED and not run.will_retry:
            self._wake(run.job, run.tenant_id, run.scheduled_at, run.outcome)

    def _wake(self, job: str, tenant: str | None, instant: datetime, outcome: str) -> None:
        for wait in self._by_run.get((job, tenant, instant), ()):
            if not wait.was_skipped or releases(outcome, in_round=wait.is_for_every_tenant):
                self.open[wait.occurrence] = wait
                self._to_judge[wait] = None
            elif outcome == "skipped":  # it stays skipped, but a round below it may now go on
                self._wake(*wait.own_run, outcome)

    def judge_all_again(self) -> None:
        self._to_judge = dict.fromkeys(self.open.values())

    def next_closing(self, after: datetime) -> datetime | None:
        closings = (wait.awaited.closes_at for wait in self.open.values())
        return min((at for at in closings if at is not None and at > after), default=None)

    def take_decided(
        self, jobs: Container[str], planned_until: datetime, now: datetime
    ) -> Iterator[tuple[Wait, Verdict]]:
        """Those of these jobs whose upstream has ended. What the caller records may add more."""
        while self._to_judge:
            wait = next(iter(self._to_judge))
            del self._to_judge[wait]
            is_closed = (wait.awaited.closes_at or planned_until) <= planned_until
            if wait.follower in jobs and is_closed and self._has_ended(wait, now):
                yield wait, self._verdict(wait, now)

    def _has_ended(self, wait: Wait, now: datetime) -> bool:
        for job, tenant, instant in self._unfinished_candidates(wait):
            for live in self._outcomes.live_at(job, instant).get(tenant, ()):
                is_awaited = live.attempt is not None or self._counts(wait, tenant, now)
                if is_awaited and live.origin not in _NOT_FOLLOWED:
                    return False
        return True

    def _unfinished_candidates(self, wait: Wait) -> Iterator[tuple[str, str | None, datetime]]:
        """For every tenant, it is quicker to start from what is live."""
        if not wait.is_for_every_tenant:
            yield from _runs_awaited(wait)
            return
        for instant in wait.awaited.instants:
            for tenant in self._outcomes.live_at(wait.job, instant):
                if instant in wait.awaited.lanes.get(tenant, ()):
                    yield wait.job, tenant, instant

    def _counts(
        self, wait: Wait, tenant: str | None, now: datetime, instant: datetime | None = None
    ) -> bool:
        """A follower of every tenant passes over one that has left, is paused, or was then."""
        if not wait.is_for_every_tenant:
            return True
        return tenant in self.directory and not any(
            self._pauses.excuses(job.name, tenant, now, instant)
            or (instant is not None and self._pauses.covers(job.name, tenant, instant))
            for job in wait.upstream.jobs
        )

    def _verdict(self, wait: Wait, now: datetime) -> Verdict:
        at, in_round = wait.awaited.at, wait.is_for_every_tenant
        if at is None:
            return Verdict(count_lanes(None, {}), following.had_no_instant(wait.upstream_name))
        outcomes: Counter[str | None] = Counter()
        blocking: list[str] = []
        for job, tenant, instant in _runs_awaited(wait):
            outcome = self._outcome(job, tenant, instant)
            if in_round and self._raised_skip(job, tenant, instant):
                outcome = "skipped"
            counts = self._counts(wait, tenant, now, instant)
            # Where an instant was planned, a tenant with no run has joined since.
            has_joined = in_round and (job, instant) in self._outcomes.planned
            if outcome is not None or (counts and not has_joined):
                outcomes[outcome] += 1
                if counts and not releases(outcome, in_round=in_round):
                    blocking.append(tenant or "")
        refusal = None
        if in_round and not following.round_releases(outcomes, blocking):
            refusal = following.tenants_did_not_succeed(wait.upstream_name, at, blocking)
        elif blocking:
            refusal = following.lane_did_not_succeed(wait.upstream_name, at, next(iter(outcomes)))
        return Verdict(count_lanes(at, outcomes), refusal)

    def _outcome(self, job: str, tenant: str | None, instant: datetime) -> str | None:
        runs = self._outcomes.runs_at((job, tenant), instant)
        run = deciding_run(each for each in runs if each.origin not in _NOT_FOLLOWED)
        return run.outcome if run else None

    def _raised_skip(self, job: str, tenant: str | None, instant: datetime) -> bool:
        """Whether the tenant did, in this job or further up the chain."""
        outcome = self._outcome(job, tenant, instant)
        if outcome == "skipped-upstream" and (wait := self._by_own_run.get((job, tenant, instant))):
            instants = wait.awaited.lanes.get(tenant, ())
            return any(self._raised_skip(wait.job, tenant, each) for each in instants)
        return outcome == "skipped"


def _runs_awaited(wait: Wait) -> Iterator[tuple[str, str | None, datetime]]:
    for tenant, instants in wait.awaited.lanes.items():
        yield from ((wait.job, tenant, instant) for instant in instants)
