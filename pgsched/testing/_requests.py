"""Triggers, backfills, re-runs and cancellations in memory."""

import itertools
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from pgsched._calendar.units import TICK
from pgsched._model.job import Job
from pgsched._model.lane_outcomes import deciding_run
from pgsched._model.policy import Policy
from pgsched._model.records import Origin, Submission
from pgsched._model.rounds import LONGEST_ROUND, Round, rounds_after
from pgsched._model.settings import Settings
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.requests import MAX_BACKFILL_INSTANTS
from pgsched._values.errors import InvalidRequestError
from pgsched._values.mentions import Mentions
from pgsched.testing._chains import periods_of
from pgsched.testing._clock import FixedClock
from pgsched.testing._directory import Tenants, is_listed, longer_ids, targets_of
from pgsched.testing._followers import Followers
from pgsched.testing._lanes import Lanes
from pgsched.testing._outcomes import Outcomes

_ids = itertools.count(1)


class _Wanted(NamedTuple):
    target: Target
    instant: datetime
    period: str | None
    round: Round | None = None
    args: str | None = None


class Requests:
    def __init__(
        self,
        lanes: Lanes,
        followers: Followers,
        outcomes: Outcomes,
        clock: FixedClock,
        settings: Settings,
        tenants: Callable[[], Tenants],
        calendars: Calendars,
    ) -> None:
        self._lanes, self._followers, self._outcomes = lanes, followers, outcomes
        self._clock, self._settings = clock, settings
        self._tenants, self._calendars = tenants, calendars
        self._erasing: dict[str, Mentions] = {}  # tenants whose cancelled runs have yet to end

    async def trigger(self, job: Job, tenant_id: str | None, args: str | None) -> int:
        id, policy, now = next(_ids), Policy.of(job, self._settings), self._clock.now()
        for target in await targets_of(job, self._tenants(), tenant_id):
            occurrence = self._lanes.make(job, policy, target, now, "manual", request_id=id)
            occurrence.args = args
            self._lanes.admit(occurrence, policy)
        return id

    def cancel(self, jobs: list[str], tenant_id: str | None) -> int:
        for job in jobs:
            self._followers.cancel(job, tenant_id)
            self._lanes.cancel(job, tenant_id)
        return next(_ids)

    async def erase_tenant(self, tenant_id: str) -> int:
        if await is_listed(self._tenants(), tenant_id):
            raise InvalidRequestError(
                "Nothing was erased, because the scheduler's tenants still list the tenant. "
                "Remove it there, then erase it again."
            )
        self._erasing[tenant_id] = Mentions(tenant_id, await longer_ids(self._tenants(), tenant_id))
        return self.cancel(list(self._lanes.declared), tenant_id)

    def finish_erasures(self) -> None:
        lanes = self._lanes
        for tenant in list(self._erasing):
            live = (each for job in lanes.declared for each in lanes.unfinished(job))
            if all(each.tenant_id != tenant for each in live):
                lanes.history.erase(self._erasing.pop(tenant))

    async def backfill(
        self, job: Job, start: datetime, end: datetime, tenant_id: str | None, force: bool
    ) -> Submission:
        wanted = await self._instants(job, start - TICK, min(end - TICK, self._clock.now()))
        wanted = [
            each
            for each in wanted
            if tenant_id in (None, each.target.tenant) and (force or not self._is_done(job, each))
        ]
        return await self._submit(job, "backfill", wanted)

    async def rerun(
        self, job: Job, since: datetime, until: datetime, tenant_id: str | None
    ) -> Submission:
        wanted, source = [], self._followers.chain_of(job).source
        for run, args in self._outcomes.failures(job.name):
            if since <= run.scheduled_at < until and tenant_id in (None, run.tenant_id):
                target, period = Target(run.tenant_id, None, run.time_zone or "UTC"), run.period
                if run.error_code == "INVALID_TENANT":  # it may have been mended since
                    target = target._replace(problem=run.error)
                    if run.tenant_id is not None:
                        tenants = self._tenants()
                        (target,) = await targets_of(job, tenants, run.tenant_id, timed_by=source)
                        period = None
                wanted.append(_Wanted(target, run.scheduled_at, period, args=args))
        return await self._submit(job, "rerun", wanted)

    async def _instants(self, job: Job, after: datetime, until: datetime) -> list[_Wanted]:
        chain = self._followers.chain_of(job)
        if (timing := chain.source._timing) is None:
            raise InvalidRequestError(
                f'Job "{job.name}" has no schedule, so there are no instants to backfill.'
            )
        targets = await targets_of(
            job, self._tenants(), calendars=self._calendars, timed_by=chain.source
        )
        timings = (await self._followers.instants_of(chain)).timings
        if any(each.count(after, until) > MAX_BACKFILL_INSTANTS for each in timings):
            raise InvalidRequestError(
                f"A backfill covers at most {MAX_BACKFILL_INSTANTS:,} instants. Ask for a shorter "
                "period."
            )
        if chain.has_rounds:
            latest = min(self._clock.now(), until + LONGEST_ROUND)
            nearby = rounds_after(timings, after - LONGEST_ROUND)
            return [
                _Wanted(target._replace(zone=round.zone), round.instant, period, round)
                for round in takewhile(lambda round: round.closes_at <= latest, nearby)
                if after < round.instant <= until
                for target in targets
                for period in periods_of(job, round.dates)
            ]
        return [
            _Wanted(target, instant, period)
            for target in targets
            for local in [for_target(timing, target, self._calendars)]
            for instant in (local.between(after, until) if after < until else ())
            for period in periods_of(job, local.original_dates(instant))
        ]

    def _is_done(self, job: Job, wanted: _Wanted) -> bool:
        lane = job.name, wanted.target.tenant
        if self._lanes.is_reopened(lane, wanted.period):
            return False
        runs = self._outcomes.runs_at(lane, wanted.instant)
        run = deciding_run(each for each in runs if each.period == wanted.period)
        return run is not None and run.outcome == "succeeded"

    def _is_under_way(self, job: Job, wanted: _Wanted) -> bool:
        live = self._outcomes.live_at(job.name, wanted.instant).get(wanted.target.tenant, ())
        return any(wanted.period in (None, each.period) for each in live)

    async def _submit(self, job: Job, origin: Origin, wanted: list[_Wanted]) -> Submission:
        id, policy = next(_ids), Policy.of(job, self._settings)
        enter = await self._followers.entrance(job)
        wanted = [each for each in wanted if not self._is_under_way(job, each)]
        for target, instant, period, round, args in sorted(wanted, key=lambda each: each.instant):
            occurrence = self._lanes.make(
                job, policy, target, instant, origin, period=period, request_id=id
            )
            occurrence.args = args
            enter(occurrence, policy, round)
        instants = len({each.instant for each in wanted})
        return Submission(id=id, instants=instants, occurrences=len(wanted))
