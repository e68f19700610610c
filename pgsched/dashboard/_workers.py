"""The workers that are there, and those that have died or left."""

from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import Script, sql
from pgsched.dashboard._reading import Values, read
from pgsched.dashboard._rendering import render

_FORMER = 20  # of those that died, and of those that left


async def workers(request: Request) -> Response:
    return render(request, "workers", **await read(request, _workers()))


def _workers() -> Script[Values]:
    return {
        "workers": (yield sql("client/list_workers")()),
        "former": (yield sql("dashboard/list_former_workers")(most=_FORMER)),
    }
