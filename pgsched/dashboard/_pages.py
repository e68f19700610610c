"""The pages that only read."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import just, sql
from pgsched._model.records import JOB_STATES
from pgsched._values.readers import read_choice
from pgsched.dashboard import _reading
from pgsched.dashboard._input import instant, number, search
from pgsched.dashboard._reading import ask
from pgsched.dashboard._rendering import render

_LAST_PAGE = 2_000


async def overview(request: Request) -> Response:
    query = request.query_params
    text, state = search(query, "q").lower(), search(query, "state").lower()
    if state and state not in JOB_STATES:
        state = read_choice(state, "state", JOB_STATES)
    page = number(query, "page", _LAST_PAGE) or 1
    found = await ask(request, _reading.overview(text, state, page))
    return render(request, "overview", text=text, state=state, page=page, **found)


async def job(request: Request) -> Response:
    query, name = request.query_params, search(request.path_params, "name").lower()
    at, before, text = instant(query, "at"), instant(query, "before"), search(query, "tenant")
    found = await ask(request, _reading.job(name, at, before, text, number(query, "request")))
    count = None
    if found["large"]:
        count = request.app.state.large_instants.last_count(request, name, found["chosen"])
        found["tally"] = count and count.tally
    return render(request, "job", count=count, at=at, before=before, text=text, **found)


async def run(request: Request) -> Response:
    id = number(request.path_params, "id") or 0
    found = await ask(request, _reading.run(id))
    if found is None:
        raise HTTPException(404, f"No run has the id {id}. It may be past its retention.")
    return render(request, "run", **found)


async def schedules(request: Request) -> Response:
    query = request.query_params
    text, tenant = search(query, "job").lower(), search(query, "tenant") or None
    page = number(query, "page", _LAST_PAGE) or 1
    found = await ask(request, _reading.schedules(text, tenant, page))
    return render(request, "schedules", text=text, tenant=tenant, page=page, **found)


async def workers(request: Request) -> Response:
    return render(
        request, "workers", workers=await ask(request, just(sql("client/list_workers")()))
    )
