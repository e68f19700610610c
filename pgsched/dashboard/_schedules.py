"""The stored schedules, and what state each is in."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import Script, sql
from pgsched._model.records import Schedule, from_row
from pgsched.dashboard._background import Reading, last_reading
from pgsched.dashboard._filters import choice, page_number
from pgsched.dashboard._input import search
from pgsched.dashboard._next_instants import next_instants
from pgsched.dashboard._reading import PAGE, Values, read
from pgsched.dashboard._rendering import render

# From the one that most needs a person. stored_schedules.sql says when each holds.
STATES = (
    "error",
    "failing",
    "late",
    "missed",
    "no worker",
    "held",
    "auto-paused",
    "paused",
    "unplanned",
    "unfinished",
    "active",
    "ended",
    "disabled",
)
MANY_SCHEDULES = 10_000  # from here on, their states are counted in the background


class Filter(NamedTuple):
    jobs: tuple[str, ...]
    tenant_id: str | None = None
    tenant_part: str = ""
    key_part: str = ""


class Listed(NamedTuple):
    schedule: Schedule
    states: list[str]


async def schedules(request: Request) -> Response:
    return render(request, "schedules", **await read(request, _schedules(request)))


def list_schedules(
    request: Request, wanted: Filter, state: str, skip: int, most: int
) -> Script[list[Listed]]:
    statement = sql("dashboard/list_stored_schedules").around(
        schedules=sql("dashboard/stored_schedules")
    )
    rows = yield statement(**wanted._asdict(), state=state, skip=skip, most=skip + most)
    fan_outs = {row["job"] for row in rows if row["tenant_id"] is None}
    current = (yield from next_instants(request, sorted(fan_outs))).of_schedules
    found = []
    for row in rows:
        schedule = from_row(Schedule, row)
        if schedule.tenant_id is None and (name := (schedule.job, schedule.key)) in current:
            schedule = replace(schedule, next_due_at=current[name])
        found.append(Listed(schedule, row["states"]))
    return found


def jobs_holding(text: str) -> Script[tuple[str, ...]]:
    """The job that has or had exactly that name, or else all whose name holds it."""
    jobs = yield sql("client/list_job_names")()
    exact = tuple(job["name"] for job in jobs if text in job["names"])
    return exact or tuple(job["name"] for job in jobs if text in job["name"])


def _schedules(request: Request) -> Script[Values]:
    query = request.query_params
    state, page = choice(query, "state", STATES), page_number(query)
    wanted = yield from _filter(query)
    found = yield from list_schedules(request, wanted, state, (page - 1) * PAGE, PAGE + 1)
    if (yield from _size(wanted, MANY_SCHEDULES)) < MANY_SCHEDULES:
        counts = Reading((yield from _count_states(wanted)))
    else:
        counts = last_reading(request, _count_states, wanted)
    return {
        "typed": {name: search(query, name) for name in ("job", "tenant", "key")},
        "state": state,
        "states": STATES,
        "counts": counts,
        "page": page,
        "schedules": found[:PAGE],
        "more": len(found) > PAGE,
    }


def _filter(query: Mapping[str, str]) -> Script[Filter]:
    """A text that is a tenant's whole id means that tenant alone."""
    jobs = yield from jobs_holding(search(query, "job").lower())
    tenant, key = search(query, "tenant"), search(query, "key")
    exact = Filter(jobs, tenant, key_part=key)
    return exact if tenant and (yield from _size(exact, 1)) else Filter(jobs, None, tenant, key)


def _size(wanted: Filter, most: int) -> Script[int]:
    size: int = (yield sql("dashboard/size_schedules")(**wanted._asdict(), most=most))[0][0]
    return size


def _count_states(wanted: Filter) -> Script[dict[str, int]]:
    statement = sql("dashboard/count_schedule_states").around(
        schedules=sql("dashboard/stored_schedules")
    )
    rows = yield statement(**wanted._asdict(), state="", most=None)
    return {"": 0} | {row["state"]: row["schedules"] for row in rows}
