"""Runs that this process makes for itself: run_now, at_startup and single_instance=False."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.executor import Executor
from pgsched._model.job import Job
from pgsched._model.policy import Policy, jitter_share
from pgsched._model.records import JobRun, from_row, sum_of
from pgsched._model.settings import Settings
from pgsched._planning.directory import Directory, Listing, Target
from pgsched._planning.due import Span, find_due, next_instant
from pgsched._values.errors import JobAborted
from pgsched._worker.announcer import Announcer
from pgsched._worker.claimer import Claimer
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import FOR_EVER, Loop
from pgsched._worker.membership import Membership

_ASK_AGAIN = 0.05


class LocalRuns(Loop):
    """Its step fires the instants of the jobs that every worker runs."""

    name = "Running local jobs"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        directory: Directory,
        membership: Membership,
        executor: Executor,
        claimer: Claimer,
        announcer: Announcer,
        faults: FaultLog,
    ) -> None:
        super().__init__(faults)
        self._pool, self._settings, self._directory = pool, settings, directory
        self._membership, self._executor = membership, executor
        self._claimer, self._announcer = claimer, announcer
        self._jobs: list[Job] = []
        self._checkpoints: dict[str, datetime] = {}
        # The lanes of those jobs are this worker's own: how many are running or waiting in each.
        self._lanes: Counter[tuple[str, str | None]] = Counter()
        self._turns: dict[tuple[str, str | None], asyncio.Lock] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def schedule(self, declared: Iterable[Job]) -> None:
        """Of these jobs, fire the instants of those that every worker runs for itself."""
        self._jobs = [j for j in declared if not j.single_instance and j._timing and j.enabled]

    async def step(self, now: datetime | None = None) -> float:
        now = now or datetime.fromtimestamp(self._executor.now(), UTC)
        delay, checkpoints = FOR_EVER, {}
        for job in self._jobs:
            assert job._timing is not None
            span = Span(job._timing, self._checkpoints.get(job.name, now), now)
            late_after = Policy.of(job, self._settings).late_after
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
            self._faults.report(f"Starting {job.name}", error)

    async def run(
        self, job: Job, origin: str, tenant_id: str | None, instant: datetime | None = None
    ) -> JobRun:
        if instant is None:
            instant = (await self._pool.fetch(sql("connection/read_clock")()))[0]["now"]
            assert instant is not None
            self._claimer.set_clock(instant)
        targets = [Target(tenant_id, None, job.time_zone)]
        if job.tenancy == "per-tenant":
            listing, zone = await Listing.read(self._directory), job.time_zone
            script = listing.named([tenant_id], zone) if tenant_id else listing.each(zone)
            async with self._pool.transaction() as connection:
                targets = await connection.run(script, 60)
        runs: dict[int, JobRun | None] = {}

        async def work(queue: Iterator[tuple[int, Target]]) -> None:
            for place, target in queue:
                runs[place] = await self._in_turn(job, origin, target, instant)

        queue = enumerate(targets)
        hands = min(len(targets), job.concurrency or len(targets), self._settings.concurrency)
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
        if origin == "schedule" and job.jitter:
            delay = job.jitter.total_seconds() * jitter_share(job.name, None, target.tenant)
            await asyncio.sleep(at.timestamp() + delay - self._executor.now())
        while True:
            if self._executor.host.draining or (
                origin == "schedule" and job.name not in self._membership.jobs
            ):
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
        start = sql("claiming/start_occurrence")(
            job=job.name,
            tenant=target.tenant,
            scheduled_at=at,
            origin=origin,
            time_zone=target.zone,
            exclusive=job.single_instance and Policy.of(job, self._settings).takes_lane(origin),
            recoverable=False,
            most=job.concurrency,
            worker=self._membership.id,
        )
        async with self._claimer.claiming:
            try:
                async with self._pool.transaction() as connection:
                    if job.concurrency is not None:
                        await connection.fetch(sql("claiming/lock_concurrency")(job=job.name))
                    (row,) = await connection.fetch(start)
                if row["id"] is None:
                    return row, None
                attempt = Attempt(
                    row["id"], 1, job, None, target.tenant, at, origin, 1, 0, target.zone
                )
                attempt.waiter = asyncio.get_running_loop().create_future()
                await self._claimer.launch([attempt])
                return row, attempt
            except BaseException:
                self._claimer.reconcile_soon()
                raise

    async def _record_unstarted(
        self, job: Job, origin: str, target: Target, at: datetime
    ) -> JobRun:
        (row,) = await self._pool.fetch(
            sql("recording/record_unstarted")(
                job=job.name,
                tenant=target.tenant,
                scheduled_at=at,
                origin=origin,
                time_zone=target.zone,
                worker=self._membership.id,
                problem=target.problem,
            )
        )
        run = from_row(JobRun, row)
        await self._announcer.not_started(run)
        return run
