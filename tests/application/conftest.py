import sys
import textwrap

import pytest

from pgsched import Scheduler
from pgsched.testing import ManualJobScheduler
from support import eventually


class Either:
    """Makes schedulers of one kind, and lets time pass as that kind does."""

    def __init__(self, url):
        self.url = url
        self.runs = []
        self.made = []

    def make(self, *declared, on_run=(), **options):
        options["on_run"] = [*on_run, self.runs.append]
        scheduler = Scheduler(self.url, **options) if self.url else ManualJobScheduler(**options)
        for each in declared:
            scheduler.register(each)
        self.made.append(scheduler)
        return scheduler

    def outcomes(self, job=None):
        return [run.outcome for run in self.runs if job in (None, run.job)]

    async def until(self, condition):
        async def look():
            for scheduler in () if self.url or condition() else self.made:
                await scheduler.advance("100ms")
            return condition()

        return await eventually(look)


@pytest.fixture(params=["postgres", "memory"])
async def either(request):
    either = Either(request.getfixturevalue("url") if request.param == "postgres" else None)
    yield either
    for scheduler in either.made:
        await scheduler.stop()


@pytest.fixture
def write(tmp_path):
    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))

    return write


@pytest.fixture
def offline(spawn):
    """Runs a pgsched command with no database, and gives its status and output."""

    def offline(*args, **options):
        process = spawn(sys.executable, "-m", "pgsched", *args, **options)
        return process.wait(120), process.output

    return offline
