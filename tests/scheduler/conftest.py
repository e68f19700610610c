"""A worker whose loops the test steps itself, at times that it chooses."""

import textwrap
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Scheduler
from support import eventually

# Ahead of the real clock, so that nothing falls due unless a test says so.
T0 = datetime(2100, 1, 1, tzinfo=UTC)


class Stepped:
    def __init__(self, worker, db):
        self.worker, self.db = worker, db

    @staticmethod
    def at(seconds):
        return T0 + timedelta(seconds=seconds)

    async def plan(self, seconds):
        for loop in (self.worker.planner, self.worker.fan_outs[0]):
            while await loop.step(self.at(seconds)) == 0:
                pass

    async def claim(self, seconds):
        while await self.worker.claimer.step(self.at(seconds)) == 0:
            pass

    async def finish(self):
        running = "select count(*) from pgsched.occurrences where state = 'running'"
        await eventually(lambda: self.db.value(running) == 0)

    async def tick(self, seconds):
        """Plan, run and record whatever is due then."""
        await self.plan(seconds)
        await self.claim(seconds)
        await self.finish()

    def history(self, *columns):
        rows = self.db.rows("select * from pgsched.runs order by scheduled_at, tenant_id, id")
        since = lambda row: (row["scheduled_at"] - T0).total_seconds()  # noqa: E731
        return [(since(row), *(row[column] for column in columns)) for row in rows]


@pytest.fixture
async def stepped(url, db):
    workers = []

    async def make(*jobs, **options):
        worker = Scheduler(url, **options)._new_engine()
        workers.append(worker)
        await worker.open()
        await worker.claimer.stop()
        await worker.declare(jobs, start_loops=False)
        if len(workers) == 1:
            db.execute("update pgsched._schedules set checkpoint = %s, wake_at = %s", T0, T0)
        return Stepped(worker, db)

    yield make
    for worker in workers:
        worker.hurried = True
        await worker.drain()
        await worker.close()


@pytest.fixture
def app(tmp_path):
    """Writes app.py, with a scheduler and the usual imports."""

    def write(source, options=""):
        opening = (
            f"import asyncio, os, time\nfrom pgsched import *\nscheduler = Scheduler({options})\n"
        )
        (tmp_path / "app.py").write_text(opening + textwrap.dedent(source))
        return "app"

    return write


@pytest.fixture
def tenants(db):
    def add(count):
        db.execute(
            "insert into pgsched.tenants select 't' || n from generate_series(1, %s) n", count
        )

    return add
