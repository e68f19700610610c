"""Notices when the database's clock jumps, and repairs what a wrong clock has left behind."""

import time
from datetime import datetime, timedelta

from pgsched._db import session_names
from pgsched._db.pool import Pool
from pgsched._db.statements import call, sql
from pgsched._model.settings import Settings
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop

_ROWS_AT_ONCE = 2_000
_DEADLINE = 60
_LONGEST_PAUSE, _BETWEEN_STEPS = 2.0, 0.01
# How far the database's clock may gain on this process's own timer, which never jumps.
_DRIFT = timedelta(seconds=10)


class ClockWatch(Loop):
    name = "Watching the clock"

    def __init__(self, pool: Pool, settings: Settings, faults: FaultLog) -> None:
        super().__init__(faults)
        self._pool = pool
        self._pause = min(2 * settings.poll_interval, _LONGEST_PAUSE)
        self._last: tuple[datetime, float] | None = None  # a reading, and when it was asked for

    async def step(self, now: datetime | None = None) -> float:
        asked_at = time.monotonic()
        # Not in a transaction, so that a worker that freezes here holds no lock.
        (reading,) = await self._pool.fetch(call("_watch_clock"))
        if self._last is not None:
            last_reading, last_asked_at = self._last
            passed = timedelta(seconds=time.monotonic() - last_asked_at)
            if reading["now"] > last_reading + passed + _DRIFT:
                await self._pool.fetch(sql("clocks/witness_leap")(after=last_reading))
        self._last = reading["now"], asked_at
        return await self._repair() if reading["needs_repair"] else self._pause

    async def _repair(self) -> float:
        async with self._pool.transaction() as connection:
            await connection.fetch(sql("clocks/end_sleeping_sessions")(name=session_names.WORKER))
            (row,) = await connection.fetch(call("_repair_clock", p_most=_ROWS_AT_ONCE), _DEADLINE)
        return _BETWEEN_STEPS if row["answer"] == "more" else self._pause
