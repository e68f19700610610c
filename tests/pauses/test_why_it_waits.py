"""why, health and diff say what keeps a run from starting."""

import asyncio
import json

from pgsched import Job, Rate, Retry

JOB = "billing.send"
FAN_OUT = {"cron": "0 7 * * *", "tenancy": "per-tenant"}
FIRST = f"{JOB} --at '2025-03-01 07:00'"


async def fine():
    pass


async def broken():
    raise ValueError("no card \x1b[2J")


async def follow_pauses(stage):
    while await stage.worker.maintenance.step() == 0:
        pass


async def test_a_held_run_names_its_hold_and_the_repair_lifts_it(past, client, tenants, run, why):
    tenants("a", "b")
    stage = await past(Job(JOB, fine, **FAN_OUT))
    await stage.plan("2025-03-01 07:00")
    await client.pause("billing.*", tenant_id="a", hold=True)
    await stage.tick("2025-03-01 07:00")
    (whole,), (own,) = why(FIRST), why(f"{FIRST} --tenant a")
    assert whole["counts"] == {"held": 1, "succeeded": 1} and own["verdict"] == "held"
    for answer in (whole, own):
        assert 'the end of a hold on billing.* for tenant "a"' in answer["sentence"]
        assert answer["repair"] == "pgsched resume 'billing.*' --tenant a"
    assert json.loads(run("jobs --json").stdout)[0]["state"] != "healthy"
    assert f'{JOB} is held: Nothing starts for tenant "a"' in run("health", status=1).stdout


async def test_a_held_retry_is_not_promised_a_time(past, client, why):
    stage = await past(Job(JOB, broken, cron="0 7 * * *", retry=Retry(2, backoff="1h")))
    await stage.tick("2025-03-01 07:00")
    assert why(FIRST)[0]["verdict"] == "retrying"
    await client.pause(JOB, hold=True)
    assert why(FIRST)[0]["verdict"] == "held"


async def test_a_run_says_that_it_waits_for_its_rate(past, tenants, run, why):
    tenants("a", "b")
    stage = await past(Job(JOB, fine, tenancy="per-tenant", rate=Rate("1/h", name="vendor")))
    run(f"trigger {JOB} --at 2025-03-01T07:00Z")
    await stage.tick()
    (answer,) = why(FIRST)
    assert answer["counts"] == {"pending": 1, "succeeded": 1}
    assert 'wait for its rate of 1/h (shared as "vendor")' in answer["sentence"]


async def test_a_run_says_that_it_waits_for_its_tenants_limit(past, run, why):
    gate = asyncio.Event()

    async def slow():
        await gate.wait()

    stage = await past(Job(JOB, slow, tenant_concurrency=1))
    for key in ("first", "second"):
        run(f"trigger {JOB} --key {key} --tenant a --at 2025-03-01T07:00Z")
        await stage.start()
    (answer,) = why(f"{FIRST} --key second --tenant a")
    assert "tenant's limit, tenant_concurrency=1" in answer["sentence"]
    gate.set()


async def test_a_timed_pause_covers_only_the_instants_before_its_end(past, db, why):
    await past(Job(JOB, fine, cron="0 7 * * *"))
    db.execute("select pgsched.pause('billing.*', until => '2100-01-02 07:00Z')")
    (before,), (after,) = (why(f"{JOB} --at 2100-01-0{day}") for day in (1, 2))
    assert (before["verdict"], after["verdict"]) == ("paused", "upcoming")
    assert "by a pause on billing.*, until 2100-01-02 07:00" in before["sentence"]
    assert before["repair"] == "pgsched resume 'billing.*'"


async def test_a_customers_pause_is_still_told_after_a_pattern_is_lifted(past, client, why):
    await past(Job(JOB, fine, cron="0 7 * * *"))
    await client.schedule(JOB, "k", tenant_id="a", cron="0 8 * * *")
    await client.pause(JOB, "k", tenant_id="a")
    await client.pause("billing.*", hold=True)
    await client.resume("billing.*")
    (answer,) = why(f"{JOB} --key k --tenant a --at 2100-01-01")
    assert answer["verdict"] == "paused"
    assert answer["repair"] == f"pgsched resume {JOB} --key k --tenant a"


async def test_a_lane_paused_after_failures_never_looks_healthy(past, tenants, run, why, db):
    tenants("a")
    stage = await past(Job(JOB, broken, tenancy="per-tenant", every="1d", pause_after_failures=1))
    run(f"trigger {JOB}")
    db.execute("update pgsched._schedules set checkpoint = now(), wake_at = now()")
    await stage.tick()
    await follow_pauses(stage)
    (answer,) = why(f"{JOB} --tenant a --at 2100-01-01")
    assert "Paused after 1 failure in a row" in answer["sentence"]
    run(f"dismiss {JOB}")
    assert db.value("select state from pgsched.job_status") == "auto-paused"
    text = run("health --strict").stdout
    assert f'{JOB} is paused after failures: tenant "a"' in text and "\x1b" not in text
    run(answer["repair"])
    assert db.value("select state from pgsched.job_status") == "healthy"


async def test_a_schedule_that_is_resumed_under_a_hold_is_not_said_to_start(past, client, why):
    await past(Job(JOB, fine))
    await client.schedule(JOB, "k", tenant_id="a", cron="0 8 * * *")
    await client.pause("billing.*", hold=True)
    await client.resume(JOB, "k", tenant_id="a")
    (answer,) = why(f"{JOB} --key k --tenant a --at 2100-01-01")
    assert "It will wait for the end of a hold on billing.*" in answer["sentence"]
