"""What the schedulers share: declaring jobs, and the order of starting and stopping."""

import asyncio
import inspect
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any, Self, TypeVar, Unpack

from pgsched._app.classes import find_classes
from pgsched._app.injection import Injector
from pgsched._app.options import SchedulerOptions
from pgsched._app.port import Engine, JobScheduler
from pgsched._app.registry import Registry
from pgsched._app.services import BackgroundServiceManager
from pgsched._app.shared import Shared
from pgsched._calendar.words import describe
from pgsched._execution.hooks import Hooks
from pgsched._model.handler import Handler
from pgsched._model.job import Job, JobOptions, check_name
from pgsched._model.policy import expression
from pgsched._model.records import JobRun, JobStatus
from pgsched._model.settings import SETTINGS, Settings
from pgsched._values.errors import DeclarationError, UnknownJobError
from pgsched._values.readers import refuse_unknown
from pgsched._values.text import read_id

_Handler = TypeVar("_Handler", bound=Handler)

logger = logging.getLogger("pgsched")


class BaseScheduler:
    def __init__(self, **options: Unpack[SchedulerOptions]) -> None:
        try:
            refuse_unknown(list(options), [*SchedulerOptions.__annotations__, "tenants", "url"])
        except DeclarationError as error:
            raise error.about("Scheduler") from None
        given: dict[str, Any] = dict(options)
        self._options = given
        numbers = {name: value for name, value in given.items() if name in SETTINGS}
        self._settings = Settings().updated(numbers).with_environment(os.environ)
        self._hooks = Hooks.of(**{n: given.get(n) for n in ("around_run", "on_run", "on_error")})
        provide = given.get("provide")
        injector = Injector({} if provide is None else provide, given.get("resolve"))
        self._registry = Registry(given.get("settings") or {}, injector)
        self._only: Sequence[str] = ()
        self._inherited: list[dict[str, Any]] = []
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._engine: Engine | None = None  # while it is scheduling
        self._started: AsyncExitStack | None = None
        self._turn: asyncio.Lock | None = None
        self._declaring = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._lifespan = Shared(self._live)
        self._engines = Shared(self._opened_engine)
        self.services = BackgroundServiceManager(self)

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
        """Add a job, a ``@scheduled`` class or a ``BackgroundService``."""
        name = self._registry.add(job)
        if self._engine is not None:
            task = asyncio.create_task(self._admit(name))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def discover(self, package: str | ModuleType) -> None:
        """Import a package's modules, and add their public ``@scheduled`` classes and services."""
        for cls in find_classes(package):
            if cls not in self._registry.declared.values():
                self.register(cls)

    async def start(self) -> None:
        """Start scheduling, unless it has started."""
        async with self._my_turn():
            if self._started is not None:
                return
            self._registry.refuse_stale()
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(self._lifespan.use())
                if self._settings.run_jobs:
                    self._build_selected()
                    self._declaring = asyncio.Lock()
                    self._engine = await stack.enter_async_context(self._engines.use())
                    stack.push_async_callback(self._wind_down, self._engine)
                    await self.services.start_all()
                self._started = stack.pop_all()

    async def stop(self) -> None:
        """Take no more work, let the runs in flight end, and stop the services."""
        async with self._my_turn():
            started, self._started = self._started, None
            if started is not None:
                await asyncio.shield(started.aclose())

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def run_now(self, name: str, *, tenant_id: str | None = None) -> JobRun:
        """Run a job once in this process, and give its run, whatever the outcome."""
        self._notice_fork()
        self._registry.require(name)
        tenant = None if tenant_id is None else read_id(tenant_id, "tenant_id")
        async with self._engines.use() as engine:
            return await engine.run_here(self.services._job(name), "manual", tenant)

    @asynccontextmanager
    async def _my_turn(self) -> AsyncIterator[None]:
        self._notice_fork()
        turn = self._turn = self._turn or asyncio.Lock()
        async with turn:
            yield
        if self._started is None and not turn._waiters:  # the next start may be on another loop
            self._turn = None

    def _notice_fork(self) -> None:
        """A child starts afresh. The old state is kept, as collecting it closes shared sockets."""
        if self._pid != os.getpid():
            self._inherited.append(dict(vars(self)))
            self._reset()

    @asynccontextmanager
    async def _live(self) -> AsyncIterator[None]:
        lifespan = self._options.get("lifespan")
        async with AsyncExitStack() as stack:
            if lifespan is not None:
                stack.callback(self._registry.forget_instances)
                # What @asynccontextmanager makes is callable too, as a decorator.
                if isinstance(lifespan, type) or not hasattr(lifespan, "__aenter__"):
                    takes_scheduler = inspect.signature(lifespan).parameters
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
            try:
                await engine.open()
                yield engine
            finally:
                await engine.drain()
                await engine.close()

    async def _wind_down(self, engine: Engine) -> None:
        self._engine = None
        for task in self._tasks:
            task.cancel()
        await engine.drain()
        await self.services._finish()

    def _job(self, name: str) -> Job:
        own = {BackgroundServiceManager: self.services, JobScheduler: self, type(self): self}
        return self._registry.job(name, own)

    def _selected(self, name: str) -> bool:
        return not self._only or any(fnmatchcase(name, glob) for glob in self._only)

    def _build_selected(self) -> None:
        names = self._registry.declared
        for glob in self._only:
            if not any(fnmatchcase(name, glob) for name in names):
                raise UnknownJobError(f'--only "{glob}" matches no job. Try one like "billing.*".')
        for name in filter(self._selected, names):
            self._job(name)

    async def _declare(self) -> None:
        async with self._declaring:
            if self._engine is not None:
                names = filter(self._selected, list(self._registry.declared))
                services = self.services
                await self._engine.declare(
                    [services._job(n) for n in names if services._scheduled(n)]
                )

    async def _withdraw(self, name: str) -> None:
        if (engine := self._engine) is not None:
            await self._declare()
            await engine.settled(name)

    async def _admit(self, name: str) -> None:
        try:
            if self.services._is_service(name) and self.services._wanted(name):
                await self.services.start(name)
            else:
                await self._declare()
        except Exception as error:
            logger.error("%s was registered after start(), and is not scheduled: %s", name, error)

    def _status_in_code(self, name: str) -> JobStatus:
        job = self._registry.outline(name)
        return JobStatus(
            job=name,
            schedule=expression(job._timing) if job._timing else None,
            in_words=describe(job._timing) if job._timing else None,
            enabled=job.enabled,
            per_tenant=job.tenancy == "per-tenant",
        )
