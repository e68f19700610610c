"""Tenants sync "since the last success" with a rate-limited API, while workers are killed.

The full size takes minutes: STORY_TENANTS=5000 pytest tests/answers/test_vendor_story.py
"""

import itertools
import os
import signal
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import wait_for

TENANTS = int(os.environ.get("STORY_TENANTS", "150"))
CALLS_A_SECOND, REFUSES_ONE_IN, KILLS = 200, 15, 3
APP = Path(__file__).with_name("vendor_app.py")

BROKEN_WINDOWS = """
select * from (
    select *,
        lag(until, 1, '2020-01-01 00:00Z') over (partition by tenant order by until) as expected
    from windows) w
where since <> expected or since >= until
"""
WRONG_TOTALS = """
select tenant from windows w group by tenant
having sum(records) is distinct from (
    select (result ->> 'total')::bigint from pgsched.runs
    where job = 'vendor.sync' and tenant_id = w.tenant and scheduled_at = max(w.until)
        and outcome = 'succeeded')
"""


class Vendor(HTTPServer):
    """Has a record for each second. Answers 429 past its rate, and now and then for no reason."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Call)
        self.calls, self.recent = itertools.count(1), deque()
        self.answering = threading.Event()
        self.answering.set()

    def handle_error(self, request, client_address):
        """A worker was killed during its call."""


class Call(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answering.wait()
        recent, now = self.server.recent, time.monotonic()
        while recent and recent[0] <= now - 1:
            recent.popleft()
        if len(recent) >= CALLS_A_SECOND or next(self.server.calls) % REFUSES_ONE_IN == 0:
            self.send_response(429)
            self.send_header("Retry-After", "1")
            self.end_headers()
            return
        recent.append(now)
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % (int(query["until"]) - int(query["since"])))

    def log_message(self, *_):
        pass


@pytest.fixture
def vendor():
    with Vendor() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_window_is_left_out_or_committed_twice(vendor, worker, db, numbered_tenants):
    numbered_tenants(TENANTS)
    db.execute(
        "create table windows (tenant text, since timestamptz, until timestamptz, records int)"
    )
    env = {
        "VENDOR_URL": f"http://127.0.0.1:{vendor.server_port}",
        "EVERY": f"{2 + TENANTS // 250}s",
    }
    workers = deque(worker(APP, env=env) for _ in range(2))
    patience = 60 + TENANTS // 10
    held_by = """select count(*) from pgsched.occurrences o
                 join pgsched.workers w on w.id = o.worker where w.pid = %s"""
    enough = "select count(*) >= %s from windows"

    for kill in range(1, KILLS + 1):
        wait_for(lambda due=kill * TENANTS // 2: db.value(enough, due), patience)
        victim = workers.popleft()
        if kill == 1:  # this one is sure to die in the middle of its calls
            vendor.answering.clear()
        wait_for(lambda pid=victim.pid: db.value(held_by, pid), patience)
        victim.signal(signal.SIGKILL)
        vendor.answering.set()
        workers.append(worker(APP, env=env))

    synced = "select count(*) from (select from windows where until > %s group by tenant) t"
    last_kill = db.value("select now()")
    wait_for(lambda: db.value(synced, last_kill) == TENANTS, patience)
    for process in workers:
        process.signal(signal.SIGTERM)
    for process in workers:
        process.wait()

    assert db.rows(BROKEN_WINDOWS) == []
    assert db.rows(WRONG_TOTALS) == []
    endings = db.rows("select outcome, error_code, count(*) from pgsched.runs group by 1, 2")
    print(endings)
    count = {(row["outcome"], row["error_code"]): row["count"] for row in endings}
    assert count["succeeded", None] == db.value("select count(*) from windows")
    assert count["deferred", None] > 0
    assert count["failed", "WORKER_LOST"] > 0
    assert ("failed", "UNEXPECTED_ERROR") not in count
