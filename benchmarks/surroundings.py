"""A drain in harder surroundings. Whatever stands between worker and server is on loopback."""

import os
import queue
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

import psycopg

from benchmarks import ours
from benchmarks.trial import Bench, Failed, Figures, Trial

_HOST = "127.0.0.1"


def with_telemetry(bench: Bench, count: int) -> Figures:
    """Prometheus metrics, and a span for each run, sent to a collector that drops them."""
    received: list[str] = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            received.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Kept off the terminal."""

    with bench.trial(ours.migrated(bench)) as trial:
        port = _serve(trial, ThreadingHTTPServer((_HOST, 0), Collector))
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{_HOST}:{port}"}
        listen = f"--listen={_HOST}:{_free_port()}"
        figures = ours.fan_out(trial, bench.sized(count), *ours.TUNED, listen, env=env)
        trial.wait("a span was exported", lambda: "/v1/traces" in received)
        return figures


def with_pgbouncer(bench: Bench, count: int) -> Figures:
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        raise Failed("PgBouncer is not installed. Install it, or pass over it with --only.")
    with bench.trial(ours.migrated(bench)) as trial, tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), _free_port()
        (folder / "users").write_text(f'"postgres" "{urlsplit(trial.url).password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n{trial.name} = host={_HOST} port={bench.server.port}\n"
            f"[pgbouncer]\nlisten_addr = {_HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            f"pool_mode = transaction\nauth_type = scram-sha-256\nauth_file = {folder}/users\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        with (trial.folder / "log").open("ab") as log:
            bouncer = subprocess.Popen([program, folder / "ini"], stderr=log, user=user)
        trial.stack.callback(bouncer.wait)
        trial.stack.callback(bouncer.kill)
        trial.wait("PgBouncer started", lambda: "process up" in Path(log.name).read_text(), 30)
        return ours.fan_out(trial, bench.sized(count), *ours.TUNED, url=_through(trial, port))


def with_delay(bench: Bench, count: int, round_trip: float) -> Figures:
    class Proxy(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((_HOST, bench.server.port)) as server:
                back = server, self.request, round_trip / 2
                threading.Thread(target=_carry, args=back, daemon=True).start()
                _carry(self.request, server, round_trip / 2)

    with bench.trial(ours.migrated(bench)) as trial:
        port = _serve(trial, ThreadingTCPServer((_HOST, 0), Proxy))
        return ours.fan_out(trial, bench.sized(count), *ours.TUNED, url=_through(trial, port))


def with_open_transaction(bench: Bench, count: int, **order: Any) -> Figures:
    """Its snapshot keeps every dead row in place."""
    with bench.trial(ours.migrated(bench)) as trial, psycopg.connect(trial.url) as other:
        other.execute("set transaction isolation level repeatable read")
        other.execute("select pg_current_xact_id()")
        return ours.fan_out(trial, bench.sized(count), **order)


def _carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Delays the bytes without limiting how many are under way."""
    under_way: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            while (item := under_way.get()) is not None:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_RDWR)

    deliverer = threading.Thread(target=deliver, daemon=True)
    deliverer.start()
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            under_way.put((time.monotonic() + delay, data))
    under_way.put(None)
    deliverer.join()


def _serve(trial: Trial, server: ThreadingTCPServer | ThreadingHTTPServer) -> int:
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    trial.stack.callback(server.server_close)
    trial.stack.callback(server.shutdown)
    return server.server_address[1]


def _through(trial: Trial, port: int) -> str:
    return trial.url.replace(f":{trial.bench.server.port}/", f":{port}/")


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])
