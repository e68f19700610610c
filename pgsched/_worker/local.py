"""Runs that this process makes for itself: run_now, at_startup and single_instance=False."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pgsched._db.statements import sql
from pgsched._execution.attempt import Attempt
from pgsched._model.job import Job
from pgsched._model.policy import Policy, jitter_share
from pgsched._model.records import JobRun, from_row, sum_of
from pgsched._planning.directory import Listing, Target
from pgsched._planning.due import Span, find_due, next_instant
from pgsched._values.errors import JobAborted
from pgsched._worker.loop import FOR_EVER, Loop

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker

_ASK_AGAIN = 0.05


class LocalRuns(Loop):
    """Its step fires the instants of the jobs that every worker runs."""

    name = "Running local jobs"

    def __init__(self, worker: "Worker") -> None:
        super().__init__(worker)
        self._checkpoints: dict[str, datetime] = {}
        # The lanes of those jobs are this worker's own: how many are running or waiting in each.
        self._lanes: Counter[tuple[str, str]] = Counter()
        self._turns: dict[tuple[str, str], asyncio.Lock] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def step(self, now: datetime | None = None) -> float:
        now = now or datetime.fromtimestamp(self.worker.executor.now(), UTC)
        delay, checkpoints = FOR_EVER, {}
        for job in self.worker.local_jobs:
            assert job._timing is not None
            span = Span(job._timing, self._checkpoints.get(job.name, now), now)
            late_after = Policy.of(job, self.worker.settings).late_after
            for instant, _ in find_due([span], "skip", late_after, now).runs:
                self.in_background(job, "schedule", instant)
            checkpoints[job.name] = max(span.after, now)
            if following := next_instant(job._timing, checkpoints[job.name]):
                delay = min(delay, 1, (following - now).total_seconds())
        self._checkpoints = checkpoints
        return delay

    def in_background(self, job: Job, origin: str, instant: datetime | None = None) -> None:
        task = asyncio.create_task(self._logged(job, self.run(job, origin, None, instant)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def abandon(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _logged(self, job: Job, running: Coroutine[Any, Any, JobRun]) -> None:
        try:
            await running
        except JobAborted:
            pass
        except Exception as error:
            self.worker.faults.report(f"Starting {job.name}", error)

    async def run(
        self, job: Job, origin: str, tenant_id: str | None, instant: datetime | None = None
    ) -> JobRun:
        worker = self.worker
        if instant is None:
            ((instant,),) = await worker.pool.fetch(sql("connection/read_clock")())
            worker.set_clock(instant)
        assert instant is not None
        targets = [Target(tenant_id or "", None, job.time_zone)]
        if job.tenancy == "per-tenant":
            listing, zone = await Listing.read(worker.directory), job.time_zone
            script = listing.named([tenant_id], zone) if tenant_id else listing.each(zone)
            async with worker.pool.transaction() as connection:
                targets = await connection.run(script, 60)
        runs: dict[int, JobRun | None] = {}

        async def work(queue: Iterator[tuple[int, Target]]) -> None:
            for place, target in queue:
                runs[place] = await self._in_turn(job, origin, target, instant)

        queue = enumerate(targets)
        hands = min(len(targets), job.concurrency or len(targets), worker.settings.concurrency)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(hands):
                    group.create_task(work(queue))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        made = [run for _, run in sorted(runs.items()) if run is not None]
        if made and (tenant_id or job.tenancy == "global"):
            return made[0]
        return sum_of(job.name, instant, origin, made)

    async def _in_turn(self, job: Job, origin: str, target: Target, at: datetime) -> JobRun | None:
        if target.problem is not None:
            return await self._record_unstarted(job, origin, target, at)
        if job.single_instance or job.overlap == "allow":
            return await self._run_one(job, origin, target, at)
        lane = job.name, target.tenant
        may_wait = origin == "startup" or (origin == "schedule" and job.overlap == "queue")
        if self._lanes[lane] > may_wait:
            return await self._record_unstarted(job, origin, target, at)
        self._lanes[lane] += 1
        try:
            async with self._turns.setdefault(lane, asyncio.Lock()):
                return await self._run_one(job, origin, target, at)
        finally:
            self._lanes[lane] -= 1
            if not self._lanes[lane]:
                del self._lanes[lane], self._turns[lane]

    async def _run_one(self, job: Job, origin: str, target: Target, at: datetime) -> JobRun | None:
        """None if its schedule is paused."""
        worker = self.worker
        if origin == "schedule" and job.jitter:
            delay = job.jitter.total_seconds() * jitter_share(job.name, None, target.tenant)
            await asyncio.sleep(at.timestamp() + delay - worker.executor.now())
        while True:
            if worker.host.draining or (origin == "schedule" and job.name not in worker.jobs):
                raise JobAborted(f'The scheduler is stopping, so "{job.name}" did not start.')
            row, attempt = await self._start(job, origin, target, at)
            if attempt is not None:
                assert attempt.waiter is not None
                return await attempt.waiter
            if row["paused"]:
                return None
            if not row["crowded"] and origin != "startup":
                return await self._record_unstarted(job, origin, target, at)
            await asyncio.sleep(_ASK_AGAIN)

    async def _start(
        self, job: Job, origin: str, target: Target, at: datetime
    ) -> tuple[Any, Attempt | None]:
        worker = self.worker
        start = sql("claiming/start_occurrence")(
            job=job.name,
            tenant=target.tenant,
            scheduled_at=at,
            origin=origin,
            time_zone=target.zone,
            exclusive=job.single_instance and Policy.of(job, worker.settings).takes_lane(origin),
            recoverable=False,
            most=job.concurrency,
            worker=worker.membership.id,
        )
        async with worker.claimer.claiming:
            try:
                async with worker.pool.transaction() as connection:
                    if job.concurrency is not None:
                        await connection.fetch(sql("claiming/lock_concurrency")(job=job.name))
                    (row,) = await connection.fetch(start)
                if row["id"] is None:
                    return row, None
                tenant_id = target.tenant or None
                attempt = Attempt(row["id"], 1, job, None, tenant_id, at, origin, 1, 0, target.zone)
                attempt.waiter = asyncio.get_running_loop().create_future()
                await worker.claimer.launch([attempt])
                return row, attempt
            except BaseException:
                worker.claimer.reconcile_soon()
                raise

    async def _record_unstarted(
        self, job: Job, origin: str, target: Target, at: datetime
    ) -> JobRun:
        worker = self.worker
        (row,) = await worker.pool.fetch(
            sql("recording/record_unstarted")(
                job=job.name,
                tenant=target.tenant,
                scheduled_at=at,
                origin=origin,
                time_zone=target.zone,
                worker=worker.membership.id,
                problem=target.problem,
            )
        )
        run = from_row(JobRun, row)
        worker.journal.ended(run)
        await worker.hooks.announce(run, None)
        return run
