"""A worker that is starting outlasts one fault after another, within its start_timeout."""

import asyncio

from pgsched import Job, Scheduler
from support import eventually

END_OTHER_SESSIONS = """
    select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and usename = current_user and pid <> pg_backend_pid()"""


async def test_an_outage_straight_after_a_lock_timeout_does_not_end_the_start(url, db, caplog):
    scheduler = Scheduler(url, start_timeout=120)
    scheduler.register(Job("t.job", lambda: None))
    limit = f"alter database {db.value('select current_database()')} connection limit"
    db.execute("select pg_advisory_lock(hashtext('pgsched.definitions'), 0)")
    starting = asyncio.create_task(scheduler.start())
    try:
        await eventually(lambda: "lock timeout" in caplog.text)
        db.execute(f"{limit} 0")
        db.execute(END_OTHER_SESSIONS)
        await eventually(lambda: starting.done() or "the database at" in caplog.text)
        db.execute(f"{limit} -1")
        db.execute("select pg_advisory_unlock_all()")
        await starting
        assert db.value("select workers from pgsched.job_status") == 1
    finally:
        starting.cancel()
        await scheduler.stop()
