"""A POST that names no confirmation, as scripts send it. It acts at once, by its filter."""

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pgsched._client import dismissal, operations
from pgsched._db.statements import Script
from pgsched._values.errors import InvalidRequestError
from pgsched.dashboard import _pause_actions, _run_actions
from pgsched.dashboard._confirmations import Confirmed, Target
from pgsched.dashboard._input import identifier, instant, search
from pgsched.dashboard._reading import ask
from pgsched.dashboard._rendering import link

# All that may narrow an action in a button's link.
_FIELDS = {
    *("key", "declared", "tenant", "run", "occurrence", "period", "pause"),
    *("at", "q", "error", "upto", "missed", "cancelled", "since", "until"),
}


async def perform(
    request: Request, action: str, job: str, form: Mapping[str, str], who: Mapping[str, Any]
) -> Response:
    if request.query_params.keys() & _FIELDS:
        # A link's address without its confirmation would otherwise act on the whole job.
        raise InvalidRequestError("Send the fields in the form's body, and not in the address.")
    at = instant(form, "at")  # read before the change, so that a bad one refuses it
    asked = await ask(request, _act(action, job, form, who))
    if action in ("pause", "resume") and "key" in form:
        return RedirectResponse(link(request, "/schedules", job=job), 303)
    return RedirectResponse(link(request, f"/jobs/{job}", at=at, request=asked), 303)


def _act(
    action: str, job: str, form: Mapping[str, str], who: Mapping[str, Any]
) -> Script[int | None]:
    """Gives the id of the request, if the action makes one."""
    key, tenant = identifier(form, "key"), identifier(form, "tenant")
    target, confirmed = Target(job, form), Confirmed((), form, who)
    match action:
        case "trigger":
            period = search(form, "period") or None
            return (yield from operations.trigger(job, key, tenant_id=tenant, period=period, **who))
        case "cancel":
            return (yield from operations.cancel(job, key, tenant_id=tenant, **who))
        case "rerun":
            since, until = instant(form, "since"), instant(form, "until")
            if since is None:
                raise InvalidRequestError(
                    "A re-run needs the start of its period, as since=2026-03-02."
                )
            return (yield from operations.rerun(job, since, until, tenant_id=tenant, **who)).id
        case "reopen":
            return (yield from _run_actions.reopen(target, confirmed)).request
        case "pause":
            yield from operations.pause(job, key, tenant_id=tenant, **who)
        case "resume":
            yield from operations.resume(job, key, tenant_id=tenant, **who)
        case "dismiss":
            yield from dismissal.dismiss(job, key, tenant_id=tenant, **who)
        case "hold" if key is not None or tenant is not None:
            raise InvalidRequestError(
                "This holds the whole job. For a key or a tenant, use: pgsched pause --hold"
            )
        case "hold":
            yield from _pause_actions.hold(target, confirmed)
        case "lift":
            yield from _pause_actions.lift(target, confirmed)
    return None
