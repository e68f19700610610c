"""A handler's writes to PostgreSQL, which count only while its worker holds the run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage, server_error
from pgsched._db.joined import run_on, run_on_sync
from pgsched._db.statements import Json, Query, call, just
from pgsched._execution.attempt import Attempt
from pgsched._execution.threads import Threads
from pgsched._values.errors import DatabaseError, RunLost


class DatabaseFence:
    def __init__(self, dsn: Dsn) -> None:
        self.dsn = dsn
        self._connection = BlockingConnection(dsn, "pgsched progress")
        self._threads = Threads()

    def __reduce__(self) -> tuple[Any, ...]:
        return DatabaseFence, (self.dsn,)

    async def write(self, attempt: Attempt, token: int, progress: str | None, on: Any) -> None:
        if on is None:
            await self._threads.run(self.write_sync, attempt, token, progress, None)
            return
        with _takeovers():
            await run_on(on, just(_query(attempt, token, progress)))

    def write_sync(self, attempt: Attempt, token: int, progress: str | None, on: Any) -> None:
        query = _query(attempt, token, progress)
        if on is not None:
            with _takeovers():
                run_on_sync(on, just(query))
            return
        while True:  # an outage that the lease outlasts must not fail the run
            try:
                self._connection.fetch(query)
                return
            except DatabaseError as error:
                if not is_outage(error):
                    raise
                if attempt.closed or attempt.abort_reason:
                    raise RunLost(f"The progress was not saved. {error}") from None
                time.sleep(0.2)

    def close(self) -> None:
        self._connection.close()
        self._threads.close()


def _query(attempt: Attempt, token: int, progress: str | None) -> Query:
    if progress is not None:
        return call("_save_progress", p_id=attempt.id, p_token=token, p_value=Json(progress))
    return call(
        "_complete",
        p_id=attempt.id,
        p_token=token,
        p_start=attempt.start,
        p_correlation_id=attempt.correlation_id,
        p_trace_id=attempt.trace_id,
        p_period=attempt.period,
    )


@contextmanager
def _takeovers() -> Iterator[None]:
    """Under REPEATABLE READ, a takeover since the snapshot shows as a serialization failure."""
    try:
        yield
    except Exception as error:
        said = server_error(error)
        if said and said[0] == "40001":
            raise RunLost("This run has passed to another worker. Roll back.") from error
        raise
