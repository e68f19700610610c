"""Starting and stopping the background services of this process."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from pgsched._app.classes import BackgroundService, is_service
from pgsched._app.port import Engine
from pgsched._app.registry import Registry
from pgsched._app.service_handler import call_method, with_start_and_stop
from pgsched._execution.execution import CURRENT, current_execution
from pgsched._model.job import Job, overridden
from pgsched._values.errors import JobAborted, PgschedError, UnknownJobError, suggestion
from pgsched._values.text import storable

_MAX_ERROR_LENGTH = 1000

logger = logging.getLogger("pgsched")


class ServiceError(PgschedError):
    """A service could not start."""

    code = "SERVICE_FAILED"


@dataclass(frozen=True)
class ServiceHost:
    """What the services need of their scheduler."""

    registry: Registry
    build_job: Callable[[str], Job]
    is_selected: Callable[[str], bool]  # by the worker's --only
    engine: Callable[[], Engine | None]  # None unless the scheduler is scheduling
    declare_jobs: Callable[[], Awaitable[None]]  # tells the engine what to schedule now


class BackgroundServiceManager:
    """Starts and stops services. Name a service by its class's name, or by its job's."""

    def __init__(self, _host: ServiceHost) -> None:
        self._host = _host
        self._locks: dict[str, asyncio.Lock] = {}
        self._started: list[str] = []
        self._active: set[str] = set()  # started, and not being stopped
        self._single_runs: dict[str, asyncio.Task[None]] = {}  # of the services with no schedule
        self._stopping: set[asyncio.Task[None]] = set()

    def get_service(self, name: str) -> BackgroundService:
        """The service's one instance in this process. It is built if need be, but not started."""
        name = self._job_name(name)
        self._host.build_job(name)
        service: BackgroundService = self._host.registry.instances[name]
        return service

    async def start(self, name: str) -> None:
        """Start it, unless it has started. The scheduler must be running."""
        await self._start([self._job_name(name)])

    async def start_all(self) -> None:
        """Start them one at a time, in order. If one fails, stop those that this call started."""
        await self._start([name for name in self._names() if self._should_start(name)])

    async def stop(self, name: str) -> None:
        """Unschedule it here, wait for its run in flight, and stop it.

        Called from that very run, it returns at once, and the service stops after the run.
        """
        name = self._job_name(name)
        if (execution := current_execution()) is not None and execution.job == name:
            outside = contextvars.copy_context()
            outside.run(CURRENT.set, None)
            task = asyncio.create_task(self.stop(name), context=outside)
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)
            return
        async with self._lock(name):
            if name not in self._started:
                return
            self._active.discard(name)
            if (engine := self._host.engine()) is not None:
                await self._host.declare_jobs()
                await engine.settled(name)
            self._started.remove(name)
            try:
                await call_method(self.get_service(name).stop)
            except Exception as error:  # the others must still stop
                logger.error(
                    "The service %s failed to stop: %s", self._class_name(name), _error_text(error)
                )

    async def stop_all(self) -> None:
        """Stop them one at a time, the last started first."""
        for name in reversed(list(self._started)):
            await self.stop(name)

    async def _start(self, names: list[str]) -> None:
        if names and self._host.engine() is None:
            raise ServiceError("Services start with their scheduler. Call scheduler.start() first.")
        started = []
        try:
            for name in names:
                async with self._lock(name):
                    if name not in self._started:
                        await self._call_start(name)
                        self._started.append(name)
                        started.append(name)
        except BaseException:
            for name in reversed(started):
                await self.stop(name)
            raise
        self._active.update(started)
        await self._host.declare_jobs()
        for name in started:
            if self._runs_once(name):
                self._single_runs[name] = asyncio.create_task(self._run_once(name))

    async def _call_start(self, name: str) -> None:
        try:
            await call_method(self.get_service(name).start)
        except Exception as error:
            raise ServiceError(
                f"The service {self._class_name(name)} failed to start: {_error_text(error)}"
            ) from error

    async def _run_once(self, name: str) -> None:
        engine = self._host.engine()
        try:
            if engine is not None and name in self._active:
                with suppress(JobAborted):
                    await engine.run_here(self._job(name), "startup")
        except PgschedError as error:
            logger.error("The service %s could not run: %s", self._class_name(name), error)
        await self.stop(name)

    async def _finish(self) -> None:
        await self.stop_all()
        await asyncio.gather(*self._single_runs.values(), *self._stopping)
        self._single_runs.clear()
        self._locks.clear()

    def _should_declare(self, name: str) -> bool:
        """Whether this process declares the job. A disabled one is declared as disabled."""
        return not self._is_service(name) or name in self._active or not self._job(name).enabled

    def _job(self, name: str) -> Job:
        """The job, ready to run now. A service that is not running is started for each run."""
        job = self._host.build_job(name)
        if not self._is_service(name):
            return job
        if self._runs_once(name):
            job = overridden(job, {"single_instance": False, "at_startup": False, "retry": None})
        if name in self._active:
            return job
        return with_start_and_stop(self.get_service(name), job)

    def _runs_once(self, name: str) -> bool:
        return self._host.build_job(name)._timing is None

    def _should_start(self, name: str) -> bool:
        return self._host.is_selected(name) and self._host.build_job(name).enabled

    def _is_service(self, name: str) -> bool:
        declared = self._host.registry.declared[name]
        return isinstance(declared, type) and is_service(declared)

    def _names(self) -> list[str]:
        return [name for name in list(self._host.registry.declared) if self._is_service(name)]

    def _class_name(self, name: str) -> str:
        return str(getattr(self._host.registry.declared[name], "__name__", name))

    def _job_name(self, given: str) -> str:
        names = {
            alias: name
            for name in self._names()
            for alias in (*self._host.registry.names_of(name), self._class_name(name))
        }
        if given not in names:
            raise UnknownJobError(f'No service is named "{given}".{suggestion(str(given), names)}')
        return names[given]

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())


def _error_text(error: Exception) -> str:
    return storable(f"{type(error).__name__}: {error}", _MAX_ERROR_LENGTH)
