"""Mends the sequences when the database is moved under a running worker."""

from datetime import datetime

from pgsched._db.pool import Pool
from pgsched._db.sequences import mend_sequences
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop

_EVERY = 15.0


class SequenceWatch(Loop):
    """A pooler can be pointed at another database without the worker's noticing."""

    name = "Checking sequences"

    def __init__(self, pool: Pool, faults: FaultLog) -> None:
        super().__init__(faults)
        self._pool = pool
        self._checked_at_start = True

    async def step(self, now: datetime | None = None) -> float:
        if not self._checked_at_start:
            async with self._pool.transaction() as connection:
                await connection.run(mend_sequences())
        self._checked_at_start = False
        return _EVERY
