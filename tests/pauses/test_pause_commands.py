"""pause, resume and cancel, with holds, ends and patterns, as typed."""

import asyncio
import json
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from pgsched import Job, Retry
from support import eventually

JOB, OTHER = "billing.charge", "billing.export"
DAILY = {"cron": "0 7 * * *"}


async def fine():
    pass


async def broken():
    raise ValueError("no card")


@pytest.fixture
def typed(cli):
    """Runs a command beside this process's workers, which a blocking call would freeze."""

    async def typed(line, status=0):
        done = await asyncio.to_thread(cli, *line.split())
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return typed


def state(db, job=JOB):
    return db.value("select state from pgsched.job_status where job = %s", job)


async def test_one_command_stops_billing_and_customers_pauses_survive(
    start, client, tenants, typed, db
):
    tenants("acme", "globex")
    often = {"every": "100ms"}
    await start(
        Job(JOB, fine, tenancy="per-tenant", **often),
        Job(OTHER, broken, retry=Retry(100, backoff="50ms", max_backoff="50ms")),
        Job("mail.send", fine, alert_after="1h", **often),
    )
    await client.schedule(OTHER, "own", tenant_id="acme", **often)
    await client.pause(OTHER, "own", tenant_id="acme")
    await client.pause(JOB, tenant_id="globex")
    await client.trigger(OTHER)

    def started(jobs, since):
        count = "select count(*) from pgsched.runs where job like %s and started_at > %s"
        return db.value(count, jobs, since)

    text = await typed("pause billing.* --hold")
    assert f"matches {JOB}, {OTHER}." in text and "pgsched resume 'billing.*'" in text
    held_at = db.value("select now()")
    await eventually(lambda: started("mail.send", held_at) >= 5)
    assert started("billing.%", held_at) == 0
    assert (state(db), state(db, "mail.send")) == ("held", "healthy")

    assert "A hold is lifted" in await typed("resume billing.*")
    await eventually(lambda: started(JOB, held_at) and started(OTHER, held_at))
    ran = "select distinct tenant_id from pgsched.runs where job = %s and started_at > %s"
    assert db.column(ran, JOB, held_at) == ["acme"]
    assert db.column("select key from pgsched.schedules where paused") == ["own"]


async def test_a_tenant_is_paused_after_five_failures_with_the_reason(start, client, typed, db):
    async def sync(execution):
        if execution.tenant_id == "revoked":
            raise PermissionError("The token was revoked.")

    await start(Job(JOB, sync, pause_after_failures=5, alert_after="1h"))
    for tenant in ("revoked", "fine"):
        await client.schedule(JOB, "k", tenant_id=tenant, every="200ms")
    await eventually(lambda: db.value("select true from pgsched.schedules where paused"))
    well, paused = await client.schedules(JOB)
    assert (well.paused, paused.paused) == (False, True)
    assert "failures in a row" in paused.pause_reason
    assert db.value("select count(*) from pgsched.runs where outcome = 'failed'") >= 5
    for command in ("schedules", "jobs", "health", f"why {JOB} --key k --tenant revoked"):
        assert "The token was revoked." in await typed(command), command
    await typed("health --strict", status=1)


async def test_until_is_read_as_people_type_it(declare, run, db):
    await declare(Job(JOB, fine, **DAILY, time_zone="Asia/Tokyo"))

    def end(text):
        run(f"pause {JOB} --until '{text}'")
        return db.value("select until from pgsched.pauses")

    for text in ("2h", " 2 Hours", "in 2 hours", "+120m", "1h 60m", "2h from now"):
        assert timedelta(hours=1.9) < end(text) - datetime.now(UTC) <= timedelta(hours=2), text
    next_such = end("7:30").astimezone(ZoneInfo("Asia/Tokyo"))
    assert next_such.time() == time(7, 30) and next_such - datetime.now(UTC) < timedelta(1)
    for text in ("2100-01-02 09:00", "2 January 2100 9:00", "2100-01-02T00:00Z"):
        assert end(text) == datetime(2100, 1, 2, tzinfo=UTC)
    assert "paused until 2100-01-02 00:00:00" in run("schedules").stdout
    assert "It resumes at 2100-01-02 00:00:00 UTC" in run("jobs").stdout


async def test_a_wrong_end_or_pattern_changes_nothing(declare, run, db):
    await declare(Job(JOB, fine, **DAILY))
    for text in ("", "17", "soon", "-2h", "2h ago", "25:00", "yesterday", "0s", "99999999d"):
        assert run(f"pause {JOB} --hold --until='{text}'", status=2).stderr, text
    for command in ("pause", "resume", "cancel"):
        assert 'Did you mean "billing.*"' in run(f"{command} 'biling.*'", status=2).stderr
    assert db.rows("select * from pgsched.pauses") == [] and state(db) == "no worker"


async def test_a_schedule_has_an_end_only_if_each_of_its_pauses_has(declare, client, run):
    await declare(Job(JOB, fine))
    await client.schedule(JOB, "k", tenant_id="a", **DAILY)

    async def end():
        (schedule,) = await client.schedules(JOB)
        return schedule.paused_until and schedule.paused_until.year

    run(f"pause {JOB} --tenant a --until 2100-01-01")
    run("pause 'billing.*' --until 2101-01-01")
    assert await end() == 2101
    run("pause '*'")
    assert await end() is None
    run("resume '*'")
    run("resume 'billing.*'")
    assert await end() == 2100


async def test_a_resume_says_what_is_still_in_the_way(declare, run):
    await declare(Job(JOB, fine, **DAILY))
    run("pause 'billing.*' --hold")
    for other_filter in ("'*'", f"{JOB} --tenant a"):
        text = run(f"resume {other_filter}").stdout
        assert text.count("still a hold on billing.*. To lift it: pgsched resume 'billing.*'") == 1


async def test_a_hold_of_a_job_with_no_schedule_is_told_to_whoever_triggers_it(start, typed, db):
    await start(Job(JOB, fine))
    assert (await typed(f"pause {JOB} --hold")).startswith(f"Holding {JOB}.")
    assert state(db) == "held"
    assert f"a hold on {JOB}" in await typed(f"trigger {JOB}")
    assert json.loads(await typed("health --json"))["warnings"][0]["problem"].startswith("held")
    assert "A hold is lifted" in await typed(f"resume {JOB}")
    assert state(db) == "healthy"


async def test_a_pattern_cancels_each_job_and_names_it(past, run):
    stage = await past(*(Job(name, fine, **DAILY) for name in (JOB, OTHER, "mail.send")))
    await stage.plan("2025-03-01 07:00")
    lines = run("cancel 'billing.*'").stdout.splitlines()
    assert lines == [f"Cancelled 1 occurrence of {job}." for job in (JOB, OTHER)]


async def test_jobs_and_diff_show_the_options(declare, run, app, tmp_path, monkeypatch):
    await declare(Job(JOB, fine, **DAILY, rate="20/s", priority=3, max_schedules=9))
    assert "rate 20/s, priority 3, max_schedules 9" in run("jobs").stdout
    app(f"""
        scheduler.job("{JOB}", cron="0 7 * * *", rate="5/10s", remember=True)(lambda: None)
        scheduler.job("{OTHER}", after="{JOB}", tenant_concurrency=2)(lambda: None)
    """)
    monkeypatch.syspath_prepend(tmp_path)
    text = run(f"diff {tmp_path / 'app.py'}").stdout
    for change in ("rate 20/s -> 5/10s", "priority 3 -> 0", "remember false -> true"):
        assert change in text
    assert f"after {JOB}" in text and "tenant_concurrency 2" in text


@pytest.mark.parametrize(
    "asked", ["backfill {} 2025-03-01 2025-03-03", "rerun {} --since 2025-03-01"]
)
async def test_a_backfill_and_a_rerun_wait_under_a_hold(past, run, db, asked):
    stage = await past(Job(JOB, broken, **DAILY, ends_at="2025-03-01T08:00Z"))
    await stage.tick("2025-03-01 07:00")
    run(f"pause {JOB} --hold")
    assert "a hold" in run(asked.format(JOB)).stderr
    await stage.tick()
    assert db.value("select count(*) from pgsched.runs") == 1
    run(f"resume {JOB}")
    await stage.tick()
    assert db.value("select count(*) from pgsched.runs") == 2
