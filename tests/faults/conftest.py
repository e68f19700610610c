import textwrap
from urllib.parse import urlsplit

import pytest

from chaos.bouncer import PgBouncer
from chaos.proxy import Proxy
from support import require_program, wait_for, with_parts

_OPENING = """
import asyncio, os, signal, sys, threading, time
from pathlib import Path
from pgsched import Scheduler

HERE = Path(__file__).parent
scheduler = Scheduler()

@scheduler.job("t.tick", every="200ms")
async def tick():
    pass
"""


@pytest.fixture
def proxy(postgres, url):
    """It closes before the database is dropped, which would wait for a frozen login."""
    with Proxy(postgres.port) as proxy:
        yield proxy


@pytest.fixture
def proxied(url, proxy):
    return with_parts(url, port=proxy.ports[0]) + "?sslmode=disable"


@pytest.fixture
def pooled(url):
    require_program("pgbouncer")
    direct = urlsplit(url)
    with PgBouncer(direct.port, direct.username, direct.password) as bouncer:
        yield with_parts(url, port=bouncer.port)


@pytest.fixture
def app(tmp_path):
    """Writes app.py: a scheduler with the job t.tick, and then the given code."""

    def app(code=""):
        (tmp_path / "app.py").write_text(_OPENING + textwrap.dedent(code))

    return app


@pytest.fixture
def start(worker):
    """Starts a worker of app.py, and waits until it runs. Options are the scheduler's."""

    def start(*args, **options):
        env = {f"PGSCHED_{name.upper()}": value for name, value in options.items()}
        process = worker("app.py", *args, env=env)
        wait_for(lambda: " is running " in process.output or process.returncode is not None, 90)
        assert process.returncode is None
        return process

    return start


@pytest.fixture
def goes_on(db):
    """Waits for t.tick to succeed for an instant that is still to come."""

    def goes_on(db=db):
        now = db.value("select now()")
        later = "select true from pgsched.runs where job = 't.tick' and outcome = 'succeeded'"
        wait_for(lambda: db.value(f"{later} and scheduled_at > %s", now), 60)

    return goes_on


@pytest.fixture
def endings(db):
    """Waits for a job's last word, and gives how each of its attempts ended."""

    def endings(job, db=db):
        final = "select true from pgsched.runs where job = %s and not will_retry"
        wait_for(lambda: db.value(final, job), 120)
        how = "select coalesce(error_code, outcome) from pgsched.runs where job = %s order by id"
        return db.column(how, job)

    return endings
