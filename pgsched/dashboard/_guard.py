"""Who may come in, by which name, and from which site."""

import hmac
import inspect
import ipaddress
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pgsched._values.attribution import LONGEST_ACTOR
from pgsched._values.errors import ConfigurationError, PgschedError
from pgsched.dashboard._errors import explain
from pgsched.dashboard._input import read_form
from pgsched.dashboard._rendering import local_path, prefix, problem, render
from pgsched.dashboard._sessions import Sessions, delete_cookie

Authorize = Callable[[Request], bool | Awaitable[bool]]
Visitor = Callable[[Request], str | Awaitable[str | None] | None]

_NAMELESS = "dashboard"  # in the audit, for a visitor whose name is not known
_SHORTEST_TOKEN = 16
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+?)\.?)(?::[0-9]{1,5})?")
_PAGE = re.compile(r"/(?![/\\])[!-~]*")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # Under "no-referrer", browsers would send our own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    def __init__(
        self,
        token: str | None,
        authorize: Authorize | None,
        hosts: Iterable[str],
        visitor: Visitor | None,
    ) -> None:
        self._token = None if token is None else token.strip().encode()
        self._sessions = None if self._token is None else Sessions(self._token)
        self._authorize, self._visitor = authorize, visitor
        self._hosts = {_allowed(name) for name in ([hosts] if isinstance(hosts, str) else hosts)}
        if self._token is not None and len(self._token) < _SHORTEST_TOKEN:
            raise ConfigurationError(
                f"The dashboard's token needs at least {_SHORTEST_TOKEN} characters. "
                "Make one with: openssl rand -hex 24"
            )
        if self._hosts and not (self._token or authorize):
            raise ConfigurationError(
                "A dashboard with allowed hosts is meant for other machines, so it needs a token "
                "(PGSCHED_DASHBOARD_TOKEN), or authorize= when it is mounted."
            )

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        static = local_path(request).startswith("/static/")
        is_open = static or local_path(request) in ("/sign-in", "/sign-out")
        try:
            self._check_host(request)
            _check_site(request)
            request.state.pgsched_admitted = not is_open and await self._admits(request)
            if is_open or request.state.pgsched_admitted:
                response = await call_next(request)
            else:
                response = self._turn_away(request)
        # HTTPException is also how a host application's check may say no.
        except (HTTPException, PgschedError) as refusal:
            response = await explain(request, refusal)
        response.headers.update(_HEADERS | {"Cache-Control": "no-cache" if static else "no-store"})
        return response

    async def name_of_visitor(self, request: Request) -> str:
        """For the audit. The visitor has been let in."""
        name = await _call(self._visitor, request) if self._visitor else None
        name = name or getattr(request.state, "pgsched_name", None)
        return str(name or "").strip()[:LONGEST_ACTOR] or _NAMELESS

    async def show_sign_in(self, request: Request) -> Response:
        page = _next_page(request.query_params)
        if self._sessions is None or await self._sessions.find(request):
            return RedirectResponse(prefix(request) + page, 303)
        return _ask_for_token(request, page, 200)

    async def sign_in(self, request: Request) -> Response:
        if self._sessions is None:
            raise HTTPException(404, "This dashboard has no token to sign in with.")
        form = await read_form(request)
        page, name = _next_page(form), form.get("name", "").strip()[:LONGEST_ACTOR]
        if not self._is_token(form.get("token", "")):
            return _ask_for_token(request, page, 401, name=name, wrong=True)
        response = RedirectResponse(prefix(request) + page, 303)
        self._sessions.begin(request, response, name)
        return response

    async def sign_out(self, request: Request) -> Response:
        response: Response = RedirectResponse(prefix(request) + "/", 303)
        if self._sessions is None or request.method != "POST":
            return response
        try:
            await self._sessions.end(request)
        except PgschedError as error:
            message = f"A copy of its cookie would work until it lapses, because of this: {error}"
            response = problem(request, 500, message, "Only this browser is signed out")
        delete_cookie(request, response)
        return response

    def _check_host(self, request: Request) -> None:
        """Another site can point a name of its own at this address, but never an IP address."""
        name = _host_name(request.headers.get("host", ""))
        if not (name and (name == "localhost" or _ip(name) or self._hosts & {name, "*"})):
            raise HTTPException(
                400,
                f'The dashboard does not answer to the name "{name}". '
                "Add it with --allowed-host, or allowed_hosts= when it is mounted.",
            )

    async def _admits(self, request: Request) -> bool:
        if self._token is None and self._authorize is None:
            return _is_from_this_machine(request)
        if self._sessions is not None:
            if session := await self._sessions.find(request):
                request.state.pgsched_signed_in, request.state.pgsched_name = True, session.name
                return True
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and self._is_token(given):
                return True
        return self._authorize is not None and bool(await _call(self._authorize, request))

    def _turn_away(self, request: Request) -> Response:
        if self._token is not None:
            query = request.scope["query_string"].decode("latin-1")
            page = quote(local_path(request)) + (f"?{query}" if query else "")
            return _ask_for_token(request, page, 401)
        if self._authorize is not None:
            return problem(request, 403, "You are not allowed to see this dashboard.")
        return problem(
            request,
            403,
            "Without a token, the dashboard serves only its own machine, and no proxy. "
            "Set PGSCHED_DASHBOARD_TOKEN, or pass token= or authorize= when it is mounted.",
        )

    def _is_token(self, given: str) -> bool:
        return self._token is not None and hmac.compare_digest(given.strip().encode(), self._token)


def _ask_for_token(
    request: Request, page: str, status: int, *, name: str = "", wrong: bool = False
) -> Response:
    response = render(request, "sign_in", status, next=page, name=name, wrong=wrong)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def is_own_page(page: str) -> bool:
    """Whether a browser that is sent to this path and query stays on this site."""
    return bool(_PAGE.fullmatch(page))


def _next_page(given: Mapping[str, str]) -> str:
    return given["next"] if is_own_page(given.get("next", "")) else "/"


async def _call(function: Callable[[Request], Any], request: Request) -> Any:
    """A function of the host application, which may block, or be asynchronous."""
    answer = await run_in_threadpool(function, request)
    return await answer if inspect.isawaitable(answer) else answer


def _check_site(request: Request) -> None:
    """Browsers say where a request comes from, and pages cannot change it. Scripts say nothing."""
    if request.method in ("GET", "HEAD"):
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        ours = site in ("same-origin", "none")
    else:
        ours = origin is None or origin.partition("://")[2] == request.headers["host"].lower()
    if not ours:
        raise HTTPException(403, "This request came from another site, so nothing was changed.")


def _is_from_this_machine(request: Request) -> bool:
    if any(name in request.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip")):
        return False
    peer = _ip(request.client.host) if request.client else None
    return peer is not None and (getattr(peer, "ipv4_mapped", None) or peer).is_loopback


def _allowed(given: str) -> str:
    text = given.strip().split("://")[-1].rstrip("/")
    name = "*" if text == "*" else _host_name(text)
    if not name:
        raise ConfigurationError(f'"{given}" is not a host name, such as jobs.example.com.')
    return name


def _host_name(text: str) -> str:
    found = _HOST.fullmatch(text.lower())
    return (found[1] or found[2]) if found else ""


def _ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
