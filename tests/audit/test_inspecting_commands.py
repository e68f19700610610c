"""show, tenant and audit, as someone on call uses them."""

import asyncio
import getpass
import json
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from pgsched import Job
from pgsched._cli import main
from support import eventually

JOB = "billing.charge"
HOSTILE = "\x1b[2J\x1b]0;title\x07[red]x[/red]\u202e\rforged"


@pytest.fixture
def run(url):
    """Runs a command in this process, and gives what it printed."""

    async def run(*args, code=0):
        env = {"PGSCHED_DATABASE_URL": url}
        done = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, args)), env=env)
        assert done.exit_code == code, (done.output, done.exception)
        return done.output

    return run


@pytest.fixture
async def billing(start, client, finished, tenants):
    """A per-tenant job that has run once, and has failed for the tenants in the set it gives."""
    broken = {"acme"}

    async def charge(execution):
        if execution.tenant_id in broken:
            raise ValueError(f"card declined {HOSTILE}")

    tenants("acme", "globex")
    options = {"cron": "0 0 1 1 *", "tenancy": "per-tenant", "once_per": "year"}
    await start(Job(JOB, charge, **options))
    await finished(await client.trigger(JOB, args={"note": HOSTILE}, by="ana", reason=HOSTILE))
    return broken


def is_plain(output):
    return all(line.isprintable() for line in output.split("\n"))


async def test_show_gives_the_error_and_a_command_that_repairs_the_run(billing, run, db):
    id = db.value("select run_id from pgsched.failing")
    output = await run("show", id)
    for text in ("acme", "ValueError: card declined", "Traceback", '{"note": ', "asked by     ana"):
        assert text in output
    assert is_plain(output)

    billing.clear()
    repair = json.loads(await run("show", id, "--json"))["repair"]
    assert f"Run: {repair}" in output
    await run(*shlex.split(repair)[1:], "--wait")
    shown = json.loads(await run("show", id, "--json"))
    assert [each["outcome"] for each in shown["attempts"]] == ["failed", "succeeded"]
    assert (shown["id"], shown["repair"]) == (id, None)


async def test_show_works_for_a_forgotten_job(start, client, run):
    scheduler = await start(Job(JOB, lambda: "done"))
    ran = await scheduler.run_now(JOB)
    await scheduler.stop()
    await client.forget(JOB)
    assert '"done"' in await run("show", ran.id)


@pytest.mark.parametrize("id", ["7", "0", "seven", "9" * 30])
async def test_show_refuses_an_id_that_no_run_has(run, id):
    assert id in await run("show", id, code=2)


async def test_tenant_shows_everything_about_one_tenant_and_no_other(billing, run, client, db):
    await client.schedule(JOB, "extra", tenant_id="acme", cron="0 0 2 1 *")
    await client.schedule(JOB, "theirs", tenant_id="globex", cron="0 0 3 1 *")
    await run("pause", JOB, "--tenant", "acme", "--hold", "--reason", HOSTILE)
    await client.trigger(JOB, tenant_id="acme")
    await eventually(lambda: db.value("select count(*) from pgsched.occurrences"))

    output = await run("tenant", "acme")
    for text in ("card declined", "extra", "held", f"pgsched resume {JOB} --tenant acme", "Live"):
        assert text in output
    assert "globex" not in output
    assert "theirs" not in output
    assert is_plain(output)
    report = json.loads(await run("tenant", "acme", "--json"))
    for part in ("pauses", "failing", "live", "runs", "audit"):
        assert len(report[part]) == 1, part
    assert [each["key"] for each in report["schedules"]] == [None, "extra"]
    assert report["periods"] == report["cut_short"] == []
    other = json.loads(await run("tenant", "globex", "--json"))
    assert [each["period"] for each in other["periods"]] == [str(datetime.now(UTC).year)]
    assert other["pauses"] == other["failing"] == []
    assert "Periods" in await run("tenant", "globex")


async def test_tenant_says_so_when_it_knows_nothing_of_the_id(billing, run):
    output = await run("tenant", "ACME")
    assert "does not list it" in output
    assert "Nothing was found" in output


async def test_the_command_for_an_automatic_pause_resumes_only_that_tenant(
    start, client, tenants, run, db
):
    tenants("acme")
    options = {"cron": "@yearly", "tenancy": "per-tenant", "pause_after_failures": 1}
    await start(Job(JOB, lambda: 1 / 0, **options))
    await client.trigger(JOB)
    await eventually(lambda: db.value("select count(*) from pgsched.paused_tenants"))
    assert f"pgsched resume {JOB} --tenant acme --declared" in await run("tenant", "acme")


async def test_a_renamed_job_has_one_audit_and_one_history(start, client, tenants, run):
    tenants("acme")
    options = {"cron": "@yearly", "tenancy": "per-tenant", "once_per": "year"}
    old = await start(Job("old.name", lambda: None, **options))
    ran = await old.run_now("old.name", tenant_id="acme")
    await client.pause("old.name", tenant_id="acme")
    await old.stop()
    await start(Job(JOB, lambda: None, previous_names=["old.name"], **options))

    for name in ("old.name", JOB):
        entries = json.loads(await run("audit", name, "--json"))
        assert [(each["action"], each["job"]) for each in entries] == [
            ("define", JOB),
            ("pause", "old.name"),
        ]
    report = json.loads(await run("tenant", "acme", "--json"))
    for part in ("schedules", "pauses", "periods"):
        assert [each["job"] for each in report[part]] == [JOB], part
    assert [each["id"] for each in report["runs"]] == [ran.id]
    assert "succeeded" in json.loads(await run("show", ran.id, "--json"))["standing"]


@pytest.mark.slow
async def test_tenant_finds_runs_in_a_large_history_and_says_where_it_stopped(run, db):
    db.execute("""
        insert into pgsched.runs (job, tenant_id, scheduled_at, origin, outcome)
        select 'fans.out', 't' || n, timestamptz '2026-03-01Z' + day * interval '1 day',
            'schedule', 'succeeded'
        from generate_series(1, 12) day, generate_series(1, 1000) n
        union all
        select 'often.triggered', case when n in (5, 104000) then 't7' end,
            timestamptz '2026-03-01Z' + n * interval '1 second', 'manual', 'succeeded'
        from generate_series(1, 105000) n""")
    report = json.loads(await run("tenant", "t7", "--json"))
    days = [each["scheduled_at"][:10] for each in report["runs"] if each["job"] == "fans.out"]
    assert days == [f"2026-03-{day:02}" for day in range(13, 3, -1)]
    assert [each["job"] for each in report["runs"]].count("often.triggered") == 1
    assert list(report["searched_from"]) == ["often.triggered"]
    assert "were not searched" in await run("tenant", "t7")


async def test_every_command_that_acts_is_recorded_with_its_user(billing, run, db):
    year = datetime.now(UTC).year
    commands = [
        ("pause", JOB),
        ("resume", JOB),
        ("cancel", JOB),
        ("dismiss", JOB),
        ("reopen", JOB, year, "--tenant", "globex"),
        ("trigger", JOB, "--yes"),
        ("rerun", JOB, "--since", "24h"),
        ("backfill", JOB, "2026-03-01", "2026-03-02"),
    ]
    for command in commands:
        await run(*command, "--reason", "a drill")
    await run("rerun", JOB, "--since", "24h", "--dry-run")
    entries = json.loads(await run("audit", "--json"))[::-1][1:]
    assert [(each["action"], each["actor"], each["reason"]) for each in entries] == [
        (command[0], getpass.getuser(), "a drill") for command in commands
    ]


async def test_audit_filters_and_pages(billing, run):
    await run("pause", "billing.*", "--tenant", "acme", "--by", "Bo", "--until", "2h")
    await run("resume", JOB, "--by", "Bo")

    async def actions(*filters):
        entries = json.loads(await run("audit", "--json", *filters))
        return [each["action"] for each in entries]

    assert await actions("billing.*") == await actions(" Billing.Charge ")
    assert await actions(JOB) == ["resume", "pause", "trigger"]
    assert await actions("--tenant", "acme") == await actions("--action", "PAUSE") == ["pause"]
    assert await actions("--by", "bo", "--since", "1h") == ["resume", "pause"]
    assert await actions("--until", (datetime.now(UTC) - timedelta(hours=1)).isoformat()) == []
    next_page = (await run("audit", "--limit", 2)).split("There may be more:")[1].split()
    assert await actions(*next_page) == ["trigger"]
    output = await run("audit")
    assert "pattern billing.*" in output
    assert is_plain(output)
    assert f'Did you mean "{JOB}"' in await run("audit", "billing.charg", code=2)
