"""Each test here runs twice: on PostgreSQL, and in memory. The two must give the same answers."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Client, Job, Scheduler, Tenant
from pgsched.testing import FixedClock, InMemoryLock, ManualJobScheduler
from support import eventually

DAY = timedelta(days=1)


class Gate:
    """A handler whose runs stay in flight until the gate is opened."""

    def __init__(self):
        self.began = []
        self.running = Counter()
        self.most_at_once = 0
        self._opened = asyncio.Event()

    async def hold(self, execution):
        self.began.append(execution)
        self.running[execution.job] += 1
        self.most_at_once = max(self.most_at_once, self.running.total())
        try:
            await self._opened.wait()
        finally:
            self.running[execution.job] -= 1

    def open(self):
        self._opened.set()


class World:
    """One database, or its like in memory, with a directory and the runs that it has recorded."""

    def __init__(self):
        self.runs = []
        self.directory = []
        self.schedulers = []
        self.began = datetime.now(UTC).replace(microsecond=0)
        self.broken = None

    async def tenants(self):
        if self.broken:
            raise self.broken
        return [each if isinstance(each, Tenant) else Tenant(each) for each in self.directory]

    def daily(self, name, handler, **options):
        """A job whose last instant was 12 hours ago, so that only ``owed`` makes it run."""
        offset = (self.began.timestamp() + DAY.total_seconds() / 2) % DAY.total_seconds()
        return Job(name, handler, every="1d", offset=offset, **options)

    def make(self, *jobs, on_run=(), **options):
        defaults = {"poll_interval": 0.05, "shutdown_grace": 0.1, "abort_grace": 0.1}
        defaults |= {"late_after": "1d", "on_run": [self.runs.append, *on_run]}
        scheduler = self._scheduler(tenants=self, **defaults | options)
        for job in jobs:
            scheduler.register(job)
        self.schedulers.append(scheduler)
        return scheduler

    async def start(self, *jobs, owed=0, **options):
        """With ``owed``, no worker has planned the last so many instants of the daily jobs."""
        if owed:
            async with self.make(*jobs, **options):
                pass
            self._set_checkpoints(self.began - owed * DAY)
        scheduler = self.make(*jobs, **options)
        await scheduler.start()
        return scheduler

    def of(self, job=None, outcome=None):
        return [r for r in self.runs if job in (None, r.job) and outcome in (None, r.outcome)]

    async def has_runs(self, count, job=None, outcome=None):
        await self.until(lambda: len(self.of(job, outcome)) >= count)
        return self.of(job, outcome)

    async def status(self, condition=lambda status: True):
        """The status of the latest scheduler's first job, once it meets the condition."""

        async def look():
            status = (await self.schedulers[-1].describe())[0]
            return condition(status) and status

        return await self.until(look)

    async def requests_are_planned(self):
        """In memory they are planned at once."""

    async def pass_time(self, seconds):
        """For an outage, or for showing that something does not happen."""
        end = self.now() + timedelta(seconds=seconds)
        await self.until(lambda: self.now() >= end)


class OnPostgres(World):
    def __init__(self, url, db):
        super().__init__()
        self.client = Client(url)
        self._url, self._db = url, db

    async def until(self, condition):
        return await eventually(condition)

    async def requests_are_planned(self):
        unplanned = "select count(*) from pgsched._requests where done_at is null"
        await eventually(lambda: self._db.value(unplanned) == 0)

    def _scheduler(self, **options):
        return Scheduler(self._url, **options)

    def _set_checkpoints(self, at):
        self._db.execute("update pgsched._schedules set checkpoint = %s, wake_at = %s", at, at)

    def now(self):
        return datetime.now(UTC)


class InMemory(World):
    _STEP, _MOST_STEPS = 0.05, 600

    def __init__(self):
        super().__init__()
        self._shared = {"clock": FixedClock(self.began), "lock": InMemoryLock(), "checkpoints": {}}

    async def until(self, condition):
        for _ in range(self._MOST_STEPS):
            await asyncio.sleep(0.001)
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await self.schedulers[-1].advance(self._STEP)
        raise AssertionError("It did not happen within 30 s of the manual clock.")

    @property
    def client(self):
        return self.schedulers[-1].client

    def _scheduler(self, **options):
        return ManualJobScheduler(**self._shared, **options)

    def _set_checkpoints(self, at):
        checkpoints = self._shared["checkpoints"]
        checkpoints.update(dict.fromkeys(checkpoints, at))

    def now(self):
        return self._shared["clock"].now()


@pytest.fixture(params=["postgres", "memory"])
async def world(request):
    if request.param == "memory":
        world = InMemory()
    else:
        world = OnPostgres(request.getfixturevalue("url"), request.getfixturevalue("db"))
    yield world
    for scheduler in world.schedulers:
        await scheduler.stop()
    if request.param == "postgres":
        await world.client.close()


@pytest.fixture
async def gate(world):
    gate = Gate()
    yield gate
    gate.open()
