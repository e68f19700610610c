"""What each instant's outcome is, and which lanes that leaves failing."""

import asyncio
from datetime import UTC, datetime

import psycopg
import pytest

from pgsched import DECLARED, Job, Retry, UnknownJobError
from support import Database, with_parts

JOB = "billing.send"
SEVEN = {"cron": "0 7 * * *"}

FAR_AHEAD = datetime(2090, 1, 1, tzinfo=UTC)
LANES = [(None, None), ("daily", None), (None, "a"), ("daily", "a")]


@pytest.fixture
async def record(past, db):
    """Writes a row of the history, as a worker of any release does."""
    await (await past(Job(JOB, lambda: None))).plan()

    def record(outcome, day, key=None, tenant=None):
        return db.value(
            """insert into pgsched.runs (job, schedule_key, tenant_id, scheduled_at, origin,
                outcome)
            values (%s, %s, %s, %s, 'manual', %s) returning id""",
            *(JOB, key, tenant, f"{day}Z", outcome),
        )

    return record


@pytest.mark.parametrize(
    ("runs", "outcome", "deciding"),
    [
        ("failed succeeded", "succeeded", 1),
        ("succeeded failed", "failed", 1),
        ("failed cancelled", "failed", 0),
        ("failed skipped-overlap missed", "failed", 0),
        ("failed skipped-done", "skipped", 1),
        ("succeeded skipped-done cancelled", "succeeded", 0),
        ("missed cancelled", "cancelled", 1),
        ("cancelled missed", "missed", 1),
        ("skipped-overlap", "skipped", 0),
    ],
)
async def test_the_last_run_that_ended_decides(record, db, runs, outcome, deciding):
    ids = [record(each, "2025-03-01 07:00") for each in runs.split()]
    (row,) = db.rows("select outcome, run_id from pgsched.outcomes")
    assert (row["outcome"], row["run_id"]) == (outcome, ids[deciding])
    assert db.column("select run_id from pgsched.failing") == [row["run_id"]] * (
        outcome == "failed"
    )


@pytest.mark.parametrize("lane", LANES)
async def test_only_the_newest_decided_instant_says_whether_a_lane_is_failing(record, db, lane):
    failing = "select run_id from pgsched.failing"
    record("succeeded", "2025-03-09 07:00", "other", "other")
    record("failed", "2025-03-01 07:00", *lane)
    last_night = record("failed", "2025-03-05 07:00", *lane)
    record("failed", "2025-03-02 07:00", *lane)
    record("succeeded", "2025-03-01 07:00", *lane)
    record("missed", "2025-03-06 07:00", *lane)
    assert db.column(failing) == [last_night]
    record("succeeded", "2025-03-07 07:00", *lane)
    record("failed", "2025-03-03 07:00", *lane)
    assert db.column(failing) == []


async def test_a_run_from_a_clock_that_was_ahead_hides_nothing(record, state):
    record("succeeded", "2090-01-01 07:00")
    record("failed", "2025-03-01 07:00")
    assert state() == "failing"
    record("failed", "2090-01-02 07:00", tenant="a")
    for tenant in (None, "a"):
        record("succeeded", "2025-03-02 07:00", tenant=tenant)
    assert state() == "healthy"


async def test_a_failure_from_before_the_upgrade_is_judged_by_its_instant(record, db, state):
    record("failed", "2025-03-05 07:00")
    db.execute("update pgsched._failing set scheduled_at = null")
    record("succeeded", "2025-03-04 07:00")
    assert db.column("select scheduled_at from pgsched.failing") == [
        datetime(2025, 3, 5, 7, tzinfo=UTC)
    ]
    record("succeeded", "2025-03-05 07:00")
    assert state() == "healthy"


async def test_a_cancelled_repair_leaves_the_failure_to_be_repaired(
    past, run, why, handler, outcomes, state
):
    handler.broken = {None}
    stage = await past(Job(JOB, handler.run, **SEVEN, ends_at="2025-03-02T00:00Z"))
    await stage.tick("2025-03-01 07:00")
    run(f"rerun {JOB} --since 2025-03-01")
    await stage.plan()
    assert (outcomes(), state()) == (["unfinished"], "failing")
    run(f"cancel {JOB}")
    (answer,) = why(f"{JOB} --at 2025-03-01")
    assert (outcomes(), state(), answer["verdict"]) == (["failed"], "failing", "failed")
    handler.broken.clear()
    run(answer["repair"])
    await stage.tick()
    assert (outcomes(), state()) == (["succeeded"], "healthy")


async def test_a_retry_is_not_failing_until_it_is_called_off(past, run, handler, outcomes, state):
    handler.broken = {None}
    stage = await past(Job(JOB, handler.run, retry=Retry(attempts=2, backoff="5m")))
    run(f"trigger {JOB}")
    await stage.tick()
    assert (outcomes(), state()) == (["unfinished"], "healthy")
    run(f"cancel {JOB}")
    assert (outcomes(), state()) == (["failed"], "failing")


async def test_a_success_in_the_handlers_transaction_follows_the_same_rule(past, url, run, state):
    broken = True

    def send(execution):
        if broken:
            raise ValueError("no card")
        with psycopg.connect(url) as connection:
            execution.complete_sync(on=connection)

    stage = await past(Job(JOB, send))
    for day, expected in ((2, "failing"), (1, "failing"), (2, "healthy")):
        run(f"trigger {JOB} --at 2025-03-0{day}")
        await stage.tick()
        assert state() == expected
        broken = False


@pytest.mark.parametrize("origin", ["schedule", "manual"])
async def test_a_run_that_fails_after_its_schedule_was_removed_is_not_failing(
    past, client, run, outcomes, state, origin
):
    started, gate = asyncio.Event(), asyncio.Event()

    async def send():
        started.set()
        await gate.wait()
        raise ValueError("no card")

    stage = await past(Job(JOB, send))
    timing = {"cron": "0 7 1 3 *" if origin == "schedule" else "0 7 29 2 *"}
    await client.schedule(JOB, "yearly", tenant_id="a", **timing, ends_at="2026-01-01T00:00Z")
    stage.backdate("2025-03-01")
    if origin == "manual":
        run(f"trigger {JOB} --key yearly --tenant a")
    await stage.start("2025-03-01 07:00")
    await started.wait()
    await client.unschedule(JOB, "yearly", tenant_id="a")
    gate.set()
    await stage.finish()
    assert (outcomes(), state()) == (["failed"], "healthy")


async def test_a_key_that_never_had_a_schedule_can_be_failing(past, run, handler, state):
    handler.broken = {None}
    stage = await past(Job(JOB, handler.run))
    run(f"trigger {JOB} --key by-hand")
    await stage.tick()
    assert state() == "failing"


async def test_retention_keeps_a_failing_run_until_it_is_repaired(
    past, client, db, run, why, handler, state
):
    handler.broken = {None}
    stage = await past(Job(JOB, handler.run), retention="30d")
    await client.schedule(JOB, "once", at=datetime(2025, 3, 1, 7, tzinfo=UTC))
    await stage.tick("2025-03-01 07:00")
    await stage.worker.retention.step(FAR_AHEAD)
    handler.broken.clear()
    run(why(JOB)[0]["repair"])
    await stage.tick()
    assert (len(handler.calls), state()) == (2, "healthy")
    await stage.worker.retention.step(FAR_AHEAD)
    assert db.value("select count(*) from pgsched.runs") == 0


@pytest.mark.parametrize("tidied", [False, True])
async def test_a_dismissed_lane_is_quiet_until_it_fails_again(
    past, db, tenants, run, handler, outcomes, tidied
):
    tenants("a", "b")
    handler.broken = {"a", "b"}
    stage = await past(Job(JOB, handler.run, tenancy="per-tenant"))
    run(f"trigger {JOB}")
    await stage.tick()
    assert "Dismissed 1 lane" in run(f"dismiss {JOB} --tenant a").stdout
    assert "None that matches" in run(f"dismiss {JOB} --tenant a").stdout
    assert db.column("select tenant_id from pgsched.failing") == ["b"]
    assert db.value("select pgsched.dismiss(%s)", JOB) == 1
    if tidied:
        await stage.worker.retention.step()
        assert db.value("select count(*) from pgsched._dismissed") == 0
    run("health --strict")
    assert outcomes() == ["failed", "failed"]
    run(f"trigger {JOB} --tenant a")
    await stage.tick()
    assert db.column("select tenant_id from pgsched.failing") == ["a"]


async def test_both_clients_dismiss_by_key(record, either_client, db):
    for lane in LANES:
        record("failed", "2025-03-01 07:00", *lane)
    assert await either_client.dismiss(JOB, DECLARED) == 2
    assert await either_client.dismiss(JOB, "daily", tenant_id="a") == 1
    assert db.column("select tenant_id from pgsched.failing") == [None]
    with pytest.raises(UnknownJobError):
        await either_client.dismiss("billing.snd")


async def test_an_open_dismissal_holds_up_no_worker(record, url, db):
    record("failed", "2025-03-01 07:00")
    with Database(url) as user:
        user.execute("begin")
        assert user.value("select pgsched.dismiss(%s)", JOB) == 1
        db.execute("set lock_timeout = '1s'")
        newer = record("failed", "2025-03-02 07:00")
        user.execute("commit")
    assert db.column("select run_id from pgsched.failing") == [newer]


async def test_a_role_that_may_only_read_the_views_can_read_them(record, url, admin_url):
    record("failed", "2025-03-01 07:00")
    views = "outcomes", "instants", "failing", "job_status"
    with Database(admin_url) as admin:
        admin.execute(
            """update pgsched._jobs
            set definition = jsonb_set(definition, '{policy,alert_after}', '1')"""
        )
        admin.execute(
            """create role reads_reports login password 'reads';
            grant usage on schema pgsched to reads_reports"""
        )
        for view in views:
            admin.execute(f"grant select on pgsched.{view} to reads_reports")
    with Database(with_parts(url, user="reads_reports", password="reads")) as reader:
        assert [len(reader.rows(f"select * from pgsched.{view}")) for view in views] == [1] * 4


def test_the_status_of_a_new_database_is_too_cheap_for_jit(db):
    (explained,) = db.value("explain (format json) select * from pgsched.job_status")
    threshold = db.value("select boot_val::float8 from pg_settings where name = 'jit_above_cost'")
    assert explained["Plan"]["Total Cost"] < threshold
