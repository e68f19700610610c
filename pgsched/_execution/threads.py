"""Threads for blocking calls. One that hangs is left behind, and holds up neither work nor exit."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

_IDLE_FOR = 30.0
_Result = TypeVar("_Result")
# Errors travel as values, because a future cannot hold a StopIteration.
_Answer = tuple[Any, BaseException | None]
_Call = tuple[contextvars.Context, Callable[..., Any], tuple[Any, ...], "asyncio.Future[_Answer]"]


class Threads:
    def __init__(self) -> None:
        self._idle: list[SimpleQueue[_Call | None]] = []
        self._abandoned: set[asyncio.Future[_Answer]] = set()
        self._closed = False

    @property
    def left_behind(self) -> int:
        return len(self._abandoned)

    async def run(self, function: Callable[..., _Result], *args: Any) -> _Result:
        answer: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="pgsched", daemon=True).start()
        inbox.put((contextvars.copy_context(), function, args, answer))
        try:
            await answer
        except asyncio.CancelledError:
            if answer.cancelled():
                self._abandoned.add(answer)
            raise
        result: _Result
        result, error = answer.result()
        if error is None:
            return result
        try:
            raise error
        finally:  # its traceback holds this frame, and the cycle would keep the function's locals
            del error, answer

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _serve(self, inbox: "SimpleQueue[_Call | None]") -> None:
        while True:
            try:
                call = inbox.get(timeout=_IDLE_FOR)
            except Empty:
                with suppress(ValueError):  # unless it has just been given work
                    self._idle.remove(inbox)
                    return
                continue
            if call is None:
                return
            self._answer(inbox, *call)
            del call
            if self._closed:
                return

    def _answer(
        self,
        inbox: "SimpleQueue[_Call | None]",
        context: contextvars.Context,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        answer: "asyncio.Future[_Answer]",
    ) -> None:
        pid = os.getpid()
        given: _Answer
        try:
            given = context.run(function, *args), None
        except BaseException as error:
            given = None, error
        if os.getpid() != pid:  # the call forked, and its child came back here
            os._exit(given[1] is not None)
        if not self._closed:
            self._idle.append(inbox)
        with suppress(RuntimeError):  # the event loop has closed
            answer.get_loop().call_soon_threadsafe(self._deliver, answer, given)
        del given, answer  # as in run()

    def _deliver(self, answer: "asyncio.Future[_Answer]", given: _Answer) -> None:
        if answer.cancelled():
            # Later than the cancelled caller's own turn, in which it is counted.
            answer.get_loop().call_soon(self._abandoned.discard, answer)
        else:
            answer.set_result(given)
