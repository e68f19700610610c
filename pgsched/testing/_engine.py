"""The worker's counterpart in memory. It shares the planning rules and the executor."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pgsched._calendar.zones import TENANT
from pgsched._execution.attempt import Attempt
from pgsched._execution.signal import SHUTDOWN, TIMEOUT
from pgsched._model.job import Job
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun, Tenant, sum_of
from pgsched._planning.directory import Target, pick, read_tenants
from pgsched._planning.due import find_due, localised, next_instant, owed_spans
from pgsched.testing._clock import ClockTimer
from pgsched.testing._lanes import Lanes
from pgsched.testing._settling import Settler

if TYPE_CHECKING:
    from pgsched.testing._manual import ManualJobScheduler

_BRIEF = 0.1


class MemoryEngine:
    def __init__(self, scheduler: "ManualJobScheduler") -> None:
        self._scheduler, self._clock = scheduler, scheduler.clock
        self._lanes = Lanes(scheduler)
        self.executor = self._lanes.executor
        self._settler = Settler(self.executor, self._lanes.timers, scheduler._patience)
        self.jobs: dict[str, tuple[Job, Policy]] = {}
        self.next_instants: dict[str, datetime | None] = {}

    async def open(self) -> None:
        pass

    async def declare(self, jobs: Sequence[Job]) -> None:
        new = [job for job in jobs if job.name not in self.jobs]
        self.jobs = {job.name: (job, Policy.of(job, self._scheduler._settings)) for job in jobs}
        self.next_instants = {n: at for n, at in self.next_instants.items() if n in self.jobs}
        for job in new:
            if not job.enabled:
                self._scheduler.checkpoints.pop(job.name, None)  # so that it will not catch up
                continue
            if not job.single_instance or job.name not in self._scheduler.checkpoints:
                self._checkpoints(job)[job.name] = self._clock.now()
            if job.at_startup:
                await self._submit(job, "startup", None)

    async def run_here(self, job: Job, origin: str, tenant_id: str | None = None) -> JobRun:
        now, attempts = self._clock.now(), await self._submit(job, origin, tenant_id)
        runs = [await self._outcome(attempt) for attempt in attempts]
        if tenant_id or job.tenancy == "global":
            return runs[0]
        return sum_of(job.name, now, origin, runs)

    async def settled(self, name: str) -> None:
        while any(attempt.job.name == name for attempt in self.executor.running):
            self._settler.wake_sleepers(float("inf"))
            await asyncio.sleep(0.001)
            await self.settle()

    async def drain(self) -> None:
        """The clock stays where it is. What only time could end is aborted at once."""
        executor, settler = self.executor, self._settler
        executor.host.draining = True
        give_up = time.monotonic() + settler.patience
        while executor.running and time.monotonic() < give_up:
            await self.settle()
            if not settler.wake_sleepers(self._scheduler._settings.shutdown_grace):
                if all(map(settler.waits_for_time, executor.running)):
                    break
                await asyncio.sleep(0.001)
        for attempt in list(executor.running):
            executor.abort(attempt, SHUTDOWN)
        while executor.running:
            await self.settle()
            for attempt in list(executor.running):
                _hasten(attempt)

    async def close(self) -> None:
        await self.settle()
        self._lanes.drop_unstarted()
        self.executor.threads.close()

    async def settle(self) -> None:
        await self._settler.settle(lambda: bool(self._lanes.announcing))

    async def advance_to(self, target: datetime) -> None:
        timers, clock = self._lanes.timers, self._clock
        await self._plan(everything=True)
        while True:
            await self.settle()
            timer = timers.first()
            instant = min(filter(None, self.next_instants.values()), default=None)
            # At one moment, a run ends before the next instant asks for its lane.
            if timer is not None and timer.at <= min(target, instant or target):
                clock.set(max(timer.at, clock.now()))
                timer.fire()
            elif instant is not None and instant <= target:
                clock.set(max(instant, clock.now()))
                await self._plan(everything=False)
            else:
                break
        clock.set(max(target, clock.now()))
        for _ in range(100):  # a run that starts at the last moment may still take a breath
            if not self._settler.wake_sleepers(_BRIEF):
                break
            await self.settle()

    async def _plan(self, *, everything: bool) -> None:
        now = self._clock.now()
        for name, (job, policy) in list(self.jobs.items()):
            due = self.next_instants.get(name)
            if job._timing and job.enabled and (everything or (due is not None and due <= now)):
                await self._plan_job(job, policy, now)

    async def _plan_job(self, job: Job, policy: Policy, now: datetime) -> None:
        assert job._timing is not None
        scheduler, checkpoints = self._scheduler, self._checkpoints(job)
        by_zone: dict[str, list[Target]] = {}
        for target in await self._targets(job, None):
            by_zone.setdefault(target.zone, []).append(target)
        by_zone = by_zone or {"UTC" if job.time_zone == TENANT else job.time_zone: []}
        spans = owed_spans([(job._timing, now)], checkpoints.setdefault(job.name, now))
        checkpoints[job.name] = max(now, checkpoints[job.name])
        taken: dict[datetime, bool] = {}
        for zone, targets in by_zone.items():
            due = find_due(spans, policy.missed if targets else None, policy.late_after, now, zone)
            if due.gap is not None:
                first, last, count = due.gap
                self._note(
                    job, last, "missed", missed_from=first, missed_count=count, time_zone=zone
                )
            for instant, origin in due.runs:
                if instant not in taken:
                    taken[instant] = not job.single_instance or scheduler.lock.acquire(
                        job.name, instant
                    )
                    if not taken[instant]:
                        self._note(job, instant, "skipped-locked")
                for target in targets if taken[instant] else ():
                    self._lanes.submit(job, policy, target, instant, origin)
        following = (next_instant(localised(job._timing, zone), now) for zone in by_zone)
        self.next_instants[job.name] = min(filter(None, following), default=None)

    def _checkpoints(self, job: Job) -> Any:
        return (
            self._scheduler.checkpoints if job.single_instance else self._scheduler._own_checkpoints
        )

    def _note(self, job: Job, instant: datetime, outcome: str, **fields: Any) -> None:
        place, now = len(self._scheduler.runs) + 1, self._clock.now()
        fields |= {"id": place, "scheduled_at": instant, "finished_at": now, "origin": "schedule"}
        self._lanes.record(JobRun(job=job.name, outcome=outcome, **fields))

    async def _submit(self, job: Job, origin: str, tenant_id: str | None) -> list[Attempt]:
        policy, now = Policy.of(job, self._scheduler._settings), self._clock.now()
        targets = await self._targets(job, tenant_id)
        return [self._lanes.submit(job, policy, target, now, origin) for target in targets]

    async def _outcome(self, attempt: Attempt) -> JobRun:
        """No clock moves while run_now is awaited, so its timeout also counts real seconds."""
        assert attempt.waiter is not None
        timeout = attempt.job.timeout and attempt.job.timeout.total_seconds()
        await asyncio.wait([attempt.waiter], timeout=timeout or None)
        while not attempt.waiter.done():
            if attempt in self.executor.running:
                self.executor.abort(attempt, TIMEOUT)
                await self.settle()
                _hasten(attempt)
            await asyncio.sleep(0.001)
        return attempt.waiter.result()

    async def _targets(self, job: Job, tenant_id: str | None) -> list[Target]:
        if job.tenancy == "global":
            return [Target(tenant_id or "", None, job.time_zone)]
        given = self._scheduler.tenants
        if isinstance(given, Iterable):
            tenants = [each if isinstance(each, Tenant) else Tenant(each) for each in given]
            pairs = [(tenant.id, tenant.time_zone) for tenant in tenants]
        else:
            pairs = await read_tenants(given)
        spellings = {str(id): zone or "" for id, zone in pairs}
        return pick(spellings, [tenant_id] if tenant_id else list(spellings), job.time_zone)


def _hasten(attempt: Attempt) -> None:
    """Skip what is left of an aborted run's grace."""
    if isinstance(attempt.timer, ClockTimer):
        attempt.timer.fire()
