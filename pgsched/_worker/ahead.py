"""Runs that are claimed a moment before there is a slot for them."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from pgsched._execution.attempt import Attempt
from pgsched._model.job import Job

_SUPPLY_SECONDS = 0.08  # how long what is claimed ahead should last
_MOST_RUNS = 1_000
_LONGEST_WAIT = 0.15  # seconds, after which a run is handed back
_REST_SECONDS = 1.0


class ClaimedAhead:
    """A short queue of one job's quick runs, so that claims stay large when slots free one by one.

    It is used only while that job alone has a backlog, and ends its runs so fast that the worker's
    slots turn over within 80 ms.
    """

    def __init__(self, concurrency: int, hand_back: Callable[[], None]) -> None:
        self.job: Job | None = None
        self._fewest_runs = concurrency
        self._hand_back = hand_back
        self._waiting: deque[tuple[float, Attempt]] = deque()  # each with its last moment
        self._timer: asyncio.TimerHandle | None = None
        self._supply = 0  # runs that end in _SUPPLY_SECONDS
        self._ended, self._counted_since = 0, time.monotonic()
        self._rests_until = 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Attempt]:
        return (attempt for _, attempt in self._waiting)

    def wanted(self) -> int:
        """How many more to claim now. None until they would make a claim that is worth its cost."""
        now = time.monotonic()
        if (seconds := now - self._counted_since) >= _SUPPLY_SECONDS:
            self._supply = min(int(self._ended * _SUPPLY_SECONDS / seconds), _MOST_RUNS)
            self._ended, self._counted_since = 0, now
        if self.job is None or self._supply < self._fewest_runs or now < self._rests_until:
            return 0
        used = self._supply - len(self)
        return used if used >= min(self._supply * 3 / 4, _MOST_RUNS / 2) else 0

    def follow(self, job: Job | None) -> None:
        """Name the job that has a backlog. One whose runs a crash would fail is passed over."""
        waiting = next(iter(self), None)
        is_alone = waiting is None or waiting.job is job
        self.job = job if job is not None and job.on_crash == "retry" and is_alone else None

    def count_ended(self, attempt: Attempt) -> None:
        self._ended += attempt.job is self.job

    def add(self, attempts: Sequence[Attempt]) -> None:
        last_moment = time.monotonic() + _LONGEST_WAIT
        self._waiting.extend((last_moment, attempt) for attempt in attempts)
        if self._timer is None:
            self._watch()

    def take(self, most: int) -> list[Attempt]:
        if self._waiting and time.monotonic() > self._waiting[0][0]:
            self.give_up()
        return [self._waiting.popleft()[1] for _ in range(min(most, len(self)))]

    def rest(self) -> None:
        """Claim nothing ahead for a while."""
        self._rests_until = time.monotonic() + _REST_SECONDS

    def give_up(self) -> None:
        if self._waiting:
            self._waiting.clear()
            self.rest()
            self._hand_back()

    def _watch(self) -> None:
        """Hands back what waits, should the running handlers turn slow."""
        self.take(0)
        self._timer = None
        if self._waiting:
            delay = self._waiting[0][0] - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay, self._watch)
