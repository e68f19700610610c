"""Released workers neither plan nor claim what needs newer code, and go on with all the rest."""

from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Job, SyncClient
from pgsched._model.policy import Policy
from support import wait_for

EVERY_SECOND = {"rrule": "FREQ=SECONDLY", "starts_at": "2026-01-01T00:00Z"}
APP = """
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1, lease=5)
scheduler.job("a.tick", every="200ms")(lambda: None)
scheduler.job("a.job", **{options})(lambda: "{name}")
"""
ERROR = "select error from pgsched.job_status where job = 'a.job'"


@pytest.fixture
def deploy(released, current, url, db, tmp_path):
    """Starts an "old" or a "new" worker, whose a.job has these options."""

    def deploy(name, **options):
        (tmp_path / f"{name}.py").write_text(APP.format(name=name, options=options))
        process = (released if name == "old" else current).start(url, "worker", f"{name}.py")
        wait_for(lambda: " is running " in process.output, 90)
        return process

    return deploy


def stop(process):
    process.signal(15)
    assert process.wait() == 0


def runs_after(db, moment, job="a.job", count=3):
    """Waits for that many successes of later instants, and gives what they returned."""
    query = """select result from pgsched.runs
               where job = %s and outcome = 'succeeded' and scheduled_at > %s"""
    wait_for(lambda: len(db.column(query, job, moment)) >= count, 60)
    return set(db.column(query, job, moment))


def now(db):
    return db.value("select now()")


def test_a_stored_schedule_with_a_new_option_waits_for_a_new_worker(deploy, url, db):
    deploy("old", missed="run-all")
    with SyncClient(url) as client:
        client.schedule("a.job", "rule", **EVERY_SECOND)
        client.schedule("a.job", "plain", every="1s")
    began = now(db)
    runs_after(db, began)
    assert db.column("select distinct schedule_key from pgsched.runs where job = 'a.job'") == [
        "plain"
    ]
    assert db.column("select error from pgsched.schedules where job = 'a.job'") == [None, None]
    assert "needs a newer pgsched" in db.value(ERROR)

    deploy("new", missed="run-all")
    first = "select min(scheduled_at) from pgsched.runs where schedule_key = 'rule'"
    assert wait_for(lambda: db.value(first)) <= began + timedelta(seconds=1)
    assert db.value(ERROR) is None


@pytest.mark.parametrize("ending", [15, 9])
def test_a_job_with_a_new_option_is_left_to_new_workers_until_a_rollback(deploy, db, ending):
    deploy("old", every="200ms")
    new = deploy("new", **EVERY_SECOND)
    deploy("old", every="200ms")  # one that starts later must not see the job either
    assert runs_after(db, now(db)) == {"new"}
    assert db.value("select workers from pgsched.job_status where job = 'a.job'") == 1
    assert db.value(ERROR) is None

    new.signal(ending)
    new.wait()
    assert runs_after(db, now(db)) == {"old"}
    assert db.value(ERROR) is None


def test_a_rollback_after_a_break_accounts_for_the_break(deploy, db):
    stop(deploy("new", **EVERY_SECOND))
    stopped = now(db)
    wait_for(lambda: now(db) > stopped + timedelta(seconds=1.5))
    deploy("old", every="1s")
    assert runs_after(db, now(db), count=1) == {"old"}
    gap = "select min(missed_from) from pgsched.runs where job = 'a.job'"
    assert db.value(gap) <= stopped + timedelta(seconds=1)


def test_an_occurrence_that_needs_new_code_is_not_claimed_by_a_released_worker(deploy, db):
    deploy("old")
    db.execute(
        """insert into pgsched._occurrences (job, key, tenant, scheduled_at, run_at, origin,
            time_zone, exclusive, state, needs_version)
        values ('a.job', '', '', now(), now(), 'manual', 'UTC', true, 'pending', 2)"""
    )
    runs_after(db, now(db), "a.tick")
    assert db.column("select state from pgsched.occurrences where job = 'a.job'") == ["pending"]
    assert "needs a newer pgsched" in db.value(ERROR)
    deploy("new")
    assert runs_after(db, datetime(2000, 1, 1, tzinfo=UTC), count=1) == {"new"}


async def test_a_released_worker_neither_doubles_nor_drops_a_half_planned_instant(
    stepped, deploy, db, numbered_tenants
):
    numbered_tenants(1200)
    options = {"cron": "0 0 1 1 *", "tenancy": "per-tenant", "missed": "run-once"}
    s = await stepped(Job("a.job", lambda: None, **options))
    instant = datetime(now(db).year, 1, 1, tzinfo=UTC)
    before = instant - timedelta(days=1)
    db.execute("update pgsched._schedules set checkpoint = %s, wake_at = %s", before, before)
    for loop in s.worker.planning[:2]:
        await loop.step()
    await s.worker.drain()
    await s.worker.close()

    deploy("old", **options)
    request = db.value("select pgsched.backfill('a.job', %s, now())", instant)
    ran = """select count(*), count(distinct tenant_id) as tenants from pgsched.runs
             where job = 'a.job'"""
    wait_for(lambda: db.value("select error from pgsched._requests where id = %s", request), 60)
    wait_for(lambda: db.value(ran) == 500, 60)
    assert "needs a newer pgsched" in db.value(ERROR)
    assert db.value("select unfinished from pgsched.instants where job = 'a.job'") == 700

    deploy("new", **options)
    wait_for(lambda: db.value("select done_at from pgsched._requests where id = %s", request), 60)
    wait_for(
        lambda: not db.value("select unfinished from pgsched.instants where job = 'a.job'"), 60
    )
    assert db.rows(ran) == [{"count": 1200, "tenants": 1200}]


def test_a_stored_policy_that_lacks_a_field_takes_its_default():
    policy = Policy.from_json('{"per_tenant": true, "from_the_future": 1}')
    assert (policy.per_tenant, policy.enabled, policy.overlap, policy.once_per) == (
        True,
        True,
        "skip",
        None,
    )
