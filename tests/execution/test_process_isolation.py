"""isolation="process"."""

import logging
import os
import signal
import subprocess
import sys
import types
from pathlib import Path

import isolated_app

from pgsched import Job, SyncClient
from support import eventually, wait_for

APP = Path(isolated_app.__file__)


def state(pid):
    """Empty once the process is gone, and Z while it is dead but has not been waited for."""
    found = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return found.stdout.strip()[:1]


def pids(file):
    return file.exists() and file.read_text().split()


def job(name, **options):
    declared = isolated_app.scheduler._registry.outline(name)
    return Job(name, declared.handler, **{**declared.options, **options})


async def test_the_child_is_spawned_and_inherits_no_state(start, client, finished):
    await start(job("child.introduce"))
    (run,) = (await finished(await client.trigger("child.introduce"))).runs
    assert run.result["imported_by"] == run.result["pid"] != os.getpid()


async def test_a_timeout_kills_the_child_and_what_it_started(start, client, finished, tmp_path):
    await start(job("child.hang", timeout=6), abort_grace=0.1)
    file = tmp_path / "pids"
    (run,) = (await finished(await client.trigger("child.hang", args={"file": str(file)}))).runs
    assert run.error_code == "JOB_TIMEOUT"
    child, grandchild = pids(file)
    await eventually(lambda: state(child) == "" and state(grandchild) in ("", "Z"))


def test_even_a_stuck_child_dies_with_the_worker(worker, url, db, tmp_path):
    parent, file = worker(APP), tmp_path / "pids"
    wait_for(lambda: db.value("select count(*) from pgsched.job_status"))
    with SyncClient(url) as client:
        client.trigger("child.seize", args={"file": str(file)})
    (child,) = wait_for(lambda: pids(file))
    assert state(child) not in ("", "Z")
    parent.signal(signal.SIGKILL)
    wait_for(lambda: state(child) in ("", "Z"))


async def test_progress_retries_completion_and_logs_work_in_the_child(
    start, client, finished, url, db, caplog
):
    db.execute("create table ledger (page int)")
    caplog.set_level(logging.INFO, "pgsched")
    caplog.set_level(logging.DEBUG, "chatty")
    errors = []
    await start(job("child.charge"), on_error=lambda error, run: errors.append(error))
    request = await client.trigger("child.charge", tenant_id="acme", args={"url": url})
    first, second = (await finished(request)).runs
    assert (first.error, first.will_retry) == ("OSError: the bank is closed", True)
    assert "in charge" in first.traceback
    assert [type(error) for error in errors] == [OSError]
    assert (second.outcome, second.in_transaction) == ("succeeded", True)
    assert second.result != os.getpid()
    assert state(second.result) == ""
    assert db.column("select page from ledger") == [1]

    logged = [record for record in caplog.records if record.process == second.result]
    assert [record.getMessage() for record in logged] == ["Charging acme", "A detail"]
    assert {(r.tenant_id, r.correlation_id) for r in logged} == {("acme", second.correlation_id)}


async def test_a_child_that_dies_counts_as_a_crash(start, client, finished):
    await start(job("child.die"))
    first, second = (await finished(await client.trigger("child.die"))).runs
    assert (first.error_code, second.outcome) == ("WORKER_LOST", "succeeded")
    assert "exit status 3" in first.error


async def test_a_child_learns_of_the_drain_and_hands_its_run_back(start, client, db):
    scheduler = await start(job("child.drain"), shutdown_grace=60)
    await client.trigger("child.drain")
    await eventually(lambda: db.value("select progress from pgsched.occurrences"))
    await scheduler.stop()
    (run,) = await client.runs()
    assert (run.error_code, run.will_retry) == ("JOB_ABORTED", True)
    assert "in drain" in run.traceback


async def test_a_handler_that_the_child_cannot_import_fails_once_and_says_why(
    start, client, finished, monkeypatch
):
    module = types.ModuleType("only_in_this_process")
    exec("def handler(): pass", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    await start(Job("child.lost", module.handler, isolation="process"))
    (run,) = (await finished(await client.trigger("child.lost"))).runs
    assert "top level of a module" in run.error
