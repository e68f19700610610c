"""Calling a service's methods, each of which may be ``async`` or plain."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from pgsched._app.classes import BackgroundService
from pgsched._execution.execution import JobExecution
from pgsched._model.job import Job


async def call_method(method: Callable[[], Awaitable[object] | object]) -> None:
    """Call a service's ``start`` or ``stop``. A plain one runs in a thread."""
    if getattr(method, "__func__", None) in (BackgroundService.start, BackgroundService.stop):
        return
    answer = method() if inspect.iscoroutinefunction(method) else await asyncio.to_thread(method)
    if inspect.isawaitable(answer):
        await answer


def with_start_and_stop(service: BackgroundService, job: Job) -> Job:
    """The job of a service that is not running: each run starts the service, and stops it."""
    handler = _StartRunStop(service, job)
    is_async = job._shape.is_async or job._shape.wraps_async
    return Job(job.name, handler.call_async if is_async else handler.call, **job.options)


class _StartRunStop:
    """It is a class, not a closure, so that a child process can be given it."""

    def __init__(self, service: BackgroundService, job: Job) -> None:
        self._service, self._job = service, job

    async def call_async(self, execution: JobExecution) -> Any:
        await call_method(self._service.start)
        try:
            answer = self._run(execution)
            return await answer if inspect.isawaitable(answer) else answer
        finally:
            await call_method(self._service.stop)

    def call(self, execution: JobExecution) -> Any:
        asyncio.run(call_method(self._service.start))
        try:
            answer = self._run(execution)
            # An async run() behind a decorator that hides it must end before stop() begins.
            return asyncio.run(_awaited(answer)) if inspect.isawaitable(answer) else answer
        finally:
            asyncio.run(call_method(self._service.stop))

    def _run(self, execution: JobExecution) -> Any:
        return self._job._shape.call(self._job.handler, execution)


async def _awaited(answer: Awaitable[Any]) -> Any:
    return await answer
