"""The cookie of a visitor who has signed in with the token."""

import hashlib
import hmac
import secrets
import time
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.statements import just, sql
from pgsched.dashboard._reading import ask
from pgsched.dashboard._rendering import prefix

_SIGNED_IN_FOR = 12 * 3600


class Session(NamedTuple):
    id: str
    until: int
    name: str  # as the visitor typed it, if at all


class Sessions:
    """A cookie is signed with the token, and does not give it away. Any process can check it.

    Browsers send a cookie to every port of its host. So its name and its signature both depend on
    the dashboard's address, with the port and the prefix.
    """

    def __init__(self, token: bytes) -> None:
        self._token = token

    def begin(self, request: Request, response: Response, name: str) -> None:
        until = int(time.time()) + _SIGNED_IN_FOR
        text = f"{secrets.token_hex(16)}.{until}.{name.encode().hex()}"
        response.set_cookie(
            _cookie_name(request),
            f"{text}.{self._signature(request, text)}",
            max_age=_SIGNED_IN_FOR,
            path=_cookie_path(request),
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
        )

    async def find(self, request: Request) -> Session | None:
        if (session := self._read(request)) is None:
            return None
        (row,) = await ask(request, just(sql("actions/is_signed_out")(session=session.id)))
        return None if row["found"] else session

    async def end(self, request: Request) -> None:
        """From now on no process takes the cookie, nor any copy of it."""
        if session := self._read(request):
            ending = sql("actions/sign_out")(session=session.id, until=session.until)
            await ask(request, just(ending))

    def _read(self, request: Request) -> Session | None:
        text, _, signature = request.cookies.get(_cookie_name(request), "").rpartition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(request, text).encode()):
            return None
        id, until, name = text.split(".")
        session = Session(id, int(until), bytes.fromhex(name).decode())
        return session if session.until > time.time() else None

    def _signature(self, request: Request, text: str) -> str:
        return hmac.new(self._token, f"{_address(request)} {text}".encode(), "sha256").hexdigest()


def delete_cookie(request: Request, response: Response) -> None:
    response.delete_cookie(_cookie_name(request), path=_cookie_path(request))


def _address(request: Request) -> str:
    return request.headers["host"].lower() + prefix(request)


def _cookie_name(request: Request) -> str:
    return f"pgsched_{hashlib.sha256(_address(request).encode()).hexdigest()[:12]}"


def _cookie_path(request: Request) -> str:
    return prefix(request) or "/"
