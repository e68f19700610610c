"""A clock that moves only when told, and timers on it."""

import heapq
import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from pgsched._calendar.instants import require_aware
from pgsched._values.durations import Duration, parse_duration
from pgsched._values.errors import InvalidRequestError

_LONGEST_DELAY = 1e10  # seconds; a sleep of infinity must still fit in a datetime


class FixedClock:
    """A clock that stands still until it is moved.

    A scheduler's ``advance`` moves it from event to event. If you move it yourself, that is a jump:
    schedulers then find that they have missed instants.
    """

    def __init__(self, now: datetime | None = None) -> None:
        self._now = datetime(2026, 1, 1, tzinfo=UTC) if now is None else require_aware(now, "now")

    def now(self) -> datetime:
        return self._now

    def advance(self, duration: Duration) -> None:
        self._now += parse_duration(duration, "duration")

    def set(self, now: datetime) -> None:
        if require_aware(now, "now") < self._now:
            raise InvalidRequestError(f"The clock is at {self._now}, and never goes back.")
        self._now = now.astimezone(UTC)


@dataclass(order=True)
class ClockTimer:
    at: datetime
    serial: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None

    def fire(self) -> None:
        callback, self.callback = self.callback, None
        if callback is not None:
            callback()


class ClockTimers:
    def __init__(self, clock: FixedClock) -> None:
        self.origin = clock.now()
        self._clock = clock
        self._heap: list[ClockTimer] = []
        self._serials = itertools.count()
        self._lock = threading.Lock()  # handlers' threads set timers too

    def time(self) -> float:
        return (self._clock.now() - self.origin).total_seconds()

    def call_later(
        self, delay: float, callback: Callable[..., object], /, *args: Any
    ) -> ClockTimer:
        at = self._clock.now() + timedelta(seconds=min(delay, _LONGEST_DELAY))
        return self.call_at(at, callback, *args)

    def call_at(self, at: datetime, callback: Callable[..., object], /, *args: Any) -> ClockTimer:
        timer = ClockTimer(at, next(self._serials), lambda: callback(*args))
        with self._lock:
            heapq.heappush(self._heap, timer)
        return timer

    def first(self) -> ClockTimer | None:
        with self._lock:
            while self._heap and self._heap[0].callback is None:
                heapq.heappop(self._heap)
            return self._heap[0] if self._heap else None
