"""Workers with calendars, stepped through dates that the test chooses."""

from datetime import UTC, datetime

import pytest

from pgsched import Scheduler
from support import eventually
from support.planning import plan_all

BEGINNING = "2030-01-01 00:00"  # ahead of the real clock, so nothing falls due by itself


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Fleet:
    """The workers of one application. All of them take each step, the oldest first."""

    def __init__(self, url, db):
        self._url, self._db = url, db
        self.workers = []
        self._now = utc(BEGINNING)

    async def deploy(self, *jobs, **options):
        scheduler = Scheduler(self._url, **options)
        for job in jobs:
            scheduler.register(job)
        self.workers.append(worker := scheduler._new_engine())
        await worker.open()
        await worker.claimer.stop()
        await worker.declare([scheduler._job(job.name) for job in jobs], start_loops=False)
        await self.settle()
        return worker

    async def settle(self):
        """Has schedules that were made on the real clock begin at the test's time."""
        self._db.execute(
            "update pgsched._schedules set checkpoint = %s, wake_at = %s where checkpoint < %s",
            *(self._now, self._now, utc(BEGINNING)),
        )
        await self.tick(self._now)

    async def stop(self, worker):
        self.workers.remove(worker)
        worker.hurry()
        await worker.drain()
        await worker.close()
        for other in self.workers:
            await other.membership.adopt_definitions()

    async def tick(self, now):
        """Plans, runs and records what is due at one moment."""
        self._now = now = utc(now) if isinstance(now, str) else now
        for worker in self.workers:
            await worker.calendars.step(now)
            await plan_all(worker, now)

        async def all_have_run():
            for worker in self.workers:
                while await worker.claimer.step(now) == 0:
                    pass
            return not self._db.value("select count(*) from pgsched.occurrences")

        await eventually(all_have_run, 120)

    async def run_until(self, end):
        """Steps to each moment at which the planner has asked to be woken, and then to the end."""
        await self.tick(self._now)
        wake_at = "select min(wake_at) from pgsched._schedules"
        while (moment := self._db.value(wake_at)) and moment < utc(end):
            await self.tick(moment)
        await self.tick(end)

    def history(self, *columns):
        rows = self._db.rows("select * from pgsched.runs order by scheduled_at, tenant_id, id")
        return [
            (f"{row['scheduled_at'].astimezone(UTC):%m-%d %H:%M}", *(row[name] for name in columns))
            for row in rows
        ]


@pytest.fixture
async def fleet(url, db):
    yield (fleet := Fleet(url, db))
    for worker in list(fleet.workers):
        await fleet.stop(worker)
