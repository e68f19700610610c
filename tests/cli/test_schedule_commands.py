"""schedule, unschedule, run with arguments, and the exit status of --wait."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from pgsched import Calendar, Defer, Job, ScheduleOptions, Skip
from pgsched._cli import main
from pgsched._cli.storing import schedule
from support import eventually

JOB = "reports.send"
APP = """
from dataclasses import dataclass
from datetime import date
from pgsched import Scheduler
scheduler = Scheduler()

@dataclass
class Args:
    day: date

@scheduler.job("reports.send", args_type=Args, time_zone="Europe/Paris", once_per="month")
def send(execution):
    return [execution.args.day.year, execution.period]
"""


@pytest.fixture
def command(url):
    async def command(*args, status=0, input=None):
        arguments = [*args, "--database-url", url]
        done = await asyncio.to_thread(CliRunner().invoke, main, arguments, input=input)
        assert done.exit_code == status, (done.output, done.exception)
        return done.output

    return command


def test_schedule_has_every_schedule_option():
    assert set(ScheduleOptions.__annotations__) <= {option.name for option in schedule.params}


async def test_schedule_stores_what_the_client_would(declare, command, client):
    await declare(Job(JOB, lambda: None, time_zone="Europe/Paris"), calendars={"uk": Calendar()})
    paris, rule = (
        {"time_zone": "Europe/Paris"},
        "DTSTART;TZID=Asia/Tokyo:20400303T090000\r\nRRULE:FREQ=DAILY\r\n",
    )
    cases = {
        "--cron=@daily --exclude=2040-01-01 --exclude=2040-01-02 --dst-gap=Shift": paris
        | {"cron": "@daily", "exclude": ["2040-01-01", "2040-01-02"], "dst_gap": "shift"},
        "--cron=@monthly --calendar=UK --roll=following --offset-business-days=-1": paris
        | {"cron": "@monthly", "calendar": "uk", "roll": "following", "offset_business_days": -1},
        "--every=1h --offset=5m --starts-at=2040-01-01 --ends-at=2040-07-01": {
            "every": "1h",
            "offset": "5m",
            "starts_at": "2039-12-31T23:00Z",
            "ends_at": "2040-07-01T21:59:59.999999Z",
        },
        "--every=1h --measured-from=end": {"every": "1h", "measured_from": "end"},
        "--at=2040-01-01T09:00": paris | {"at": "2040-01-01T08:00Z"},
        "--at=2040-01-01T09:00 --time-zone=Tenant": {
            "at": "2040-01-01 9:00",
            "time_zone": "tenant",
        },
        "--rrule=-": {"rrule": rule},
    }
    for typed, options in cases.items():
        await command(
            "schedule", JOB, "k", "--tenant=t", '--args={"n": 1}', *typed.split(), input=rule
        )
        assert not await client.schedule(JOB, "k", tenant_id="t", args={"n": 1}, **options), typed


async def test_schedule_says_what_it_did(declare, command, client):
    await declare(Job(JOB, lambda: None))
    at = "--at", "2 March 2040 09:00"
    said = await command("schedule", JOB, "k", *at, "--args", "-", input='\ufeff{"n": 1}\r\n')
    assert said.startswith(f'Stored the schedule "k" of {JOB}: ')
    assert said.endswith("Next at 2040-03-02 09:00:00 UTC.\n")
    assert "Nothing changed" in await command("schedule", JOB, "--key=k", *at, '--args={"n":1}')
    await client.pause(JOB, "k")
    said = await command("schedule", JOB, "k", *at)
    assert "They were {'n': 1}" in said and "It is paused" in said and "Changed" in said
    assert "has passed" in await command("schedule", JOB, "old", "--at", "yesterday")
    soon = json.loads(await command("schedule", JOB, "soon", "--at", "in 2h", "--json"))
    wait = datetime.fromisoformat(soon["schedule"]["next_due_at"]) - datetime.now(UTC)
    assert timedelta(minutes=110) < wait <= timedelta(hours=2)


async def test_schedule_refuses_bad_input_and_stores_nothing(declare, command, client):
    await declare(Job(JOB, lambda: None))
    for typed, message in {
        "--every=1h": "Give the schedule a key",
        "k": "exactly one of --cron",
        "k --every=1h --cron=@daily": "exactly one of --cron",
        "k --at=03/02/2040": "ambiguous",
        "k --cron=@daily --time-zone=Europe/Pari": 'Did you mean "Europe/Paris"',
        "k --cron=@daily --args={n:1}": "For example",
        'k --cron=@daily --args={"n":1,"n":2}': "given twice",
        'k --cron=@daily --args={"n":NaN}': "cannot be stored",
    }.items():
        assert message in await command("schedule", JOB, *typed.split(), status=2)
    assert await client.schedules(JOB) == []


async def test_unschedule_takes_a_key_from_all_tenants_only_when_told_to(declare, command, client):
    await declare(Job(JOB, lambda: None))
    await client.schedule_many(JOB, [{"key": "k", "tenant_id": t, "every": "1h"} for t in "abc"])
    await command("unschedule", JOB, status=2)
    assert "--everyone" in await command("unschedule", JOB, "k", status=2)
    assert "Removed 1 schedule " in await command("unschedule", JOB, "k", "--tenant", "a")
    assert "Removed 2 schedules" in await command("unschedule", JOB, "--key", "k", "--everyone")
    assert "No stored schedule matches" in await command("unschedule", JOB, "k")
    assert await client.schedules(JOB) == []


@pytest.mark.slow
def test_run_takes_arguments_and_an_instant_in_the_jobs_zone(cli, write):
    write("app.py", APP)
    done = cli("run", "app.py", JOB, "--args", '{"dya": "2024-01-05"}')
    assert (done.returncode, 'Did you mean "day"?' in done.stderr) == (2, True)
    done = cli("run", "app.py", JOB, '--args={"day": "2024-01-05"}', "--at=2024-03-01", "--json")
    run = json.loads(done.stdout)
    assert (done.returncode, run["result"]) == (0, [2024, "2024-03"])
    assert datetime.fromisoformat(run["scheduled_at"]) == datetime(2024, 2, 29, 23, tzinfo=UTC)


@pytest.mark.slow
def test_run_does_not_guess_the_zone_of_a_service(cli, write):
    write(
        "app.py",
        """
        from pgsched import BackgroundService, Scheduler

        class Send(BackgroundService):
            schedule, time_zone = "@daily", "Asia/Tokyo"
            def run(self): ...

        scheduler = Scheduler()
        scheduler.register(Send)
        """,
    )
    done = cli("run", "app.py", "services.send", "--at=2024-03-01")
    assert (done.returncode, "Add --time-zone" in done.stderr) == (2, True)
    assert cli("run", "app.py", "services.send", "--at=2024-03-01T00:00Z").returncode == 0


@pytest.mark.slow
def test_run_does_not_guess_the_zone_of_a_tenants_period(cli, write, db):
    write(
        "app.py",
        """
        from pgsched import Scheduler

        scheduler = Scheduler()
        scheduler.job(
            "a.bill", cron="@monthly", tenancy="per-tenant", time_zone="tenant", once_per="month"
        )(lambda: None)
        """,
    )
    db.execute("insert into pgsched.tenants (id, time_zone) values ('acme', 'America/New_York')")
    run = "run", "app.py", "a.bill", "--tenant=acme", "--at=1 March 2024"
    done = cli(*run)
    assert (done.returncode, "Add --time-zone" in done.stderr) == (2, True)
    assert cli(*run, "--time-zone=America/New_York").returncode == 0
    assert db.column("select period from pgsched.periods") == ["2024-03"]


@pytest.mark.parametrize("typed", ["15m", "15 minutes", "every 15 minutes", "@every 15m", "PT15M"])
def test_next_previews_an_interval(typed):
    done = CliRunner().invoke(main, ["next", typed, "--after", "2026-03-01", "-n1"])
    assert done.output == "Every 15 minutes\n  Sun 2026-03-01 00:15:00 UTC\n"


async def test_waiting_exits_with_0_only_if_the_work_is_done(start, command):
    async def handler(execution):
        if answer := {"skip": Skip("a holiday"), "defer": Defer("1h")}.get(execution.schedule_key):
            raise answer

    await start(Job(JOB, handler, expires_after="1m", once_per="month"))
    wait = "trigger", JOB, "--wait"
    assert "0 failed, 1 missed." in await command(*wait, "--key=defer", status=1)
    assert "0 failed, 1 skipped." in await command(*wait, "--key=skip")
    assert "1 succeeded, 0 failed." in await command(*wait)
    assert "0 failed, 1 skipped-done." in await command(*wait)


@pytest.mark.parametrize("verb", ["trigger", "backfill", "rerun"])
async def test_waiting_for_a_run_that_is_cancelled_exits_with_1(verb, start, command, client):
    running = asyncio.Event()

    async def handler(execution):
        assert execution.origin == verb or verb == "trigger"
        running.set()
        await execution.signal.wait()

    scheduler = await start(Job(JOB, handler, cron="0 0 1 1 *"))
    if verb == "rerun":
        assert (await scheduler.run_now(JOB)).outcome == "failed"
    period = {"backfill": ["2024-01-01", "2024-01-02"], "rerun": ["--since=1h"]}.get(verb, [])
    waiting = asyncio.create_task(command(verb, JOB, *period, "--wait", status=1))
    await eventually(running.is_set)
    await client.cancel(JOB)
    assert "0 succeeded, 0 failed, 1 cancelled." in await waiting


async def test_a_backfill_exits_with_1_if_its_upstream_failed_and_0_if_nothing_is_owed(
    start, command
):
    first = Job("usage.import", lambda e: 1 / (e.scheduled_at.day - 1), cron="@daily")
    await start(first, Job(JOB, lambda: None, after="usage.import"))
    days = "2024-01-01", "2024-01-03", "--wait"
    assert "1 succeeded, 1 failed." in await command("backfill", "usage.import", *days, status=1)
    said = await command("backfill", JOB, *days, status=1)
    assert "1 succeeded, 0 failed, 1 skipped-upstream." in said
    said = await command("backfill", JOB, "2024-01-02", "2024-01-03", "--wait")
    assert "0 succeeded, 0 failed.\n" in said
