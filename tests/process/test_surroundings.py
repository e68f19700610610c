"""A worker as the first process of a container, and under gevent's patches."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import require_program, wait_for

pytestmark = pytest.mark.slow

LEAVES_AN_ORPHAN = """
import os, subprocess, time
from pgsched import Scheduler

scheduler = Scheduler()

@scheduler.job("a.orphan", at_startup=True, timeout="30s")
def orphan():
    shell = subprocess.run("sleep 0.1 & echo $!; exit 7", shell=True, capture_output=True)
    while os.path.exists(f"/proc/{int(shell.stdout)}"):  # as it does for a zombie
        time.sleep(0.02)
    return shell.returncode
"""


@pytest.fixture
def as_first_process(spawn, url):
    unshare = [require_program("unshare"), "--map-root-user", "--pid", "--mount-proc"]
    unshare.append("--kill-child")
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not allow PID namespaces.")
    command = [*unshare, sys.executable, "-m", "pgsched"]
    return lambda *args: spawn(*command, *args, env={"PGSCHED_DATABASE_URL": url})


def test_as_pid_1_it_reaps_orphans_and_still_stops_cleanly(as_first_process, write, db):
    write("app.py", LEAVES_AN_ORPHAN)
    process = as_first_process("worker", "app.py")
    (run,) = wait_for(lambda: db.rows("select outcome, result from pgsched.runs"), 90)
    assert run == {"outcome": "succeeded", "result": 7}
    first = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    os.kill(int(first), signal.SIGTERM)
    assert (process.wait(), db.value("select count(*) from pgsched.workers")) == (0, 0)


def test_as_pid_1_it_passes_on_a_failure(as_first_process):
    process = as_first_process("worker", "missing.py")
    assert (process.wait() in (1, 2), "There is no file" in process.output) == (True, True)


PATCHED = """
from gevent import monkey
monkey.patch_all()

import asyncio, time
from pgsched import Job, Scheduler, current_execution

def plain(execution):
    time.sleep(0.05)
    execution.save_progress_sync(1)
    return current_execution().job

async def coroutine(execution):
    await execution.save_progress(1)
    return await asyncio.to_thread(lambda: current_execution().job)

scheduler = Scheduler()
scheduler.register(Job("a.plain", plain, every="200ms"))
scheduler.register(Job("a.coroutine", coroutine, every="200ms"))
scheduler.register(Job("a.child", plain, at_startup=True, isolation="process"))
"""


def test_it_works_when_the_application_applies_gevents_patches(write, worker, db):
    write("app.py", PATCHED)
    process = worker("app.py")
    right = "select count(distinct job) from pgsched.runs where result = to_jsonb(job)"
    wait_for(lambda: db.value(right) == 3, 60)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert db.value("select count(*) from pgsched.runs where outcome = 'failed'") == 0
