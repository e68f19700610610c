"""Ways in which schedulers are known to fail."""

import asyncio
import signal
import sys
import threading
from datetime import UTC, datetime, timedelta

from pgsched import Client, Scheduler
from support import eventually, wait_for


def succeeded(db, job):
    return db.value(
        "select count(*) from pgsched.runs where job = %s and outcome = 'succeeded'", job
    )


async def nothing():
    pass


async def test_a_database_blip_does_not_end_a_scheduler_inside_another_program(proxy, proxied, db):
    scheduler = Scheduler(proxied)
    scheduler.job("t.tick", every="100ms")(nothing)
    async with scheduler:
        for _ in range(3):
            await eventually(lambda: proxy.cut() and not scheduler.health().ok)
            before = succeeded(db, "t.tick")
            await eventually(lambda before=before: succeeded(db, "t.tick") > before + 1)
            await eventually(lambda: scheduler.health().ok)


async def test_half_open_connections_do_not_stall_claiming_behind_a_healthy_heartbeat(
    proxy, proxied, db
):
    scheduler = Scheduler(proxied)
    scheduler.job("t.tick", every="100ms")(nothing)
    async with scheduler:
        await eventually(lambda: succeeded(db, "t.tick"))
        assert proxy.freeze([link for link in proxy.links if "heartbeat" not in link.name])
        frozen = db.value("select now()")
        later = "select true from pgsched.runs where outcome = 'succeeded' and scheduled_at > %s"
        await eventually(lambda: db.value(later, frozen), 60)


async def test_one_error_in_a_batch_strands_none_of_the_rest(url, db):
    def around(execution):
        if execution.tenant_id == "7":
            raise LookupError("No such tenant.")
        return asyncio.timeout(None)

    db.execute("insert into pgsched.tenants (id) select generate_series(1, 50)")
    scheduler = Scheduler(url, around_run=around)

    @scheduler.job("t.each", tenancy="per-tenant")
    async def each(execution):
        if execution.tenant_id == "8":
            raise ValueError("\0 \ud800")
        return {"9": float("nan"), "10": "\0"}.get(execution.tenant_id)

    async with scheduler:
        db.execute("select pgsched.trigger('t.each')")
        await eventually(lambda: db.value("select count(*) = 50 from pgsched.runs"))
    failed = db.column("select tenant_id from pgsched.runs where outcome <> 'succeeded' order by 1")
    assert failed == ["7", "8"]


async def test_a_thread_that_cannot_start_fails_only_its_own_run(url, db, monkeypatch):
    scheduler = Scheduler(url)
    scheduler.job("t.thread")(lambda: None)
    scheduler.job("t.task")(nothing)
    start = threading.Thread.start

    def refuse(thread):
        if thread.name == "pgsched":
            raise RuntimeError("can't start new thread")
        start(thread)

    async with scheduler:
        monkeypatch.setattr(threading.Thread, "start", refuse)
        db.execute("select pgsched.trigger('t.thread'), pgsched.trigger('t.task')")
        await eventually(lambda: db.value("select count(*) = 2 from pgsched.runs"))
    assert db.column("select outcome from pgsched.runs order by job") == ["succeeded", "failed"]


def test_a_restart_with_the_same_host_name_and_pid_recovers_the_old_runs(app, start, db, endings):
    app("""
        @scheduler.job("t.long")
        async def long(execution):
            if execution.attempt == 1:
                os.execv(sys.executable, sys.orig_argv)
    """)
    worker = start(lease=3)
    db.execute("select pgsched.trigger('t.long')")
    assert endings("t.long") == ["WORKER_LOST", "succeeded"]
    assert db.column("select pid from pgsched.workers") == [worker.pid]


def test_a_server_that_forks_after_using_the_app_shares_no_connection(app, spawn, url, db, goes_on):
    app("""
        from pgsched import SyncClient

        client = SyncClient()

        @scheduler.job("t.hello", overlap="allow")
        async def hello():
            return os.getpid()

        async def serve():
            async with scheduler:
                await scheduler.run_now("t.hello")
                for _ in range(20):
                    assert {status.job for status in client.describe()} == {"t.hello", "t.tick"}

        async def main():
            await scheduler.start()
            client.describe()
            children = []
            for _ in range(2):
                if not (pid := os.fork()):
                    asyncio.run(serve())
                    client.close()
                    os._exit(0)
                children.append(pid)
            print("children:", [(await asyncio.to_thread(os.waitpid, p, 0))[1] for p in children])
            client.describe()
            await asyncio.sleep(600)

        asyncio.run(main())
    """)
    server = spawn(sys.executable, "app.py", env={"PGSCHED_DATABASE_URL": url})
    wait_for(lambda: "children:" in server.output, 60)
    goes_on()
    # Its blocking calls hold up the event loop, so it may also warn of ticks that it missed.
    assert "children: [0, 0]" in server.output.splitlines()
    assert "Traceback" not in server.output
    assert db.value("select count(distinct result) from pgsched.runs where job = 't.hello'") == 2
    assert db.column("select pid from pgsched.workers") == [server.pid]


async def test_frequent_restarts_do_not_keep_a_weekly_job_from_firing(url, db):
    async def restart():
        scheduler = Scheduler(url)
        scheduler.job("t.weekly", every="7d", offset=offset)(nothing)
        async with scheduler:
            await asyncio.sleep(0.1)
        return succeeded(db, "t.weekly")

    due = db.value("select date_trunc('second', now()) + interval '4 s'")
    offset = (due - datetime.fromtimestamp(0, UTC)) % timedelta(days=7)
    await eventually(restart)
    await restart()
    assert db.column("select scheduled_at from pgsched.runs") == [due]


async def test_saving_one_schedule_drops_no_other_that_is_due(url, db):
    scheduler, saves = Scheduler(url), 0
    scheduler.job("t.job", missed="run-all")(nothing)
    async with scheduler, Client(url) as client:
        for key in "abcde":
            await client.schedule("t.job", key, every="100ms")
        while succeeded(db, "t.job") < 100:
            saves += 1
            await client.schedule("t.job", "edited", every=f"{saves}h")
            await client.schedule("t.job", "a", every="100ms", args=saves)
    steps = """
        select distinct scheduled_at - lag(scheduled_at) over (
            partition by schedule_key order by scheduled_at)
        from pgsched.runs where schedule_key <> 'edited'"""
    assert set(db.column(steps)) == {None, timedelta(milliseconds=100)}


def test_hung_handlers_do_not_pile_up_until_nothing_runs(app, start, db, goes_on):
    app("""
        @scheduler.job("t.hang", every="100ms", timeout="50ms", overlap="allow")
        def hang():
            threading.Event().wait()
    """)
    worker = start(concurrency=3, abort_grace=0.05)
    hung = "select count(*) > 12 from pgsched.runs where error_code = 'JOB_TIMEOUT'"
    wait_for(lambda: db.value(hung))
    goes_on()
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0


async def test_the_live_tables_indexes_stop_growing(url, db):
    """Vacuum is called here in place of autovacuum, which would take a minute to come."""
    db.execute("insert into pgsched.tenants (id) select generate_series(1, 3000)")
    scheduler, sizes = Scheduler(url, concurrency=1000), []
    scheduler.job("t.each", tenancy="per-tenant")(nothing)
    async with scheduler:
        for turn in range(1, 13):
            db.execute("select pgsched.trigger('t.each')")
            await eventually(lambda turn=turn: succeeded(db, "t.each") == turn * 3000)
            db.execute("vacuum pgsched._occurrences")
            sizes.append(db.value("select pg_indexes_size('pgsched._occurrences')"))
    assert sizes[-1] <= sizes[5] * 1.25, sizes
