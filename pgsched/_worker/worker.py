"""A worker: its loops, and the order in which they start and stop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime

from pgsched._calendar.zones import TENANT, all_zones, zone_info
from pgsched._db.dsn import Dsn
from pgsched._db.failures import StatementError, is_outage
from pgsched._db.pool import Pool
from pgsched._db.schema import check_schema, migrate
from pgsched._db.statements import sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import Host
from pgsched._execution.executor import Executor
from pgsched._execution.fence import DatabaseFence
from pgsched._execution.hooks import Hooks
from pgsched._execution.journal import Journal
from pgsched._execution.signal import SHUTDOWN
from pgsched._model.job import Job
from pgsched._model.policy import Definition
from pgsched._model.records import JobRun
from pgsched._model.settings import Settings
from pgsched._planning.directory import Directory, Listing, TenantTable, describe_directory
from pgsched._planning.lanes import Written
from pgsched._values.errors import ConfigurationError, DatabaseError, JobAborted, PgschedError
from pgsched._worker.announcer import Announcer
from pgsched._worker.claimer import Claimer
from pgsched._worker.completer import Completer
from pgsched._worker.fan_out import FanOut
from pgsched._worker.housekeeping import Gauges, Retention
from pgsched._worker.listener import Listener
from pgsched._worker.local import LocalRuns
from pgsched._worker.loop import FaultLog, Loop
from pgsched._worker.maintenance import Maintenance
from pgsched._worker.membership import Membership
from pgsched._worker.planner import Planner
from pgsched._worker.pulse import Pulse

_LOCK_TIMEOUT = "55P03"

logger = logging.getLogger("pgsched")


class Worker:
    """Until it is given jobs to declare, it runs only what run_here asks of it."""

    def __init__(self, dsn: Dsn, settings: Settings, directory: Directory, hooks: Hooks) -> None:
        self._loop = asyncio.get_running_loop()
        self.dsn, self.settings, self.directory, self.hooks = dsn, settings, directory, hooks
        self.jobs: dict[str, Job] = {}
        self.local_jobs: list[Job] = []
        self.has_limits = False  # some job has a concurrency
        self.fatal: PgschedError | None = None
        self.hurried = False  # the drain is to be skipped
        self.pool = Pool(dsn, settings.pool_size, "pgsched")
        self.faults, self.journal, self.announcer = FaultLog(), Journal(), Announcer(self)
        self._fence = DatabaseFence(dsn)
        self.host = Host(self._fence, self._loop)
        self.executor = Executor(
            self.host, self._loop, settings.abort_grace, hooks.around_run, self._ended
        )
        self.membership = Membership(self)
        self.planner, self.claimer, self.completer = Planner(self), Claimer(self), Completer(self)
        # A second one, where the pool has room, lets small fan-outs pass a large one.
        self.fan_outs = [FanOut(self) for _ in range(2 if settings.pool_size > 3 else 1)]
        self.reading_directory = asyncio.Lock()
        self.maintenance, self.local, self.pulse = Maintenance(self), LocalRuns(self), Pulse(self)
        self.retention = Retention(self)
        self.vital_loops: list[Loop] = [self.planner, *self.fan_outs, self.claimer]
        self.vital_loops += [self.completer, self.maintenance]
        self._always: list[Loop] = [self.completer, self.maintenance, self.pulse]
        self._scheduling: list[Loop] = [self.claimer, self.planner, *self.fan_outs, self.local]
        self._scheduling += [Listener(self), self.retention, Gauges(self)]

    @property
    def manifest(self) -> str:
        return self.membership.manifest

    async def open(self) -> None:
        await self._patiently(self._join)
        for loop in (*self._always, self.claimer):
            loop.start()

    async def declare(self, jobs: Sequence[Job], *, start_loops: bool = True) -> None:
        """Schedule these jobs and no others. Tests that call step() leave the loops unstarted."""
        directory = describe_directory(self.directory)
        definitions = {job.name: Definition.of(job, self.settings, directory) for job in jobs}
        if any(job.tenancy == "per-tenant" and job.enabled for job in jobs):
            await self._patiently(self._probe_directory)
        new = [job for job in jobs if job.name not in self.jobs]
        self.jobs = {job.name: job for job in jobs}
        self.local_jobs = [j for j in jobs if not j.single_instance and j._timing and j.enabled]
        self.has_limits = any(job.concurrency for job in jobs)
        await self._patiently(lambda: self.membership.declare(definitions))
        if any(job.time_zone == TENANT for job in new):
            await self.executor.threads.run(_load_zones)
        for loop in self._scheduling if start_loops else ():
            loop.start()
            loop.wake()
        self.maintenance.wake()
        for job in new:
            if job.at_startup and job.enabled:
                self.local.in_background(job, "startup")

    async def run_here(self, job: Job, origin: str, tenant_id: str | None = None) -> JobRun:
        if job.name not in self.jobs:
            definition = Definition.of(job, self.settings, describe_directory(self.directory))
            await self.pool.fetch(
                sql("membership/introduce_job")(job=job.name, definition=definition.json)
            )
        return await self.local.run(job, origin, tenant_id)

    async def settled(self, name: str) -> None:
        """Return when this process is running nothing of a job that it no longer declares."""
        async with self.claimer.claiming:
            pass
        while any(attempt.job.name == name for attempt in self.executor.running):
            await asyncio.sleep(0.01)

    async def drain(self) -> None:
        """Take no more work, let the runs end, and abort those that outlast the grace."""
        self.host.draining = True
        give_up = time.monotonic() + self.settings.shutdown_grace
        await asyncio.gather(*(loop.stop() for loop in self._scheduling))
        running = self.executor.running
        if running:
            logger.info("Waiting for %d runs to end.", len(running))
        while running and time.monotonic() < give_up and not self.hurried:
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
                await self.announcer.flush(2)
                await asyncio.gather(*(loop.stop(0.2) for loop in self._always + self._scheduling))
                await self._leave()
        finally:
            for attempt in self.completer.held():
                if attempt.waiter is not None and not attempt.waiter.done():
                    attempt.waiter.set_exception(JobAborted("It ended, but was not recorded."))
            self.local.abandon()
            self.membership.stop_beating()
            self.journal.flush()
            self.executor.threads.close()
            self._fence.close()
            self.pool.close()

    def planned(self, written: Written) -> None:
        if written.planned:
            self.claimer.wake()
        self.announcer.never_started(written.runs)

    def set_clock(self, database_now: datetime) -> None:
        self.executor.clock_offset = database_now.timestamp() - self._loop.time()

    def give_up(self, error: PgschedError) -> None:
        if self.fatal is None:
            self.fatal = error
            logger.error("This worker takes no more work. %s", error)

    def _ended(self, attempt: Attempt) -> None:
        self.completer.add(attempt)
        if self.claimer.hungry:
            self.claimer.wake()

    async def _join(self) -> None:
        if self.settings.migrate:
            await self.executor.threads.run(migrate, self.dsn)
        async with self.pool.transaction() as connection:
            await connection.run(check_schema())
            self.set_clock((await connection.fetch(sql("connection/read_clock")()))[0]["now"])
        await self.membership.join()

    async def _probe_directory(self) -> None:
        if not isinstance(self.directory, TenantTable):
            return
        probe = Listing.of_table(self.directory).inside(sql("directory/probe_directory"))
        try:
            async with self.pool.transaction() as connection:
                await connection.fetch(probe(local=True))
        except StatementError as error:
            if error.sqlstate != _LOCK_TIMEOUT:
                raise ConfigurationError(
                    f'Cannot read the tenant table "{self.directory.table}". {error} '
                    "Create it, or correct TenantTable(...)."
                ) from None

    async def _patiently(self, work: Callable[[], Awaitable[None]]) -> None:
        give_up = time.monotonic() + self.settings.start_timeout
        while True:
            try:
                return await work()
            except DatabaseError as error:
                passing = is_outage(error) or getattr(error, "sqlstate", "") == _LOCK_TIMEOUT
                if not passing or time.monotonic() >= give_up:
                    raise
                self.faults.report("Starting", error)
                await asyncio.sleep(0.25)
                if not is_outage(error):
                    await self.pool.fetch(sql("membership/end_stuck_sessions")())

    async def _leave(self) -> None:
        if unwritten := len(self.completer.held()):
            logger.warning(
                "%d runs were not recorded. Another worker will recover them.", unwritten
            )
        with suppress(DatabaseError, TimeoutError):  # its lease will run out instead
            async with asyncio.timeout(2):
                await self.claimer.reconcile()
                await self.pool.fetch(sql("membership/remove_worker")(worker=self.membership.id))


def _load_zones() -> None:
    """Reading them all would otherwise hold up the event loop at the first instant."""
    for zone in all_zones():
        zone_info(zone)
