"""The scheduler that a test drives."""

import asyncio
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from datetime import datetime
from typing import Any, Self, Unpack

from pgsched._alerting.problems import Problem
from pgsched._app.base import BaseScheduler
from pgsched._app.options import SchedulerOptions
from pgsched._app.scheduler import Scheduler
from pgsched._execution.execution import current_execution
from pgsched._model.audit import AuditEntry, LogLine
from pgsched._model.periods import check_whom_to_reopen, read_period
from pgsched._model.records import JobRun, JobStatus
from pgsched._planning.directory import TenantTable
from pgsched._values.attribution import attribution
from pgsched._values.durations import Duration, parse_duration
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import read_id
from pgsched.testing._alerts import MemoryAlerts
from pgsched.testing._client import MemoryClient
from pgsched.testing._clock import FixedClock
from pgsched.testing._directory import Tenants
from pgsched.testing._engine import MemoryEngine
from pgsched.testing._followers import Followers
from pgsched.testing._lanes import Lanes
from pgsched.testing._memory import InMemoryLock
from pgsched.testing._names import StoredJobs
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._planner import Planner
from pgsched.testing._problems import problems_of
from pgsched.testing._requests import Requests
from pgsched.testing._settling import REAL_PAUSE, Settler
from pgsched.testing._status import failing_of, late_tenants, reopened_of, status_of


class ManualJobScheduler(BaseScheduler):
    """A ``JobScheduler`` in memory, whose time passes only in ``advance``. ``runs`` is its history.

    Schedulers that share a ``lock`` act as workers side by side. To restart one, give its
    ``checkpoints`` and its ``lock`` to a new scheduler. ``patience`` is how long, in real time, a
    handler may work before the clock moves on without it. ``client`` pauses, resumes, cancels,
    triggers, backfills and re-runs its jobs.
    """

    def __init__(
        self,
        *,
        clock: FixedClock | None = None,
        lock: InMemoryLock | None = None,
        tenants: Tenants | None = None,
        checkpoints: MutableMapping[str, datetime] | None = None,
        patience: Duration = 1,
        **options: Unpack[SchedulerOptions],
    ) -> None:
        super().__init__(**options)
        self.clock = clock or FixedClock()
        self.lock = lock or InMemoryLock()
        self.tenants: Tenants = list(tenants) if isinstance(tenants, Iterator) else tenants or []
        if isinstance(tenants, list):
            self.tenants = tenants  # even an empty one, which the test may yet fill
        self.checkpoints = {} if checkpoints is None else checkpoints
        self.runs: list[JobRun] = []
        self._latest_engine: MemoryEngine | None = None  # which may have closed
        self._patience = parse_duration(patience, "patience").total_seconds()
        self._alerts = MemoryAlerts(
            self._hooks.on_alert,
            self.clock,
            self._settings.dashboard_url,
            lambda: self.runs,
            self._find_problems,
        )
        self._jobs = StoredJobs(self._registry, self.lock._state)
        self.client = MemoryClient(
            self._jobs,
            self.clock,
            self.lock._state.pauses,
            self.lock._state.audit,
            lambda: self._engine,
            self._take_effect,
        )

    @classmethod
    def from_scheduler(cls, scheduler: Scheduler, **options: Any) -> Self:
        """The production scheduler's jobs, settings and hooks. ``provide`` adds to its own."""
        provide = ChainMap(options.get("provide") or {}, scheduler._registry.injector.provide)  # type: ignore[arg-type]
        if not isinstance(scheduler._directory, TenantTable):
            options.setdefault("tenants", scheduler._directory)
        manual = cls(**{**scheduler._options, "run_jobs": True, **options, "provide": provide})
        for declared in scheduler._registry.declared.values():
            manual.register(declared)
        return manual

    async def declare(self, *, on: Any = None) -> None:
        """As ``Scheduler.declare``. Here every registered job is known already."""
        self.declare_sync()

    def declare_sync(self, *, on: Any = None) -> None:
        """``declare`` for code that is not asynchronous."""
        self._registry.refuse_stale()

    def _new_engine(self) -> MemoryEngine:
        clock, settings = self.clock, self._settings

        def tenants() -> Tenants:  # a test may replace them at any time
            return self.tenants

        lanes = Lanes(clock, settings, self._hooks, lambda: self.runs, self.lock._state)
        shared, calendars = self.lock._state, self._registry.calendars
        followers = Followers(lanes, clock, shared, tenants, calendars, self._jobs.outline)
        planner = Planner(
            lanes, settings, self.lock, self.checkpoints, tenants, calendars, followers
        )
        requests = Requests(lanes, followers, shared.outcomes, clock, settings, tenants, calendars)
        settler = Settler(lanes.executor, lanes.timers, self._patience, lanes.history.is_announcing)
        self._latest_engine = MemoryEngine(
            clock,
            settings,
            tenants,
            planner,
            lanes,
            settler,
            followers,
            requests,
            self._jobs.stored,
        )
        self._latest_engine.after_runs = self._alerts.look_if_changed
        return self._latest_engine

    async def start(self) -> None:
        """Start, and run what is due: ``at_startup`` jobs, and what a restart has missed."""
        await super().start()
        await self.advance(0)

    async def advance(self, duration: Duration) -> None:
        """Let that much time pass, firing each instant, timeout and retry at its own moment."""
        await self.advance_to(self.clock.now() + parse_duration(duration, "duration"))

    async def advance_to(self, instant: datetime) -> None:
        """Like ``advance``, up to and including that instant."""
        if instant.tzinfo is None or instant < self.clock.now():
            raise InvalidRequestError(f"advance_to needs an aware time from {self.clock.now()} on.")
        if self._late_jobs is not None:
            await self._late_jobs.wait()
        engine = self._engine
        if not isinstance(engine, MemoryEngine):
            self.clock.set(instant)
            return
        await self._settle_services(engine)
        await engine.advance_to(instant)
        await self._settle_services(engine)
        await self._alerts.look()

    async def jump(self, duration: Duration) -> None:
        """Move the clock at once, as if no worker had been running, and then deal with it."""
        self.clock.advance(duration)
        await self.advance(0)

    async def reopen(
        self,
        job: str,
        period: str,
        *,
        tenant_id: str | None = None,
        everyone: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """What ``Client.reopen`` does: let a ``once_per`` period that is done run again."""
        who = attribution(by, reason)
        stored = self._jobs.outline(job)
        period = read_period(job, stored.once_per, period)
        check_whom_to_reopen(tenant_id, everyone)
        tenant_id = None if tenant_id is None else read_id(tenant_id, "tenant_id")
        for live in self._unfinished(stored.name):
            if live.period == period and tenant_id in (None, live.tenant_id):
                raise InvalidRequestError(
                    f'Job "{job}": {period} cannot be reopened while its occurrence {live.id} is '
                    "waiting or running. Wait for that to end."
                )
        shared = self.lock._state
        count = shared.reopen(stored.name, period, tenant_id, self.clock.now())
        shared.audit.add(
            self.clock.now(),
            "reopen",
            stored._declared_name,
            tenant_id,
            who,
            period=period,
            count=count,
        )
        return count

    @property
    def audit(self) -> list[AuditEntry]:
        """What ``pgsched.audit`` would hold, oldest first, but for changes of definitions."""
        return self.lock._state.audit.entries(self.clock.now())

    @property
    def run_logs(self) -> list[LogLine]:
        """What ``pgsched.run_logs`` would hold of this scheduler's ``runs``."""
        own = set(map(id, self.runs))
        return [line for run, lines in self.lock._state.logs if id(run) in own for line in lines]

    async def erase_tenant(
        self, tenant_id: str, *, on: Any = None, by: str | None = None, reason: str | None = None
    ) -> int:
        """``client.erase_tenant``, as ``Scheduler`` has it. It ignores ``on``."""
        return await self.client.erase_tenant(tenant_id, by=by, reason=reason)

    async def describe(self) -> list[JobStatus]:
        """What ``pgsched.job_status`` would say of each job, from this scheduler's ``runs``."""
        return [await self._status(name) for name in sorted(self._registry.declared)]

    async def _take_effect(self) -> None:
        """Act on a call of ``client``. A handler or a hook cannot wait for what follows."""
        engine = self._engine
        if not isinstance(engine, MemoryEngine):
            return
        is_inside = current_execution() is not None or engine.lanes.history.is_inside_hook()
        if not (is_inside or engine.is_advancing):
            await self.advance(0)
        else:
            await self._on_own_loop(engine.planner.plan(self.clock.now(), only_due=False))

    async def _settle_services(self, engine: MemoryEngine) -> None:
        """Let each service with no schedule run and stop, unless its run is waiting for time."""
        for name, life in list(self.services._single_runs.items()):
            while not life.done():
                await asyncio.sleep(REAL_PAUSE)
                await engine.settle()
                if any(engine.lanes.unfinished(self._jobs.outline(name).name)):
                    break

    def _unfinished(self, name: str) -> list[Occurrence]:
        engine = self._latest_engine
        left = [each for each in self.lock._state.unfinished if each.job.name == name]
        waiting = [wait.occurrence for wait in self.lock._state.waits.of(name)]
        return [*left, *waiting, *(engine.lanes.unfinished(name) if engine else ())]

    def _runs_of(self, first_name: str) -> list[JobRun]:
        names = self.lock._state.names
        return [run for run in self.runs if names.first_name(run.job) == first_name]

    async def _find_problems(self) -> list[Problem]:
        problems: list[Problem] = []
        shared, now = self.lock._state, self.clock.now()
        for status in (each for each in await self.describe() if each.enabled):
            job = self._jobs.outline(status.job)
            runs = self._runs_of(job.name)
            problems += problems_of(
                status,
                runs=runs,
                failing=await failing_of(job, runs, self.tenants),
                late=late_tenants(job, runs, self._unfinished(job.name), now),
                paused=shared.pauses.paused(job.name, now),
                reopened=reopened_of(job, shared, now),
                now=now,
            )
        return problems

    async def _status(self, in_code: str) -> JobStatus:
        engine, job = self._latest_engine, self._jobs.outline(in_code)
        name = job.name
        return await status_of(
            self._status_in_code(in_code),
            job,
            runs=self._runs_of(name),
            unfinished=self._unfinished(name),
            schedule=engine.planner.schedules.get(name) if engine else None,
            is_declared=engine is not None and engine is self._engine and name in engine.jobs,
            tenants=self.tenants,
            pauses=self.lock._state.pauses,
            reopened=reopened_of(job, self.lock._state, self.clock.now()),
            now=self.clock.now(),
        )
