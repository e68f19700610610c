"""Threads for blocking calls. One that hangs is left behind, and holds up neither work nor exit."""

import asyncio
import contextvars
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

_IDLE_SECONDS = 30.0  # a thread that has had no work for this long ends
_WOKEN_AT_ONCE = 2  # so that the threads for calls that block double in number at each step
_Result = TypeVar("_Result")
# A result and an error. The error travels as a value, as a future cannot hold a StopIteration.
_Answer = tuple[Any, BaseException | None]
_Inbox = queue.SimpleQueue[Callable[[], None] | None]  # None ends the thread


class Threads:
    """A pool that grows as needed. No call waits for another to end.

    Waking a thread costs more than a quick call does. So calls go into one queue, and a thread that
    takes one wakes more threads for the rest. If it returns before they come, it goes on itself.
    """

    def __init__(self) -> None:
        self._idle: list[_Inbox] = []
        self._woken: set[_Inbox] = set()  # on their way to the queue
        self._queue: deque[Callable[[], None]] = deque()
        self._abandoned: set[asyncio.Future[_Answer]] = set()
        self._replies: _Replies | None = None
        self._closed = False

    @property
    def left_behind(self) -> int:
        """How many calls are still running although their caller was cancelled."""
        return len(self._abandoned)

    async def run(self, function: Callable[..., _Result], *args: Any) -> _Result:
        replies = self._replies_here()
        future = replies.loop.create_future()
        self._enqueue(partial(replies.call, contextvars.copy_context(), function, args, future))
        try:
            result: _Result = await replies.result_of(future)
            return result
        finally:
            del future  # as in result_of

    @contextmanager
    def reserve(self) -> Iterator["ReservedThread"]:
        """One thread for several calls, which share a copy of the caller's context."""
        inbox = self._take_thread()
        thread = ReservedThread(inbox, self._replies_here())
        try:
            yield thread
        finally:
            if thread.busy:
                inbox.put(None)
            else:
                self._give_back(inbox)

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _replies_here(self) -> "_Replies":
        loop, replies = asyncio.get_running_loop(), self._replies
        if replies is None or replies.loop is not loop:
            self._replies = replies = _Replies(loop, self._abandoned)
        return replies

    def _take_thread(self) -> _Inbox:
        try:
            return self._idle.pop()
        except IndexError:
            inbox: _Inbox = queue.SimpleQueue()  # looked up now, as gevent may have replaced it
            threading.Thread(target=self._serve, args=(inbox,), name="pgsched", daemon=True).start()
            return inbox

    def _give_back(self, inbox: _Inbox) -> None:
        if self._closed:
            inbox.put(None)
        else:
            self._idle.append(inbox)

    def _enqueue(self, call: Callable[[], None]) -> None:
        self._queue.append(call)
        try:
            if len(self._woken) < len(self._queue):
                self._wake_one()
        except RuntimeError:  # no more threads can be started
            with suppress(ValueError):  # one has taken it all the same
                self._queue.remove(call)
                raise

    def _wake_one(self) -> None:
        if len(self._woken) < _WOKEN_AT_ONCE:
            inbox = self._take_thread()
            self._woken.add(inbox)
            inbox.put(partial(self._empty_queue, inbox))

    def _empty_queue(self, inbox: _Inbox) -> None:
        self._woken.discard(inbox)  # before looking, so that a later call wakes another
        while True:
            try:
                call = self._queue.popleft()
            except IndexError:
                break
            with suppress(RuntimeError):  # no more threads can be started, so the rest must wait
                for _ in range(min(len(self._queue), _WOKEN_AT_ONCE - len(self._woken))):
                    self._wake_one()
            call()
            del call
        self._give_back(inbox)

    def _serve(self, inbox: _Inbox) -> None:
        while True:
            try:
                work = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with suppress(ValueError):  # it is reserved
                    self._idle.remove(inbox)
                    return
                continue
            if work is None:
                return
            work()
            del work


class _Replies:
    """Carries answers from threads to one event loop, and wakes it once for all that are ready."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, abandoned: "set[asyncio.Future[_Answer]]"
    ) -> None:
        self.loop = loop
        self._abandoned = abandoned
        self._ready: deque[tuple[asyncio.Future[_Answer], _Answer]] = deque()
        self._is_woken = False

    def call(
        self,
        context: contextvars.Context,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        future: "asyncio.Future[_Answer]",
    ) -> None:
        """In a thread."""
        pid = os.getpid()
        answer: _Answer
        try:
            answer = context.run(function, *args), None
        except BaseException as error:
            answer = None, error
        if os.getpid() != pid:  # the call forked, and its child came back here
            os._exit(answer[1] is not None)
        self._ready.append((future, answer))
        del answer, future  # as in result_of
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # the event loop has closed
                self.loop.call_soon_threadsafe(self._deliver)

    async def result_of(self, future: "asyncio.Future[_Answer]") -> Any:
        try:
            result, error = await future
        except asyncio.CancelledError:
            if future.cancelled():
                self._abandoned.add(future)
            raise
        if error is None:
            return result
        try:
            raise error
        finally:  # its traceback holds this frame, and the cycle would keep the function's locals
            del error, future

    def _deliver(self) -> None:
        self._is_woken = False  # before looking, so that a later answer wakes the loop again
        for _ in range(len(self._ready)):
            future, answer = self._ready.popleft()
            if future.cancelled():
                # The cancelled caller adds it to the set on its next turn, so remove it after that.
                self.loop.call_soon(self._abandoned.discard, future)
            else:
                future.set_result(answer)


class ReservedThread:
    def __init__(self, inbox: _Inbox, replies: _Replies) -> None:
        self.context = contextvars.copy_context()
        self.busy = False  # a call may still be running
        self._inbox, self._replies = inbox, replies

    def submit(self, function: Callable[..., Any], *args: Any) -> "asyncio.Future[_Answer]":
        """Queue a call. It runs even if the future is cancelled."""
        future: asyncio.Future[_Answer] = self._replies.loop.create_future()
        self.busy = True
        self._inbox.put(partial(self._replies.call, self.context, function, args, future))
        return future

    async def run(self, function: Callable[..., _Result], *args: Any) -> _Result:
        future = self.submit(function, *args)
        try:
            result: _Result = await self._replies.result_of(future)
            return result
        finally:
            self.busy = future.cancelled()
            del future  # as in result_of
