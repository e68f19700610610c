"""Threads for blocking calls. One that hangs is left behind, and holds up neither work nor exit."""

import asyncio
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

_IDLE_SECONDS = 30.0  # a thread that has had no work for this long ends
_Result = TypeVar("_Result")
# A result and an error. The error travels as a value, as a future cannot hold a StopIteration.
_Answer = tuple[Any, BaseException | None]
_Call = tuple[contextvars.Context, Callable[..., Any], tuple[Any, ...], "asyncio.Future[_Answer]"]
_Inbox = queue.SimpleQueue[_Call | None]  # None ends the thread


class Threads:
    """A pool that grows as needed."""

    def __init__(self) -> None:
        self._idle: list[_Inbox] = []
        self._abandoned: set[asyncio.Future[_Answer]] = set()
        self._closed = False

    @property
    def left_behind(self) -> int:
        """How many calls are still running although their caller was cancelled."""
        return len(self._abandoned)

    async def run(self, function: Callable[..., _Result], *args: Any) -> _Result:
        with self.reserve() as thread:
            return await thread.run(function, *args)

    @contextmanager
    def reserve(self) -> Iterator["ReservedThread"]:
        """One thread for several calls, which share a copy of the caller's context."""
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()  # looked up now, as gevent may have replaced the class
            threading.Thread(target=self._serve, args=(inbox,), name="pgsched", daemon=True).start()
        thread = ReservedThread(inbox, self._abandoned)
        try:
            yield thread
        finally:
            if thread.busy or self._closed:
                inbox.put(None)
            else:
                self._idle.append(inbox)

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _serve(self, inbox: _Inbox) -> None:
        while True:
            try:
                call = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with suppress(ValueError):  # it is reserved
                    self._idle.remove(inbox)
                    return
                continue
            if call is None:
                return
            self._answer(*call)
            del call

    def _answer(
        self,
        context: contextvars.Context,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        future: "asyncio.Future[_Answer]",
    ) -> None:
        pid = os.getpid()
        answer: _Answer
        try:
            answer = context.run(function, *args), None
        except BaseException as error:
            answer = None, error
        if os.getpid() != pid:  # the call forked, and its child came back here
            os._exit(answer[1] is not None)
        with suppress(RuntimeError):  # the event loop has closed
            future.get_loop().call_soon_threadsafe(self._deliver, future, answer)
        del answer, future  # as in ReservedThread.run

    def _deliver(self, future: "asyncio.Future[_Answer]", answer: _Answer) -> None:
        if future.cancelled():
            # The cancelled caller adds it to the set on its next turn, so remove it after that.
            future.get_loop().call_soon(self._abandoned.discard, future)
        else:
            future.set_result(answer)


class ReservedThread:
    def __init__(self, inbox: _Inbox, abandoned: "set[asyncio.Future[_Answer]]") -> None:
        self.context = contextvars.copy_context()
        self.busy = False  # a call may still be running
        self._inbox = inbox
        self._abandoned = abandoned

    def submit(self, function: Callable[..., Any], *args: Any) -> "asyncio.Future[_Answer]":
        """Queue a call. It runs even if the future is cancelled."""
        future: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self.busy = True
        self._inbox.put((self.context, function, args, future))
        return future

    async def run(self, function: Callable[..., _Result], *args: Any) -> _Result:
        future = self.submit(function, *args)
        try:
            await future
        except asyncio.CancelledError:
            if future.cancelled():
                self._abandoned.add(future)
            raise
        self.busy = False
        result: _Result
        result, error = future.result()
        if error is None:
            return result
        try:
            raise error
        finally:  # its traceback holds this frame, and the cycle would keep the function's locals
            del error, future
