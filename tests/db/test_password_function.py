"""password=, a function that gives the password for each new connection."""

import asyncio
import threading
import traceback
from urllib.parse import urlsplit

import httpx
import pytest

from pgsched import Client, ConfigurationError, DatabaseError, Scheduler, SyncClient
from pgsched._db import passwords
from pgsched.dashboard import create_app
from support import Database, eventually, with_parts

SECRET = "first-one"


@pytest.fixture
def stale_url(worker_url):
    return with_parts(worker_url, password="stale")


async def jobs_by_client(url, password):
    async with Client(url, password=password) as client:
        return await client.describe()


async def jobs_by_sync_client(url, password):
    with SyncClient(url, password=password) as client:
        return client.describe()


@pytest.fixture(params=[jobs_by_client, jobs_by_sync_client])
def jobs(request, stale_url):
    return lambda password: request.param(stale_url, password)


async def later():
    await asyncio.sleep(0)
    return SECRET


async def test_it_may_be_asynchronous_or_read_a_line_from_a_file(jobs):
    for function in (lambda: SECRET, later, lambda: f"{SECRET}\r\n"):
        assert await jobs(function) == []


async def test_a_password_that_changes_during_the_login_is_asked_for_again(jobs):
    assert await jobs(iter(["older", "old", "old", SECRET]).__next__) == []


def failing():
    raise KeyError(f"no {SECRET} here")


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (failing, r"raised KeyError \(.*test_password_function.py, line \d+\)"),
        (lambda: SECRET.encode(), "gave a bytes"),
        (lambda: None, "gave a NoneType"),
        (lambda: f"{SECRET}\0", "gave a NUL"),
        (lambda: f"not-{SECRET}", "authentication failed.*and the password function"),
    ],
)
async def test_a_fault_is_named_without_the_password(jobs, function, said):
    with pytest.raises(DatabaseError, match=said) as raised:
        await jobs(function)
    assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


async def test_a_function_that_hangs_is_an_outage(jobs, monkeypatch):
    monkeypatch.setattr(passwords, "_PATIENCE", 0.1)
    released = threading.Event()
    with pytest.raises(DatabaseError, match="gave no answer") as raised:
        await jobs(released.wait)
    released.set()
    assert raised.value.code == "DATABASE_UNREACHABLE"


@pytest.mark.parametrize("make", [Scheduler, Client, SyncClient, create_app])
def test_a_password_in_place_of_the_function_is_refused_and_not_shown(make):
    with pytest.raises(ConfigurationError, match="takes a function") as raised:
        make(password=SECRET)
    assert SECRET not in str(raised.value)


async def test_the_dashboard_uses_it(stale_url):
    app = create_app(stale_url, password=lambda: SECRET)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as web:
        assert (await web.get("http://localhost/")).status_code == 200
    await app.state.client.close()


def save_progress(execution):
    execution.save_progress_sync("half")
    return "saved"


@pytest.mark.slow
@pytest.mark.parametrize("direct_heartbeat", [False, True])
async def test_every_connection_of_a_worker_follows_a_change(
    postgres, stale_url, client, finished, caplog, direct_heartbeat
):
    caplog.set_level("DEBUG")
    role, secret = urlsplit(stale_url).username, [SECRET]
    scheduler = Scheduler(
        stale_url,
        password=lambda: secret[0],  # which no child process could import
        heartbeat_database_url=stale_url if direct_heartbeat else None,
    )
    scheduler.job("t.job", isolation="none" if direct_heartbeat else "process")(save_progress)
    sessions = "from pg_stat_activity where usename = %s"
    with Database(postgres.url) as admin:
        async with scheduler:
            admin.execute(f"alter role {role} password 'second-one'")
            secret[0] = "second-one"
            admin.execute(f"select pg_terminate_backend(pid, 5000) {sessions}", role)
            await eventually(
                lambda: (
                    {"pgsched", "pgsched heartbeat", "pgsched listener"}
                    <= set(admin.column(f"select application_name {sessions}", role))
                )
            )
            request = await finished(await client.trigger("t.job"))
            assert [run.result for run in await client.runs("t.job")] == ["saved"], request
    assert SECRET not in caplog.text
    assert "second-one" not in caplog.text
