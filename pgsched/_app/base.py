"""What the schedulers share: declaring jobs, and the order of starting and stopping."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any, Self, TypeVar, Unpack

from pgsched._app.classes import find_classes
from pgsched._app.injection import Injector
from pgsched._app.late_jobs import LateJobs
from pgsched._app.options import SchedulerOptions
from pgsched._app.port import Engine, JobScheduler
from pgsched._app.registry import Registry
from pgsched._app.services import BackgroundServiceManager, ServiceHost
from pgsched._app.shared import Shared
from pgsched._execution.execution import current_execution
from pgsched._execution.hooks import HOOKS, Hooks
from pgsched._model.following import Link, check_chain
from pgsched._model.handler import Handler, signature_of
from pgsched._model.job import Job, JobOptions, check_name
from pgsched._model.manual_runs import Chosen
from pgsched._model.policy import wording_of
from pgsched._model.records import JobRun, JobStatus
from pgsched._model.settings import SETTINGS, Settings
from pgsched._planning.calendars import read_declared
from pgsched._values.errors import DeclarationError, UnknownJobError
from pgsched._values.readers import refuse_unknown
from pgsched._values.text import read_id

_Handler = TypeVar("_Handler", bound=Handler)
_Result = TypeVar("_Result")

logger = logging.getLogger("pgsched")


class BaseScheduler:
    """Everything but the engine, which a subclass makes: a worker, or its like in memory."""

    def __init__(self, **options: Unpack[SchedulerOptions]) -> None:
        try:
            refuse_unknown(
                list(options), [*SchedulerOptions.__annotations__, "tenants", "url", "password"]
            )
        except DeclarationError as error:
            raise error.about("Scheduler") from None
        given: dict[str, Any] = dict(options)
        self._options = given
        numbers = {name: value for name, value in given.items() if name in SETTINGS}
        self._settings = Settings().updated(numbers).with_environment(os.environ)
        self._hooks = Hooks.of(**{name: given.get(name) for name in HOOKS})
        provide = given.get("provide")
        injector = Injector({} if provide is None else provide, given.get("resolve"))
        self._registry = Registry(
            given.get("settings") or {}, injector, read_declared(given.get("calendars"))
        )
        self._only: Sequence[str] = ()
        self._inherited: list[dict[str, Any]] = []
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._engine: Engine | None = None  # while it is scheduling
        self._started: AsyncExitStack | None = None
        self._loop: asyncio.AbstractEventLoop | None = None  # of the engine, while one is open
        self._start_stop_lock = asyncio.Lock()
        self._start_stop_calls = 0  # that hold that lock, or wait for it
        self._declaring = asyncio.Lock()
        self._late_jobs: LateJobs | None = None  # while it is scheduling
        self._lifespan = Shared(self._opened_lifespan)
        self._engines = Shared(self._opened_engine)
        self.services = BackgroundServiceManager(
            ServiceHost(
                registry=self._registry,
                build_job=self._job,
                is_selected=self._selected,
                engine=lambda: self._engine,
                declare_jobs=self._declare,
            )
        )

    def _new_engine(self) -> Engine:
        raise NotImplementedError

    def job(self, name: str, **options: Unpack[JobOptions]) -> Callable[[_Handler], _Handler]:
        """Declare the decorated function as a job, and return it unchanged."""
        check_name(name)

        def declare(handler: _Handler) -> _Handler:
            self.register(Job(name, handler, **options))
            return handler

        return declare

    def register(self, job: Job | type) -> None:
        """Add a job, a ``@scheduled`` class or a ``BackgroundService``.

        It may be called from any thread. A running scheduler schedules the job a moment later.
        """
        self._notice_fork()
        name = self._registry.add(job)
        if (late_jobs := self._late_jobs) is not None:
            late_jobs.add(name)

    def discover(self, package: str | ModuleType) -> None:
        """Import a package's modules, and add their public ``@scheduled`` classes and services."""
        for cls in find_classes(package):
            if cls not in list(self._registry.declared.values()):
                self.register(cls)

    async def start(self) -> None:
        """Start scheduling, unless it has started."""
        async with self._starting_or_stopping():
            if self._started is not None:
                return
            self._registry.refuse_stale()
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(self._lifespan.use())
                if self._settings.run_jobs:
                    self._build_selected()
                    self._declaring = asyncio.Lock()
                    self._engine = await stack.enter_async_context(self._engines.use())
                    self._late_jobs = LateJobs(self._schedule_late_job)
                    stack.push_async_callback(self._stop_scheduling, self._engine, self._late_jobs)
                    await self.services.start_all()
                self._started = stack.pop_all()

    async def stop(self) -> None:
        """Take no more work, let the runs in flight end, and stop the services."""
        await self._on_own_loop(self._stop())

    async def _stop(self) -> None:
        async with self._starting_or_stopping():
            started, self._started = self._started, None
            if started is not None:
                await asyncio.shield(started.aclose())

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def run_now(
        self,
        name: str,
        *,
        tenant_id: str | None = None,
        args: Any = None,
        scheduled_at: datetime | None = None,
    ) -> JobRun:
        """Run a job once in this process, and give its run, whatever the outcome.

        ``args`` become ``execution.args``. ``scheduled_at`` is a past instant to run it for.
        """
        self._notice_fork()
        name = self._registry.require(name)
        tenant = None if tenant_id is None else read_id(tenant_id, "tenant_id")
        return await self._on_own_loop(self._run_now(name, tenant, args, scheduled_at))

    async def _run_now(
        self, name: str, tenant_id: str | None, args: object, scheduled_at: datetime | None
    ) -> JobRun:
        async with self._engines.use() as engine:
            job = self.services._job(name)
            chosen = Chosen.read(job, args, scheduled_at)
            return await engine.run_here(job, "manual", tenant_id, chosen)

    async def _on_own_loop(self, call: Coroutine[Any, Any, _Result]) -> _Result:
        """Make a call on the engine's event loop, though the caller may be on another thread's."""
        self._notice_fork()
        loop = self._loop
        # A loop that only serves somebody else's run_now could close under this call.
        will_last = self._started is not None or current_execution() is not None
        if will_last and loop and loop.is_running() and loop is not asyncio.get_running_loop():
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, loop))
        return await call

    @asynccontextmanager
    async def _starting_or_stopping(self) -> AsyncIterator[None]:
        """One call of start() or stop() goes on at a time."""
        self._notice_fork()
        self._start_stop_calls += 1
        try:
            async with self._start_stop_lock:
                yield
        finally:
            self._start_stop_calls -= 1
            if not self._start_stop_calls:  # a lock keeps to one loop, and the next may be another
                self._start_stop_lock = asyncio.Lock()

    def _notice_fork(self) -> None:
        """In a forked child, start again from nothing.

        The parent's state is kept, because freeing it would close sockets that the parent uses.
        """
        if self._pid != os.getpid():
            self._inherited.append(dict(vars(self)))
            self._reset()

    @asynccontextmanager
    async def _opened_lifespan(self) -> AsyncIterator[None]:
        lifespan = self._options.get("lifespan")
        async with AsyncExitStack() as stack:
            if lifespan is not None:
                stack.callback(self._registry.forget_instances)
                # What @asynccontextmanager makes is callable too, as a decorator.
                if isinstance(lifespan, type) or not hasattr(lifespan, "__aenter__"):
                    takes_scheduler = signature_of(lifespan).parameters
                    lifespan = lifespan(self) if takes_scheduler else lifespan()
                opened = await stack.enter_async_context(lifespan)
                self._registry.injector.from_lifespan = (
                    opened if isinstance(opened, Mapping) else {}
                )
            yield

    @asynccontextmanager
    async def _opened_engine(self) -> AsyncIterator[Engine]:
        async with self._lifespan.use():
            engine = self._new_engine()
            self._loop = asyncio.get_running_loop()
            try:
                await engine.open()
                yield engine
            finally:
                await engine.drain()
                await engine.close()
                self._loop = None

    async def _stop_scheduling(self, engine: Engine, late_jobs: LateJobs) -> None:
        self._engine = self._late_jobs = None
        late_jobs.close()
        await engine.drain()
        await self.services._finish()

    def _job(self, name: str) -> Job:
        own = {BackgroundServiceManager: self.services, JobScheduler: self, type(self): self}
        return self._registry.job(name, own)

    def _selected(self, name: str) -> bool:
        return not self._only or any(self._matches(name, glob) for glob in self._only)

    def _matches(self, name: str, glob: str) -> bool:
        return any(fnmatchcase(each, glob) for each in self._registry.names_of(name))

    def _build_selected(self) -> None:
        names = list(self._registry.declared)
        for glob in self._only:
            if not any(self._matches(name, glob) for name in names):
                raise UnknownJobError(f'--only "{glob}" matches no job. Try one like "billing.*".')
        for name in filter(self._selected, names):
            self._job(name)

    async def _declare(self) -> None:
        async with self._declaring:
            if self._engine is not None:
                names = filter(self._selected, list(self._registry.declared))
                services = self.services
                jobs = [services._job(n) for n in names if services._should_declare(n)]
                engine = self._engine
                await self._check_followers(jobs)
                await engine.declare(jobs)

    async def _check_followers(self, jobs: Sequence[Job]) -> None:
        if followers := [job.name for job in jobs if job.after]:
            links = self._registry.links()
            if any(link.after and link.after not in links for link in links.values()):
                links = await self._links_of_other_applications() | links
            for name in followers:
                check_chain(name, links)

    async def _links_of_other_applications(self) -> dict[str, Link]:
        return {}

    async def _schedule_late_job(self, name: str) -> None:
        try:
            if self.services._is_service(name) and self.services._should_start(name):
                await self.services.start(name)
            else:
                await self._declare()
        except Exception as error:
            logger.error("%s was registered after start(), and is not scheduled: %s", name, error)

    def _status_in_code(self, name: str) -> JobStatus:
        job = self._registry.outline(name)
        schedule, in_words = wording_of(job)
        return JobStatus(
            job=name,
            schedule=schedule,
            in_words=in_words,
            enabled=job.enabled,
            per_tenant=job.tenancy == "per-tenant",
        )
