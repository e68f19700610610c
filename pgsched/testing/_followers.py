"""Followers in memory: an instant waits for its upstream, then enters its lane or is skipped."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from pgsched._model import reasons
from pgsched._model.from_end import never_skipping
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.rounds import Round
from pgsched._planning.directory import Calendars
from pgsched.testing._chains import NO_INSTANT, Chain, Instants
from pgsched.testing._clock import FixedClock
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._lanes import Lanes
from pgsched.testing._memory import SharedState
from pgsched.testing._occurrence import Lane, Occurrence, new_id
from pgsched.testing._waits import Verdict, Wait

# Puts an occurrence into its lane, or makes it wait. The round is the one that it stands for.
Entrance = Callable[[Occurrence, Policy, Round | None], None]


class Followers:
    def __init__(
        self,
        lanes: Lanes,
        clock: FixedClock,
        shared: SharedState,
        tenants: Callable[[], Tenants],
        calendars: Calendars,
        named: Callable[[str], Job],
    ) -> None:
        self._lanes, self._clock, self._shared = lanes, clock, shared
        self._tenants, self._calendars, self._named = tenants, calendars, named
        self._waits = shared.waits
        self._planned_until = clock.now()
        lanes.before_starting = self._release

    def chain_of(self, job: Job) -> Chain:
        return Chain.of(job, self._named)

    async def instants_of(self, chain: Chain) -> Instants:
        targets = await targets_of(chain.source, self._tenants(), calendars=self._calendars)
        return Instants(chain, targets, self._calendars)

    async def entrance(self, job: Job) -> Entrance:
        """For the occurrences of a job that are made now."""
        chain = self.chain_of(job)
        if job.after is None:
            return lambda occurrence, policy, _: self._lanes.admit(occurrence, policy)
        upstream = chain.upstream
        instants = await self.instants_of(upstream) if upstream.source._timing else None
        everyone = [each.tenant for each in await targets_of(upstream.jobs[0], self._tenants())]
        by_tenant = job.tenancy == upstream.jobs[0].tenancy == "per-tenant"
        if upstream.jobs[0].tenancy == "per-tenant":
            self._waits.directory = set(everyone)

        def enter(occurrence: Occurrence, policy: Policy, round: Round | None) -> None:
            if occurrence.problem is not None:
                self._lanes.admit(occurrence, policy)
                return
            tenant, at = occurrence.tenant_id, occurrence.scheduled_at
            lanes = [tenant] if by_tenant else everyone
            awaited = instants.awaited_by(job, tenant, lanes, at, round) if instants else NO_INSTANT
            wait = Wait(occurrence, policy, upstream, awaited)
            self._shared.outcomes.began(occurrence)
            self._waits.add(wait)
            self._watch_expiry(wait)

        return enter

    def adopt(self, jobs: Iterable[str]) -> None:
        """Take on the waits that other schedulers have left of these jobs."""
        names = set(jobs)
        for wait in self._waits.open.values():
            if wait.occurrence.job.name in names:
                self._watch_expiry(wait)

    def planned(self, until: datetime) -> None:
        """Every job has been planned up to a moment."""
        self._planned_until = until
        self._waits.judge_all_again()

    def next_closing(self) -> datetime | None:
        return self._waits.next_closing(self._planned_until)

    def cancel(self, job: str, tenant_id: str | None) -> None:
        for wait in self._waits.of(job):
            if tenant_id in (None, wait.occurrence.tenant_id):
                self._waits.remove(wait)
                self._lanes.history.cancelled(wait.occurrence)

    def _watch_expiry(self, wait: Wait) -> None:
        occurrence = wait.occurrence
        if occurrence.expires_at is not None:
            occurrence.cancel_timers()
            timer = self._lanes.timers.call_at(occurrence.expires_at, self._expire, wait)
            occurrence.timers.append(timer)

    def _expire(self, wait: Wait) -> None:
        self._waits.remove(wait)
        self._lanes.history.missed(wait.occurrence, reasons.EXPIRED)
        self._lanes.start_ready()

    def _release(self) -> None:
        now, declared = self._clock.now(), self._lanes.declared
        released: set[Lane] = set()  # a lane's instants that are released together do not overlap
        for wait, verdict in self._waits.take_decided(declared, self._planned_until, now):
            if occurrence := (self._mend if wait.was_skipped else self._decide)(wait, verdict):
                occurrence.job, occurrence.upstream = declared[wait.follower], verdict.upstream
                queues = occurrence.lane in released and wait.policy.missed != "run-once"
                released.add(occurrence.lane)
                self._lanes.admit(
                    occurrence, never_skipping(wait.policy) if queues else wait.policy
                )

    def _decide(self, wait: Wait, verdict: Verdict) -> Occurrence | None:
        occurrence = wait.occurrence
        if occurrence.has_expired(self._clock.now()):  # after a jump, its timer has yet to fire
            return None
        occurrence.cancel_timers()
        # A re-run of a follower that has started before was released then.
        if verdict.refusal is None or wait.policy.even_if_failed or self._has_started(occurrence):
            self._waits.remove(wait)
            return occurrence
        wait.was_skipped, occurrence.expires_at = True, None
        self._waits.set_aside(wait)
        self._lanes.history.refused(occurrence, "skipped-upstream", error=verdict.refusal)
        return None

    def _mend(self, wait: Wait, verdict: Verdict) -> Occurrence | None:
        """The occurrence that a repair of the upstream gives a follower that was skipped."""
        skipped, now = wait.occurrence, self._clock.now()
        live = self._shared.outcomes.live_at(wait.follower, skipped.scheduled_at)
        is_under_way = any(o.period == skipped.period for o in live.get(skipped.tenant_id, ()))
        if is_under_way or self._has_started(skipped):
            self._waits.remove(wait)
        elif verdict.refusal is not None:
            self._waits.set_aside(wait)
        elif self._lanes.declared[wait.follower].enabled and not (
            self._shared.pauses.is_paused(*skipped.lane, now)
        ):
            self._waits.remove(wait)
            fresh = replace(skipped, id=new_id(), origin="rerun", run_at=now, timers=[])
            fresh.ended_at = fresh.request_id = None
            return fresh
        return None

    def _has_started(self, occurrence: Occurrence) -> bool:
        runs = self._shared.outcomes.runs_at(occurrence.lane, occurrence.scheduled_at)
        return any(run.attempt and run.period == occurrence.period for run in runs)
