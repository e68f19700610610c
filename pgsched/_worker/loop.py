"""What every loop of a worker shares: waking, backing off, restarting and showing progress."""

import asyncio
import logging
import time
from datetime import datetime
from typing import TYPE_CHECKING

from pgsched._values.errors import PgschedError
from pgsched._values.text import storable

if TYPE_CHECKING:
    from pgsched._worker.worker import Worker

FOR_EVER = 86_400.0
_LONGEST_BACKOFF = 1.0

logger = logging.getLogger("pgsched")


def error_text(error: BaseException) -> str:
    text = str(error) if isinstance(error, PgschedError) else f"{type(error).__name__}: {error}"
    return storable(text, 1000)


class Loop:
    name = ""

    def __init__(self, worker: "Worker") -> None:
        self.worker = worker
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
                delay = backoff = min(max(2 * backoff, 0.05), _LONGEST_BACKOFF)
                self.failure = error_text(error)
                self.worker.faults.report(self.name, error)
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
            task.get_loop().call_later(0.1, self.start)


class FaultLog:
    """Logs a lasting fault once in a while, and not on each try of each loop."""

    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def report(self, where: str, error: BaseException) -> None:
        expected = isinstance(error, PgschedError)
        topic = "outage" if getattr(error, "code", "") == "DATABASE_UNREACHABLE" else where
        if time.monotonic() - self._logged_at.get(topic, float("-inf")) > 30:
            if len(self._logged_at) > 1000:
                self._logged_at.clear()
            self._logged_at[topic] = time.monotonic()
            opening = "" if topic == "outage" else f"{where}: "
            trace = None if expected else error
            logger.warning("%s%s (will try again)", opening, error_text(error), exc_info=trace)
