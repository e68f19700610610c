"""A resource that is open for as long as anyone is using it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class Shared(Generic[_Value]):
    """Opens a context manager for its first user, and closes it after its last.

    One task of its own both opens and closes it, as task groups and context variables require.
    """

    def __init__(self, make: Callable[[], AbstractAsyncContextManager[_Value]]) -> None:
        # Whether that task ignores being cancelled. Set it only if you own the event loop,
        # because asyncio.run() would wait for such a task for ever.
        self.steadfast = False
        self._make = make
        self._users = 0
        self._holder: asyncio.Task[None] | None = None
        self._opened: asyncio.Future[_Value]
        self._unused: asyncio.Future[None]

    @property
    def lost(self) -> bool:
        """Whether it has closed while still in use, because its task was cancelled."""
        return self._users > 0 and self._holder is not None and self._holder.done()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[_Value]:
        loop = asyncio.get_running_loop()
        if not self._users:
            self._opened, self._unused = loop.create_future(), loop.create_future()
            self._holder = loop.create_task(self._hold(self._holder, self._opened, self._unused))
        assert self._holder is not None
        holder, opened = self._holder, self._opened
        self._users += 1
        try:
            either: list[asyncio.Future[Any]] = [holder, opened]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not opened.done():
                holder.result()
            yield opened.result()
        finally:
            self._users -= 1
            if not self._users:
                self._unused.set_result(None)
                if not opened.done():
                    holder.cancel()
                await asyncio.wait([holder])
                if opened.done() and not holder.cancelled():
                    holder.result()

    async def _hold(
        self,
        previous: "asyncio.Task[None] | None",
        opened: "asyncio.Future[_Value]",
        unused: "asyncio.Future[None]",
    ) -> None:
        if previous is not None and not previous.done():
            await asyncio.wait([previous])
        async with self._make() as value:
            opened.set_result(value)
            while not unused.done():
                try:
                    await asyncio.wait([unused])
                except asyncio.CancelledError:
                    if not self.steadfast:
                        raise
