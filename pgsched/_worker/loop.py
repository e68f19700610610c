"""What every loop of a worker shares: sleeping, waking, backing off and restarting."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from pgsched._worker.faults import FaultLog, error_text

FOR_EVER = 86_400.0
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 0.05, 1.0
_RESTART_AFTER = 0.1


class Wakeup:
    """Call it to end the sleep of the loops that it was given to."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []

    def __call__(self) -> None:
        for wake in self.listeners:
            wake()


@dataclass(frozen=True)
class Wakeups:
    """Through these, the loops wake each other without knowing each other."""

    planner: Wakeup = field(default_factory=Wakeup)
    fan_out: Wakeup = field(default_factory=Wakeup)
    lister: Wakeup = field(default_factory=Wakeup)
    pager: Wakeup = field(default_factory=Wakeup)
    following: Wakeup = field(default_factory=Wakeup)
    answerer: Wakeup = field(default_factory=Wakeup)
    claimer: Wakeup = field(default_factory=Wakeup)
    maintenance: Wakeup = field(default_factory=Wakeup)


class Loop:
    """Calls ``step`` again and again in a task of its own, and sleeps in between."""

    name = ""

    def __init__(self, faults: FaultLog, wakeup: Wakeup | None = None) -> None:
        if wakeup is not None:
            wakeup.listeners.append(self.wake)
        self._faults = faults
        self.failure: str | None = None  # of the last step
        self._task: asyncio.Task[None] | None = None
        self._sleeper: asyncio.Future[None] | None = None
        self._woken = False
        self._stopping = False

    async def step(self, now: datetime | None = None) -> float:
        """Do what there is to do, and give the seconds to sleep. Tests may give the time."""
        raise NotImplementedError

    def start(self) -> None:
        if not self._stopping and self._task is None:
            self._task = asyncio.create_task(self._run(), name=f"pgsched {self.name}")
            self._task.add_done_callback(self._ended)

    def wake(self) -> None:
        if not self._woken:
            self._woken = True
            if self.failure is None:
                self._rouse()

    async def stop(self, patience: float = 1.0) -> None:
        self._stopping = True
        self._rouse()
        if (task := self._task) is not None:
            await asyncio.wait([task], timeout=patience)
            task.cancel()
            await asyncio.wait([task], timeout=1)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        backoff = 0.0
        while not self._stopping:
            self._woken = False
            try:
                delay = await self.step()
                self.failure, backoff = None, 0.0
            except Exception as error:
                delay = backoff = min(max(2 * backoff, _SHORTEST_BACKOFF), _LONGEST_BACKOFF)
                self.failure = error_text(error)
                self._faults.report(self.name, error)
            if self._stopping or delay <= 0 or (self._woken and not backoff):
                await asyncio.sleep(0)
                continue
            self._sleeper = loop.create_future()
            timer = loop.call_later(delay, self._rouse)
            try:
                await self._sleeper
            finally:
                timer.cancel()

    def _rouse(self) -> None:
        if self._sleeper is not None and not self._sleeper.done():
            self._sleeper.set_result(None)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        """Other code may cancel every task. An exiting program is gone before the restart."""
        self._task = None
        if not self._stopping:
            task.get_loop().call_later(_RESTART_AFTER, self.start)
