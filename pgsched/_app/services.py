"""Starting and stopping the background services of this process."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pgsched._app.classes import BackgroundService, is_service
from pgsched._execution.execution import CURRENT, JobExecution, current_execution
from pgsched._model.job import Job, overridden
from pgsched._values.errors import JobAborted, PgschedError, UnknownJobError, suggestion
from pgsched._values.text import storable

if TYPE_CHECKING:
    from pgsched._app.base import BaseScheduler

logger = logging.getLogger("pgsched")


class ServiceError(PgschedError):
    """A service could not start."""

    code = "SERVICE_FAILED"


class BackgroundServiceManager:
    """Services are named by their class or by their job."""

    def __init__(self, _scheduler: "BaseScheduler") -> None:
        self._scheduler = _scheduler
        self._turns: dict[str, asyncio.Lock] = {}
        self._started: list[str] = []
        self._active: set[str] = set()  # started, and not being stopped
        self._once: dict[str, asyncio.Task[None]] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    def get_service(self, name: str) -> BackgroundService:
        name = self._job_name(name)
        self._scheduler._job(name)
        service: BackgroundService = self._scheduler._registry.instances[name]
        return service

    async def start(self, name: str) -> None:
        """Start it, unless it has started. The scheduler must be running."""
        await self._start([self._job_name(name)])

    async def start_all(self) -> None:
        """One at a time, in order. If one fails, those that this call started are stopped."""
        await self._start([name for name in self._names() if self._wanted(name)])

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
        async with self._turn(name):
            if name not in self._started:
                return
            self._active.discard(name)
            await self._scheduler._withdraw(name)
            self._started.remove(name)
            try:
                await _call(self.get_service(name).stop)
            except Exception as error:  # the others must still stop
                logger.error("The service %s failed to stop: %s", self._title(name), _said(error))

    async def stop_all(self) -> None:
        for name in reversed(list(self._started)):
            await self.stop(name)

    async def _start(self, names: list[str]) -> None:
        if names and self._scheduler._engine is None:
            raise ServiceError("Services start with their scheduler. Call scheduler.start() first.")
        started = []
        try:
            for name in names:
                async with self._turn(name):
                    if name not in self._started:
                        await self._call_start(name)
                        self._started.append(name)
                        started.append(name)
        except BaseException:
            for name in reversed(started):
                await self.stop(name)
            raise
        self._active.update(started)
        await self._scheduler._declare()
        for name in started:
            if self._runs_once(name):
                self._once[name] = asyncio.create_task(self._run_once(name))

    async def _call_start(self, name: str) -> None:
        try:
            await _call(self.get_service(name).start)
        except Exception as error:
            raise ServiceError(
                f"The service {self._title(name)} failed to start: {_said(error)}"
            ) from error

    async def _run_once(self, name: str) -> None:
        engine = self._scheduler._engine
        try:
            if engine is not None and name in self._active:
                with suppress(JobAborted):
                    await engine.run_here(self._job(name), "startup")
        except PgschedError as error:
            logger.error("The service %s could not run: %s", self._title(name), error)
        await self.stop(name)

    async def _finish(self) -> None:
        await self.stop_all()
        await asyncio.gather(*self._once.values(), *self._stopping)
        self._once.clear()
        self._turns.clear()

    def _scheduled(self, name: str) -> bool:
        """Whether this process declares the job. A disabled one is declared as disabled."""
        return not self._is_service(name) or name in self._active or not self._job(name).enabled

    def _job(self, name: str) -> Job:
        """A service's job as it can run now: if it has not started, it does so for the run."""
        job = self._scheduler._job(name)
        if not self._is_service(name):
            return job
        if self._runs_once(name):
            job = overridden(job, {"single_instance": False, "at_startup": False, "retry": None})
        if name in self._active:
            return job
        life = _WholeLife(self.get_service(name), job)
        return Job(name, life.call_async if job._shape.is_async else life.call, **job.options)

    def _runs_once(self, name: str) -> bool:
        return self._scheduler._job(name)._timing is None

    def _wanted(self, name: str) -> bool:
        return self._scheduler._selected(name) and self._scheduler._job(name).enabled

    def _is_service(self, name: str) -> bool:
        declared = self._scheduler._registry.declared[name]
        return isinstance(declared, type) and is_service(declared)

    def _names(self) -> list[str]:
        return [name for name in self._scheduler._registry.declared if self._is_service(name)]

    def _title(self, name: str) -> str:
        return str(getattr(self._scheduler._registry.declared[name], "__name__", name))

    def _job_name(self, given: str) -> str:
        names = {alias: name for name in self._names() for alias in (name, self._title(name))}
        if given not in names:
            raise UnknownJobError(f'No service is named "{given}".{suggestion(str(given), names)}')
        return names[given]

    def _turn(self, name: str) -> asyncio.Lock:
        return self._turns.setdefault(name, asyncio.Lock())


class _WholeLife:
    """start(), run() and stop() as one handler."""

    def __init__(self, service: BackgroundService, job: Job) -> None:
        self._service, self._job = service, job

    async def call_async(self, execution: JobExecution) -> Any:
        await _call(self._service.start)
        try:
            return await self._run(execution)
        finally:
            await _call(self._service.stop)

    def call(self, execution: JobExecution) -> Any:
        asyncio.run(_call(self._service.start))
        try:
            return self._run(execution)
        finally:
            asyncio.run(_call(self._service.stop))

    def _run(self, execution: JobExecution) -> Any:
        return (
            self._job.handler(execution)
            if self._job._shape.takes_execution
            else self._job.handler()
        )


async def _call(method: Callable[[], Awaitable[object] | object]) -> None:
    if getattr(method, "__func__", None) in (BackgroundService.start, BackgroundService.stop):
        return
    answer = method() if inspect.iscoroutinefunction(method) else await asyncio.to_thread(method)
    if inspect.isawaitable(answer):
        await answer


def _said(error: Exception) -> str:
    return storable(f"{type(error).__name__}: {error}", 1000)
