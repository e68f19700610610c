"""Waiting on a condition, never on a guess of time."""

import asyncio
import inspect
import time

_PAUSE = 0.03


def wait_for(condition, timeout=30):
    """The condition's first truthy value. In an async test, use eventually()."""
    __tracebackhide__ = True
    give_up = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
        if value:
            return value
        if time.monotonic() > give_up:
            raise AssertionError(f"The condition still gave {value!r} after {timeout} s.")
        time.sleep(_PAUSE)


async def eventually(condition, timeout=30):
    """The condition's first truthy value, while the event loop goes on."""
    __tracebackhide__ = True
    give_up = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > give_up:
            raise AssertionError(f"The condition still gave {value!r} after {timeout} s.")
        await asyncio.sleep(_PAUSE)
