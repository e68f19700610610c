"""Each action leaves a row in pgsched.audit."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgsched import InvalidRequestError, Job
from pgsched.testing import FixedClock, ManualJobScheduler
from support import Database, eventually

JOB = "billing.charge"
DAY = datetime(2026, 3, 2, tzinfo=UTC)
ACTIONS = {
    "pause": {},
    "resume": {},
    "cancel": {},
    "trigger": {},
    "dismiss": {},
    "rerun": {"since": DAY},
    "backfill": {"start": DAY, "end": DAY + timedelta(days=1)},
    "reopen": {"period": "2026-03"},
}


async def nothing(execution):
    pass


def charge(name=JOB, handler=nothing, **options):
    options = {"cron": "0 0 1 1 *", "tenancy": "per-tenant", "once_per": "month"} | options
    return Job(name=name, handler=handler, **options)


def audit(db, columns="action, actor, job, tenant_id, reason"):
    rows = db.rows(f"select {columns} from pgsched.audit order by id")
    return [tuple(row.values()) for row in rows]


async def test_every_action_records_who_and_why(declare, either_client, db):
    await declare(charge())
    for action, given in ACTIONS.items():
        await getattr(either_client, action)(JOB, **given, tenant_id="acme", by="ana", reason="Why")
    await either_client.forget(JOB, by="ana", reason="Gone")
    assert audit(db) == [
        *((action, "ana", JOB, "acme", "Why") for action in ACTIONS),
        ("forget", "ana", JOB, None, "Gone"),
    ]


async def test_the_actor_defaults_to_the_role_and_a_programs_trigger_is_not_recorded(
    declare, client, db
):
    await declare(charge())
    await client.trigger(JOB)
    await client.rerun(JOB, DAY, dry_run=True)
    await client.pause(JOB, by=" ", reason="\n")
    db.execute("select pgsched.resume(%s, by => ' bo ', reason => 'fixed')", JOB)
    assert audit(db, "action, actor, reason, database_role") == [
        ("pause", "app", None, "app"),
        ("resume", "bo", "fixed", "app"),
    ]


async def test_a_pattern_leaves_a_row_for_each_job(declare, client, db):
    await declare(charge(), charge("billing.remind"), charge("other.job"))
    await client.pause("billing.*", hold=True)
    details = {"count": 1, "hold": True, "pattern": "billing.*"}
    assert audit(db, "job, details") == [(JOB, details), ("billing.remind", details)]


async def test_the_row_commits_or_rolls_back_with_the_action(declare, client, url, db):
    await declare(charge())
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await client.pause(JOB, on=connection, reason="never mind")
        await connection.rollback()
        await client.pause(JOB, on=connection, reason="really")
        assert audit(db) == []
    assert audit(db, "reason") == [("really",)]


@pytest.mark.parametrize(("field", "most"), [("by", 200), ("reason", 2_000)])
async def test_a_text_past_its_limit_is_refused_and_nothing_is_done(
    declare, client, db, field, most
):
    await declare(charge())
    with pytest.raises(InvalidRequestError, match=f"{field} has .* the limit is {most:,}"):
        await client.pause(JOB, **{field: "é" * (most + 1)})
    with pytest.raises(psycopg.Error, match=f"{field} has .* the limit is {most}"):
        db.execute(f"select pgsched.pause(%s, {field} => %s)", JOB, "é" * (most + 1))
    assert not db.value("select paused from pgsched.job_status")
    await client.pause(JOB, **{field: "é" * most})
    assert db.value("select paused from pgsched.job_status")


async def test_text_that_postgresql_refuses_does_not_stop_the_action(declare, client, db):
    await declare(charge())
    await client.pause(JOB, by=17, reason="a\0b\ud800'; --")
    assert audit(db, "actor, reason") == [("17", r"a\x00b\ud800'; --")]


async def test_a_changed_definition_is_recorded_with_what_changed(declare, db, cli):
    await declare(charge())
    await declare(charge())
    assert audit(db) == []
    await declare(charge(cron="0 0 2 1 *", timeout="5m", jitter="1m"))
    ((action, details),) = audit(db, "action, details")
    assert action == "define"
    assert details["changed"] == {
        "schedule": {"from": "0 0 1 1 * UTC", "to": "0 0 2 1 * UTC"},
        "timeout": {"from": None, "to": "5m"},
        "jitter": {"from": 0, "to": 60},
    }
    assert "schedule: 0 0 1 1 * UTC -> 0 0 2 1 *" in cli("audit").stdout


async def test_automatic_pauses_and_resumes_are_recorded(start, client, tenants, db):
    tenants("acme")
    await start(charge(handler=lambda: 1 / 0, pause_after_failures=1), charge("other.job"))
    await client.trigger(JOB)
    await client.pause("other.job", until=datetime.now(UTC) + timedelta(hours=1))
    db.execute("update pgsched._pauses set until = now()")

    def automatic():
        rows = sorted(row for row in audit(db) if row[1] == "pgsched")
        return len(rows) == 2 and rows

    paused, resumed = await eventually(automatic)
    assert paused[:4] == ("pause", "pgsched", JOB, "acme")
    assert "ZeroDivisionError" in paused[4]
    assert resumed[:4] == ("resume", "pgsched", "other.job", None)


async def test_rows_are_kept_for_400_days_or_as_long_as_their_jobs_history(
    declare, start, client, db
):
    jobs = charge(), charge("kept.long", retention="500d"), charge("kept.ever", retention=None)
    await declare(*jobs)
    for days in (399, 401, 501):
        await client.pause("*", reason=str(days))
    db.execute("update pgsched.audit set at = now() - reason::integer * interval '1 day'")
    await start(*jobs)
    await eventually(lambda: len(audit(db)) < 9)
    assert sorted(audit(db, "job, reason")) == [
        (JOB, "399"),
        *(("kept.ever", days) for days in ("399", "401", "501")),
        *(("kept.long", days) for days in ("399", "401")),
    ]


@pytest.mark.slow
async def test_a_released_clients_calls_are_recorded(declare, released, url, db):
    await declare(charge())
    released.script(
        url,
        "from datetime import UTC, datetime\n"
        "from pgsched import SyncClient\n"
        "client, day = SyncClient(), datetime(2026, 3, 2, tzinfo=UTC)\n"
        f"for call in client.pause, client.resume, client.trigger, client.cancel: call({JOB!r})\n"
        f"client.rerun({JOB!r}, day), client.backfill({JOB!r}, day, day.replace(day=3))\n"
        f"client.forget({JOB!r})",
    )
    actions = "pause", "resume", "cancel", "rerun", "backfill", "forget"
    assert audit(db, "action, actor") == [(action, "app") for action in actions]


@pytest.mark.slow
def test_an_upgrade_grants_the_audit_like_requests_and_the_logs_like_runs(released_url, current):
    with Database(released_url) as db:
        db.execute("grant insert on pgsched._requests to pg_checkpoint")
        db.execute("grant select on pgsched.instants to pg_checkpoint")
        db.execute("grant select on pgsched.runs to pg_monitor")
        assert current.cli(released_url, "migrate").returncode == 0
        may = "select has_table_privilege(%s, %s, %s)"
        assert db.value(may, "pg_checkpoint", "pgsched.audit", "insert")
        assert not db.value(may, "pg_checkpoint", "pgsched.run_logs", "select")
        assert db.value(may, "pg_monitor", "pgsched.run_logs", "select")


async def test_the_scheduler_in_memory_keeps_the_audit_and_the_logs():
    def fail(execution):
        execution.logger.info("declined")
        raise ValueError

    clock = FixedClock(DAY + timedelta(days=7))
    scheduler = ManualJobScheduler(clock=clock, tenants=["acme"], keep_logs="failed")
    scheduler.register(charge())
    scheduler.register(charge("always.fails", fail, pause_after_failures=1))
    actions = {action: given for action, given in ACTIONS.items() if action != "dismiss"}
    async with scheduler:
        for action, given in actions.items():
            call = getattr(scheduler if action == "reopen" else scheduler.client, action)
            await call(JOB, **given, tenant_id="acme", by="ana", reason="Why")
        await scheduler.client.pause(JOB, until=clock.now() + timedelta(hours=1))
        await scheduler.client.trigger("always.fails")
        await scheduler.advance("2h")
    assert [(entry.action, entry.actor) for entry in scheduler.audit] == [
        *((action, "ana") for action in actions),
        ("pause", "test"),
        ("pause", "pgsched"),
        ("resume", "pgsched"),
    ]
    (line,) = scheduler.run_logs
    assert (line.run_id, line.message) == (scheduler.runs[-1].id, "declined")
    assert line.at == DAY + timedelta(days=7)
