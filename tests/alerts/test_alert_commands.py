"""The command that an alert gives is pasted into a shell, and repairs what it names."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Job, Webhook
from support import eventually

pytestmark = pytest.mark.slow
JOB = "billing.charge"
ODD = "<!channel> @everyone o'hara\n$(exit 3) [é](x)"


async def nothing():
    pass


async def broken():
    raise ConnectionError(f"<!here> {ODD}\nRun: something else")


async def of_kind(receiver, kind, status="open"):
    def look():
        return [m for m in receiver.taken if (m["kind"], m["status"]) == (kind, status)]

    (message,) = await eventually(look, 60)
    return message


async def test_a_missed_one_off_of_an_odd_tenant_stays_text_and_is_repaired(
    declare, start, client, receiver, shell, tenants, db
):
    tenants(ODD, "acme")
    job = Job(JOB, nothing, tenancy="per-tenant", missed="skip")
    await declare(job)
    at = datetime.now(UTC) + timedelta(milliseconds=500)
    await client.schedule(JOB, "it's once", at=at, tenant_id=ODD)
    await eventually(lambda: datetime.now(UTC) > at + timedelta(milliseconds=200))
    await start(job, late_after="100ms", on_alert=Webhook(receiver.url))
    opened = await of_kind(receiver, "missed")
    _, _, command = opened["text"].split("\n")
    assert not any(each in opened["text"] for each in ("<", "@everyone", "]("))
    await asyncio.to_thread(shell, command.removeprefix("Run: "))
    await of_kind(receiver, "missed", "resolved")
    assert db.column("select tenant_id from pgsched.runs where outcome = 'succeeded'") == [ODD]


async def test_an_outage_of_a_fan_out_is_backfilled(
    declare, start, receiver, shell, tenants, rewind, db
):
    tenants("acme", "globex")
    hour = (datetime.now(UTC).hour + 12) % 24
    job = Job(JOB, nothing, cron=f"0 {hour} * * *", tenancy="per-tenant")
    await declare(job)
    rewind(JOB, timedelta(days=3))
    await start(job, on_alert=Webhook(receiver.url))
    await asyncio.to_thread(shell, (await of_kind(receiver, "missed"))["command"])
    await of_kind(receiver, "missed", "resolved")
    await eventually(lambda: db.value("select count(*) from pgsched.runs where attempt = 1") == 6)


async def test_resuming_what_failures_paused_leaves_a_customers_own_pause(
    start, client, receiver, shell, tenants, db
):
    tenants("acme", "globex", "initech", "hooli")
    job = Job(JOB, broken, cron="0 0 1 1 *", tenancy="per-tenant", pause_after_failures=1)
    await start(job, on_alert=Webhook(receiver.url))
    await client.pause(JOB, tenant_id="hooli")
    for tenant in ("acme", "globex", "initech"):
        await client.trigger(JOB, tenant_id=tenant)
    await eventually(lambda: db.value("select count(*) from pgsched.paused_tenants") == 4)
    await client.pause(JOB, tenant_id="initech")
    opened = await of_kind(receiver, "auto-paused")
    assert opened["text"].count("\n") == 2  # the error's own "Run:" is on no line of its own
    assert "Resumed 2 lanes" in await asyncio.to_thread(shell, opened["command"])
    await of_kind(receiver, "auto-paused", "resolved")
    paused = db.column("select tenant_id from pgsched.paused_tenants where resumed_at is null")
    assert sorted(paused) == ["hooli", "initech"]


async def test_a_job_with_no_worker_is_an_alert_until_one_comes(declare, start, receiver):
    job = Job(JOB, nothing, every="300ms")
    await declare(job)
    await start(late_after="1s", on_alert=Webhook(receiver.url))
    await of_kind(receiver, "no-worker")
    assert len(receiver.taken) == 1
    await start(job)
    await of_kind(receiver, "no-worker", "resolved")


@pytest.mark.parametrize("state", ["23514", "P0001"])
async def test_an_ending_that_the_database_refuses_fails_health(
    start, client, receiver, db, cli, state
):
    db.execute(f"""
        create function refuse() returns trigger language plpgsql as
        $$ begin raise exception 'not this one' using errcode = '{state}'; end $$;
        create trigger refuse before insert on pgsched.runs
        for each row execute function refuse()""")
    scheduler = await start(Job(JOB, nothing), lease=10, on_alert=Webhook(receiver.url))
    await client.trigger(JOB)
    assert "not this one" in (await of_kind(receiver, "schedule-error"))["text"]
    assert "cannot be recorded" in str(scheduler.health().problems)
    health = await asyncio.to_thread(cli, "health")
    assert (health.returncode, "cannot be recorded" in health.stdout) == (1, True)
    db.execute("drop trigger refuse on pgsched.runs")
    await of_kind(receiver, "schedule-error", "resolved")
    assert db.column("select outcome from pgsched.runs") == ["succeeded"]


async def test_a_reopened_period_that_will_never_run_can_be_dismissed(start, client, finished):
    scheduler = await start(Job(JOB, nothing, once_per="year"))
    (run,) = (await finished(await client.trigger(JOB))).runs
    await client.reopen(JOB, run.period, everyone=True)
    (status,) = await scheduler.describe()
    assert (status.state, "was reopened" in status.warning) == ("healthy", True)  # for a day
    assert await client.dismiss(JOB) == 1
    assert (await scheduler.describe())[0].warning is None
