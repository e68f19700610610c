"""What each page shows, as scripts. None reads more of the history than one instant."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from starlette.requests import Request

from pgsched._calendar.units import TICK
from pgsched._client import readings
from pgsched._client.client import Client
from pgsched._client.operations import find_job
from pgsched._db.failures import UNREACHABLE
from pgsched._db.schema import check_schema
from pgsched._db.statements import Rows, Script, call, sql
from pgsched._explain.inquiry import move_of_run
from pgsched._explain.limits import limit_in_words
from pgsched._model.records import JOB_STATES, JobStatus, Schedule, from_row
from pgsched._values.errors import DatabaseError, InvalidRequestError
from pgsched.dashboard._charts import chart
from pgsched.dashboard._waiting import pauses_and_waits

PAGE = 50
MOST_FAILURES = 2_000
LARGE_INSTANT = 150_000  # runs and occurrences; from here on, a page does not wait for the count
_STRIP, _TIMELINE = 20, 30  # instants of a job, on the overview and on its own page
_RUNS = 20
_PAGE_TIMEOUT = 20

Values = dict[str, Any]
Timeline = dict[datetime, str]  # one word for each instant, oldest first
_Result = TypeVar("_Result")


class FailureGroup(NamedTuple):
    code: str | None
    error: str | None
    runs: list[Any]


async def ask(request: Request, script: Script[_Result]) -> _Result:
    def prepared() -> Script[_Result]:
        yield sql("dashboard/limit_page")()
        yield from check_schema()
        return (yield from script)

    client: Client = request.app.state.client
    try:
        async with asyncio.timeout(_PAGE_TIMEOUT):
            return await client._run(prepared())
    except TimeoutError:
        message = f"It gave no answer in {_PAGE_TIMEOUT} seconds."
        raise DatabaseError(message, code=UNREACHABLE) from None


def overview(text: str, state: str, page: int) -> Script[Values]:
    rows = yield sql("dashboard/group_jobs")(text=text)
    by_state = {
        row["state"]: row["jobs"]
        for row in sorted(rows, key=lambda r: JOB_STATES.index(r["state"]))
    }
    matching = [(job, s) for s, jobs in by_state.items() if state in ("", s) for job in jobs]
    shown = dict(matching[(page - 1) * PAGE : page * PAGE])
    status = {row["job"]: row for row in (yield sql("client/describe_jobs")(jobs=list(shown)))}
    strips = yield from _recent_instants(list(shown), None, _STRIP, sample=100)
    for row in (yield sql("dashboard/count_unfinished")(jobs=list(shown))):
        if row["scheduled_at"] in (strip := strips[row["job"]]):
            strip[row["scheduled_at"]] = "unfinished"
    return {
        "counts": {name: len(jobs) for name, jobs in by_state.items()},
        "jobs": [(status[job], strips[job]) for job in shown if job in status],
        "more": len(matching) > page * PAGE,
    }


def job_status(name: str) -> Script[JobStatus]:
    yield from find_job(name)
    return from_row(JobStatus, (yield sql("client/describe_jobs")(jobs=[name]))[0])


def job(
    name: str, at: datetime | None, before: datetime | None, text: str, request: int | None
) -> Script[Values]:
    status = yield from job_status(name)
    unfinished = yield sql("dashboard/count_unfinished")(jobs=[name])
    states = Counter[str]()
    for row in unfinished:
        states[row["state"]] += row["lanes"]
    timeline = yield from _timeline(name, before, {row["scheduled_at"] for row in unfinished})
    instants = list(timeline)
    chosen = at or (instants[-1] if instants else None)
    (size,) = yield sql("dashboard/size_instant")(job=name, at=chosen, most=LARGE_INSTANT)
    to_come = sum(row["lanes"] for row in unfinished if row["scheduled_at"] == chosen)
    large = size["runs"] + to_come >= LARGE_INSTANT
    tally = [] if large else (yield sql("dashboard/read_instant")(job=name, at=chosen))
    timings = yield sql("dashboard/time_instants")(job=name, instants=instants, sample=100)
    failures = yield from _failures(name, at, text)

    # The history is indexed by exact id. A search that fits one failing tenant means that one.
    tenants = {run["tenant_id"] for run in failures}
    exact = [t for t in tenants if t and t.lower() == text.lower()]
    tenant = None
    if text:
        tenant = next(iter(exact or tenants)) if 1 in (len(exact), len(tenants)) else text
    runs = yield sql("dashboard/list_runs_at")(
        job=name, instants=[at] if at else instants, tenant_id=tenant, most=_RUNS + 1
    )
    asked = None
    if request is not None:
        with suppress(InvalidRequestError):  # past its retention
            asked = yield from readings.progress_of(request)
    failed_at = [run["scheduled_at"] for run in failures if run["scheduled_at"]]
    return {
        **(yield from pauses_and_waits(name, (yield from find_job(name)).policy, text)),
        "job": status,
        "states": states,
        "running": _with_progress((yield sql("dashboard/list_running")(job=name, most=10))),
        "timeline": timeline,
        "older": instants[0] if len(instants) == _TIMELINE else None,
        "tally": tally[0] if tally else None,
        "chosen": chosen,
        "large": large,
        "charts": {kind: chart(instants, timings, kind) for kind in ("duration", "lag")},
        "groups": _grouped(failures),
        "failures": len(failures),
        "capped": len(failures) == MOST_FAILURES,
        # Offered only where a re-run would cover no tenant that the search hides.
        "period": (min(failed_at), max(failed_at) + TICK)
        if failed_at and (not text or (tenant and tenant in tenants))
        else None,
        "tenant": tenant,
        "dismissible": not at and (not text or tenant in tenants) and bool(failures),
        "runs": runs[:_RUNS],
        "more_runs": len(runs) > _RUNS,
        "asked": asked if asked and asked.job == name else None,
    }


def run(id: int) -> Script[Values | None]:
    found = yield from readings.page_of_runs([id])
    if not found:
        return None
    (run,) = found
    attempts = yield sql("dashboard/list_attempts")(
        job=run.job, at=run.scheduled_at, tenant_id=run.tenant_id, key=run.schedule_key, most=100
    )
    live = _with_progress((yield sql("dashboard/read_occurrence")(id=run.occurrence_id)))
    waits_for = None
    if live and live[0]["waits_for"]:
        waits_for = limit_in_words(live[0]["waits_for"], (yield from find_job(run.job)).policy)
    (recorded,) = yield call(
        "_recorded_outcome",
        p_job=run.job,
        p_key=run.schedule_key,
        p_tenant=run.tenant_id,
        p_at=run.scheduled_at,
    )
    return {
        "run": run,
        "recorded": recorded,
        "move": (yield from move_of_run(run)),
        "attempts": attempts[::-1],
        "occurrence": live[0] if live else None,
        "waits_for": waits_for,
        "until": run.scheduled_at + TICK,
    }


def schedules(text: str, tenant: str | None, page: int) -> Script[Values]:
    rows = yield sql("dashboard/list_stored_schedules")(
        text=text, tenant_id=tenant, most=PAGE + 1, skip=(page - 1) * PAGE
    )
    return {"schedules": [from_row(Schedule, r) for r in rows[:PAGE]], "more": len(rows) > PAGE}


def _recent_instants(
    jobs: list[str], before: datetime | None, most: int, sample: int
) -> Script[defaultdict[str, Timeline]]:
    """What the history says of each job's latest instants."""
    rows = yield sql("dashboard/list_recent_instants")(
        jobs=jobs, before=before, most=most, sample=sample
    )
    timelines: defaultdict[str, Timeline] = defaultdict(dict)
    for row in rows:
        timelines[row["job"]][row["scheduled_at"]] = row["word"]
    return timelines


def _timeline(name: str, before: datetime | None, unfinished: set[datetime]) -> Script[Timeline]:
    timeline = (yield from _recent_instants([name], before, _TIMELINE, sample=500))[name]
    timeline |= {at: "unfinished" for at in unfinished if before is None or at < before}
    return dict(sorted(timeline.items())[-_TIMELINE:])


def _failures(name: str, at: datetime | None, text: str) -> Script[Rows]:
    statement = sql("dashboard/list_failing_runs" if at is None else "dashboard/list_failed_runs")
    return (yield statement(job=name, at=at, text=text, most=MOST_FAILURES))


def _grouped(failures: Rows) -> list[FailureGroup]:
    groups = defaultdict(list)
    for run in sorted(failures, key=lambda run: (run["tenant_id"] or "", run["id"])):
        groups[run["error_code"], run["error"]].append(run)
    found = (FailureGroup(code, error, runs) for (code, error), runs in groups.items())
    return sorted(found, key=lambda group: -len(group.runs))


def _with_progress(rows: Rows) -> list[Values]:
    return [{**row, "progress": json.loads(row["progress"] or "null")} for row in rows]
