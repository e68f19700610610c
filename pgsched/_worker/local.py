"""Runs that this process makes for itself: run_now, at_startup and single_instance=False."""

import asyncio
import contextvars
import logging
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.executor import Executor
from pgsched._execution.nested_runs import calling_attempt
from pgsched._model import reasons
from pgsched._model.from_end import is_from_end, never_skipping
from pgsched._model.job import Job
from pgsched._model.lane_rules import first_moment_to_start, has_expired, last_moment_to_start
from pgsched._model.manual_runs import NOTHING_CHOSEN, Chosen
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun, Origin, Outcome, from_row, sum_of
from pgsched._model.settings import Settings
from pgsched._planning.directory import Directory, Target
from pgsched._planning.due import Span, find_due, next_instant
from pgsched._planning.early_runs import LocalCheckpoint
from pgsched._planning.listing import Listing
from pgsched._values.errors import JobAborted
from pgsched._worker.announcer import Announcer
from pgsched._worker.claimer import Claimer
from pgsched._worker.faults import FaultLog
from pgsched._worker.local_from_end import LocalFromEnd
from pgsched._worker.local_queue import LocalQueue, LocalRun
from pgsched._worker.loop import FOR_EVER, Loop
from pgsched._worker.membership import Membership

# In seconds.
_ASK_AGAIN = 0.05  # while the database says that a lane is busy, or a job at its concurrency
_LOOK_AGAIN = 0.1  # whether a run that waits in this worker has expired, or must give up
_DIRECTORY_DEADLINE = 60
_LONGEST_SLEEP = 0.5  # while it waits for a hold or a rate, so that it notices a change or a stop
_AFTER_A_LOCK = 0.01  # another worker is counting the rate's starts
_LONG_WAIT = 5  # a wait for a rate that is worth a line in the log

logger = logging.getLogger("pgsched")


class _Start(NamedTuple):
    """What came of asking the database to start a run."""

    row: Any = None  # of start_occurrence, unless it was not asked
    attempt: Attempt | None = None  # if it started
    rate_wait: float | None = None  # seconds, if its rate has no room


class _StartupHeld(Exception):
    """An at_startup run met a hold. It has left its lane, and is to be tried again."""


class LocalRuns(Loop):
    """Starts local runs. Its step fires the instants of the jobs that every worker runs.

    A local run takes a slot like any other, but waits for it in this process, not in the database.
    So it does for the job's rate and limits. Under a hold, a schedule's instant is passed over as
    in any pause, run_now gives a cancelled run at once, and at_startup waits for the resume.
    """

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
        self._checkpoints: dict[str, LocalCheckpoint] = {}
        self._from_end = LocalFromEnd(self._targets, self._start_lane, self._now)
        self._queue = LocalQueue(
            settings.concurrency, executor.running, lambda: len(membership.jobs)
        )
        self._tasks: set[asyncio.Task[None]] = set()

    def schedule(self, declared: Iterable[Job]) -> None:
        """Of these jobs, fire the instants of those that every worker runs for itself."""
        self._jobs = [j for j in declared if not j.single_instance and j._timing and j.enabled]

    async def step(self, now: datetime | None = None) -> float:
        now = now or self._now()
        delay, checkpoints = FOR_EVER, {}
        for job in (job for job in self._jobs if not is_from_end(job._timing)):
            assert job._timing is not None
            checkpoint = self._checkpoints.get(job.name) or LocalCheckpoint(now)
            late_after = Policy.of(job, self._settings).late_after
            span = Span(job._timing, checkpoint.advance(now, late_after), now)
            for instant, _ in find_due([span], "skip", late_after, now).runs:
                if not checkpoint.ran_early(instant):
                    self.in_background(job, "schedule", instant)
            checkpoints[job.name] = checkpoint
            if following := next_instant(job._timing, checkpoint.at):
                delay = min(delay, 1, (following - now).total_seconds())
        self._checkpoints = checkpoints
        self._from_end.keep_only(from_end := [j for j in self._jobs if is_from_end(j._timing)])
        for job in from_end:
            try:
                delay = min(delay, await self._from_end.step(job, now))
            except Exception as error:  # a directory that fails holds up no other job
                self._faults.report(f"Starting {job._declared_name}", error)
                delay = min(delay, 1)
        return delay

    def in_background(self, job: Job, origin: Origin, instant: datetime | None = None) -> None:
        self._spawn(job, self.run(job, origin, None, instant))

    def _start_lane(self, job: Job, target: Target, instant: datetime) -> asyncio.Task[None]:
        policy = never_skipping(Policy.of(job, self._settings))
        run_at = first_moment_to_start(job, target.tenant, "schedule", instant)
        expires_at = last_moment_to_start(policy, "schedule", instant)
        run = LocalRun(job, policy, target, "schedule", instant, run_at, expires_at, None, True)
        return self._spawn(job, self._run_all(job, [run]))

    def _spawn(self, job: Job, running: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._logged(job, running))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def abandon(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _logged(self, job: Job, running: Coroutine[Any, Any, object]) -> None:
        try:
            await running
        except JobAborted:
            pass
        except Exception as error:
            self._faults.report(f"Starting {job._declared_name}", error)

    async def run(
        self,
        job: Job,
        origin: Origin,
        tenant_id: str | None,
        instant: datetime | None = None,
        chosen: Chosen = NOTHING_CHOSEN,
    ) -> JobRun:
        """Run the job in each of its lanes, or in one tenant's, and wait for the end."""
        declared = origin != "manual" or job.name in self._membership.jobs
        if instant is None:
            instant = (await self._pool.fetch(sql("connection/read_clock")()))[0]["now"]
            assert instant is not None
            self._claimer.set_clock(instant)
            instant = chosen.instant(instant)
        policy = Policy.of(job, self._settings)
        caller = calling_attempt() if origin == "manual" else None
        expires_at = last_moment_to_start(policy, origin, instant)
        runs = []
        for target in await self._targets(job, tenant_id):
            run_at = first_moment_to_start(job, target.tenant, origin, instant)
            runs.append(
                LocalRun(
                    job,
                    policy,
                    target,
                    origin,
                    instant,
                    run_at,
                    expires_at,
                    caller,
                    declared,
                    chosen.args,
                )
            )
        rows = await self._run_all(job, runs)
        made = [row for run in runs if (row := rows[run]) is not None]
        if made and (tenant_id or job.tenancy == "global"):
            return made[0]
        return sum_of(job._declared_name, instant, origin, made)

    @property
    def any_waits(self) -> bool:
        return self._queue.any_waits

    def attempt_ended(self, attempt: Attempt) -> None:
        self._queue.ended(attempt)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._executor.now(), UTC)

    async def _targets(self, job: Job, tenant_id: str | None = None) -> list[Target]:
        if job.tenancy == "global":
            return [Target(tenant_id, None, job.time_zone)]
        listing, zone = await Listing.read(self._directory), job.time_zone
        async with self._pool.transaction() as connection:
            listing = await connection.run(listing.located())
            script = listing.named([tenant_id], zone) if tenant_id else listing.each(zone)
            return await connection.run(script, _DIRECTORY_DEADLINE)

    async def _run_all(self, job: Job, runs: list[LocalRun]) -> dict[LocalRun, JobRun | None]:
        rows = await self._run_unless_held(job, runs)
        holds = None
        while held := [run for run in runs if run not in rows]:
            if holds is None:
                logger.warning("The at_startup run of %s waits for a hold to be lifted.", job.name)
            await asyncio.sleep(_LONGEST_SLEEP)
            self._refuse_if_stopping(held[0])
            (found,) = await self._pool.fetch(sql("claiming/list_holds")(job=job.name))
            if found["ids"] != holds or not holds:
                holds = found["ids"]
                rows |= await self._run_unless_held(job, held)
        return rows

    async def _run_unless_held(
        self, job: Job, runs: list[LocalRun]
    ) -> dict[LocalRun, JobRun | None]:
        """They all enter their lanes at once. A few tasks then take them one by one.

        The result leaves out the at_startup runs that are held.
        """
        queue, now = self._queue, self._now()
        in_the_way = {run: queue.enter(run, now) for run in runs if run.target.problem is None}
        rows: dict[LocalRun, JobRun | None] = {}

        def order(run: LocalRun) -> tuple[bool, datetime, int]:
            return in_the_way.get(run) is None, run.run_at, -queue.times_left_out[run.lane]

        async def work(remaining: Iterator[LocalRun]) -> None:
            for run in remaining:
                if (problem := run.target.problem) is not None:
                    rows[run] = await self._record(run, "failed", problem, code="INVALID_TENANT")
                elif (head := in_the_way[run]) is not None:
                    rows[run] = await self._record(run, "skipped-overlap", head=head.occurrence_id)
                else:
                    with suppress(_StartupHeld):
                        rows[run] = await self._run_one(run)

        remaining = iter(sorted(runs, key=order))
        tasks = min(len(runs), job.concurrency or len(runs), self._settings.concurrency)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(tasks):
                    group.create_task(work(remaining))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            for run in runs:
                if run.occurrence_id is None:
                    queue.leave(run)
        return rows

    async def _run_one(self, run: LocalRun) -> JobRun | None:
        """None if its schedule is paused."""
        queue, has_looked, has_logged = self._queue, False, False
        if run.origin == "schedule" and run.job.jitter:
            await asyncio.sleep((run.run_at - self._now()).total_seconds())
        while True:
            self._refuse_if_stopping(run)
            if has_expired(run.expires_at, self._now()):
                queue.times_left_out[run.lane] += 1
                return await self._record(run, "missed", reasons.EXPIRED)
            # Even with no slot it asks the database once, as its lane may be busy or paused.
            if not queue.is_first_in_lane(run) or (has_looked and not queue.has_slot(run)):
                await queue.wait_for_change(at_most=_LOOK_AGAIN)
                continue
            row, attempt, rate_wait = await self._start(run, look_anyway=not has_looked)
            has_looked = True
            if attempt is not None:
                assert attempt.waiter is not None
                return await attempt.waiter
            if row is None:  # another run took the slot first
                continue
            if row["held"] and run.origin == "manual":
                return await self._record(run, "cancelled", reasons.HELD)
            if row["held"] or row["paused"]:
                queue.leave(run)
                if run.origin == "startup":
                    raise _StartupHeld
                return None
            gives_way = row["lane_busy"] and run.origin != "startup"
            if gives_way or (row["at_limit"] and queue.counts_against_its_caller(run)):
                return await self._record(run, "skipped-overlap")
            if row["lane_busy"] or row["at_limit"]:
                await asyncio.sleep(_ASK_AGAIN)
            elif rate_wait is not None:
                if rate_wait > _LONG_WAIT and not has_logged:
                    message = "A run of %s waits about %.0f s for its rate of %s."
                    logger.info(message, run.job.name, rate_wait, run.job.rate)
                    has_logged = True
                await asyncio.sleep(min(rate_wait, _LONGEST_SLEEP))

    def _refuse_if_stopping(self, run: LocalRun) -> None:
        withdrawn = run.was_declared and run.job.name not in self._membership.jobs
        if withdrawn or self._executor.host.draining:
            raise JobAborted(reasons.stopped_before_start(run.job._declared_name))

    async def _start(self, run: LocalRun, *, look_anyway: bool) -> _Start:
        job, target = run.job, run.target
        # Slots are given out only under this lock, so one that is free now stays free.
        async with self._claimer.claiming:
            has_slot = self._queue.has_slot(run)
            if not (has_slot or look_anyway):
                return _Start()
            try:
                row, rate_wait = await self._insert(run, has_slot)
                if row["id"] is None:
                    return _Start(row, None, rate_wait)
                attempt = Attempt(
                    row["id"],
                    1,
                    job,
                    None,
                    target.tenant,
                    run.instant,
                    run.origin,
                    1,
                    0,
                    target.zone,
                    run.args,
                )
                attempt.shares_period = row["shares_period"]
                attempt.waiter = asyncio.get_running_loop().create_future()
                attempt.caller_context = contextvars.copy_context()
                await self._claimer.launch([attempt])
                self._queue.started(run, attempt)
                if job.rate is not None:
                    await self._claimer.confirm_starts()
                return _Start(row, attempt)
            except BaseException:
                self._claimer.reconcile_soon()
                raise

    async def _insert(self, run: LocalRun, has_slot: bool) -> tuple[Any, float | None]:
        """The row of start_occurrence, and the seconds to wait if the job's rate has no room."""
        job, worker = run.job, self._membership.id
        lane = {"job": job.name, "tenant": run.target.tenant}
        rate_wait, is_counted = None, False
        async with self._pool.transaction() as connection:
            if job.concurrency or job.tenant_concurrency or job.once_per:
                await connection.fetch(sql("claiming/lock_concurrency")(job=job.name))
            if job.rate is not None and has_slot:
                locks = await connection.fetch(sql("claiming/lock_rate")(job=job.name))
                if not locks:
                    message = "No worker has declared the rate of %s, so it does not limit run_now."
                    logger.warning(message, job.name)
                elif is_counted := locks[0]["locked"]:
                    (rate,) = await connection.fetch(sql("claiming/read_rate_wait")(**lane))
                    rate_wait = rate["wait"]
                else:
                    rate_wait = _AFTER_A_LOCK
            (row,) = await connection.fetch(
                sql("claiming/start_occurrence")(
                    **lane,
                    scheduled_at=run.instant,
                    origin=run.origin,
                    time_zone=run.target.zone,
                    args=run.args,
                    exclusive=job.single_instance and run.policy.takes_lane(run.origin),
                    most=job.concurrency,
                    most_for_tenant=job.tenant_concurrency,
                    once_per_tenant=job.once_per_scope == "tenant",
                    may_start=has_slot and rate_wait is None,
                    worker=worker,
                )
            )
            if is_counted and row["id"] is not None:
                await connection.fetch(sql("claiming/count_start")(**lane, worker=worker))
        return row, rate_wait

    async def _record(
        self,
        run: LocalRun,
        outcome: Outcome,
        error: str | None = None,
        *,
        code: str | None = None,
        head: int | None = None,
    ) -> JobRun:
        """Write the row of a run that will not start."""
        self._queue.leave(run)
        (row,) = await self._pool.fetch(
            sql("recording/record_unstarted")(
                job=run.job.name,
                tenant=run.target.tenant,
                scheduled_at=run.instant,
                origin=run.origin,
                time_zone=run.target.zone,
                worker=self._membership.id,
                outcome=outcome,
                error_code=code,
                error=error,
                blocked_by=head,
                args=run.args,
            )
        )
        recorded = replace(from_row(JobRun, row), job=run.job._declared_name)
        await self._announcer.not_started(recorded)
        return recorded
