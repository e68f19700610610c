"""The signal that asks a handler to stop."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pgsched._execution.timers import Timers
from pgsched._values.durations import Duration, parse_duration
from pgsched._values.errors import JobAborted

TIMEOUT, CANCELLED, LEASE_LOST, SHUTDOWN = "timeout", "cancelled", "lease-lost", "shutdown"


class AbortSignal:
    """Safe to use from any thread.

    ``reason`` is None, then "timeout", "cancelled", "lease-lost" or "shutdown".
    """

    __slots__ = ("_simulated", "_waiters", "reason")

    def __init__(self, _simulated: Timers | None = None) -> None:
        self.reason: str | None = None
        self._waiters: list[Callable[[], object]] = []
        self._simulated = _simulated

    @property
    def aborted(self) -> bool:
        return self.reason is not None

    @property
    def _has_waiters(self) -> bool:
        """Whether the handler is asleep in ``wait`` or ``wait_sync``."""
        return bool(self._waiters)

    def raise_if_aborted(self) -> None:
        if self.reason is not None:
            raise JobAborted(f"The run was aborted: {self.reason}.")

    async def wait(self, timeout: Duration | None = None) -> bool:
        """Sleep until the signal is aborted or the time has passed, and say whether it is."""
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        with self._waking(lambda: loop.call_soon_threadsafe(woken.set), timeout) as seconds:
            if not self.aborted:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
        return self.aborted

    def wait_sync(self, timeout: Duration | None = None) -> bool:
        woken = threading.Event()
        with self._waking(woken.set, timeout) as seconds:
            if not self.aborted:
                woken.wait(seconds)
        return self.aborted

    @contextmanager
    def _waking(
        self, wake: Callable[[], object], timeout: Duration | None
    ) -> Iterator[float | None]:
        """Arrange for ``wake`` to be called on abort, and give how many real seconds to wait."""
        if isinstance(timeout, int | float):
            seconds: float | None = max(timeout, 0)
        else:
            seconds = (
                None if timeout is None else parse_duration(timeout, "timeout").total_seconds()
            )
        timer = None
        if self._simulated is not None and seconds:
            timer, seconds = self._simulated.call_later(seconds, self._wake, wake), None
        self._waiters.append(wake)
        try:
            yield seconds
        finally:
            with suppress(ValueError):
                self._waiters.remove(wake)
            if timer is not None:
                timer.cancel()

    def _wake(self, wake: Callable[[], object]) -> None:
        with suppress(ValueError):
            self._waiters.remove(wake)
        with suppress(RuntimeError):  # the waiter's own event loop has closed
            wake()

    def _abort(self, reason: str) -> None:
        if self.reason is None:
            self.reason = reason
            for wake in list(self._waiters):
                self._wake(wake)
