"""A limit on runs at once, for a worker whose heartbeat shares a pooler's pool with its handlers.

With more runs than the pool has connections, the heartbeat queues behind them and the lease runs
out. Without a limit, the worker would then claim as many runs again, and lose those too.
"""

import logging
import time

from pgsched._db.statements import Script, sql

POOLER_ADVICE = (
    "The heartbeat shares a pooler's connections with the handlers. If they are all busy, set "
    "heartbeat_database_url (PGSCHED_HEARTBEAT_DATABASE_URL) to a direct address of the database, "
    "enlarge the pool, or lower concurrency."
)
_SHARE_FOR_RUNS = 0.75  # of the pool; the rest is for the workers' own statements
_CALM_BEATS = 3  # in a row with the pool under half full, before the limit is doubled
_FORGET_AFTER = 600.0  # seconds in which the limit has held nothing back

logger = logging.getLogger("pgsched")


class PoolerLimit:
    """There is no limit until a heartbeat has had to wait. One thread adjusts it."""

    def __init__(self) -> None:
        self._limit: int | None = None
        self._pool_size = 0
        self._most_running = 0  # since the last adjustment
        self._calm_beats = 0
        self._needed_at = 0.0

    def note_running(self, running: int) -> None:
        self._most_running = max(self._most_running, running)

    def allowed(self, concurrency: int, running: int) -> int:
        """How many runs the worker may have at once."""
        self.note_running(running)
        return min(concurrency, self._limit or concurrency)

    def problem(self, running: int) -> str | None:
        limit = self._limit
        return _message(limit) if limit is not None and running >= limit else None

    def after_late_beat(self, waited: float) -> Script[None]:
        running, self._most_running, self._calm_beats = self._most_running, 0, 0
        # If the sessions are all new, the database was away, and the pool was not full.
        (pool,) = yield sql("connection/measure_pool")(age=waited / 2)
        limit = max(1, int(pool["size"] * _SHARE_FOR_RUNS / pool["workers"]))
        if self._limit is not None:  # if it was being kept to, it was too high
            limit = min(limit, max(1, self._limit // 2) if running <= self._limit else self._limit)
        if pool["size"] and running > limit and limit != self._limit:
            self._limit, self._pool_size, self._needed_at = limit, pool["size"], time.monotonic()
            logger.warning("A heartbeat waited %.0f s. %s", waited, _message(limit))

    def after_prompt_beat(self) -> Script[None]:
        running, self._most_running = self._most_running, 0
        if self._limit is None:
            return
        if 2 * running < self._limit:
            if time.monotonic() - self._needed_at > _FORGET_AFTER:
                self._limit = None
            return
        self._needed_at = time.monotonic()
        (pool,) = yield sql("connection/measure_pool")(age=0)
        self._pool_size = max(self._pool_size, pool["size"])
        self._calm_beats = self._calm_beats + 1 if 2 * pool["busy"] < self._pool_size else 0
        if self._calm_beats >= _CALM_BEATS:
            self._limit, self._calm_beats = 2 * self._limit, 0
            logger.info("The pooler has room, so this worker runs up to %d at once.", self._limit)


def _message(limit: int) -> str:
    return f"This worker holds back claims, and runs at most {limit} at once. {POOLER_ADVICE}"
