"""The shop with last night's billing behind it, a dashboard process, and a browser."""

import re
import runpy
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from pgsched import SyncClient
from pgsched.dashboard import create_app
from support import Process, require_program, wait_for

SHOP = Path(__file__).parents[2] / "examples/shop"
JOB = "billing.send-invoices"


@dataclass
class Shop:
    last_night: datetime
    worker: Process


@pytest.fixture
def shop(url, db, worker, tmp_path):
    """It bills once a day, so that only a re-run can mend what failed last night."""
    last_night = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=12)
    source = (SHOP / "app.py").read_text()
    assert 'every="4s"' in source and 'timeout="2s"' in source
    daily = source.replace('every="4s"', f'cron="0 {last_night.hour} * * *"')
    # On a busy machine, a second is too little even for the stores whose gateway answers.
    (tmp_path / "app.py").write_text(daily.replace('timeout="2s"', 'timeout="5s"'))
    runpy.run_path(str(SHOP / "seed.py"))["seed"](url)
    process = worker("app.py")
    wait_for(lambda: db.value("select workers from pgsched.job_status where job = %s", JOB), 60)
    with SyncClient(url) as client:
        client.trigger(JOB, scheduled_at=last_night)
    wait_for(lambda: db.value("select count(*) from pgsched.runs where job = %s", JOB) == 36, 60)
    return Shop(last_night, process)


@pytest.fixture
async def web(url):
    """Calls the dashboard in this process."""
    app = create_app(url)
    transport = httpx.ASGITransport(app)
    async with app.state.client, httpx.AsyncClient(transport=transport) as web:
        web.base_url = "http://localhost"
        yield web


@pytest.fixture
def serve(url, spawn):
    """Starts ``pgsched dashboard``, and gives its address."""

    def serve(*args, **env):
        argv = sys.executable, "-m", "pgsched", "dashboard", "--listen", "127.0.0.1:0", *args
        process = spawn(*argv, env={"PGSCHED_DATABASE_URL": url, **env})
        return wait_for(lambda: re.search(r"(http://\S+)/\n", process.output), 60)[1]

    return serve


# For one module alone: while Playwright runs, no other event loop can run in its thread.
@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    expect.set_options(timeout=45_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page. An error in its script, or a breach of its policy, fails the test."""
    contexts, faults = [], []

    def visit(address, allowed_breach=None, **options):
        contexts.append(context := browser.new_context(**{"locale": "en-GB", **options}))
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))

        def note_breach(message):
            is_allowed = allowed_breach and allowed_breach in message.text
            if "Content Security" in message.text and not is_allowed:
                faults.append(message.text)

        page.on("console", note_breach)
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
