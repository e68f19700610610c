"""The search for a tenant, and everything about one."""

from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import Script, sql
from pgsched._explain.tenant import about_tenant
from pgsched.dashboard._history import RunFilter, find_tenant, listed_runs
from pgsched.dashboard._input import identifier, search
from pgsched.dashboard._reading import PAGE, Values, read
from pgsched.dashboard._rendering import render
from pgsched.dashboard._schedules import Filter, jobs_holding, list_schedules

_ROWS = 20
_PERIODS = 3  # of each job


async def tenants(request: Request) -> Response:
    """An id that a path cannot carry through browsers and proxies, such as "..", comes as ?id=."""
    id = identifier(request.query_params, "id")
    if request.path_params.get("id"):
        id = identifier(request.path_params, "id")
    if id is not None and (values := await read(request, _tenant(request, id))):
        return render(request, "tenant", **values)
    text = id or search(request.query_params, "q")
    found = await read(request, find_tenant(None, text, PAGE))
    return render(request, "tenants", 404 if id else 200, text=text, found=found, unknown=id)


def _tenant(request: Request, id: str) -> Script[Values | None]:
    """None if nothing is known of it."""
    wanted = yield from RunFilter.read(request.query_params)
    history = yield from listed_runs(wanted, id)
    report = yield from about_tenant(id, recent=0)
    of_tenant = Filter((yield from jobs_holding("")), id)
    own = yield from list_schedules(request, of_tenant, "", 0, _ROWS + 1)
    periods = yield sql("tenant/list_periods")(tenant_id=id, most=_PERIODS)
    listed = yield sql("dashboard/read_tenant")(tenant_id=id)
    traces = (history["runs"].rows, report.failing, report.live, report.audit, own, periods, listed)
    if not any(traces) and wanted.is_empty:
        return None
    return {
        **history,
        "tenant": id,
        "listed": listed[0] if listed else None,
        "report": report,
        "fan_outs": [row for row in report.schedules if row["tenant_id"] is None],
        "schedules": own[:_ROWS],
        "more_schedules": len(own) > _ROWS,
        "periods": periods,
    }
