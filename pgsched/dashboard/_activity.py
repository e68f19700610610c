"""Alerts, and who did what."""

from starlette.requests import Request
from starlette.responses import Response

from pgsched._client.audit import read_audit
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.audit import ACTIONS
from pgsched.dashboard._filters import choice, end_of_list, page_number
from pgsched.dashboard._input import number, search
from pgsched.dashboard._reading import PAGE, Values, read
from pgsched.dashboard._rendering import render

_ALERTS = 10


async def activity(request: Request) -> Response:
    return render(request, "activity", **await read(request, _activity(request)))


def open_alerts(job: str | None, most: int) -> Script[Rows]:
    """The newest of one job or of all. Each row has the ``total``."""
    return (yield sql("dashboard/list_open_alerts")(job=job, most=most))


def _activity(request: Request) -> Script[Values]:
    query = request.query_params
    typed = {name: search(query, name) for name in ("job", "tenant", "actor", "date")}
    typed["action"] = choice(query, "action", ACTIONS)
    job, until, page = typed["job"].lower() or None, end_of_list(query), page_number(query)
    entries = yield from read_audit(
        job=job,
        tenant_id=typed["tenant"] or None,
        action=typed["action"] or None,
        actor=typed["actor"] or None,
        until=until,
        before=number(query, "older"),
        limit=PAGE + 1,
    )
    alerts = yield sql("dashboard/list_alerts")(
        job=job, before=until, most=_ALERTS + 1, skip=(page - 1) * _ALERTS
    )
    return {
        "typed": typed,
        "actions": ACTIONS,
        "job_names": [row["name"] for row in (yield sql("client/list_job_names")())],
        "entries": entries[:PAGE],
        "older": entries[PAGE - 1].id if len(entries) > PAGE else None,
        "is_latest": "older" not in query,
        "alerts": alerts[:_ALERTS],
        "page": page,
        "more_alerts": len(alerts) > _ALERTS,
    }
