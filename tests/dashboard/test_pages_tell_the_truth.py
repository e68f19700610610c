"""What the pages say of unfinished work, gaps, jobs, schedules, workers and the next instant."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Client, Job, Scheduler, TenantTable
from pgsched.dashboard import _failures, _job_page, _overview, _schedules
from support import eventually
from support.pages import open_page

JOB = "billing.send"
PAGE = f"/jobs/{JOB}"
NEVER = "0 0 29 2 *"


async def send(execution):
    if execution.tenant_id == "b":
        raise ValueError("no card")


async def shows(web, address, words):
    async def is_shown():
        return words in (await open_page(web, address)).words

    await eventually(is_shown)


async def test_a_fan_out_is_unfinished_from_its_planning_to_its_last_run(past, tenants, web, db):
    tenants("a", "c")
    stage = await past(Job(JOB, send, cron="0 7 * * *", tenancy="per-tenant", concurrency=1))
    await stage.plan("2025-03-01 07:00")
    for succeeded in (0, 1):
        page = await open_page(web, PAGE)
        assert page.instants() == (await open_page(web, "/")).instants() == ["unfinished"]
        assert f"{succeeded} of 2 succeeded" in page.words
        assert len(page.part("queued").rows()) == 2 - succeeded
        await stage.worker.claimer.step(datetime(2025, 3, 1, 7, tzinfo=UTC))
        await stage.finish()
    assert (await open_page(web, PAGE)).instants() == ["succeeded"]


async def test_cancelled_runs_are_not_called_skipped(past, tenants, web, run):
    tenants("a", "c")
    stage = await past(Job(JOB, send, cron="0 7 * * *", tenancy="per-tenant"))
    await stage.plan("2025-03-01 07:00")
    run(f"cancel {JOB}")
    page = await open_page(web, PAGE)
    assert page.instants() == ["cancelled"]
    assert "0 of 2 succeeded 2 cancelled" in page.words and "skipped" not in page.words
    assert 'data-word="succeeded"' not in page.source


async def test_an_outage_shows_all_its_instants_for_the_job_and_the_tenant(past, tenants, web):
    tenants("a")
    stage = await past(Job(JOB, send, cron="0 7 * * *", tenancy="per-tenant", missed="skip"))
    await stage.tick("2025-03-01 07:00")
    tenants("late")
    await stage.tick("2025-03-12 07:00")
    assert "10 instants missed" in (await open_page(web, "/")).words
    assert "10 missed" in (await open_page(web, PAGE)).part("instants").words
    for day in ("2025-03-02", "2025-03-06", "2025-03-11"):
        gap = (await open_page(web, PAGE, at=f"{day} 07:00")).part("gap").words
        assert "10 instants were missed, from 2025-03-02" in gap and "every tenant" in gap
    assert "of 1" not in (await open_page(web, PAGE, at="2025-03-11 07:00")).words

    history = (await open_page(web, "/tenants/a")).part("runs")
    assert history.badges() == ["succeeded", "missed", "succeeded"] and "10 missed" in history.words
    assert (await open_page(web, "/tenants/late")).part("runs").badges() == ["succeeded"]


async def test_an_outage_is_not_mended_by_its_last_instant_alone(past, web, db):
    stage = await past(Job(JOB, send, cron="0 7 * * *", missed="skip"))
    await stage.tick("2025-03-04 07:00")
    backfilled = """insert into pgsched.runs (job, scheduled_at, origin, outcome)
        values (%s, %s, 'backfill', 'succeeded')"""
    db.execute(backfilled, JOB, "2025-03-03 07:00Z")
    assert (await open_page(web, PAGE)).instants() == ["missed", "succeeded"]
    for day in ("2025-03-01", "2025-03-02"):
        db.execute(backfilled, JOB, f"{day} 07:00Z")
    words = (await open_page(web, PAGE)).instants()
    assert words == ["succeeded", "succeeded", "recovered", "succeeded"]


async def test_a_filter_counts_a_job_that_is_also_in_a_worse_state(past, tenants, web, run):
    tenants("b")
    stage = await past(Job(JOB, send, tenancy="per-tenant"), Job("other.job", send))
    run(f"trigger {JOB}")
    await stage.tick()
    run("pause *")
    await stage.leave()
    assert "All 2 Failing 1 No worker 2 Paused 2" in (await open_page(web, "/")).words
    rows = (await open_page(web, "/", state="paused")).rows()
    in_commands = [job["state"] for job in json.loads(run("jobs --json").stdout)]
    assert [row.badges()[0] for row in rows] == in_commands == ["failing", "paused"]


async def test_a_failure_that_will_be_tried_again_is_unfinished_and_not_failed(past, tenants, web):
    tenants("a", "b")
    stage = await past(Job(JOB, send, cron="0 7 * * *", tenancy="per-tenant", retry=3))
    await stage.tick("2025-03-01 07:00")
    page = await open_page(web, PAGE, at="2025-03-01 07:00")
    assert "1 of 2 succeeded 1 unfinished" in page.words and "No failure of this" in page.words


@pytest.mark.parametrize("mended, word", [(5, "recovered"), (4, "failed")])
async def test_an_instant_too_large_to_sample_gets_its_exact_word(
    past, web, db, monkeypatch, mended, word
):
    await past(Job(JOB, send))
    for module in (_overview, _job_page):
        monkeypatch.setattr(module, "_SAMPLE", 2)
    fan_out = """insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select %s, n, '2025-03-01Z', 'schedule', %s from generate_series(1, %s::integer) n"""
    db.execute(fan_out, JOB, "failed", 5)
    db.execute(fan_out, JOB, "succeeded", mended)
    assert (await open_page(web, PAGE)).instants() == [word]

    async def is_settled():
        return (await open_page(web, "/")).instants() == [word]

    await eventually(is_settled)


async def test_many_failures_are_never_given_a_count_that_is_too_low(
    past, numbered_tenants, web, run, monkeypatch
):
    monkeypatch.setattr(_failures, "MANY_FAILURES", 10)
    monkeypatch.setattr(_failures, "_SAMPLE", 4)
    numbered_tenants(30)
    stage = await past(Job(JOB, lambda execution: 1 / 0, tenancy="per-tenant"))
    run(f"trigger {JOB}")
    await stage.tick()
    page = await open_page(web, PAGE)
    assert "30 failing" in page.words and "4+ ZeroDivisionError" in page.words
    await shows(web, PAGE, "30 ZeroDivisionError")
    assert "30 failures counted" in (await open_page(web, f"{PAGE}/failures")).words


@pytest.mark.parametrize("many", [10_000, 2])
async def test_each_schedule_has_its_real_state(past, web, url, db, run, monkeypatch, many):
    monkeypatch.setattr(_schedules, "MANY_SCHEDULES", many)
    stage = await past(Job(JOB, send), Job("off.job", send, enabled=False))
    soon = datetime.now(UTC) + timedelta(hours=1)
    async with Client(url) as client:
        for key in ("active", "paused", "held", "late"):
            await client.schedule(JOB, key, tenant_id="a", cron=NEVER)
        await client.schedule(JOB, "failing", tenant_id="b", cron=NEVER)
        await client.schedule("off.job", "disabled", cron=NEVER)
        await client.schedule(JOB, "ended", at=soon)
        await client.schedule(JOB, "unfinished", at=soon + timedelta(hours=1))
        await client.pause(JOB, "paused")
        await client.pause(JOB, "held", hold=True)
        await client.trigger(JOB, "failing", tenant_id="b")
    db.execute("select pgsched.schedule(%s, 'error', cron => '0 99 * * *')", JOB)
    await stage.tick(None, f"{soon:%F %T.%f}")
    await stage.plan(f"{soon + timedelta(hours=1):%F %T.%f}")
    db.execute("select pgsched.schedule(%s, 'unplanned', cron => %s)", JOB, NEVER)
    db.execute("update pgsched._schedules set next_due_at = '2025-01-01Z' where key = 'late'")

    rows = (await open_page(web, "/schedules")).rows()
    assert len(rows) == 10
    assert [row.badges()[0] for row in rows] == [row.words.split()[0] for row in rows]
    await shows(web, "/schedules", "All 10 Error 1 Failing 1 Late 1")
    await stage.leave()
    (row,) = (await open_page(web, "/schedules", key="active")).rows()
    assert row.badges() == ["no worker"]


@pytest.mark.slow
async def test_a_worker_that_died_is_told_from_one_that_left(app, worker, web, db):
    source = app(f"scheduler.job('{JOB}')(lambda execution: None)", "lease='3s'")
    killed, stopped, _ = processes = [worker(source) for _ in range(3)]
    await eventually(lambda: db.value("select count(*) from pgsched.workers") == len(processes), 60)
    killed.kill_group()
    stopped.signal(signal.SIGTERM)
    await eventually(lambda: db.value("select count(*) from pgsched.workers") == 1, 60)
    page = await open_page(web, "/workers")
    assert page.badges() == ["alive", "died", "left"]
    assert f"Process {killed.pid} " in page.part("died").words
    assert f"Process {stopped.pid} " in page.part("left").words


@pytest.mark.parametrize("table", ["pgsched.tenants", "shops"])
async def test_the_next_instant_follows_tenants_in_new_zones(url, db, web, table):
    db.execute("create table shops (id text, time_zone text)")
    db.execute(f"insert into {table} values ('a', 'America/New_York')")
    own = {"tenants": TenantTable("shops", time_zone="time_zone")} if table == "shops" else {}
    scheduler = Scheduler(url, **own)
    scheduler.register(Job(JOB, send, cron="0 9 29 2 *", tenancy="per-tenant", time_zone="tenant"))
    await scheduler.start()
    try:
        await eventually(lambda: db.value("select next_run_at from pgsched.job_status"))
        db.execute(f"insert into {table} values ('c', 'Asia/Tokyo')")
        for address in ("/", PAGE):
            await shows(web, address, "-02-29 00:00:00 UTC")
    finally:
        await scheduler.stop()


async def test_a_renamed_job_has_one_history(past, tenants, web, db, url, run):
    tenants("a", "b")
    old = await past(Job("billing.charge", send, tenancy="per-tenant"))
    run("trigger billing.charge --at 2025-03-01T07:00")
    await old.tick()
    await old.leave()
    new = Scheduler(url, retention=None)
    new.register(Job(JOB, send, previous_names=["billing.charge"], tenancy="per-tenant"))
    await new.start()
    try:
        run(f"trigger {JOB} --at 2025-03-02T07:00")
        await eventually(lambda: db.value("select count(*) from pgsched.runs") == 4)
    finally:
        await new.stop()
    assert set(db.column("select job from pgsched.runs")) == {JOB, "billing.charge"}

    for address in (PAGE, "/jobs/billing.charge"):
        page = await open_page(web, address)
        assert page.words.startswith(JOB) and "once named billing.charge" in page.words
        assert page.instants() == ["failed"] * 2 and len(page.part("runs").rows()) == 4
    assert (await open_page(web, "/", q="charge")).instants() == ["failed"] * 2
    for day in ("2025-03-01", "2025-03-02"):
        page = await open_page(web, PAGE, at=f"{day} 07:00")
        assert "1 of 2 succeeded" in page.words and "1 ValueError: no card" in page.words
        assert "Re-run" in (await open_page(web, page.part("failures").links()["b"])).links()
    assert len((await open_page(web, "/runs", job=JOB)).rows()) == 4
    assert len((await open_page(web, "/tenants/b", job=JOB)).part("runs").rows()) == 2
