"""A poller waits after each run ends, through a crash and a deploy. These are real processes."""

import signal
from datetime import timedelta
from itertools import pairwise

import pytest

from pgsched import SyncClient
from support import wait_for

APP = """
import pathlib, time
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1, lease=3, shutdown_grace=0.2, abort_grace=0.2)
scheduler.job("a.tick", every="200ms")(lambda: None)

@scheduler.job("a.poll", **{options})
def poll():
    while pathlib.Path("hang").exists():
        time.sleep(0.02)
    return "{name}"
"""
EVERY = timedelta(milliseconds=500)
POLLER = {"every": EVERY.total_seconds(), "measured_from": "end"}


@pytest.fixture
def deploy(url, tmp_path):
    def deploy(version, name, **options):
        (tmp_path / f"{name}.py").write_text(APP.format(name=name, options=options))
        process = version.start(url, "worker", f"{name}.py")
        wait_for(lambda: " is running " in process.output, 90)
        return process

    return deploy


def wait_for_polls(db, by, count=2):
    query = "select count(*) from pgsched.runs where job = 'a.poll' and result #>> '{}' = %s"
    wait_for(lambda: db.value(query, by) >= count, 60)


def hang(db, tmp_path):
    (tmp_path / "hang").touch()
    query = """select count(*) from pgsched.occurrences
               where job = 'a.poll' and state = 'running'
                   and started_at < now() - interval '0.5 s'"""
    wait_for(lambda: db.value(query))


def assert_each_waited(db):
    runs = db.rows("select * from pgsched.runs where job = 'a.poll' and not will_retry order by id")
    assert all(b["scheduled_at"] >= a["finished_at"] + EVERY for a, b in pairwise(runs))
    return runs


@pytest.mark.parametrize("on_crash", ["retry", "fail"])
def test_a_poller_keeps_its_wait_through_a_crash_and_a_deploy(
    on_crash, deploy, current, db, tmp_path
):
    first = deploy(current, "first", on_crash=on_crash, **POLLER)
    wait_for_polls(db, "first")
    hang(db, tmp_path)
    first.signal(signal.SIGKILL)
    first.wait()
    (tmp_path / "hang").unlink()

    second = deploy(current, "second", on_crash=on_crash, **POLLER)
    wait_for_polls(db, "second")
    hang(db, tmp_path)
    deploy(current, "third", on_crash=on_crash, timeout="1h", **POLLER)
    second.signal(signal.SIGTERM)
    second.wait()
    (tmp_path / "hang").unlink()
    wait_for_polls(db, "third")

    final = {run["outcome"] for run in assert_each_waited(db)}
    assert final == ({"succeeded"} if on_crash == "retry" else {"succeeded", "failed"})
    assert db.value("select count(*) from pgsched.runs where error_code = 'WORKER_LOST'") >= 1


def test_a_released_worker_leaves_a_stored_poller_to_newer_ones(deploy, released, current, url, db):
    deploy(released, "old")
    with SyncClient(url) as client:
        client.schedule("a.poll", "k", **POLLER)
    stored_at = db.value("select now()")
    ticks = "select count(*) from pgsched.runs where scheduled_at > %s and job = %s"
    wait_for(lambda: db.value(ticks, stored_at, "a.tick") >= 5)
    assert db.value(ticks, stored_at, "a.poll") == 0
    error = db.value("select error from pgsched.job_status where job = 'a.poll'")
    assert "needs a newer pgsched" in error

    deploy(current, "new")  # either may now run what this one plans
    wait_for(lambda: db.value(ticks, stored_at, "a.poll") >= 5)
    assert_each_waited(db)


def test_after_a_rollback_the_released_worker_runs_its_plain_interval(
    deploy, released, current, db
):
    deploy(released, "old", every="200ms")
    new = deploy(current, "new", **POLLER)
    wait_for_polls(db, "new")
    new.signal(signal.SIGTERM)
    new.wait()
    before = db.value("""select count(*) from pgsched.runs where result = '"old"'""")
    wait_for_polls(db, "old", before + 3)
