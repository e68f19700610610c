"""Lanes in memory: from a planned instant to its rows in the history."""

import asyncio
import itertools
import json
from collections import Counter, deque
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import Host
from pgsched._execution.executor import Executor
from pgsched._execution.journal import Journal
from pgsched._model.job import Job
from pgsched._model.policy import LIVE_ORIGINS, Policy, jitter_share, period_of
from pgsched._model.records import JobRun
from pgsched._planning.directory import Target
from pgsched.testing._clock import ClockTimers
from pgsched.testing._memory import MemoryFence

if TYPE_CHECKING:
    from pgsched.testing._manual import ManualJobScheduler

_ids = itertools.count(1)


class Lanes:
    def __init__(self, scheduler: "ManualJobScheduler") -> None:
        self._scheduler, self._clock = scheduler, scheduler.clock
        self._fence = MemoryFence()
        self.timers = ClockTimers(self._clock)
        self.executor = Executor(
            Host(self._fence, self.timers, simulated=True),
            self.timers,
            scheduler._settings.abort_grace,
            scheduler._hooks.around_run,
            self._ended,
        )
        self.executor.clock_offset = self.timers.origin.timestamp()
        self.journal = Journal()
        self.announcing: set[asyncio.Task[None]] = set()
        self._lanes: dict[tuple[str, str | None], list[Attempt]] = {}  # the head, then waiters
        self._ready: deque[Attempt] = deque()

    def submit(
        self, job: Job, policy: Policy, target: Target, at: datetime, origin: str
    ) -> Attempt:
        attempt = Attempt(
            next(_ids), 1, job, None, target.tenant or None, at, origin, 1, 0, target.zone
        )
        if origin not in LIVE_ORIGINS:
            attempt.waiter = asyncio.get_running_loop().create_future()
        if target.problem is not None:
            self._unstarted(attempt, "failed", error_code="INVALID_TENANT", error=target.problem)
        elif not policy.takes_lane(origin):
            self._head(attempt)
        elif lane := self._lanes.setdefault((job.name, attempt.tenant_id), []):
            self._join(lane, attempt, "skip" if origin == "manual" else policy.when_busy(origin))
        else:
            lane.append(attempt)
            self._head(attempt)
        return attempt

    def record(self, run: JobRun, attempt: Attempt | None = None) -> None:
        self._scheduler.runs.append(run)
        if run.outcome != "succeeded":
            self.journal.ended(run)
        if self._scheduler._hooks.on_run or (attempt and (attempt.exception or attempt.waiter)):
            task = asyncio.create_task(self._announce(run, attempt))
            self.announcing.add(task)
            task.add_done_callback(self.announcing.discard)

    def drop_unstarted(self) -> None:
        for attempt in itertools.chain(self._ready, *self._lanes.values()):
            if attempt.waiter is not None and attempt.start is None:
                attempt.waiter.cancel()

    async def _announce(self, run: JobRun, attempt: Attempt | None) -> None:
        await self._scheduler._hooks.announce(run, attempt.exception if attempt else None)
        if attempt is not None and attempt.waiter is not None and not attempt.waiter.done():
            attempt.waiter.set_result(run)

    def _join(self, lane: list[Attempt], attempt: Attempt, when_busy: str) -> None:
        if when_busy == "skip" or (when_busy == "queue" and len(lane) > 1):
            self._unstarted(attempt, "skipped-overlap", blocked_by=lane[0].id)
            return
        for old in [a for a in lane[1:] if when_busy == "replace" and a.origin == "catch-up"]:
            lane.remove(old)
            self._missed(old, "A newer catch-up took its place.")
        lane.append(attempt)

    def _head(self, attempt: Attempt) -> None:
        job, delay = attempt.job, 0.0
        if job.jitter and attempt.origin in LIVE_ORIGINS:
            due = attempt.scheduled_at + job.jitter * jitter_share(
                job.name, None, attempt.tenant_id
            )
            delay = (due - self._clock.now()).total_seconds()
        self._start_in(delay, attempt)

    def _start_in(self, delay: float, attempt: Attempt) -> None:
        if delay > 0:
            self.timers.call_later(delay, self._start_in, 0, attempt)
        else:
            self._ready.append(attempt)
            self._start_ready()

    def _start_ready(self) -> None:
        executor, limit = self.executor, self._scheduler._settings.concurrency
        while self._ready and len(executor.running) < limit and not executor.host.draining:
            running = Counter(attempt.job.name for attempt in executor.running)
            with_room = (
                a for a in self._ready if running[a.job.name] < (a.job.concurrency or limit)
            )
            if (attempt := next(with_room, None)) is None:
                return
            self._ready.remove(attempt)
            job, late = attempt.job, self._clock.now() - attempt.scheduled_at
            if job.once_per is not None:
                attempt.period = period_of(job.once_per, attempt.scheduled_at, attempt.time_zone)
            if job.expires_after is not None and attempt.number == 1 and late > job.expires_after:
                self._missed(attempt, "It could not start within expires_after.")
            elif _period(attempt) in self._scheduler.lock._periods:
                self._unstarted(attempt, "skipped-done")
            else:
                executor.start([attempt])
                continue
            self._free_lane(attempt)

    def _ended(self, attempt: Attempt) -> None:
        committed = attempt in self._fence.completed
        again = attempt.retry_in is not None and not committed and attempt.waiter is None
        ending: dict[str, Any] = {"outcome": "succeeded", "in_transaction": True}
        if not committed:
            ending = {
                n: getattr(attempt, n) for n in ("outcome", "error_code", "error", "traceback")
            }
        if ending["outcome"] == "succeeded" and attempt.period is not None:
            self._scheduler.lock._periods.add(_period(attempt))
        took = timedelta(seconds=attempt.took or 0)
        self._record(
            attempt,
            started_at=self._clock.now() - took,
            duration=took,
            attempt=attempt.number,
            will_retry=again,
            result=attempt.result and json.loads(attempt.result),
            correlation_id=attempt.correlation_id,
            trace_id=attempt.trace_id,
            **ending,
        )
        if again:
            self._requeue(attempt)
        else:
            self._free_lane(attempt)
        self._start_ready()

    def _requeue(self, old: Attempt) -> None:
        failures = old.failures + (old.charge == "failure")
        new = Attempt(
            *(old.id, 1, old.job, None, old.tenant_id, old.scheduled_at, old.origin),
            *(old.number + 1, failures, old.time_zone, None, self._fence.progress.get(old.id)),
        )
        lane = self._lanes.get((old.job.name, old.tenant_id), [])
        lane[:] = [new if attempt is old else attempt for attempt in lane]
        # A run that loses itself each time would otherwise spin at one instant for ever.
        self._start_in(old.retry_in or (old.charge == "crash"), new)

    def _free_lane(self, attempt: Attempt) -> None:
        lane = self._lanes.get((attempt.job.name, attempt.tenant_id), [])
        if lane and lane[0] is attempt:
            del lane[0]
            if lane:
                self.timers.call_later(0, self._head, lane[0])

    def _missed(self, attempt: Attempt, why: str) -> None:
        self._unstarted(
            attempt, "missed", error=why, missed_from=attempt.scheduled_at, missed_count=1
        )

    def _unstarted(self, attempt: Attempt, outcome: str, **fields: Any) -> None:
        self._record(attempt, outcome=outcome, **fields)

    def _record(self, ended: Attempt, **fields: Any) -> None:
        run = JobRun(
            id=len(self._scheduler.runs) + 1,
            occurrence_id=ended.id,
            job=ended.job.name,
            tenant_id=ended.tenant_id,
            scheduled_at=ended.scheduled_at,
            finished_at=self._clock.now(),
            origin=ended.origin,
            time_zone=ended.time_zone,
            **fields,
        )
        self.record(run, ended)


def _period(attempt: Attempt) -> tuple[str, str | None, str | None]:
    return attempt.job.name, attempt.tenant_id, attempt.period
