"""A webhook on loopback, which notes the alerts that it is sent."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg

from chaos.proxy import HOST


@dataclass
class Receiver:
    url: str = ""
    heard: list[tuple[int, str]] = field(default_factory=list)  # each message's id and status

    def load(self, connection: "psycopg.Connection[Any]") -> None:
        """Makes the table ``heard``."""
        connection.execute("create temp table heard (place integer, id bigint, status text)")
        with connection.cursor().copy("copy heard from stdin") as copy:
            for place, message in enumerate(self.heard):
                copy.write_row((place, *message))


@contextmanager
def receiving() -> Iterator[Receiver]:
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            size = int(self.headers["Content-Length"])
            if len(body := self.rfile.read(size)) < size:  # its sender was killed
                return
            message = json.loads(body)
            for alert in message.get("alerts", [message]):
                receiver.heard.append((alert["id"], alert["status"]))
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        receiver.url = f"http://{HOST}:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
