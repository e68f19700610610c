"""A receiver of webhooks on this machine, and a shell for the commands that alerts give."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import eventually
from support.processes import environment


class Receiver(ThreadingHTTPServer):
    """It gives ``answers`` in turn, and then ``usual``. It hangs while ``answering`` is clear."""

    secret = "T0-B0-s3cr3t"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/{self.secret}"
        self.answers, self.usual = [], (200, {})
        self.calls, self.taken = [], []  # the time and headers of each call; the JSON of each 200
        self.answering = threading.Event()
        self.answering.set()

    async def has(self, count):
        await eventually(lambda: len(self.taken) >= count, 60)
        return self.taken


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        receiver.calls.append((time.monotonic(), self.headers))
        receiver.answering.wait()
        status, headers = receiver.answers.pop(0) if receiver.answers else receiver.usual
        if status == 200:
            receiver.taken.append(json.loads(body or "null"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def shell(url):
    """Runs a line as it would be pasted, and gives its output."""

    def shell(line):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        done = subprocess.run(
            ["bash", "-c", line],
            env=environment({"PGSCHED_DATABASE_URL": url, "PATH": path}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return shell
