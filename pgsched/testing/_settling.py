"""Knowing when the handlers have done all that they can before the clock moves."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from pgsched._execution.attempt import Attempt
from pgsched._execution.executor import Executor
from pgsched._execution.signal import AbortSignal
from pgsched._model.handler import Handler
from pgsched.testing._awaiting import Sleep, wait_of
from pgsched.testing._clock import ClockTimer, ClockTimers

REAL_PAUSE = 0.001  # seconds between two looks at work that takes real time

_MOST_SLEEPS = 10_000  # a run that polls for ever must not make a long advance endless
_QUIET_TURNS = 3  # turns of the event loop with nothing to do, after which all is at rest
_EAGER_TURNS = 200  # turns in which nothing changes, after which it pauses between looks
_ABORTED_SHARE = 0.1  # of the patience, for runs that have been told to stop


@dataclass
class _Watched:
    """What is known of one attempt."""

    sleep: Sleep | None = None
    alarm: ClockTimer | None = None  # ends that sleep
    sleeps: int = 0
    # The clock no longer waits for it, until an abort gives it a new reason to end.
    outlasted_patience: bool = False
    abort_reason_then: str | None = None

    @property
    def is_asleep(self) -> bool:
        return self.alarm is not None and self.alarm.callback is not None


class Settler:
    """Waits until every run is at rest.

    A run is at rest while it waits for its signal, or while its own code awaits ``asyncio.sleep``,
    an Event or a Queue. Anything else is real work, which gets up to ``patience`` real seconds.
    """

    def __init__(
        self,
        executor: Executor,
        timers: ClockTimers,
        patience: float,
        hooks_are_busy: Callable[[], bool],
    ) -> None:
        self.patience = patience
        self._executor, self._timers, self._hooks_are_busy = executor, timers, hooks_are_busy
        self._watched: WeakKeyDictionary[Attempt, _Watched] = WeakKeyDictionary()

    async def settle(self) -> None:
        running, hooks_are_busy = self._executor.running, self._hooks_are_busy
        working: set[Attempt] = set()
        changed_at, unchanged_turns, quiet_turns = time.monotonic(), 0, 0
        while (running or hooks_are_busy()) and quiet_turns < _QUIET_TURNS:
            unchanged_turns += 1
            await asyncio.sleep(0 if unchanged_turns < _EAGER_TURNS else REAL_PAUSE)
            before, working = working, {each for each in running if not self._is_at_rest(each)}
            if working != before:
                changed_at, unchanged_turns = time.monotonic(), 0
            quiet_turns = 0 if working or hooks_are_busy() else quiet_turns + 1
            all_aborted = working and all(attempt.abort_reason for attempt in working)
            patience = self.patience * (_ABORTED_SHARE if all_aborted else 1)
            if time.monotonic() - changed_at > patience:
                for attempt in working:
                    watched = self._watched[attempt]
                    watched.outlasted_patience = True
                    watched.abort_reason_then = attempt.abort_reason
                return

    def wake_sleepers(self, up_to: float) -> bool:
        """End the sleeps of at most that many seconds, without moving the clock."""
        woken = False
        for watched in filter(None, map(self._watched.get, list(self._executor.running))):
            sleep, alarm = watched.sleep, watched.alarm
            if sleep and alarm and watched.is_asleep and sleep.seconds <= up_to:
                alarm.fire()
                woken = True
        return woken

    def waits_for_time(self, attempt: Attempt) -> bool:
        watched = self._watched.get(attempt)
        return (watched is not None and watched.is_asleep) or _waits_for_its_signal(attempt)

    def _is_at_rest(self, attempt: Attempt) -> bool:
        watched = self._watched.setdefault(attempt, _Watched())
        if watched.outlasted_patience and watched.abort_reason_then == attempt.abort_reason:
            return True
        if attempt.task is None or (wait := wait_of(attempt.task)) is None:
            return False
        if _waits_for_its_signal(attempt):
            return True
        # The signal has just woken it; or a library waits, as part of real input or output.
        own_packages = (_package_of(attempt.job.handler),)
        if wait.module == AbortSignal.__module__ or wait.is_in_library(own_packages):
            return False
        if wait.sleep is None:
            return wait.on_event_or_queue
        if watched.sleep != wait.sleep and watched.sleeps < _MOST_SLEEPS:
            watched.sleep = wait.sleep
            watched.sleeps += 1
            watched.alarm = self._timers.call_later(wait.sleep.seconds, wait.sleep.end)
        return True


def _waits_for_its_signal(attempt: Attempt) -> bool:
    return attempt.signal is not None and attempt.signal._has_waiters


def _package_of(handler: Handler) -> str:
    function = handler.func if isinstance(handler, partial) else handler
    return (getattr(function, "__module__", None) or "").partition(".")[0]
