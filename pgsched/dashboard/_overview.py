"""The first page: every job, the worst first."""

from collections import Counter

from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import Script, sql
from pgsched._model.records import JOB_STATES
from pgsched.dashboard._activity import open_alerts
from pgsched.dashboard._filters import choice, page_number
from pgsched.dashboard._input import search
from pgsched.dashboard._next_instants import next_instants
from pgsched.dashboard._reading import PAGE, Values, read
from pgsched.dashboard._rendering import render
from pgsched.dashboard._timeline import timelines

_STRIP = 20  # instants of each job
_SAMPLE = 100  # lanes of each instant
_ALERTS = 3


async def overview(request: Request) -> Response:
    return render(request, "overview", **await read(request, _overview(request)))


def _overview(request: Request) -> Script[Values]:
    query = request.query_params
    text, page = search(query, "q").lower(), page_number(query)
    state = choice(query, "state", JOB_STATES)
    jobs = yield sql("dashboard/list_jobs")(text=text)
    counts = Counter(each for job in jobs for each in set(job["states"]))
    matching = sorted(
        (job for job in jobs if not state or state in job["states"]),
        key=lambda job: (job["job"] != text, JOB_STATES.index(job["state"])),
    )
    shown = matching[(page - 1) * PAGE : page * PAGE]
    names = [job["job"] for job in shown]
    unfinished = yield sql("dashboard/count_unfinished")(jobs=names)
    return {
        "text": text,
        "state": state,
        "page": page,
        "total": len(jobs),
        "counts": {name: counts[name] for name in JOB_STATES if counts[name] or name == state},
        "jobs": shown,
        "strips": (yield from timelines(request, names, unfinished, most=_STRIP, sample=_SAMPLE)),
        "next_instants": (yield from next_instants(request, names)).of_jobs,
        "alerts": (yield from open_alerts(None, _ALERTS)),
        "more": len(matching) > page * PAGE,
    }
