"""The history as a list, and one run."""

import json

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pgsched._client import readings
from pgsched._client.audit import read_audit, read_logs
from pgsched._client.operations import find_job
from pgsched._db.statements import Script, sql
from pgsched._explain.inquiry import move_of_run
from pgsched._explain.limits import limit_in_words
from pgsched.dashboard._history import RunFilter, find_tenant, listed_runs
from pgsched.dashboard._input import number, search
from pgsched.dashboard._reading import Values, read
from pgsched.dashboard._rendering import render

_ATTEMPTS, _CANDIDATES = 100, 12


async def runs(request: Request) -> Response:
    return render(request, "runs", **await read(request, _runs(request)))


async def run(request: Request) -> Response:
    id = number(request.path_params, "id") or 0
    found = await read(request, _run(id))
    if found is None:
        raise HTTPException(404, f"No run has the id {id}. It may be past its retention.")
    return render(request, "run", **found)


def _runs(request: Request) -> Script[Values]:
    query = request.query_params
    wanted, text = (yield from RunFilter.read(query)), search(query, "tenant")
    found = yield from find_tenant(wanted.job, text, _CANDIDATES)
    return {
        "text": text,
        "found": found,
        **(yield from listed_runs(wanted, found.tenant or text or None)),
    }


def _run(id: int) -> Script[Values | None]:
    found = yield from readings.page_of_runs([id])
    if not found:
        return None
    (run,) = found
    lane = {"job": run.job, "key": run.schedule_key, "tenant_id": run.tenant_id}
    attempts = yield sql("dashboard/list_attempts")(**lane, at=run.scheduled_at, most=_ATTEMPTS)
    (recorded,) = yield sql("dashboard/read_lane_outcome")(**lane, at=run.scheduled_at)
    live = yield sql("dashboard/read_occurrence")(id=run.occurrence_id)
    occurrence = live[0] if live else None
    waits_for = None
    if occurrence and occurrence["waits_for"]:
        waits_for = limit_in_words(occurrence["waits_for"], (yield from find_job(run.job)).policy)
    asked = []
    if run.request_id is not None:
        asked = yield from read_audit(job=run.job, request_id=run.request_id, limit=1)
    return {
        "run": run,
        "recorded": recorded,
        "move": (yield from move_of_run(run)),
        "attempts": attempts[::-1],
        "occurrence": occurrence,
        "progress": json.loads((occurrence and occurrence["progress"]) or "null"),
        "waits_for": waits_for,
        "logs": (yield from read_logs(id)),
        "asked": asked[0] if asked else None,
    }
