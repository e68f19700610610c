"""A real worker that lives through past days, and commands run in this process."""

import json
import shlex
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from pgsched import Scheduler
from pgsched._cli import main
from support import eventually

BORN = "2025-03-01"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None


class Past:
    def __init__(self, worker, db):
        self.worker, self.db = worker, db

    async def plan(self, moment=None):
        for loop in (self.worker.planner, self.worker.fan_outs[0]):
            while await loop.step(utc(moment)) == 0:
                pass

    async def start(self, moment=None):
        await self.plan(moment)
        while await self.worker.claimer.step(utc(moment)) == 0:
            pass

    async def finish(self):
        running = "select count(*) from pgsched.occurrences where state = 'running'"
        await eventually(lambda: self.db.value(running) == 0)

    async def tick(self, *moments):
        """Plan, run and record whatever is due at each moment; with none, now."""
        for moment in moments or [None]:
            await self.start(moment)
            await self.finish()

    def backdate(self, moment):
        """As if what was just done had been done then."""
        recent = "> now() - interval '1 hour'"
        for table, column in (
            ("_changes", "at"),
            ("_paused_tenants", "paused_at"),
            ("_paused_tenants", "resumed_at"),
            ("_schedules", "created_at"),
            ("_jobs", "disabled_from"),
            ("_jobs", "disabled_until"),
        ):
            self.db.execute(
                f"update pgsched.{table} set {column} = %s where {column} {recent}", utc(moment)
            )
        self.db.execute(
            "update pgsched._schedules set checkpoint = %s, wake_at = %s, earlier = null",
            *[utc(moment)] * 2,
        )

    async def deploy(self, moment, *jobs):
        await self.worker.declare(jobs, start_loops=False)
        self.backdate(moment)

    async def leave(self):
        self.worker.hurried = True
        await self.worker.drain()
        await self.worker.close()


@pytest.fixture
async def past(url, db):
    """Declares jobs as on 1 March 2025, on a worker that moves only when told to."""
    made = []

    async def make(*jobs, retention=None, **options):
        worker = Scheduler(url, retention=retention, **options)._new_engine()
        made.append(stage := Past(worker, db))
        await worker.open()
        await worker.claimer.stop()
        await stage.deploy(BORN, *jobs)
        return stage

    yield make
    for stage in made:
        if db.value("select count(*) from pgsched.workers"):
            await stage.leave()


@pytest.fixture
def run(url):
    """Runs a command line, such as a repair, and checks its exit status."""

    def run(line, status=0):
        words = shlex.split(line.removeprefix("pgsched "))
        result = CliRunner().invoke(main, [*words, "--database-url", url], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def why(run):
    return lambda line: json.loads(run(f"why {line} --json").stdout)
