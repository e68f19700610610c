"""What leans on private parts of Python, or differs between its versions."""

import asyncio
import logging
import subprocess
import sys

import pytest

from pgsched import Job, Scheduler
from pgsched.testing import ManualJobScheduler

pytestmark = pytest.mark.each_python


async def run_once(handler):
    scheduler = ManualJobScheduler()
    scheduler.register(Job("a.b", handler))
    return await scheduler.run_now("a.b")


async def test_a_log_record_has_the_runs_fields_and_extra_may_replace_them(caplog):
    run = await run_once(lambda: logging.getLogger("shop").warning("hi", extra={"job": "mine"}))
    (record,) = [record for record in caplog.records if record.name == "shop"]
    assert (run.outcome, record.job, record.actor) == ("succeeded", "mine", "system:a.b")
    assert "actor" in vars(record)


async def test_a_traceback_begins_at_the_handler():
    def divide():
        return 1 / 0

    assert "in divide" in (await run_once(divide)).traceback.splitlines()[1]


async def test_an_annotation_need_not_be_importable():
    # Before 3.14, such an annotation has to be text.
    future = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"
    names = {}
    exec(
        f"{future}def handler(limit: Limit = 3, run: JobExecution | None = None) -> Report:\n"
        "    return [limit, run.job]",
        names,
    )
    assert (await run_once(names["handler"])).result == [3, "a.b"]


async def test_a_slow_hook_is_awaited(url):
    heard = []

    async def hook(run):
        await asyncio.sleep(0.01)
        heard.append(run.outcome)

    scheduler = Scheduler(url, on_run=hook)
    scheduler.register(Job("a.b", lambda: None))
    await scheduler.run_now("a.b")
    assert heard == ["succeeded"]


@pytest.mark.slow
def test_a_forked_child_that_awaits_runs_nothing_of_its_parents():
    program = """
import asyncio, os
from pgsched._process.protection import protect_process

async def main():
    loop = asyncio.get_running_loop()
    protect_process(loop, lambda: None)
    loop.call_soon(os.write, 1, b"once ")
    child = os.fork()
    await asyncio.sleep(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

asyncio.run(main())
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.stdout == "once 1\n", ended.stderr
