"""What a task is waiting for. This is the only file here that leans on asyncio's private parts.

It reads ``Task._fut_waiter``, and the frames of ``asyncio.sleep``, ``Event.wait`` and
``Queue.get``. tests/testing/test_awaiting.py checks them on each supported Python.
"""

import asyncio
import sys
from collections.abc import Container
from dataclasses import dataclass
from types import FrameType
from typing import Any

_EVENT_OR_QUEUE = (asyncio.Event.wait.__code__, asyncio.Queue.get.__code__)


@dataclass(frozen=True)
class Sleep:
    """A call of ``asyncio.sleep`` that is under way."""

    seconds: float
    future: "asyncio.Future[None]"

    def end(self) -> None:
        if not self.future.done():
            self.future.set_result(None)


@dataclass(frozen=True)
class Wait:
    """Where a task is suspended."""

    module: str  # whose code called the innermost coroutine
    sleep: Sleep | None
    on_event_or_queue: bool
    _file: str

    def is_in_library(self, own_packages: Container[str]) -> bool:
        """Whether an installed package waits here. The application may be installed too."""
        package = self.module.partition(".")[0]
        return package not in own_packages and self._file.startswith(_installation_folders())


def wait_of(task: "asyncio.Task[Any]") -> Wait | None:
    """None if the task is running, or is about to."""
    future = task._fut_waiter  # type: ignore[attr-defined]
    if future is None or future.done():
        return None
    frames = _frames(task)
    innermost, caller = frames[-1], frames[-2:][0]
    sleeping = innermost.f_code is asyncio.sleep.__code__
    return Wait(
        module=caller.f_globals.get("__name__", ""),
        sleep=Sleep(innermost.f_locals["delay"], future) if sleeping else None,
        on_event_or_queue=innermost.f_code in _EVENT_OR_QUEUE,
        _file=caller.f_globals.get("__file__") or "",
    )


def _frames(task: "asyncio.Task[Any]") -> list[FrameType]:
    """The task's coroutine, the one that it awaits, and so on."""
    frames = []
    awaitable: Any = task.get_coro()
    while (frame := getattr(awaitable, "cr_frame", None)) is not None:
        frames.append(frame)
        awaitable = awaitable.cr_await
    return frames


def _installation_folders() -> tuple[str, ...]:
    """site-packages, and Debian's dist-packages."""
    return tuple(folder for folder in sys.path if folder.endswith("-packages"))
