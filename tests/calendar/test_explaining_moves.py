"""why, diff, check and the dashboard say when and why a date was moved."""

import json
from datetime import UTC, datetime

import httpx
import pytest

from pgsched import Calendar, Job
from pgsched.dashboard import create_app

JOB = "billing.close"
MONTH_END = {"cron": "0 18 L * *", "roll": "preceding"}
PLAIN, LAST_IS_OFF = {"uk": Calendar()}, {"uk": Calendar(["2030-01-31"])}
MOVE = "moved from Thu 2030-01-31 (a holiday)"
APP = "scheduler.register(Job('billing.close', lambda: None, **{!r}))"


async def nothing():
    pass


@pytest.fixture(params=["uk", "tenant"])
def options(request, db):
    db.execute("insert into pgsched.tenants (id, calendar) values ('acme', 'uk'), ('zed', null)")
    return MONTH_END | {"calendar": request.param, "tenancy": "per-tenant"}


async def test_why_and_the_dashboard_explain_a_moved_date(options, fleet, cli, db, url):
    await fleet.deploy(Job(JOB, nothing, **options), calendars=LAST_IS_OFF)
    await fleet.run_until("2030-02-02 00:00")
    assert MOVE in cli("why", JOB, "--at", "2030-01-30").stdout
    said = cli("why", JOB, "--at", "2030-01-31", "--tenant", "acme").stdout
    assert "Thu 2030-01-31 is a holiday, so its run is moved to Wed 2030-01-30" in said
    run = db.value("select id from pgsched.runs where tenant_id = 'acme'")
    app = create_app(url)
    async with app.state.client, httpx.AsyncClient(transport=httpx.ASGITransport(app)) as web:
        assert MOVE in (await web.get(f"http://localhost/runs/{run}")).text


async def test_why_says_that_a_date_ran_under_an_earlier_calendar(fleet, cli, db):
    job = Job(JOB, nothing, calendar="uk", **MONTH_END)
    await fleet.deploy(job, calendars=LAST_IS_OFF)
    await fleet.deploy(job, calendars=PLAIN)
    deployed = datetime(2030, 1, 31, 9, tzinfo=UTC)
    db.execute(
        "update pgsched._changes set at = %s where at = (select max(at) from pgsched._changes)",
        deployed,
    )
    said = cli("why", JOB, "--at", "2030-01-31").stdout
    assert "an earlier calendar put its date at 2030-01-30 18:00" in said


async def test_diff_shows_a_new_holiday_and_warns_if_it_is_too_late(options, declare, cli, app):
    await declare(Job(JOB, nothing, **options), calendars=PLAIN)
    same = app(APP.format(options), "calendars={'uk': Calendar()}")
    assert cli("diff", same).stdout == "No job would change.\n"
    changed = app(APP.format(options), "calendars={'uk': Calendar(['2030-01-31'])}")
    early, late = (
        json.loads(cli("diff", changed, "--json", "--at", f"2030-01-{day} 09:00").stdout)[0]
        for day in (29, 31)
    )
    assert early["details"] == ['calendar "uk" closes on 2030-01-31', f"next date: {MOVE}"]
    assert early["warnings"] == []
    assert "to 2030-01-30, which has passed" in late["warnings"][0]


async def test_diff_explains_a_changed_rule(declare, cli, app):
    rule = {"rrule": "FREQ=WEEKLY;INTERVAL=2", "starts_at": "2030-01-01 09:00Z"}
    await declare(Job(JOB, nothing, **rule))
    said = cli("diff", app(APP.format(rule | {"starts_at": "2030-01-09 09:00Z"}))).stdout
    assert said.startswith("re-timed") and "Wednesday" in said


def test_check_names_the_next_moved_date_and_an_unknown_calendar(cli, app):
    sundays = {"cron": "0 9 * * SUN", "calendar": "uk", "roll": "following"}
    done = cli("check", app(APP.format(sundays), "calendars={'uk': Calendar()}"), "--strict")
    assert done.returncode == 0 and "is a weekend day, so its run is moved to Mon" in done.stdout
    done = cli("check", app(APP.format(sundays), "calendars={'us': Calendar()}"))
    assert done.returncode == 2 and 'unknown calendar "uk"' in done.stderr
