"""The buttons. Those that start runs, end them or dismiss failures first say what they would do."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pgsched._client import cautions, dismissal, operations, periods
from pgsched._db.statements import Script, sql
from pgsched._explain.pauses import find_pauses
from pgsched._model.periods import read_period
from pgsched._model.records import Submission
from pgsched._values.errors import InvalidRequestError
from pgsched.dashboard._input import identifier, instant, job_to_change, number, read_form, search
from pgsched.dashboard._reading import ask, job_status
from pgsched.dashboard._rendering import iso, link, render

_CONFIRMED = ("trigger", "cancel", "rerun", "reopen", "dismiss")
_SWITCHES = {"pause": operations.pause, "resume": operations.resume}
_FIELDS = ("tenant", "key", "period", "since", "until", "at")


async def confirm(request: Request) -> Response:
    name, action = _target(request, _CONFIRMED)
    query = request.query_params
    job = await ask(request, job_status(name))
    covers = await ask(request, _rerun(name, query, dry_run=True)) if action == "rerun" else None
    key, tenant = identifier(query, "key"), identifier(query, "tenant")
    period = search(query, "period") or None
    notices: list[str] = []
    if action == "trigger":
        notices = await ask(request, cautions.before_manual_run(name, key, tenant, period=period))
    elif action == "reopen":
        period = await ask(request, _period_to_reopen(name, query))
    pauses = await ask(request, find_pauses([name], key, tenant, most=1))
    return render(
        request,
        "confirm",
        holds=[pause.in_words(iso) for pause in pauses if pause.hold],
        job=job,
        action=action,
        covers=covers,
        notices=notices,
        period=period,
        key=key,
        tenant=tenant,
        since=instant(query, "since"),
        until=instant(query, "until"),
        fields={field: query[field] for field in _FIELDS if field in query},
    )


async def perform(request: Request) -> Response:
    name, action = _target(request, (*_CONFIRMED, *_SWITCHES))
    form = await read_form(request)
    key, tenant = identifier(form, "key"), identifier(form, "tenant")
    # Read before the change, so that a bad one refuses the whole request.
    at, page = instant(form, "at"), number(form, "page")
    list_of = {"job": search(form, "of_job"), "tenant": search(form, "of_tenant"), "page": page}
    asked = None
    if action == "rerun":
        asked = (await ask(request, _rerun(name, form, dry_run=False))).id
    elif action == "reopen":
        period = await ask(request, _period_to_reopen(name, form))
        lane = key or operations.DECLARED
        _, requests = await ask(
            request, periods.reopen_and_run(name, period, lane, tenant, everyone=tenant is None)
        )
        if not requests:
            raise InvalidRequestError(
                f"{period} is not done in that lane, so nothing was reopened."
            )
        asked = requests[0]
    elif action == "trigger":
        typed = search(form, "period") or None
        asked = await ask(request, operations.trigger(name, key, tenant_id=tenant, period=typed))
    elif action == "dismiss":
        await ask(request, dismissal.dismiss(name, key, tenant_id=tenant))
    elif action in _SWITCHES:
        await ask(request, _SWITCHES[action](name, key, tenant_id=tenant))
        if key is not None:
            return RedirectResponse(link(request, "/schedules", **list_of), 303)
    else:
        asked = await ask(request, operations.cancel(name, key, tenant_id=tenant))
    return RedirectResponse(link(request, f"/jobs/{name}", at=at, request=asked), 303)


def _target(request: Request, actions: tuple[str, ...]) -> tuple[str, str]:
    if request.path_params["action"] not in actions:
        raise HTTPException(404)
    return job_to_change(request), request.path_params["action"]


def _period_to_reopen(name: str, given: Mapping[str, str]) -> Script[str]:
    """The button is for one lane, so a tenant that is left out must not mean all of them."""
    policy = (yield from operations.find_job(name)).policy
    period = read_period(name, policy.once_per, search(given, "period"))
    if identifier(given, "tenant") is None:
        key = identifier(given, "key") or ""
        rows = yield sql("dashboard/find_tenant_of_period")(job=name, period=period, key=key)
        if rows:
            raise InvalidRequestError(
                "Name the tenant. For all of them, use: pgsched reopen --everyone"
            )
    return period


def _rerun(name: str, given: Mapping[str, str], *, dry_run: bool) -> Script[Submission]:
    since, until = instant(given, "since"), instant(given, "until")
    if since is None:
        raise InvalidRequestError("A re-run needs the start of its period, as since=2026-03-02.")
    tenant = identifier(given, "tenant")
    return operations.rerun(name, since, until, tenant_id=tenant, dry_run=dry_run)
