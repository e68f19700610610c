"""Each action leaves a row in pgsched.audit."""

from datetime import UTC, datetime, timedelta

from pgsched import Job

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
