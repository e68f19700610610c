"""How a page talks to the database."""

import asyncio
from typing import Any, TypeVar

from starlette.requests import Request

from pgsched._client.client import Client
from pgsched._client.operations import find_job
from pgsched._db.failures import UNREACHABLE
from pgsched._db.schema import check_schema
from pgsched._db.statements import Script, sql
from pgsched._model.records import JobStatus, from_row
from pgsched._values.errors import DatabaseError

PAGE = 50  # rows of a list
_PAGE_TIMEOUT, LONG_TIMEOUT = 15, 120  # seconds for a statement; the second if no page waits
_SLACK = 5  # seconds more, for a database that does not answer at all

Values = dict[str, Any]  # for a template
_Result = TypeVar("_Result")


async def read(request: Request, script: Script[_Result]) -> _Result:
    """Runs a script that changes nothing. All its statements see the same moment."""

    def in_one_snapshot() -> Script[_Result]:
        yield sql("dashboard/one_snapshot")()
        return (yield from _prepared(script, _PAGE_TIMEOUT))

    return await _run(request, in_one_snapshot(), _PAGE_TIMEOUT + _SLACK)


async def ask(request: Request, script: Script[_Result], seconds: int = _PAGE_TIMEOUT) -> _Result:
    """Runs any script, as one transaction."""
    return await _run(request, _prepared(script, seconds), seconds + _SLACK)


def job_status(name: str) -> Script[JobStatus]:
    yield from find_job(name)
    return from_row(JobStatus, (yield sql("client/describe_jobs")(jobs=[name]))[0])


def _prepared(script: Script[_Result], seconds: int) -> Script[_Result]:
    yield sql("dashboard/limit_page")(seconds=seconds)
    yield from check_schema()
    return (yield from script)


async def _run(request: Request, script: Script[_Result], seconds: int) -> _Result:
    client: Client = request.app.state.client
    try:
        async with asyncio.timeout(seconds):
            return await client._run(script)
    except TimeoutError:
        message = f"It gave no answer in {seconds} seconds."
        raise DatabaseError(message, code=UNREACHABLE) from None
