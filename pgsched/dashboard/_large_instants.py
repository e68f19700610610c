"""Counts the lanes of large instants in the background, so that no page waits for that."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from starlette.requests import Request

from pgsched._db.statements import just, sql
from pgsched._values.errors import PgschedError
from pgsched.dashboard._reading import ask

_INSTANTS_KEPT = 32
# After a count, the database rests for this many times as long as the count took.
_REST = 3


class Count(NamedTuple):
    tally: Any  # a row of pgsched.instants, or None
    error: str | None
    counted_at: datetime
    stale_from: float  # by time.monotonic


class LargeInstants:
    """The last count of each. Only one count is under way at a time."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, datetime], Count] = {}
        self._task: asyncio.Task[None] | None = None

    def last_count(self, request: Request, job: str, at: datetime) -> Count | None:
        """None until the first count ends. It starts a new one if this one is stale."""
        count = self._counts.get((job, at))
        idle = self._task is None or self._task.done()
        if idle and (count is None or time.monotonic() >= count.stale_from):
            self._task = asyncio.create_task(self._count(request, job, at))
        return count

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _count(self, request: Request, job: str, at: datetime) -> None:
        began, counted_at = time.monotonic(), datetime.now(UTC)
        tally = problem = None
        try:
            rows = await ask(request, just(sql("dashboard/read_instant")(job=job, at=at)))
            tally = rows[0] if rows else None
        except PgschedError as error:
            problem = str(error)
        ended = time.monotonic()
        self._counts.pop((job, at), None)
        self._counts[job, at] = Count(tally, problem, counted_at, ended + _REST * (ended - began))
        if len(self._counts) > _INSTANTS_KEPT:
            del self._counts[next(iter(self._counts))]
