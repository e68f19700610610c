"""The client's reads, as scripts for any driver."""

from dataclasses import replace
from datetime import datetime

from pgsched._calendar.instants import require_aware
from pgsched._client.operations import Key, filters, find_job
from pgsched._db.statements import Script, call, sql
from pgsched._model.records import OUTCOMES, JobRun, JobStatus, Request, Schedule, from_row
from pgsched._values.errors import DeclarationError, InvalidRequestError
from pgsched._values.readers import read_choice, read_count
from pgsched._values.text import storable

MAX_PAGE = 100_000
_RUNS_OF_A_REQUEST = 1_000


def get(id: int) -> Script[Request]:
    """How far a trigger, backfill, re-run or cancellation has come, with its last 1,000 runs."""
    request = yield from progress_of(id)
    found = yield from runs(request_id=id, limit=_RUNS_OF_A_REQUEST)
    return replace(request, runs=found[::-1])


def progress_of(id: int) -> Script[Request]:
    rows = yield sql("client/read_request")(id=_number(id, "id"))
    if not rows:
        raise InvalidRequestError(
            f"No request has the id {id}. It may not have committed, or be past its retention."
        )
    return from_row(Request, rows[0])


def runs(
    job: str | None = None,
    *,
    key: Key = None,
    tenant_id: str | None = None,
    outcome: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    request_id: int | None = None,
    before: int | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Script[list[JobRun]]:
    """The history, newest row first. ``since`` and ``until`` bound ``scheduled_at``.

    For the next page, pass the last run's id as ``before``.
    """
    found = yield from page_of_runs(
        None, job, key, tenant_id, outcome, since, until, request_id, before, limit, offset
    )
    if job is not None and not found:
        yield from find_job(job)
    return found


def page_of_runs(
    ids: list[int] | None,
    job: str | None = None,
    key: Key = None,
    tenant_id: str | None = None,
    outcome: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    request_id: int | None = None,
    before: int | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Script[list[JobRun]]:
    try:
        outcome = None if outcome is None else read_choice(outcome, "outcome", OUTCOMES)
    except DeclarationError as error:
        raise InvalidRequestError(str(error)) from None
    names = None
    if job is not None:
        names = (yield call("_all_names", p_name=storable(job, 200)))[0]["answer"]
    rows = yield sql("client/list_runs")(
        ids=ids,
        names=names,
        **filters(key, tenant_id),
        outcome=outcome,
        since=None if since is None else require_aware(since, "since"),
        until=None if until is None else require_aware(until, "until"),
        request_id=None if request_id is None else _number(request_id, "request_id"),
        before=None if before is None else _number(before, "before"),
        **_page(limit, offset),
    )
    return [from_row(JobRun, row) for row in rows]


def schedules(
    job: str | None = None,
    *,
    key: Key = None,
    tenant_id: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Script[list[Schedule]]:
    """Declared and stored schedules, by job, tenant and key."""
    if job is not None:
        job = (yield from find_job(job)).first_name
    rows = yield sql("client/list_schedules")(
        job=job, **filters(key, tenant_id), **_page(limit, offset)
    )
    return [from_row(Schedule, row) for row in rows]


def describe() -> Script[list[JobStatus]]:
    """The status of every job."""
    return [from_row(JobStatus, row) for row in (yield sql("client/describe_jobs")(jobs=None))]


def _page(limit: int, offset: int) -> dict[str, int]:
    return {"most": _number(limit, "limit", MAX_PAGE), "skip": _number(offset, "offset")}


def _number(value: object, field: str, most: int = 10**18 - 1) -> int:
    try:
        return read_count(value, field, least=0, most=most)
    except DeclarationError as error:
        raise InvalidRequestError(str(error)) from None
