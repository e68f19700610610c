"""Calling a handler inside the ``around_run`` context managers."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from pgsched._execution.execution import JobExecution
from pgsched._execution.threads import Threads
from pgsched._values.errors import ConfigurationError

Around = Callable[[JobExecution], Any]


async def call(execution: JobExecution, around: Sequence[Around], threads: Threads) -> Any:
    """A plain context manager goes with a plain handler into its thread."""
    job = execution._attempt.job
    args = (execution,) if job._shape.takes_execution else ()
    async with AsyncExitStack() as stack:
        in_thread = []
        for make in around:
            manager = make(execution)
            if not job._shape.is_async and hasattr(manager, "__enter__"):
                in_thread.append(manager)
            elif hasattr(manager, "__aenter__"):
                await stack.enter_async_context(manager)
            elif hasattr(manager, "__enter__"):
                stack.enter_context(manager)
            else:
                raise ConfigurationError(
                    f"around_run must give a context manager, not {type(manager).__name__}. "
                    "Decorate it with @contextmanager or @asynccontextmanager."
                )
        if job._shape.is_async:
            return await job.handler(*args)
        value = await threads.run(_call_inside, in_thread, job.handler, args)
        # A lambda, or a decorator that is not async itself, round a coroutine function.
        return await value if inspect.isawaitable(value) else value


def _call_inside(managers: list[Any], handler: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        return handler(*args)
