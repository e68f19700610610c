"""What job_status, health and why say of work that did not run, or is late."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Job
from support import eventually

JOB = "billing.send"
ONCE = datetime(2025, 3, 1, 7, tzinfo=UTC)
LATE = "2025-03-04 07:00"  # for that one-off


async def test_plain_health_stays_ok_and_names_what_is_failing(past, tenants, run, handler, client):
    handler.broken = {f"t{n}" for n in range(7)}
    tenants(*handler.broken)
    stage = await past(Job(JOB, handler.run, tenancy="per-tenant"))
    run(f"trigger {JOB}")
    await stage.tick()
    first, second = run("health").stdout.splitlines()
    assert first.startswith("ok")
    assert second.startswith(f'{JOB} is failing in 7 lanes: tenant "t') and "and 2 more" in second
    report = json.loads(run("health --json").stdout)
    assert (report["ok"], report["problems"], len(report["warnings"])) == (True, [], 1)
    assert run("health --strict", status=1).stdout == f"{second}\n"
    assert "7 failing" in run("jobs").stdout
    assert (await client.describe())[0].state == "failing"


@pytest.fixture
def missed_one_off(past, client, handler):
    async def miss(tenant_id=None, **options):
        stage = await past(Job(JOB, handler.run, missed="skip", **options))
        await client.schedule(JOB, "once", tenant_id=tenant_id, at=ONCE)
        await stage.tick(LATE)
        return stage

    return miss


@pytest.mark.parametrize("tenant", [None, "a"])
@pytest.mark.parametrize("repair", ["as why says", "by a trigger"])
async def test_a_missed_one_off_fails_a_strict_health_until_it_is_run(
    missed_one_off, run, why, handler, state, tenant, repair
):
    stage = await missed_one_off(tenant)
    assert 'one-off "once"' in run("health").stdout
    run("health --strict", status=1)
    (answer,) = why(JOB)
    assert (answer["verdict"], answer["tenant_id"], state()) == ("missed", tenant, "missed")
    run(answer["repair"] if repair == "as why says" else f"trigger {JOB} --key once")
    await stage.tick()
    assert (len(handler.calls), state()) == (1, "healthy")
    run("health --strict")


@pytest.mark.parametrize("end", ["a day passes", "dismissed", "unscheduled"])
async def test_a_missed_one_off_is_not_reported_for_ever(missed_one_off, client, db, run, end):
    await missed_one_off()
    earlier = "update pgsched._unrun_one_offs set reported_until = reported_until - %s"
    db.execute(earlier, timedelta(hours=23))
    run("health --strict", status=1)
    if end == "a day passes":
        db.execute(earlier, timedelta(hours=1))
    else:
        assert await (client.dismiss if end == "dismissed" else client.unschedule)(JOB, "once") == 1
    run("health --strict")


async def test_one_tenant_does_not_make_up_for_a_missed_fan_out(missed_one_off, tenants, run, why):
    tenants("a", "b")
    stage = await missed_one_off(tenancy="per-tenant")
    run(why(f"{JOB} --tenant a")[0]["repair"])
    await stage.tick()
    run("health --strict", status=1)
    run(why(JOB)[0]["repair"])
    await stage.tick()
    run("health --strict")
    assert why(JOB)[0]["counts"] == {"succeeded": 2}


async def test_a_one_off_that_falls_due_in_a_pause_can_be_run_in_that_pause(
    past, client, run, why, handler, state
):
    stage = await past(Job(JOB, handler.run))
    run(f"pause {JOB}")
    await client.schedule(JOB, "once", at=ONCE)
    await stage.worker.maintenance.step()
    await eventually(lambda: state() != "paused")
    (answer,) = why(JOB)
    assert (answer["verdict"], state()) == ("missed", "missed")
    run(answer["repair"])
    await stage.tick()
    assert (len(handler.calls), state()) == (1, "paused")


async def test_a_one_off_that_is_skipped_behind_another_run_is_reported(past, client, run, state):
    gate = asyncio.Event()

    async def send():
        await gate.wait()

    stage = await past(Job(JOB, send))
    run(f"trigger {JOB} --key once --at 2025-02-01")
    await stage.start("2025-03-01 06:00")
    await client.schedule(JOB, "once", at=ONCE)
    await stage.plan("2025-03-01 07:00")
    gate.set()
    await stage.finish()
    assert state() == "missed"


async def test_a_missed_instant_of_a_repeating_schedule_is_no_one_off(past, handler, db):
    stage = await past(Job(JOB, handler.run, cron="0 7 * * *"))
    await stage.tick(LATE)
    assert "missed" in db.column("select outcome from pgsched.runs")
    assert db.value("select warning from pgsched.job_status") is None


async def test_alert_after_judges_each_lane_but_no_backfill(past, tenants, run, db, state):
    gate = asyncio.Event()

    async def send(execution):
        if execution.tenant_id == "slow":
            await gate.wait()

    tenants("quick", "slow")
    timing = {"cron": "0 7 * * *", "ends_at": "2025-03-02T00:00Z"}
    stage = await past(Job(JOB, send, **timing, tenancy="per-tenant", alert_after="1h"))
    await stage.start("2025-03-01 07:00")
    await eventually(lambda: db.value("select last_success_at from pgsched.job_status"))
    assert state() == "overdue"
    assert "1 still running" in run("health", status=1).stdout
    gate.set()
    await stage.finish()
    run(f"backfill {JOB} 2025-02-01 2025-02-02")
    run(f"trigger {JOB} --at 2025-01-01")
    await stage.plan()
    assert db.value("select count(*) from pgsched.occurrences") == 4
    assert state() == "healthy"


async def test_a_job_that_keeps_leaving_tenants_out_fails_a_strict_health(
    past, tenants, run, handler, db
):
    tenants("a", "b")
    timing = {"cron": "0 7 * * *", "ends_at": "2025-03-09T00:00Z"}
    stage = await past(Job(JOB, handler.run, **timing, tenancy="per-tenant", expires_after="1h"))
    await stage.worker.maintenance.stop()  # by the real clock, all of 2025 has expired
    warned = []
    for day, expires in enumerate([True, False, True, False, False, True, False, True], 1):
        await stage.plan(f"2025-03-0{day} 07:00")
        if not expires:
            await stage.tick(f"2025-03-0{day} 07:00")
        await stage.worker.maintenance.step(datetime(2025, 3, day, 9, tzinfo=UTC))
        warned.append(db.value("select warning is not null from pgsched.job_status"))
    assert warned == [False, False, True, False, False, False, False, True]
    assert "keeps leaving tenants out" in run("health").stdout
    run("health --strict", status=1)
    run(f"dismiss {JOB}")
    run("health --strict")


async def test_the_job_that_holds_the_slots_is_named(past, numbered_tenants, run, handler, why):
    gate = asyncio.Event()

    async def hang():
        await gate.wait()

    numbered_tenants(6)
    stage = await past(
        Job("vendor.sync", hang, tenancy="per-tenant"),
        Job(JOB, handler.run, cron="0 7 * * *"),
        concurrency=4,
    )
    run("trigger vendor.sync")
    await stage.start("2025-03-01 06:00")
    await stage.start("2025-03-01 07:00")
    assert "vendor.sync holds 4 of 4 slots" in why(f"{JOB} --at 2025-03-01")[0]["sentence"]
    (line,) = run("health", status=1).stdout.splitlines()
    assert line.startswith(f"{JOB} is overdue because vendor.sync holds 4 of 4 slots")
    gate.set()


async def test_why_finds_the_runs_of_stored_schedules_without_a_key(past, client, handler, why):
    handler.broken = {"b"}
    stage = await past(Job(JOB, handler.run))
    await client.schedule(JOB, "daily", tenant_id="a", cron="0 7 * * *")
    await client.schedule(JOB, "early", tenant_id="b", cron="0 7 * * *", time_zone="Asia/Tokyo")
    stage.backdate("2025-03-01")
    await stage.tick("2025-03-01 07:00", "2025-03-01 22:00", "2025-03-02 07:00")

    def found(options):
        return [(a["schedule_key"], a["tenant_id"], a["verdict"]) for a in why(f"{JOB} {options}")]

    daily, early = ("daily", "a", "succeeded"), ("early", "b", "failed")
    assert found("--at 2025-03-02") == [early, daily]
    assert found("--at 2025-03-02 --tenant a") == [daily]
    assert found("--at '2025-03-02 07:00' --tenant b") == [early]
    assert found("--at 2025-03-02 --limit 1") == [early]
    assert found("--tenant c") == [(None, "c", "not-a-tenant")]


async def test_why_finds_a_tenants_manual_run_of_a_job_that_is_not_per_tenant(
    past, run, handler, why
):
    stage = await past(Job(JOB, handler.run, cron="0 7 * * *"))
    run(f"trigger {JOB} --tenant a")
    await stage.tick()
    assert [answer["verdict"] for answer in why(f"{JOB} --tenant a")] == ["succeeded"]


async def test_the_repair_of_a_cancelled_tenant_repeats_no_other(past, tenants, run, handler, why):
    tenants("a", "b")
    stage = await past(Job(JOB, handler.run, tenancy="per-tenant"))
    run(f"trigger {JOB}")
    await stage.plan()
    run(f"cancel {JOB} --tenant b")
    await stage.tick()
    run(why(JOB)[0]["repair"])
    await stage.tick()
    assert [tenant for tenant, _ in handler.calls] == ["a", "b"]


async def test_why_counts_each_workers_run_of_a_job_that_they_all_run(past, db, handler, why):
    await past(Job(JOB, handler.run, cron="0 7 * * *", single_instance=False))
    db.execute(
        """insert into pgsched.runs (job, scheduled_at, origin, worker, outcome)
        values (%s, %s, 'schedule', 'one', 'succeeded'), (%s, %s, 'schedule', 'two', 'failed')""",
        *(JOB, ONCE) * 2,
    )
    (answer,) = why(f"{JOB} --at 2025-03-01")
    assert (answer["verdict"], answer["counts"]) == ("failed", {"failed": 1, "succeeded": 1})
