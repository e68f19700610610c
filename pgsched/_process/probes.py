"""``--listen``: /metrics, /healthz and /readyz, from a thread, so a blocked loop still answers."""

import socket
import threading
from collections.abc import Callable, Iterable
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import make_wsgi_app

from pgsched._model.records import Health
from pgsched._platform.portable import IS_UNIX
from pgsched._values.errors import ConfigurationError


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve(host: str, port: int, health: Callable[[], Health]) -> None:
    metrics = make_wsgi_app()

    def app(environ: dict[str, Any], respond: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            answer: Iterable[bytes] = metrics(environ, respond)
            return answer
        status, text = "404 Not Found", "Try /metrics, /healthz or /readyz."
        if path in ("/healthz", "/readyz"):
            found = health()
            well = found.alive if path == "/healthz" else found.ok
            status = "200 OK" if well else "503 Service Unavailable"
            text = "\n".join(found.problems) or "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True
        allow_reuse_address = IS_UNIX  # on Windows, it would take a port that is in use
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def server_bind(self) -> None:
            """Without the look-up of this machine's name, which is very slow on some Macs."""
            TCPServer.server_bind(self)
            self.server_name, self.server_port = host, port
            self.setup_environ()

    try:
        server = Server((host, port), _Quiet)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give --listen another address."
        ) from None
    server.set_app(app)
    threading.Thread(target=server.serve_forever, name="pgsched probes", daemon=True).start()
