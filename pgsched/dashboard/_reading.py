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
_PAGE_TIMEOUT = 20

Values = dict[str, Any]  # for a template
_Result = TypeVar("_Result")


async def read(request: Request, script: Script[_Result]) -> _Result:
    """Runs a script that changes nothing. All its statements see the same moment."""

    def in_one_snapshot() -> Script[_Result]:
        yield sql("dashboard/one_snapshot")()
        return (yield from _prepared(script))

    return await _run(request, in_one_snapshot())


async def ask(request: Request, script: Script[_Result]) -> _Result:
    """Runs any script, as one transaction."""
    return await _run(request, _prepared(script))


def job_status(name: str) -> Script[JobStatus]:
    yield from find_job(name)
    return from_row(JobStatus, (yield sql("client/describe_jobs")(jobs=[name]))[0])


def _prepared(script: Script[_Result]) -> Script[_Result]:
    yield sql("dashboard/limit_page")()
    yield from check_schema()
    return (yield from script)


async def _run(request: Request, script: Script[_Result]) -> _Result:
    client: Client = request.app.state.client
    try:
        async with asyncio.timeout(_PAGE_TIMEOUT):
            return await client._run(script)
    except TimeoutError:
        message = f"It gave no answer in {_PAGE_TIMEOUT} seconds."
        raise DatabaseError(message, code=UNREACHABLE) from None
