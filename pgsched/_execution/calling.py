"""Calling a handler to its end, inside the ``around_run`` context managers."""

import asyncio
import inspect
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AsyncContextDecorator, AsyncExitStack, ContextDecorator, ExitStack
from contextvars import Context
from functools import partial
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any

from pgsched._execution.execution import JobExecution
from pgsched._execution.threads import Threads
from pgsched._values.errors import ConfigurationError

Around = Callable[[JobExecution], Any]

# What a call gives when its work is still to be done. The last two come from @contextmanager.
_LAZY = (GeneratorType, AsyncGeneratorType, map, filter, ContextDecorator, AsyncContextDecorator)
_LAZY_LOOPS = (zip, enumerate, itertools.chain, itertools.islice, itertools.starmap)
_UNCALLED = (FunctionType, MethodType, partial)


async def call(execution: JobExecution, around: Sequence[Around], threads: Threads) -> Any:
    """Give the handler's result. A plain context manager goes into a plain handler's thread."""
    shape = execution._attempt.job._shape
    if not around and not shape.is_async:
        value = await threads.run(_call_handler, execution)
        return value if value is None else await finish(value)
    async with AsyncExitStack() as stack:
        in_thread = []
        for make in around:
            manager = make(execution)
            is_async, is_plain = hasattr(manager, "__aenter__"), hasattr(manager, "__enter__")
            if is_plain and not shape.is_async and not (is_async and shape.wraps_async):
                in_thread.append(manager)
            elif is_async:
                await stack.enter_async_context(manager)
            elif is_plain:
                stack.enter_context(manager)
            else:
                raise ConfigurationError(
                    f"around_run must give a context manager, not {type(manager).__name__}. "
                    "Decorate it with @contextmanager or @asynccontextmanager."
                )
        if shape.is_async:
            return await finish(_call_handler(execution))
        if in_thread:
            return await _call_inside(in_thread, execution, threads)
        return await finish(await threads.run(_call_handler, execution))


async def finish(value: Any) -> Any:
    """The handler's result, from what calling it gave. That may still have to be awaited."""
    try:
        if inspect.isawaitable(value):
            value = await value
        # An async decorator may not await what it wraps, nor a handler what it has started.
        while isinstance(value, (CoroutineType, asyncio.Future, Future)):
            value = await (asyncio.wrap_future(value) if isinstance(value, Future) else value)
    except SystemExit as exit:
        if not _is_success(exit):
            raise
        return None
    return value if value is None else _refuse_lazy(value)


def _call_handler(execution: JobExecution) -> Any:
    job = execution._attempt.job
    try:
        return job._shape.call(job.handler, execution)
    except SystemExit as exit:
        if not _is_success(exit):
            raise
        return None


def _is_success(exit: SystemExit) -> bool:
    return exit.code is None or (isinstance(exit.code, int) and exit.code == 0)


def _refuse_lazy(value: Any) -> Any:
    if isinstance(value, (_LAZY, _LAZY_LOOPS)):
        raise ConfigurationError(
            f"The handler gave a generator or the like ({type(value).__name__}), so its work was "
            "not done. Remove yield, or loop over it inside the handler."
        )
    if isinstance(value, _UNCALLED):
        raise ConfigurationError(
            "The handler gave a function without calling it, so its work was not done. "
            "Call it, as in `lambda: purge()`."
        )
    parts = value.values() if isinstance(value, dict) else value
    if isinstance(value, (dict, list, tuple, set)) and CoroutineType in map(type, parts):
        raise ConfigurationError(
            "The handler gave coroutines without awaiting them, so their work was not done. "
            "Await them, as in `await asyncio.gather(*coroutines)`."
        )
    return value


async def _call_inside(managers: list[Any], execution: JobExecution, threads: Threads) -> Any:
    """Call a plain handler in a thread, which also enters and leaves the context managers.

    A lambda or a plain decorator may give a coroutine. That runs on the event loop, and the
    managers stay open until it has ended.
    """
    still_open = ExitStack()

    def begin() -> Any:
        with ExitStack() as stack:
            for manager in managers:
                stack.enter_context(manager)
            value = _call_handler(execution)
            if not (inspect.isawaitable(value) or isinstance(value, Future)):
                return _refuse_lazy(value)
            still_open.push(stack.pop_all())
            return value

    with threads.reserve() as thread:
        try:
            value = await thread.run(begin)
        except asyncio.CancelledError:
            thread.submit(still_open.close).cancel()  # the thread runs it whenever it is free
            raise
        if not (inspect.isawaitable(value) or isinstance(value, Future)):
            return value
        try:
            result = await _finish_with_variables(value, thread.context)
        except BaseException as error:
            if await thread.run(still_open.__exit__, type(error), error, error.__traceback__):
                return None
            raise
        await thread.run(still_open.close)
        return result


async def _finish_with_variables(value: object, context: Context) -> Any:
    """Await it with the context variables that the managers have set in their thread."""
    with ExitStack() as stack:
        for variable, setting in context.items():
            stack.callback(variable.reset, variable.set(setting))
        return await finish(value)
