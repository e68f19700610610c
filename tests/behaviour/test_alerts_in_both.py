"""Each kind of alert opens, says what happened, and resolves."""

from datetime import timedelta

import pytest

from pgsched import Defer, Job

pytestmark = pytest.mark.slow
JOB = "billing.charge"


async def nothing():
    pass


async def fails_unless_repaired(execution):
    if execution.origin == "schedule" and execution.tenant_id != "initech":
        raise ConnectionError("card declined")


async def sent(world, alerts, kind, *, resolved=False):
    def look():
        return [a for a in alerts if a.kind == kind and (a.resolved_at is not None) == resolved]

    (alert,) = await world.until(look)
    return alert


async def test_failing_lanes_make_one_alert_that_a_repair_resolves(world):
    alerts, world.directory = [], ["acme", "globex", "initech"]
    job = world.daily(JOB, fails_unless_repaired, tenancy="per-tenant")
    await world.start(job, owed=1, on_alert=alerts.append, dashboard_url="https://example.com/s/")
    opened = await sent(world, alerts, "failing")
    at = world.runs[0].scheduled_at
    summary, detail, command, url = opened.text.split("\n")
    assert summary == f"{JOB} is failing in 2 lanes, at {at:%Y-%m-%d %H:%M:%S} UTC."
    assert detail.startswith('One of them: tenant "') and detail.endswith("card declined")
    assert command == f"Run: pgsched rerun {JOB} --since {at:%Y-%m-%dT%H:%M:%SZ}"
    assert (opened.lanes, url) == (2, f"https://example.com/s/jobs/{JOB}")

    await world.client.rerun(JOB, at)
    resolved = await sent(world, alerts, "failing", resolved=True)
    assert alerts == [opened, resolved]
    assert (resolved.id, resolved.text) == (
        opened.id,
        f"Resolved: {JOB} is no longer failing.\n{url}",
    )


async def test_missed_instants_are_an_alert_until_they_are_backfilled(world):
    alerts = []
    job = world.daily(JOB, nothing, missed="skip", alert_after="30d")
    await world.start(job, owed=2, late_after="1m", on_alert=alerts.append)
    opened = await sent(world, alerts, "missed")
    assert "No worker was there" in opened.text
    assert opened.command.startswith(f"pgsched backfill {JOB} --start ")
    await world.client.backfill(JOB, world.began - timedelta(days=2), world.began)
    await sent(world, alerts, "missed", resolved=True)
    assert len(alerts) == 2


@pytest.mark.parametrize("overlap", ["skip", "queue"])
async def test_a_tenant_that_defers_past_its_next_instant_makes_the_job_overdue(world, overlap):
    alerts, world.directory, waiting = [], ["acme", "globex"], {"globex"}

    async def handler(execution):
        if execution.tenant_id in waiting:
            raise Defer("300ms")

    job = Job(JOB, handler, every="1s", tenancy="per-tenant", overlap=overlap)
    await world.start(job, on_alert=alerts.append)
    opened = await sent(world, alerts, "overdue")
    assert (await world.status()).state == "overdue"
    assert opened.command == f"pgsched why {JOB} --tenant globex"
    waiting.clear()
    await sent(world, alerts, "overdue", resolved=True)


async def test_a_job_that_only_fails_is_not_reported_as_overdue_too(world):
    alerts = []
    await world.start(Job(JOB, fails_unless_repaired, every="500ms"), on_alert=alerts.append)
    await sent(world, alerts, "failing")
    await world.status(lambda status: status.overdue)
    await world.has_runs(len(world.runs) + 2)
    assert [alert.kind for alert in alerts] == ["failing"]


async def test_a_pause_after_failures_is_an_alert_until_it_is_resumed(world):
    alerts, world.directory = [], ["acme", "initech"]
    job = world.daily(JOB, fails_unless_repaired, tenancy="per-tenant", pause_after_failures=1)
    await world.start(job, owed=1, on_alert=alerts.append)
    opened = await sent(world, alerts, "auto-paused")
    assert 'tenant "acme": Paused after 1 failure in a row.' in opened.text
    await world.client.resume(JOB, tenant_id="acme")
    await sent(world, alerts, "auto-paused", resolved=True)


async def test_a_directory_that_cannot_be_read_is_a_schedule_error(world):
    alerts, world.directory = [], ["acme"]
    job = Job(JOB, nothing, every="1s", tenancy="per-tenant", alert_after="1h")
    await world.start(job, on_alert=alerts.append)
    world.broken = ConnectionError("the directory is down")
    assert "the directory is down" in (await sent(world, alerts, "schedule-error")).text
    world.broken = None
    await sent(world, alerts, "schedule-error", resolved=True)


async def test_a_reopened_period_is_reported_until_it_has_run_again(world):
    alerts = []
    job = Job(JOB, nothing, once_per="year", alert_after="500ms")
    scheduler = await world.start(job, on_alert=alerts.append)
    await world.client.trigger(JOB)
    (run,) = await world.has_runs(1)
    reopens = scheduler if hasattr(scheduler, "reopen") else world.client
    await reopens.reopen(JOB, run.period, everyone=True)
    status = await world.status(lambda status: status.state == "missed")
    assert status.warning.startswith(f"The period {run.period} was reopened, and not run since.")
    opened = await sent(world, alerts, "missed")
    assert opened.command == f"pgsched trigger {JOB} --period {run.period}"
    await world.client.trigger(JOB)
    await sent(world, alerts, "missed", resolved=True)
    assert (await world.status()).state == "healthy"


async def test_an_alert_that_comes_back_outlasts_a_short_recovery(world):
    alerts = []

    async def recovers_once_reported():
        if not alerts or alerts[-1].resolved_at:
            raise ConnectionError

    job = Job(JOB, recovers_once_reported, every="500ms", alert_after="1h")
    await world.start(job, on_alert=alerts.append)
    await world.until(lambda: len(alerts) >= 3)
    await world.until(lambda: len(alerts) >= 4)
    assert alerts[3].id == alerts[2].id != alerts[0].id
    assert alerts[3].resolved_at - alerts[3].opened_at >= timedelta(seconds=5)
