"""Jobs that are registered while the scheduler runs, from any thread."""

import asyncio
import contextvars
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any


class LateJobs:
    """Has each such job scheduled on the event loop that this object was made on."""

    def __init__(self, schedule: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        self._schedule = schedule
        self._loop = asyncio.get_running_loop()
        # The scheduler's own context: whoever registers a job may be inside a run or a request.
        self._context = contextvars.copy_context()
        self._names: deque[str] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    def add(self, name: str) -> None:
        """Safe from any thread. The job is scheduled a moment later."""
        self._names.append(name)
        with suppress(RuntimeError):  # the loop has closed, so the next start() takes the job
            self._loop.call_soon_threadsafe(self._start_tasks)

    async def wait(self) -> None:
        """Return when every job added so far is scheduled."""
        self._start_tasks()
        await asyncio.gather(*self._tasks)

    def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()

    def _start_tasks(self) -> None:
        while self._names and not self._closed:
            work = self._schedule(self._names.popleft())
            task = self._loop.create_task(work, context=self._context.copy())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
