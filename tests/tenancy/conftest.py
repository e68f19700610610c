"""Schedulers in the test's own process, and both clients."""

import asyncio
from datetime import timedelta

import pytest

from pgsched import Client, Scheduler, SyncClient
from support import eventually


@pytest.fixture
async def start(url):
    """Starts a scheduler with the given jobs, and stops it after the test."""
    started = []

    async def start(*jobs, **options):
        scheduler = Scheduler(url, **{"poll_interval": 0.1, "shutdown_grace": 0.1, **options})
        for job in jobs:
            scheduler.register(job)
        started.append(scheduler)
        await scheduler.start()
        return scheduler

    yield start
    await asyncio.gather(*(scheduler.stop() for scheduler in started))


@pytest.fixture
def declare(start):
    """Makes jobs known to the database, and leaves no worker."""

    async def declare(*jobs, **options):
        await (await start(*jobs, **options)).stop()

    return declare


@pytest.fixture
async def client(url):
    async with Client(url) as client:
        yield client


class _InThread:
    """A SyncClient whose calls are awaited, so that one test serves both clients."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return lambda *args, **kw: asyncio.to_thread(getattr(self._client, name), *args, **kw)


@pytest.fixture(params=["Client", "SyncClient"])
async def either(request, url, client):
    with SyncClient(url) as blocking:
        yield client if request.param == "Client" else _InThread(blocking)


@pytest.fixture
def finished(client):
    """Waits for a request to finish, and gives it."""

    async def finished(id, timeout=30):
        async def ended():
            return (request := await client.get(id)).state == "finished" and request

        return await eventually(ended, timeout)

    return finished


@pytest.fixture
def tenants(db):
    """Adds tenants to the default directory: ids, or id=zone."""

    def tenants(*ids, **zones):
        for id, zone in (dict.fromkeys(ids) | zones).items():
            db.execute("insert into pgsched.tenants values (%s, %s)", id, zone)

    return tenants


@pytest.fixture
def rewind(db):
    """Makes a job's schedules as they would be had nobody planned them since a moment."""

    def rewind(job, since):
        if isinstance(since, timedelta):
            since = db.value("select now()") - since
        db.execute(
            "update pgsched._schedules set checkpoint = %s, wake_at = %s where job = %s",
            *(since, since, job),
        )

    return rewind
