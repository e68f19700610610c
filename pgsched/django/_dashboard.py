"""The dashboard as a Django view, under WSGI or ASGI.

The dashboard is an ASGI application whose tasks outlive a request. So each process runs it on one
event loop of its own, and the view waits for its answer.
"""

import asyncio
import os
import threading
from collections.abc import MutableMapping
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from pgsched._values.errors import ConfigurationError
from pgsched.django._database import project_login

if TYPE_CHECKING:
    from starlette.applications import Starlette

_Message = MutableMapping[str, Any]
_VISITOR = "pgsched.visitor"
_apps: dict[tuple[int, str], "Starlette"] = {}  # by process and URL
_starting = threading.Lock()


@csrf_exempt  # type: ignore[untyped-decorator]
def dashboard(request: HttpRequest, page: str) -> HttpResponse:
    """Call it only for those who may see it. It refuses other sites' requests by itself."""
    try:
        app, loop = _app_and_loop()
    except ConfigurationError as error:
        return HttpResponse(str(error), status=503, content_type="text/plain")
    answering = _answer(app, _scope(request, page), request.body)
    start, *parts = asyncio.run_coroutine_threadsafe(answering, loop).result()
    return HttpResponse(
        b"".join(part.get("body", b"") for part in parts),
        status=start["status"],
        headers={name.decode(): value.decode("latin-1") for name, value in start["headers"]},
    )


def _app_and_loop() -> tuple["Starlette", asyncio.AbstractEventLoop]:
    if not (find_spec("jinja2") and find_spec("starlette")):
        raise ConfigurationError(
            "The dashboard needs pgsched installed with its [dashboard] extra."
        )
    from pgsched.dashboard import create_app

    url, password = project_login()
    with _starting:
        if (key := (os.getpid(), url)) not in _apps:
            _apps[key] = create_app(
                url,
                authorize=lambda _: True,
                allowed_hosts=["*"],  # get_host() has checked ALLOWED_HOSTS
                password=password,
                visitor=lambda request: request.scope[_VISITOR],
            )
        return _apps[key], _loop(os.getpid())


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="pgsched dashboard", daemon=True).start()
    return loop


def _scope(request: HttpRequest, page: str) -> _Message:
    given = {name.lower(): value for name, value in request.headers.items()}
    headers = given | {"host": request.get_host()}
    return {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.scheme,
        "path": request.path,
        "root_path": request.path.removesuffix(page).removesuffix("/"),
        "query_string": _raw(request.META.get("QUERY_STRING", "")),
        "headers": [(_raw(name), _raw(value)) for name, value in headers.items()],
        _VISITOR: request.user.get_username(),
    }


def _raw(text: object) -> bytes:
    return str(text).encode("latin-1", "replace")


async def _answer(app: "Starlette", scope: _Message, body: bytes) -> list[_Message]:
    incoming: asyncio.Queue[_Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[_Message] = []

    async def send(message: _Message) -> None:
        sent.append(message)

    try:
        await app(scope, incoming.get, send)
    finally:
        # As Django does. An idle one in each web process would also stop a test's DROP DATABASE.
        await app.state.client.close()
    return sent
