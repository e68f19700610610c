"""Puts the routes, the guard and the pages for errors together."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pgsched._client.client import Client
from pgsched._db.passwords import PasswordFunction
from pgsched._values.errors import PgschedError
from pgsched.dashboard import _actions, _pages
from pgsched.dashboard._background import Background
from pgsched.dashboard._errors import explain
from pgsched.dashboard._guard import Authorize, Guard, Visitor
from pgsched.dashboard._rendering import link


def create_app(
    url: str | None = None,
    *,
    token: str | None = None,
    authorize: Authorize | None = None,
    read_only: bool = False,
    allowed_hosts: Iterable[str] = (),
    password: PasswordFunction | None = None,
    visitor: Visitor | None = None,
) -> Starlette:
    """The dashboard, to serve or to mount under any prefix. It connects on the first visit.

    A visitor needs the ``token``, or a true answer from ``authorize(request)``, which may be
    asynchronous. With neither, only this machine is let in. ``allowed_hosts`` are the names by
    which browsers reach it, besides localhost and IP addresses. ``visitor(request)`` gives the
    name that the audit records for an action.
    """
    guard = Guard(token, authorize, allowed_hosts, visitor)
    client = Client(url, password=password)
    background = Background()

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with client:
            yield
            background.stop()

    app = Starlette(
        routes=[
            *_pages.ROUTES,
            Route("/jobs/{name}/{action}", _actions.confirm),
            Route("/jobs/{name}/{action}", _actions.perform, methods=["POST"]),
            Route("/sign-in", guard.show_sign_in),
            Route("/sign-in", guard.sign_in, methods=["POST"]),
            Route("/sign-out", guard.sign_out, methods=["GET", "POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("_static"))),
            Route("/{path:path}/", _drop_slash),
        ],
        middleware=[
            Middleware(BaseHTTPMiddleware, dispatch=guard),
            Middleware(BaseHTTPMiddleware, dispatch=_actions.tell_what_was_done),
        ],
        exception_handlers={HTTPException: explain, PgschedError: explain},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    app.state.client, app.state.guard, app.state.read_only = client, guard, read_only
    app.state.background = background
    return app


async def _drop_slash(request: Request) -> Response:
    """Starlette's own redirect names a scheme and a host, which are wrong behind a proxy."""
    page = link(request, "/" + request.path_params["path"].strip("/"))
    query = request.scope["query_string"].decode("latin-1")
    return RedirectResponse(f"{page}?{query}" if query else page, 307)
