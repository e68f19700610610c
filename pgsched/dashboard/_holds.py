"""The buttons that put a job under a hold, and that lift one pause without the others."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pgsched._calendar.instants import parse_until
from pgsched._client import operations
from pgsched._db.statements import Script, just, sql
from pgsched.dashboard._input import job_to_change, number, read_form, search
from pgsched.dashboard._reading import ask, job_status
from pgsched.dashboard._rendering import link, render


async def confirm_hold(request: Request) -> Response:
    return render(request, "hold", job=await ask(request, job_status(job_to_change(request))))


async def hold(request: Request) -> Response:
    name = job_to_change(request)
    await ask(request, _hold(name, search(await read_form(request), "until")))
    return RedirectResponse(link(request, f"/jobs/{name}"), 303)


async def lift(request: Request) -> Response:
    name = job_to_change(request)
    pause = number(await read_form(request), "pause")
    await ask(request, just(sql("dashboard/lift_pause")(id=pause, job=name)))
    return RedirectResponse(link(request, f"/jobs/{name}"), 303)


def _hold(name: str, until: str) -> Script[int]:
    known = yield from operations.find_job(name)
    end = parse_until(until, "UTC", known.now) if until else None
    return (yield from operations.pause(name, hold=True, until=end))
