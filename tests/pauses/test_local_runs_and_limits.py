"""run_now, at_startup and single_instance=False obey holds, rates and tenants' limits."""

import asyncio
import time
from datetime import timedelta

from pgsched import Job, Rate, Scheduler
from support import eventually

JOB = "billing.charge"


async def nothing():
    pass


async def test_run_now_under_a_hold_is_cancelled_and_says_why(start, client, tenants, db):
    tenants("a", "b")
    scheduler = await start(Job(JOB, nothing, tenancy="per-tenant"))
    await client.pause(JOB, tenant_id="a", hold=True)
    whole = await scheduler.run_now(JOB)
    held, free = sorted(whole.tenant_runs, key=lambda run: run.tenant_id)
    assert (whole.outcome, held.outcome, free.outcome) == ("cancelled", "cancelled", "succeeded")
    assert "hold" in held.error and held.started_at is None
    await client.resume(JOB)
    await client.pause(JOB)
    assert (await scheduler.run_now(JOB)).outcome == "succeeded"


async def test_a_hold_whose_time_is_up_does_not_stop_a_script(declare, client, url, db):
    await declare(job := Job(JOB, nothing))
    await client.pause(JOB, hold=True, until=db.value("select now()") + timedelta(hours=1))
    script = Scheduler(url)
    script.register(job)
    assert (await script.run_now(JOB)).outcome == "cancelled"
    db.execute("update pgsched._pauses set until = now()")
    assert (await script.run_now(JOB)).outcome == "succeeded"


async def test_at_startup_waits_for_the_resume_and_holds_up_no_other_tenant(
    declare, start, client, tenants, db, caplog
):
    tenants("a", "b")
    options = {"tenancy": "per-tenant", "concurrency": 1}
    await declare(Job(JOB, nothing, **options))
    await client.pause(JOB, tenant_id="a", hold=True)
    await start(Job(JOB, nothing, at_startup=True, **options))
    ran = "select tenant_id from pgsched.runs where outcome = 'succeeded' order by id"
    await eventually(lambda: "waits for a hold" in caplog.text and db.column(ran))
    assert db.column(ran) == ["b"]
    await client.resume(JOB)
    await eventually(lambda: db.column(ran) == ["b", "a"])


async def test_a_job_of_each_worker_stops_under_a_hold(start, client, db):
    options = {"every": "50ms", "single_instance": False}
    await start(Job(JOB, nothing, **options), Job("mail.send", nothing, **options))
    await client.pause("billing.*", hold=True)
    since = db.value("select clock_timestamp()")
    count = "select count(*) from pgsched.runs where job = %s and scheduled_at > %s and attempt > 0"
    await eventually(lambda: db.value(count, "mail.send", since) >= 3)
    assert db.value(count, JOB, since) == 0
    await client.resume("billing.*")
    await eventually(lambda: db.value(count, JOB, since))


async def test_run_now_and_triggers_share_one_rate(start, client, finished):
    starts = []

    async def call():
        starts.append(time.monotonic())

    scheduler = await start(Job(JOB, call, rate="2/200ms", overlap="allow"))
    asked = [await client.trigger(JOB, key) for key in "abcd"]
    runs = await asyncio.gather(*(scheduler.run_now(JOB) for _ in range(4)))
    await asyncio.gather(*map(finished, asked))
    assert {run.outcome for run in runs} == {"succeeded"} and len(starts) == 8
    assert min(later - first for first, later in zip(starts, starts[2:], strict=False)) >= 0.2


async def test_run_now_waits_only_for_its_own_tenants_rate(start):
    scheduler = await start(Job(JOB, nothing, rate=Rate("1/h", per_tenant=True)))
    await scheduler.run_now(JOB, tenant_id="a")
    second = asyncio.create_task(scheduler.run_now(JOB, tenant_id="a"))
    for other in "bcd":
        assert (await scheduler.run_now(JOB, tenant_id=other)).outcome == "succeeded"
    assert not second.done()
    second.cancel()


async def test_run_now_waits_for_room_under_its_tenants_limit(start, client, db):
    gate = asyncio.Event()

    async def charge(execution):
        if execution.schedule_key:
            await gate.wait()

    scheduler = await start(Job(JOB, charge, tenant_concurrency=1))
    await client.trigger(JOB, "k", tenant_id="a")
    await eventually(lambda: db.value("select running from pgsched.backlog"))
    waiting = asyncio.create_task(scheduler.run_now(JOB, tenant_id="a"))
    for other in "bc":
        assert (await scheduler.run_now(JOB, tenant_id=other)).outcome == "succeeded"
    assert not waiting.done()
    gate.set()
    assert (await waiting).outcome == "succeeded"
