"""Workers that are killed, suspended or told to stop, alone and under --processes."""

import os
import signal

from support import wait_for

HANGS_ONCE = """
    @scheduler.job("t.long")
    async def long(execution):
        if execution.attempt == 1:
            print("holding")
            await asyncio.sleep(600)
"""


def holding(worker, db):
    db.execute("select pgsched.trigger('t.long')")
    wait_for(lambda: "holding" in worker.output)


def pids(db):
    return set(db.column("select pid from pgsched.workers"))


def test_a_dead_workers_run_restarts_only_after_its_lease(app, start, db, endings):
    app(HANGS_ONCE)
    victim = start(lease=4)
    holding(victim, db)
    start()
    victim.signal(signal.SIGKILL)
    victim.wait()
    last_beat = db.value("select seen_at from pgsched.workers where pid = %s", victim.pid)
    assert endings("t.long") == ["WORKER_LOST", "succeeded"]
    again = db.value("select started_at from pgsched.runs where job = 't.long' and attempt = 2")
    assert (again - last_beat).total_seconds() >= 4


def test_a_worker_suspended_past_its_lease_gives_way_and_joins_again(app, start, db, endings):
    app(HANGS_ONCE)
    sleeper = start(lease=3)
    holding(sleeper, db)
    old = db.value("select id from pgsched.workers")
    sleeper.signal(signal.SIGSTOP)
    start()
    assert endings("t.long") == ["WORKER_LOST", "succeeded"]
    sleeper.signal(signal.SIGCONT)
    new = wait_for(lambda: db.value("select id from pgsched.workers where pid = %s", sleeper.pid))
    assert new != old
    assert endings("t.long") == ["WORKER_LOST", "succeeded"]


def test_a_second_signal_skips_the_drain_and_hands_the_run_back(app, start, db, endings):
    app(HANGS_ONCE)
    worker = start(shutdown_grace="10m", abort_grace=0.1)
    holding(worker, db)
    worker.signal(signal.SIGTERM)
    wait_for(lambda: "Waiting for" in worker.output)
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    start()
    assert endings("t.long") == ["JOB_ABORTED", "succeeded"]


def test_a_handler_that_always_kills_its_process_is_given_up(app, start, db, endings, goes_on):
    app("""
        @scheduler.job("t.poison")
        async def poison():
            os.kill(os.getpid(), signal.SIGKILL)
    """)
    parent = start("--processes=2", lease=3)
    db.execute("select pgsched.trigger('t.poison')")
    assert endings("t.poison") == ["WORKER_LOST"] * 4
    goes_on()
    assert parent.output.count("Starting another") == 4


def test_processes_replaces_a_killed_worker_and_stops_them_all(app, start, db):
    app()
    parent = start("--processes=2", lease=3)
    wait_for(lambda: parent.output.count(" is running ") == 2, 60)
    first = pids(db)
    os.kill(min(first), signal.SIGKILL)
    wait_for(lambda: len(now := pids(db)) == 2 and min(first) not in now, 60)
    parent.signal(signal.SIGTERM)
    assert parent.wait() == 0
    assert pids(db) == set()


def test_processes_leave_when_their_parent_is_killed(app, start, db):
    app()
    parent = start("--processes=2")
    wait_for(lambda: len(pids(db)) == 2, 60)
    parent.signal(signal.SIGKILL)
    wait_for(lambda: not pids(db))


def test_processes_fails_when_its_workers_cannot_start(app, worker, empty_url):
    app()
    parent = worker("app.py", "--processes=2", "--database-url", empty_url)
    assert parent.wait() == 1
    assert "pgsched migrate" in parent.output
