"""Jobs that follow each other, on a worker that the test steps through time."""

import asyncio

import pytest

from pgsched import Job
from support import eventually


class Chain:
    """Makes jobs whose handlers a test can fail or hold, and steps the worker that runs them."""

    def __init__(self, stepped, db):
        self._stepped, self.db = stepped, db
        self.failing = set()  # of (job, tenant)
        self.answers = {}  # (job, tenant): what its handler raises, once
        self.gates = {}  # (job, tenant): the event that its handler waits for
        self.seen = []  # executions

    def job(self, name, **options):
        async def handler(execution):
            self.seen.append(execution)
            if gate := self.gates.get((name, execution.tenant_id)):
                await gate.wait()
            if answer := self.answers.pop((name, execution.tenant_id), None):
                raise answer
            if (name, execution.tenant_id) in self.failing:
                raise RuntimeError("no")

        return Job(name, handler, **options)

    def hold(self, job, tenant=None):
        return self.gates.setdefault((job, tenant), asyncio.Event())

    async def start(self, *jobs, at=0, **options):
        self.s = await self._stepped(*jobs, **options)
        self.at, self.worker = self.s.at, self.s.worker
        began = self.at(at)
        self.db.execute("update pgsched._schedules set checkpoint = %s, wake_at = %s", began, began)
        await self.tick(at)

    async def tick(self, seconds):
        """Do all that can be done then. Runs that are held stay running."""
        state = """select (select count(*) from pgsched.runs) as runs,
                   (select count(*) from pgsched.waits) as waits,
                   (select sum(attempt + 1) from pgsched.occurrences) as live"""
        running = "select job, tenant_id from pgsched.occurrences where state = 'running'"

        def only_held_runs():
            gates = [self.gates.get(tuple(row.values())) for row in self.db.rows(running)]
            return all(gate and not gate.is_set() for gate in gates)

        before = None
        while before != (before := self.db.rows(state)):
            await self.s.plan(seconds)
            while await self.worker.following.step(self.at(seconds)) == 0:
                pass
            await self.s.claim(seconds)
            await eventually(only_held_runs)

    def history(self, job, *columns):
        """The seconds of each row's instant, with some columns."""
        rows = self.s.history("job", *(columns or ("tenant_id", "outcome")))
        return [(at, *rest) for at, name, *rest in rows if name == job]

    def upstreams(self, job):
        return [execution.upstream for execution in self.seen if execution.job == job]

    def repair(self, kind, job, since, until, **named):
        """Asks for a rerun or a backfill, and gives the request's id."""
        more = "".join(f", {name} => %s" for name in named)
        values = job, self.at(since), self.at(until), *named.values()
        return self.db.value(f"select pgsched.{kind}(%s, %s, %s{more})", *values)


@pytest.fixture
def chain(stepped, db):
    return Chain(stepped, db)
