"""Knowing when the handlers have done all that they can before the clock moves."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from pgsched._execution.attempt import Attempt
from pgsched._execution.executor import Executor
from pgsched._execution.signal import AbortSignal
from pgsched.testing._clock import ClockTimer, ClockTimers

_MOST_SLEEPS = 10_000  # a run that polls for ever must not make a long advance endless
_QUIET_TURNS = 3
_WAITS_FOR_THE_TEST = (asyncio.Event.wait.__code__, asyncio.Queue.get.__code__)


@dataclass
class _Seen:
    sleeping_on: object = None
    alarm: ClockTimer | None = None
    delay: float = 0
    sleeps: int = 0
    given_up: tuple[str | None] | None = None  # at which abort reason


class Settler:
    """A run is at rest while it waits for its signal, or its own code awaits ``asyncio.sleep``,
    an Event or a Queue. Anything else is real work, and gets up to ``patience`` real seconds.
    """

    def __init__(self, executor: Executor, timers: ClockTimers, patience: float) -> None:
        self._executor, self._timers, self.patience = executor, timers, patience
        self._seen: WeakKeyDictionary[Attempt, _Seen] = WeakKeyDictionary()

    async def settle(self, busy: Callable[[], bool]) -> None:
        running, since, quiet, turns = self._executor.running, time.monotonic(), 0, 0
        watched: set[Attempt] = set()
        while (running or busy()) and quiet < _QUIET_TURNS:
            turns += 1
            await asyncio.sleep(0 if turns < 200 else 0.001)
            working = {attempt for attempt in running if not self._at_rest(attempt)}
            if working != watched:
                watched, since = working, time.monotonic()
            quiet = 0 if working or busy() else quiet + 1
            aborted = working and all(attempt.abort_reason for attempt in working)
            if time.monotonic() - since > (self.patience / 10 if aborted else self.patience):
                for attempt in working:
                    self._seen[attempt].given_up = (attempt.abort_reason,)
                return

    def wake_sleepers(self, up_to: float) -> bool:
        """End the sleeps of at most that many seconds, without moving the clock."""
        seen = (self._seen.get(attempt) for attempt in self._executor.running)
        alarms = [s.alarm for s in seen if s and s.alarm and s.alarm.callback and s.delay <= up_to]
        for alarm in alarms:
            alarm.fire()
        return bool(alarms)

    def waits_for_time(self, attempt: Attempt) -> bool:
        seen = self._seen.get(attempt)
        sleeping = seen is not None and seen.alarm is not None and seen.alarm.callback is not None
        return sleeping or bool(attempt.signal and attempt.signal._waiters)

    def _at_rest(self, attempt: Attempt) -> bool:
        seen = self._seen.setdefault(attempt, _Seen())
        if seen.given_up == (attempt.abort_reason,):
            return True
        awaited = getattr(attempt.task, "_fut_waiter", None)
        if attempt.task is None or awaited is None or awaited.done():
            return False
        if attempt.signal and attempt.signal._waiters:
            return True
        *_, caller, innermost = _frames(attempt.task)
        if caller.f_code is AbortSignal.wait.__code__ or _in_library(caller):
            return False
        if innermost.f_code is not asyncio.sleep.__code__:
            return innermost.f_code in _WAITS_FOR_THE_TEST
        if seen.sleeping_on is not awaited and seen.sleeps < _MOST_SLEEPS:
            seen.sleeping_on, seen.delay = awaited, innermost.f_locals["delay"]
            seen.sleeps += 1
            seen.alarm = self._timers.call_later(seen.delay, _finish, awaited)
        return True


def _frames(task: "asyncio.Task[None]") -> list[FrameType]:
    frames = []
    awaitable: Any = task.get_coro()
    while (frame := getattr(awaitable, "cr_frame", None)) is not None:
        frames.append(frame)
        awaitable = awaitable.cr_await
    return frames if len(frames) > 1 else frames * 2


def _in_library(frame: FrameType) -> bool:
    """A library's Event or sleep is part of real input and output."""
    return "-packages" in frame.f_code.co_filename


def _finish(sleep: "asyncio.Future[None]") -> None:
    if not sleep.done():
        sleep.set_result(None)
