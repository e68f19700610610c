"""Keeps hooks that block the event loop from taking more than half of its time."""

import asyncio
import time
import types
from collections import defaultdict
from collections.abc import Callable, Coroutine, Generator
from typing import Any

_SLICE = 0.01  # seconds for which hooks may block before they rest
_LONGEST_REST = 1.0


class Pacer:
    """After hooks have blocked the loop for a while, none is called for as long again."""

    def __init__(self) -> None:
        self.longest_rest = _LONGEST_REST
        self._blocked = 0.0  # seconds since the last rest
        self._rest_until: float | None = None
        self._turn = asyncio.Lock()
        self._job_turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, job: str, call: Callable[[], Coroutine[Any, Any, None]]) -> float:
        """Make the call when its turn comes. Gives the seconds for which it blocked the loop."""
        if self._rest_until is not None or self._turn.locked():
            # Only one call of each job waits for the shared lock, so that jobs take turns.
            async with self._job_turns[job], self._turn:
                while (rest_until := self._rest_until) is not None:
                    await asyncio.sleep(rest_until - time.monotonic())
                    if self._rest_until == rest_until:
                        self._rest_until = None
        return await self._timed(call())

    @types.coroutine
    def _timed(self, coroutine: Coroutine[Any, Any, None]) -> Generator[Any, Any, float]:
        """``await``, but timing each step: an ``async def`` can block too."""
        total = 0.0
        resume: Callable[[Any], Any] = coroutine.send
        value: Any = None
        while True:
            began = time.monotonic()
            try:
                awaited = resume(value)
            except StopIteration:
                return total + time.monotonic() - began
            finally:
                total += self._charge(began)
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = coroutine.throw, error

    def _charge(self, began: float) -> float:
        now = time.monotonic()
        self._blocked += now - began
        if self._blocked >= _SLICE:
            self._rest_until, self._blocked = now + min(self._blocked, self.longest_rest), 0.0
        return now - began
