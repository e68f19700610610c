"""A handler's writes to PostgreSQL, which count only while its worker holds the run."""

import time
from typing import Any

from pgsched._db import session_names
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage, server_error
from pgsched._db.joined import run_on, run_on_sync
from pgsched._db.statements import Json, Query, call, just, sql
from pgsched._execution.attempt import Attempt
from pgsched._execution.threads import Threads
from pgsched._values.errors import DatabaseError, RunLost

_SERIALIZATION_FAILURE = "40001"
_RETRY_SECONDS = 0.2


class DatabaseFence:
    """Writes in the handler's transaction, ``on``. Without one, it uses a connection of its own."""

    def __init__(self, dsn: Dsn) -> None:
        self.dsn = dsn
        self._connection = BlockingConnection(dsn, session_names.PROGRESS)
        self._threads = Threads()

    def __reduce__(self) -> tuple[Any, ...]:
        return DatabaseFence, (Dsn(self.dsn.items),)  # a child borrows the password function

    async def complete(self, attempt: Attempt, token: int, on: Any) -> None:
        await self._write(attempt, _completion(attempt, token), on)

    def complete_sync(self, attempt: Attempt, token: int, on: Any) -> None:
        self._write_sync(attempt, _completion(attempt, token), on)

    async def save_progress(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        query = _saving(attempt, token, progress)
        if on is None:
            await self._threads.run(self._save_alone, attempt, query)
        else:
            await self._write(attempt, query, on)

    def save_progress_sync(self, attempt: Attempt, token: int, progress: str, on: Any) -> None:
        query = _saving(attempt, token, progress)
        if on is None:
            self._save_alone(attempt, query)
        else:
            self._write_sync(attempt, query, on)

    def close(self) -> None:
        self._connection.close()
        self._threads.close()

    async def _write(self, attempt: Attempt, query: Query, on: Any) -> None:
        try:
            await run_on(on, just(query), reads=False)
        except Exception as error:
            if _is_serialization_failure(error):
                await self._threads.run(self._raise_if_taken_over, attempt, error)
            raise

    def _write_sync(self, attempt: Attempt, query: Query, on: Any) -> None:
        try:
            run_on_sync(on, just(query), reads=False)
        except Exception as error:
            if _is_serialization_failure(error):
                self._raise_if_taken_over(attempt, error)
            raise

    def _raise_if_taken_over(self, attempt: Attempt, error: Exception) -> None:
        """Tell a takeover from an ordinary serialization failure, which is the handler's own.

        Above READ COMMITTED, both give the same error. The handler's transaction has failed and
        can answer nothing more, so another connection looks.
        """
        try:
            claim = sql("recording/find_claim")(id=attempt.id, token=attempt.token)
            is_held = bool(self._connection.fetch(claim))
        except DatabaseError:
            return  # safe either way: the run's ending is recorded only under its token
        if not is_held:
            raise RunLost("This run has passed to another worker. Roll back.") from error

    def _save_alone(self, attempt: Attempt, query: Query) -> None:
        """Tries again during an outage, which must not fail the run while the lease holds."""
        while True:
            try:
                self._connection.fetch(query)
                return
            except DatabaseError as error:
                if not is_outage(error):
                    raise
                if attempt.closed or attempt.abort_reason:
                    raise RunLost(f"The progress was not saved. {error}") from None
                time.sleep(_RETRY_SECONDS)


def _saving(attempt: Attempt, token: int, progress: str) -> Query:
    return call("_save_progress", p_id=attempt.id, p_token=token, p_value=Json(progress))


def _completion(attempt: Attempt, token: int) -> Query:
    return call(
        "_complete_v2",
        p_id=attempt.id,
        p_token=token,
        p_start=attempt.start,
        p_correlation_id=attempt.correlation_id,
        p_trace_id=attempt.trace_id,
        p_period=attempt.period,
        p_result=attempt.completion_result and Json(attempt.completion_result),
    )


def _is_serialization_failure(error: Exception) -> bool:
    details = server_error(error)
    return details is not None and details[0] == _SERIALIZATION_FAILURE
