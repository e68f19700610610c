"""Readings that grow with the number of tenants. No page waits for one: it shows the last."""

import asyncio
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from starlette.requests import Request

from pgsched._db.statements import Script
from pgsched._values.errors import PgschedError
from pgsched.dashboard._reading import LONG_TIMEOUT, ask

# A reading is made again after this many times as long as it took, so that the database rests.
_REST = 3
_SHOWN_FOR = 60  # seconds past the time when it should have been made again
_MOST_QUEUED = 200

_Value = TypeVar("_Value")
_Key = tuple[Callable[..., Script[Any]], tuple[Hashable, ...]]


@dataclass(frozen=True)
class Reading(Generic[_Value]):
    """With no ``value``, it failed or is under way. With no ``read_at``, the page made it."""

    value: _Value | None = None
    read_at: datetime | None = None
    error: str | None = None


def last_reading(
    request: Request, script: Callable[..., Script[_Value]], *arguments: Hashable, rest: float = 0
) -> Reading[_Value]:
    """What ``script(*arguments)`` last gave. It is run again at most every ``rest`` seconds."""
    background: Background = request.app.state.background
    return background.last(request, (script, arguments), rest)


class Background:
    """Makes one reading at a time, in the order in which pages asked for them."""

    def __init__(self) -> None:
        self._readings: dict[_Key, tuple[Reading[Any], float]] = {}  # each with when it goes stale
        self._queue: dict[_Key, float] = {}  # each with its least rest
        self._task: asyncio.Task[None] | None = None

    def last(self, request: Request, key: _Key, rest: float) -> Reading[Any]:
        now = time.monotonic()
        reading, stale_from = self._readings.get(key, (Reading(), now))
        if now >= stale_from and len(self._queue) < _MOST_QUEUED:
            self._queue[key] = rest
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._work(request))
        return reading if now < stale_from + _SHOWN_FOR else Reading()

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _work(self, request: Request) -> None:
        while self._queue:
            key, rest = next(iter(self._queue.items()))
            script, arguments = key
            began, read_at = time.monotonic(), datetime.now(UTC)
            try:
                reading = Reading(await ask(request, script(*arguments), LONG_TIMEOUT), read_at)
            except PgschedError as error:
                reading = Reading(None, read_at, str(error))
            finally:
                del self._queue[key]
            now = time.monotonic()
            self._readings = {
                key: kept for key, kept in self._readings.items() if now < kept[1] + _SHOWN_FOR
            }
            self._readings[key] = reading, now + max(rest, _REST * (now - began))
