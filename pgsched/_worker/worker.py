"""A worker: its loops, and the order in which they start and stop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pgsched._calendar.zones import TENANT, all_zones, zone_info
from pgsched._db import session_names
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.schema import check_database, migrate
from pgsched._db.statements import sql
from pgsched._execution import isolation
from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import Host
from pgsched._execution.executor import Executor
from pgsched._execution.fence import DatabaseFence
from pgsched._execution.hooks import Hooks
from pgsched._execution.signal import SHUTDOWN
from pgsched._model.job import Job
from pgsched._model.manual_runs import NOTHING_CHOSEN, Chosen
from pgsched._model.names import PreviousNames
from pgsched._model.records import Health, JobRun, Origin
from pgsched._model.settings import Settings
from pgsched._planning.directory import Calendars, Directory
from pgsched._planning.lanes import Written
from pgsched._values.errors import DatabaseError, JobAborted
from pgsched._worker.alerting import Alerting
from pgsched._worker.announcer import Announcer
from pgsched._worker.archive import choose_archive
from pgsched._worker.calendar_keeper import CalendarKeeper
from pgsched._worker.claimer import Claimer
from pgsched._worker.clock_watch import ClockWatch
from pgsched._worker.completer import Completer
from pgsched._worker.directory_loops import Answerer, Departures
from pgsched._worker.directory_reader import LOCK_TIMEOUT, DirectoryReader
from pgsched._worker.eraser import Eraser
from pgsched._worker.fan_out import FanOut
from pgsched._worker.faults import FaultLog
from pgsched._worker.flow import Flow, FlowState
from pgsched._worker.following import Following
from pgsched._worker.health import HealthCheck
from pgsched._worker.heartbeat import Heartbeat, end_stuck_sessions
from pgsched._worker.housekeeping import Gauges, Retention
from pgsched._worker.listener import Listener
from pgsched._worker.local import LocalRuns
from pgsched._worker.loop import Loop, Wakeups
from pgsched._worker.maintenance import Maintenance
from pgsched._worker.membership import Membership
from pgsched._worker.paging import Lister, Pager
from pgsched._worker.peers import Peers
from pgsched._worker.planner import Planner
from pgsched._worker.refusals import RefusalWatch
from pgsched._worker.requests import RequestTaker
from pgsched._worker.sequence_watch import SequenceWatch
from pgsched._worker.watch import Watch
from pgsched._worker.zone_review import ZoneReview

_Result = TypeVar("_Result")

logger = logging.getLogger("pgsched")


class Worker:
    """Plans, claims and runs occurrences in one process.

    It schedules nothing until `declare` gives it jobs; `run_here` works either way. Each loop is
    given the parts that it needs here, and none of them knows the worker.
    """

    def __init__(
        self,
        dsn: Dsn,
        settings: Settings,
        directory: Directory,
        hooks: Hooks,
        declared: Mapping[str, Job | type],
        calendars: Calendars,
        previous_names: PreviousNames,
    ) -> None:
        self.dsn, self._settings = dsn, settings
        self.pool = pool = Pool(dsn, settings.pool_size, session_names.WORKER)
        self._flow = flow = Flow()
        self._faults = faults = FaultLog()
        self._wakeups = wakeups = Wakeups()
        self._drain_until = float("inf")

        # Running and recording.
        self._fence = DatabaseFence(dsn)
        event_loop = asyncio.get_running_loop()
        host = Host(self._fence, event_loop)
        self.executor = executor = Executor(
            host,
            event_loop,
            settings.abort_grace,
            hooks.around_run,
            self._ended,
            settings.keep_logs,
        )
        self._announcer = announcer = Announcer(
            pool, hooks, faults, wakeups.claimer, executor.context_for
        )
        self.completer = completer = Completer(pool, flow, announcer, faults, wakeups.claimer)

        # Claiming.
        heartbeat = Heartbeat(
            dsn, settings.lease, executor, wakeups, faults, settings.heartbeat_database_url
        )
        self.membership = membership = Membership(
            pool, settings, directory, heartbeat, previous_names
        )
        self.claimer = claimer = Claimer(
            pool,
            settings,
            flow,
            membership,
            executor,
            completer,
            announcer,
            faults,
            wakeups.claimer,
        )
        self._local = LocalRuns(
            pool, settings, directory, membership, executor, claimer, announcer, faults
        )

        # Planning.
        self._directory = reader = DirectoryReader(directory, pool)
        watch, planned = Watch(settings.poll_interval), self._planned
        requests = RequestTaker(pool, reader, membership, planned, faults)
        self.planner = Planner(pool, settings, membership, claimer, watch, planned, faults, wakeups)
        # There are two, so that one can go on while a directory in code keeps the other waiting.
        fan_outs = [
            FanOut(pool, reader, membership, watch, requests, planned, faults, wakeups)
            for _ in range(2 if settings.pool_size > 3 else 1)
        ]
        self.planning: list[Loop] = [
            self.planner,
            *fan_outs,
            Lister(pool, reader, membership, requests, faults, wakeups),
            Pager(pool, membership, planned, faults, wakeups),
        ]
        self.following = Following(
            pool, settings, reader, membership, planned, faults, wakeups.following
        )

        # Looking after itself and the others.
        self.calendars = CalendarKeeper(
            pool, settings, calendars, membership, faults, wakeups.planner
        )
        self.maintenance = Maintenance(
            pool, settings, flow, membership, executor, announcer, faults, wakeups
        )
        self.retention = Retention(pool, settings, membership, faults)
        self._alerting = Alerting(
            dsn, settings, hooks.on_alert, membership, self._planning_works, faults
        )
        refusals = RefusalWatch(pool, settings, membership, completer, faults)
        vital = [*self.planning, self.following, claimer, completer, refusals, self.maintenance]
        self._health = HealthCheck(settings, flow, heartbeat, executor, announcer, vital, faults)

        self._always: list[Loop] = [completer, self.maintenance, self._health]
        self._scheduling: list[Loop] = [
            claimer,
            *self.planning,
            self.following,
            self._local,
            self.retention,
            Answerer(pool, reader, membership, faults, wakeups.answerer),
            Departures(pool, reader, membership, faults),
            Eraser(pool, settings, reader, membership, faults),
            Listener(dsn, wakeups, faults),
            SequenceWatch(pool, faults),
            Gauges(pool, membership, faults),
            ClockWatch(pool, settings, faults),
            Peers(pool, settings, membership, declared, faults),
            ZoneReview(pool, settings, membership, faults),
            self.calendars,
            refusals,
            *self._alerting.loops,
        ]

    @property
    def jobs(self) -> Mapping[str, Job]:
        return self.membership.jobs

    def health(self) -> Health:
        return self._health.health()

    async def open(self) -> None:
        await self._patiently(self._join)
        await self._patiently(self.membership.heartbeat.verify)
        for loop in (*self._always, self.claimer):
            loop.start()

    async def declare(self, jobs: Sequence[Job], *, start_loops: bool = True) -> None:
        """Schedule these jobs and no others. Tests that call step() leave the loops unstarted."""
        for job in jobs:
            isolation.require_support(job)
        self.executor.adopt_context()
        if any(job.tenancy == "per-tenant" and job.enabled for job in jobs):
            await self._patiently(self._directory.check)
        jobs = await self._patiently(partial(self.membership.stored, jobs))
        new = [job for job in jobs if job.name not in self.jobs]
        self._local.schedule(jobs)
        await self._patiently(lambda: self.membership.declare(jobs))
        if any(job.time_zone == TENANT for job in new):
            await self.executor.threads.run(_load_zones)
        for loop in self._scheduling if start_loops else ():
            loop.start()
            loop.wake()
        self.maintenance.wake()
        for job in new:
            if job.at_startup and job.enabled:
                self._local.in_background(job, "startup")

    async def run_here(
        self,
        job: Job,
        origin: Origin,
        tenant_id: str | None = None,
        chosen: Chosen = NOTHING_CHOSEN,
    ) -> JobRun:
        isolation.require_support(job)
        (job,) = await self.membership.stored([job])
        if job.name not in self.jobs:
            await self.membership.introduce(job)
        return await self._local.run(job, origin, tenant_id, chosen=chosen)

    async def settled(self, name: str) -> None:
        """Return when this process is running nothing of a job that it no longer declares."""
        async with self.claimer.claiming:
            pass
        while any(attempt.job._declared_name == name for attempt in self.executor.running):
            await asyncio.sleep(0.01)

    def hurry(self) -> None:
        """End the grace: a drain, under way or still to come, aborts the runs at once."""
        self._drain_until = 0
        self._announcer.give_up_in(0)

    async def drain(self) -> None:
        """Take no more work, let the runs end, and abort those that outlast the grace."""
        self._flow.enter(FlowState.STOPPED)
        self.executor.host.draining = True
        self._drain_until = min(self._drain_until, time.monotonic() + self._settings.shutdown_grace)
        await asyncio.gather(*(loop.stop() for loop in self._scheduling))
        running = self.executor.running
        if running:
            logger.info("Waiting for %d runs to end.", len(running))
        while running and time.monotonic() < self._drain_until:
            await asyncio.sleep(0.01)
        while running:
            for attempt in list(running):
                self.executor.abort(attempt, SHUTDOWN)
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        """Record what has ended, hand back what has not started, and leave."""
        try:
            if self.membership.id:
                await self.completer.flush(2 if self.completer.failure else 10)
                await self.maintenance.stop()  # its last statement may leave rows to announce
                await self._announcer.flush(max(2, self._drain_until - time.monotonic()))
                await asyncio.gather(*(loop.stop(0.2) for loop in self._always + self._scheduling))
                await self._leave()
        finally:
            for attempt in self.completer.held():
                if attempt.waiter is not None and not attempt.waiter.done():
                    attempt.waiter.set_exception(JobAborted("It ended, but was not recorded."))
            self._local.abandon()
            self.membership.heartbeat.stop()
            self._announcer.journal.flush()
            self.executor.threads.close()
            self._alerting.close()
            self._fence.close()
            self.pool.close()

    def _planning_works(self) -> bool:
        has_failed = any(loop.failure for loop in self.planning)
        return self.membership.heartbeat.holds_lease and not has_failed

    def _planned(self, written: Written) -> None:
        if written.planned:
            self.claimer.wake()
        if written.pages:
            self._wakeups.lister()
            self._wakeups.pager()
        if written.waits:
            self._wakeups.following()
        self._announcer.never_started(written.runs)

    def _ended(self, attempt: Attempt) -> None:
        self.completer.add(attempt)
        self._local.attempt_ended(attempt)
        if self._local.any_waits:
            self.claimer.ahead.rest()  # or what is claimed ahead would take every slot
        self.claimer.slot_freed(attempt)

    async def _join(self) -> None:
        if self._settings.migrate:
            await self.executor.threads.run(migrate, self.dsn)
        async with self.pool.transaction() as connection:
            await connection.run(check_database())
            now = (await connection.fetch(sql("connection/read_clock")()))[0]["now"]
            self.claimer.set_clock(now)
        if self._settings.archive is not None:  # before its jobs' retention is in force
            await choose_archive(self.pool, self._settings.archive)
        await self.calendars.store(now)
        await self.membership.join()

    async def _patiently(self, work: Callable[[], Awaitable[_Result]]) -> _Result:
        give_up = time.monotonic() + self._settings.start_timeout
        was_blocked = False
        while True:
            try:
                if was_blocked:
                    await self.pool.fetch(end_stuck_sessions())
                return await work()
            except DatabaseError as error:
                was_blocked = getattr(error, "sqlstate", "") == LOCK_TIMEOUT
                if not (was_blocked or is_outage(error)) or time.monotonic() >= give_up:
                    raise
                self._faults.report("Starting", error)
                await asyncio.sleep(0.25)

    async def _leave(self) -> None:
        if unwritten := len(self.completer.held()):
            logger.warning(
                "%d runs were not recorded. Another worker will recover them.", unwritten
            )
        with suppress(DatabaseError, TimeoutError):  # its lease will run out instead
            async with asyncio.timeout(2):
                await self.claimer.reconcile()
                await self.membership.leave()


def _load_zones() -> None:
    """Reading them all would otherwise hold up the event loop at the first instant."""
    for zone in all_zones():
        zone_info(zone)
