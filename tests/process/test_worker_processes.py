import signal

from support import wait_for


def count(db, where="true"):
    return db.value(f"select count(*) from pgsched.runs where {where}")


def stop(*workers):
    for process in workers:
        process.signal(signal.SIGTERM)
    assert [process.wait() for process in workers] == [0] * len(workers)


def test_three_workers_run_each_tenant_and_instant_once_and_never_early(
    app, worker, db, numbered_tenants, tmp_path
):
    numbered_tenants(1_000)
    name = app(
        """
        ledger = open(f"ledger-{os.getpid()}", "a", buffering=1)

        @scheduler.job("a.b", every="1s", tenancy="per-tenant", timeout="300ms", missed="run-once")
        async def handler(execution):
            print(execution.tenant_id, execution.scheduled_at.timestamp(), time.time(), file=ledger)
            if execution.tenant_id == "t1":
                raise ValueError("this tenant always fails")
            await asyncio.sleep(3600 if execution.tenant_id == "t2" else 0.02)
        """,
        "abort_grace='100ms'",
    )
    workers = [worker(name) for _ in range(3)]
    wait_for(lambda: db.value("select count(distinct worker) from pgsched.runs") == 3, 90)
    wait_for(lambda: count(db, "tenant_id = 't1' and outcome = 'failed'") >= 6, 90)
    db.execute("select pgsched.pause('a.b')")
    wait_for(lambda: db.value("select count(*) from pgsched.occurrences") == 0, 60)
    stop(*workers)

    ledgers = [path.read_text().splitlines() for path in tmp_path.glob("ledger-*")]
    calls = [line.split() for ledger in ledgers for line in ledger]
    assert [bool(ledger) for ledger in ledgers] == [True] * 3
    assert len({(tenant, instant) for tenant, instant, _ in calls}) == len(calls)
    assert len(calls) == count(db, "started_at is not null") > 5_000
    assert all(float(started) >= float(instant) for _, instant, started in calls)
    per_instant = """select distinct count(*) from pgsched.runs
                     where tenant_id is not null group by scheduled_at"""
    assert db.column(per_instant) == [1_000]
    codes = (
        "select distinct error_code from pgsched.runs where outcome = 'failed' and tenant_id = %s"
    )
    assert db.column(codes, "t1") == ["UNEXPECTED_ERROR"]
    assert db.column(codes, "t2") == ["JOB_TIMEOUT"]
    assert count(db, "error_code = 'UNEXPECTED_ERROR' and tenant_id <> 't1'") == 0


def test_after_an_outage_the_newest_instant_is_replayed_for_every_tenant(
    app, worker, db, numbered_tenants
):
    numbered_tenants(50)
    name = app(
        """
        @scheduler.job("a.b", every="500ms", tenancy="per-tenant", missed="run-once")
        async def handler(): pass
    """,
        "late_after='1ms'",
    )
    first = worker(name)
    wait_for(lambda: count(db) >= 50)
    stop(first)
    checkpoint = db.value("select checkpoint from pgsched.schedules")
    wait_for(lambda: db.value("select now() > %s + interval '2 s'", checkpoint))
    # With the schedule ended, no newer instant can come on time or take the catch-up's place.
    second = worker(name, env={"PGSCHED_JOB_A_B_ENDS_AT": checkpoint.isoformat()})
    after = "select * from pgsched.runs where scheduled_at > %s order by scheduled_at limit 51"
    wait_for(lambda: len(db.rows(after, checkpoint)) == 51)
    stop(second)

    gap, *replayed = db.rows(after, checkpoint)
    step = gap["missed_from"] - checkpoint
    assert (gap["outcome"], gap["tenant_id"], step.total_seconds()) == ("missed", None, 0.5)
    assert gap["scheduled_at"] == checkpoint + gap["missed_count"] * step
    assert gap["missed_count"] >= 3
    assert len({run["tenant_id"] for run in replayed}) == 50
    assert {(run["scheduled_at"], run["origin"], run["outcome"]) for run in replayed} == {
        (gap["scheduled_at"] + step, "catch-up", "succeeded")
    }


SLOW_AT_FIRST = """
    @scheduler.job("a.b", on_crash=os.environ.get("ON_CRASH", "retry"))
    async def handler(execution):
        while execution.attempt == 1 and not os.path.exists("release"):
            await asyncio.sleep(0.02)
"""


def holding_a_run(worker, db, name, env=None):
    process = worker(name, env=env)
    wait_for(lambda: "is running" in process.output)
    db.execute("select pgsched.trigger('a.b')")
    wait_for(lambda: db.value("select state from pgsched.occurrences") == "running")
    return process


def attempts(db):
    rows = db.rows("select attempt, outcome, error_code, will_retry from pgsched.runs order by id")
    return [tuple(row.values()) for row in rows]


def test_another_worker_finishes_the_run_of_one_that_is_killed(app, worker, db):
    name = app(SLOW_AT_FIRST, "lease=3")
    holding_a_run(worker, db, name).signal(signal.SIGKILL)
    worker(name)
    wait_for(lambda: count(db) == 2, 60)
    assert attempts(db) == [(1, "failed", "WORKER_LOST", True), (2, "succeeded", None, False)]
    assert db.value("select count(distinct worker) from pgsched.runs") == 2
    assert db.value("select count(*) from pgsched.workers") == 1


def test_on_crash_fail_never_starts_a_run_twice(app, worker, db):
    name, env = app(SLOW_AT_FIRST, "lease=3"), {"ON_CRASH": "fail"}
    holding_a_run(worker, db, name, env).signal(signal.SIGKILL)
    worker(name, env=env)
    wait_for(lambda: db.value("select count(*) from pgsched.occurrences") == 0, 60)
    assert attempts(db) == [(1, "failed", "WORKER_LOST", False)]


def test_sigterm_drains_and_exits_0(app, worker, db, tmp_path):
    process = holding_a_run(worker, db, app(SLOW_AT_FIRST))
    process.signal(signal.SIGTERM)
    wait_for(lambda: "Waiting for" in process.output)
    (tmp_path / "release").touch()
    assert process.wait() == 0
    assert attempts(db) == [(1, "succeeded", None, False)]
    assert db.value("select count(*) from pgsched.workers") == 0


def test_a_run_that_outlasts_the_drain_goes_back_for_another_worker(app, worker, db):
    name = app(SLOW_AT_FIRST, "shutdown_grace='100ms', abort_grace='100ms'")
    stop(holding_a_run(worker, db, name))
    assert db.value("select state from pgsched.occurrences") == "pending"
    worker(name)
    wait_for(lambda: count(db) == 2)
    assert attempts(db) == [(1, "failed", "JOB_ABORTED", True), (2, "succeeded", None, False)]


def test_ten_workers_that_migrate_at_the_same_moment_all_come_up(app, worker, empty_url, tmp_path):
    name = app("""
        import alembic.command, psycopg, sqlalchemy
        scheduler.register(Job("a.b", lambda: None, every="1s"))
        print("loaded")
        while not os.path.exists("go"):
            time.sleep(0.01)
    """)
    workers = [
        worker(name, "--migrate", env={"PGSCHED_DATABASE_URL": empty_url}) for _ in range(10)
    ]
    wait_for(lambda: all("loaded" in process.output for process in workers), 120)
    (tmp_path / "go").touch()
    wait_for(lambda: all("is running" in process.output for process in workers), 60)
    stop(*workers)
