"""The way of every button: it says what it would do, does that once, and leads back."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pgsched._db.statements import just, sql
from pgsched._explain.pauses import find_pauses
from pgsched._values.attribution import attribution
from pgsched._values.errors import InvalidRequestError, PgschedError
from pgsched.dashboard import _pause_actions, _repair_actions, _run_actions, _scripted
from pgsched.dashboard._confirmations import (
    Action,
    OutdatedError,
    Target,
    act_once,
    open_confirmation,
)
from pgsched.dashboard._guard import is_own_page
from pgsched.dashboard._input import job_to_change, read_form
from pgsched.dashboard._reading import ask, job_status
from pgsched.dashboard._rendering import iso, link, prefix, render

_ACTIONS = {
    action.name: action
    for action in (*_run_actions.ACTIONS, *_repair_actions.ACTIONS, *_pause_actions.ACTIONS)
}
_NO_WAY_BACK = re.compile(rf"/sign-(in|out)|/jobs/[^/]+/({'|'.join(_ACTIONS)})")


async def confirm(request: Request) -> Response:
    action, target = _asked_for(request)
    # After a lost reply or a new login, the browser comes to the form's address without the form.
    id = _confirmation(request.query_params, "confirmation")
    if id and (answered := await ask(request, just(sql("actions/read_answer")(id=id)))):
        return _lead_back(request, target, id, answered[0]["request_id"])
    return await _ask_visitor(request, action, target)


async def perform(request: Request) -> Response:
    action, target = _asked_for(request)
    form = await read_form(request)
    who = attribution(await request.app.state.guard.name_of_visitor(request), form.get("reason"))
    if (id := _confirmation(request.query_params, "confirmation")) is None:
        return await _scripted.perform(request, action.name, target.job, form, who)
    # In a transaction of its own, because counting tenants may commit.
    basis = (await ask(request, action.reach(target))).basis if action.has_basis else ""
    try:
        answer = await ask(request, act_once(id, action, target, basis, form, who))
    except (OutdatedError, InvalidRequestError) as refusal:
        status = 409 if isinstance(refusal, OutdatedError) else 400
        return await _ask_visitor(request, action, target, status, str(refusal), form)
    return _lead_back(request, target, id, answer.request)


async def tell_what_was_done(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Whichever page an action leads back to shows its answer."""
    with suppress(PgschedError):  # the page itself reports a database that cannot be used
        if request.state.pgsched_admitted and (id := _confirmation(request.query_params, "done")):
            for row in await ask(request, just(sql("actions/read_answer")(id=id))):
                request.state.pgsched_done = row
    return await call_next(request)


def _asked_for(request: Request) -> tuple[Action, Target]:
    if (action := _ACTIONS.get(request.path_params["action"])) is None:
        raise HTTPException(404)
    return action, Target(job_to_change(request), request.query_params)


def _confirmation(query: Mapping[str, str], name: str) -> UUID | None:
    try:
        return UUID(query[name]) if name in query else None
    except ValueError:
        raise InvalidRequestError(
            "That is not the id of a confirmation. Press the button on its page again."
        ) from None


async def _ask_visitor(
    request: Request,
    action: Action,
    target: Target,
    status: int = 200,
    refusal: str | None = None,
    typed: Mapping[str, str] | None = None,
) -> Response:
    job = await ask(request, job_status(target.job))
    reach = await ask(request, action.reach(target))
    pauses = await ask(request, find_pauses([target.job], target.key, target.tenant, most=1))
    id = None if reach.is_empty else await ask(request, open_confirmation(action, target, reach))
    back = _way_back(request, target)
    query: dict[str, Any] = {**target.query, "back": back, "confirmation": id}
    return render(
        request,
        f"confirm/{action.name}",
        status,
        job=job,
        key=target.key,
        tenant=target.tenant,
        holds=[pause.in_words(iso) for pause in pauses if pause.hold],
        address=id and link(request, f"/jobs/{target.job}/{action.name}", **query),
        back=prefix(request) + back,
        refusal=refusal,
        typed=typed or {},
        **reach.facts,
    )


def _way_back(request: Request, target: Target) -> str:
    """The page that the button was on, or else the job's."""
    page = request.query_params.get("back", "")
    if not page and request.headers.get("sec-fetch-site", "same-origin") == "same-origin":
        came_from = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", ""))
        if came_from.startswith(f"{prefix(request)}/"):
            page = came_from.removeprefix(prefix(request))
    if not is_own_page(page) or _NO_WAY_BACK.fullmatch(urlsplit(page).path):
        return f"/jobs/{target.job}"
    return page


def _lead_back(request: Request, target: Target, id: UUID, asked: int | None) -> Response:
    page = urlsplit(_way_back(request, target))
    query = dict(parse_qsl(page.query, keep_blank_values=True)) | {"done": str(id)}
    if asked is not None:
        query["request"] = str(asked)
    return RedirectResponse(f"{prefix(request)}{page.path}?{urlencode(query, safe=':')}", 303)
