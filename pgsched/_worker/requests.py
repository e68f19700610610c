"""Carries out the triggers that need a look-up, and backfills and re-runs, one at a time."""

from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import datetime
from typing import Any, Literal, TypeVar

from pgsched._db.failures import is_outage
from pgsched._db.pool import Connection, Pool
from pgsched._db.statements import Query, Rows, Script, sql
from pgsched._execution.threads import Threads
from pgsched._model.policy import Policy
from pgsched._planning.lanes import Written
from pgsched._planning.requests import Asked, RequestScope
from pgsched._values.errors import InvalidRequestError
from pgsched._worker.directory_reader import DirectoryReader
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.membership import Membership

LONG_DEADLINE = 120.0  # for a statement that reads a whole directory, or a period of the history
_AFTER_A_FAULT, _AFTER_TOO_EARLY = 2.0, 0.5
_Result = TypeVar("_Result")


class RequestTaker:
    def __init__(
        self,
        pool: Pool,
        directory: DirectoryReader,
        membership: Membership,
        planned: Callable[[Written], None],
        faults: FaultLog,
    ) -> None:
        self._pool, self._directory, self._membership = pool, directory, membership
        self._planned, self._faults = planned, faults

    async def take_one(self, group: Literal["trigger", "repair"], now: datetime | None) -> bool:
        """False if there was none."""
        manifest, row = self._membership.manifest, None
        lock = sql("planning/lock_requests")(manifest=manifest, group=group, most=1, now=now)
        try:
            async with self._directory.transaction() as connection:
                if not (rows := await connection.fetch(lock)):
                    return False
                row = rows[0]
                written = await self._carry_out(connection, row)
        except Exception as error:
            if row is None or is_outage(error):
                raise
            self._faults.report(f"The {row['kind']} of {row['job']}", error)
            seconds = None if isinstance(error, InvalidRequestError) else _AFTER_A_FAULT
            await self._pool.fetch(_postpone(row["id"], error_text(error), seconds))
            return True
        self._planned(written)
        return True

    async def _carry_out(self, connection: Connection, row: Mapping[str, Any]) -> Written:
        policy, written = Policy.from_json(row["policy"]), Written()
        given = {name: row[name] for name in Asked._fields}
        asked = Asked(**(given | {"since": row["since"] or row["created_at"]}))
        # A global job needs the directory only for a schedule in its tenant's zone.
        for with_directory in (True,) if policy.per_tenant else (False, True):
            listing = await self._directory.listing() if with_directory else None
            scope = RequestScope(asked, policy, listing, row["now"])
            if await run_in_thread(connection, scope.carry_out(written)):
                break
            if scope.too_early:  # the planner would make those instants a second time
                await connection.fetch(_postpone(row["id"], None, _AFTER_TOO_EARLY))
                break
        return written


async def run_in_thread(connection: Connection, script: Script[_Result]) -> _Result:
    """Run a script whose own work, between its queries, would hold up the event loop."""
    rows: Rows | None = None
    # Not asyncio's own threads, all of which handlers may be using.
    with closing(Threads()) as threads:
        while isinstance(step := await threads.run(_resume, script, rows), Query):
            rows = await connection.fetch(step, LONG_DEADLINE)
    result: _Result = step.value
    return result


def _resume(script: Script[Any], rows: Rows | None) -> Query | StopIteration:
    try:
        return next(script) if rows is None else script.send(rows)
    except StopIteration as end:
        return StopIteration(end.value)


def _postpone(id: int, error: str | None, seconds: float | None) -> Query:
    return sql("planning/postpone_requests")(ids=[id], error=error, seconds=seconds)
