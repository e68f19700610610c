"""Reports the runs that have ended, and that the database keeps refusing to record.

Their occurrences still count as running, so nothing else would show that anything is wrong.
"""

import time
from collections import Counter
from datetime import datetime

from pgsched._db.pool import Pool
from pgsched._db.statements import sql
from pgsched._model.settings import Settings
from pgsched._values.errors import DatabaseError
from pgsched._worker.completer import Completer
from pgsched._worker.faults import FaultLog
from pgsched._worker.loop import Loop
from pgsched._worker.membership import Membership

_EVERY = 1.0


class RefusalWatch(Loop):
    name = "Checking the history"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        membership: Membership,
        completer: Completer,
        faults: FaultLog,
    ) -> None:
        super().__init__(faults)
        self._pool, self._membership, self._completer = pool, membership, completer
        self._patience = settings.lease / 2
        self._refused_since: dict[str, float] = {}  # by job
        self._reported: tuple[str, dict[str, int]] | None = None

    async def step(self, now: datetime | None = None) -> float:
        """It fails while runs are refused, which puts that in the worker's log and health."""
        refused, moment = self._completer.refused(), time.monotonic()
        errors = {attempt.job._declared_name: error for attempt, error in refused.items()}
        self._refused_since = {job: self._refused_since.get(job, moment) for job in errors}
        runs = Counter(
            attempt.job._declared_name
            for attempt in refused
            if moment - self._refused_since[attempt.job._declared_name] >= self._patience
        )
        report = (self._membership.id, runs) if runs else None
        if report != self._reported:
            await self._pool.fetch(
                sql("recording/report_refusals")(
                    worker=self._membership.id,
                    jobs=list(runs),
                    runs=list(runs.values()),
                    errors=[errors[job] for job in runs],
                )
            )
            self._reported = report
        for job in runs:
            raise DatabaseError(f"A run of {job} has ended, and cannot be recorded. {errors[job]}")
        return _EVERY
