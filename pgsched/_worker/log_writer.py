"""Stores kept logs just before their runs are recorded, so that the two appear together."""

import json
import logging
import time
from collections.abc import Sequence
from typing import Any

from pgsched._db.encoding import escaped
from pgsched._db.failures import is_outage
from pgsched._db.pool import Pool
from pgsched._db.statements import Json, call
from pgsched._execution.attempt import Attempt
from pgsched._execution.kept_logs import KeptLog
from pgsched._worker.faults import error_text

_AT_ONCE = 100  # runs in one statement
_DEADLINE = 3.0
_WARN_EVERY = 30.0

logger = logging.getLogger("pgsched")


class LogWriter:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._warn_at = 0.0

    async def store(self, batch: Sequence[Attempt]) -> None:
        """Never raises, as the results matter more.

        After an outage the logs stay with their attempts, to be sent again if the results must be.
        """
        attempts = [attempt for attempt in batch if attempt.log is not None]
        try:
            for first in range(0, len(attempts), _AT_ONCE):
                await self._send(attempts[first : first + _AT_ONCE])
        except Exception as error:
            if not is_outage(error):
                _forget_logs(attempts)
            if time.monotonic() >= self._warn_at:
                self._warn_at = time.monotonic() + _WARN_EVERY
                logger.warning("Some runs' logs could not be stored: %s", error_text(error))

    async def _send(self, attempts: Sequence[Attempt]) -> None:
        logs = [self._row(each, each.log) for each in attempts if each.log is not None]
        text = json.dumps(logs, ensure_ascii=False)
        await self._pool.fetch(call("_store_logs", p_logs=Json(text)), _DEADLINE)
        _forget_logs(attempts)

    def _row(self, attempt: Attempt, log: KeptLog) -> dict[str, Any]:
        encoding = self._pool.encoding
        return {
            "occurrence_id": attempt.id,
            "attempt": attempt.number,
            "job": attempt.job.name,
            "tenant_id": attempt.tenant_id,
            "only_if_failed": log.only_if_failed,
            "dropped": log.dropped,
            "lines": [
                [at, *(escaped(each, encoding) for each in texts)] for at, *texts in log.lines
            ],
        }


def _forget_logs(attempts: Sequence[Attempt]) -> None:
    for attempt in attempts:
        attempt.log = None
