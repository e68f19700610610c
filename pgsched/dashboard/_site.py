"""Puts the routes, the guard and the pages for errors together."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pgsched._client.client import Client
from pgsched._db.failures import is_outage
from pgsched._db.passwords import PasswordFunction
from pgsched._values.errors import (
    DeclarationError,
    InvalidRequestError,
    PgschedError,
    UnknownJobError,
)
from pgsched.dashboard import _actions, _holds, _pages
from pgsched.dashboard._guard import Authorize, Guard
from pgsched.dashboard._large_instants import LargeInstants
from pgsched.dashboard._rendering import problem


def create_app(
    url: str | None = None,
    *,
    token: str | None = None,
    authorize: Authorize | None = None,
    read_only: bool = False,
    allowed_hosts: Iterable[str] = (),
    password: PasswordFunction | None = None,
) -> Starlette:
    """The dashboard, to serve or to mount under any prefix. It connects on the first visit.

    A visitor needs the ``token``, or a true answer from ``authorize(request)``, which may be
    asynchronous. With neither, only this machine is let in. ``allowed_hosts`` are the names by
    which browsers reach it, besides localhost and IP addresses.
    """
    guard, client = Guard(token, authorize, allowed_hosts), Client(url, password=password)
    large_instants = LargeInstants()

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with client:
            yield
            large_instants.stop()

    app = Starlette(
        routes=[
            Route("/", _pages.overview),
            Route("/jobs/{name}", _pages.job),
            Route("/jobs/{name}/hold", _holds.confirm_hold),
            Route("/jobs/{name}/hold", _holds.hold, methods=["POST"]),
            Route("/jobs/{name}/lift", _holds.lift, methods=["POST"]),
            Route("/jobs/{name}/{action}", _actions.confirm),
            Route("/jobs/{name}/{action}", _actions.perform, methods=["POST"]),
            Route("/runs/{id}", _pages.run),
            Route("/schedules", _pages.schedules),
            Route("/workers", _pages.workers),
            Route("/sign-in", guard.sign_in, methods=["POST"]),
            Route("/sign-out", guard.sign_out, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("_static"))),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={HTTPException: _explain, PgschedError: _explain},
        lifespan=lifespan,
    )
    app.state.client, app.state.read_only = client, read_only
    app.state.large_instants = large_instants
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(request, error.status_code, error.detail, headers=error.headers)
    if isinstance(error, UnknownJobError):
        return problem(request, 404, str(error))
    if isinstance(error, InvalidRequestError | DeclarationError):
        return problem(request, 400, str(error))
    title = "The database cannot be reached" if is_outage(error) else "The database cannot be used"
    return problem(request, 503, str(error), title)
