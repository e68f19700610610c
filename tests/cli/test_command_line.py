import json
import re
import signal
import sys
from pathlib import Path

import pytest

from support import Database, free_port, wait_for, with_parts

ROOT = Path(__file__).parents[2]
JOB = """
    @scheduler.job("a.b", every="200ms", tenancy="per-tenant")
    def handler(execution):
        if execution.tenant_id == "t2":
            raise ValueError("[red]\\x1b[2Jmarkup")
"""


def refused(result, status, *hints):
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    assert len(result.stderr.splitlines()) <= 3
    for hint in hints:
        assert hint in result.stderr


def test_a_worker_with_no_url_says_what_to_do(cli, app, tmp_path):
    result = cli("worker", app(JOB), env={"PGSCHED_DATABASE_URL": None})
    refused(result, 1, "PGSCHED_DATABASE_URL", "pgsched dev")
    assert not (tmp_path / ".pgsched").exists()


@pytest.mark.parametrize("command", [["worker", "app"], ["migrate"], ["jobs"]])
def test_an_unreachable_database_is_named_without_its_password(cli, app, url, command):
    app(JOB, "start_timeout=0")
    port = free_port()
    result = cli(*command, "--database-url", with_parts(url, port=port, password="hunter2"))
    refused(result, 1, f"127.0.0.1:{port}")
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("command", [["worker", "app"], ["runs"], ["trigger", "a.b"]])
def test_a_missing_or_newer_schema_is_explained(cli, app, db, empty_url, command):
    app(JOB)
    refused(cli(*command, "--database-url", empty_url), 1, "Run: pgsched migrate")
    db.execute("update pgsched._schema set version = 99, oldest_code = 99")
    refused(cli(*command), 1, "newer than this code")


def test_a_missing_tenant_table_stops_the_worker(cli, app, db):
    refused(cli("worker", app(JOB, "tenants=TenantTable('app.customers')")), 1, "app.customers")
    assert db.value("select count(*) from pgsched.workers") == 0


@pytest.mark.parametrize(
    ("source", "target", "hint"),
    [
        ("", "nowhere", "no such module"),
        ("", "nowhere.py", "no file"),
        ("", "app:schedular", '"scheduler"?'),
        ("del scheduler", "app.py", "has no Scheduler"),
        ("import not_installed", "app", "app.py, line 4"),
        ("def broken(:", "app", "SyntaxError"),
        ("Job('a.b', print, cron='61 * * * *')", "app", 'Job "a.b"'),
    ],
)
def test_an_app_that_cannot_be_loaded_gets_a_short_message(cli, app, source, target, hint):
    app(source)
    refused(cli("worker", target), 2, hint)


def test_the_lists_show_what_happened(cli, app, worker, db, numbered_tenants):
    numbered_tenants(2)
    process = worker(app(JOB))
    wait_for(lambda: db.value("select count(*) >= 4 from pgsched.runs"))
    assert re.search(r"a\.b +every 200ms +(1 failing|overdue)", cli("jobs").stdout)
    assert "every 200ms" in cli("schedules").stdout
    assert json.loads(cli("workers", "--json").stdout)[0]["pid"] == process.pid
    failed = cli("runs", "a.b", "--outcome", "FAILED", "--limit", 1, "--since", "1h").stdout
    assert "t2" in failed
    assert "[red]\\x1b[2Jmarkup" in failed
    assert "\x1b" not in failed + process.output
    rows = json.loads(cli("runs", "--tenant", "t1", "--outcome", "succeeded", "--json").stdout)
    assert {(row["tenant_id"], row["error"]) for row in rows} == {("t1", None)}
    refused(cli("runs", "a.c"), 2, '"a.b"?')


def test_run_records_one_run_and_exits_by_its_outcome(cli, app, db, numbered_tenants):
    numbered_tenants(2)
    assert cli("run", app(JOB), "a.b", "--tenant", "t1").returncode == 0
    assert cli("run", "app", "a.b").returncode == 1
    assert db.column("select origin from pgsched.runs") == ["manual"] * 3
    refused(cli("run", "app", "a.c"), 2, '"a.b"?')


def test_next_says_it_in_words_and_flags_a_clock_change(cli):
    result = cli(
        "next", "30 2 * * *", "--time-zone", "europe/paris", "--after", "2027-03-27", "-n2"
    )
    first, *instants, forward, back, _ = result.stdout.splitlines()
    assert "02:30" in first
    assert [line[-21:-1] for line in instants] == ["2027-03-27T01:30:00Z", "2027-03-29T00:30:00Z"]
    assert "2027-03-28 the clocks go forward" in forward
    assert "2027-10-31 the clocks go back" in back
    refused(cli("next", "0 0 30 2 *"), 2, "never")


def test_every_command_has_help_and_takes_a_database_url():
    import click

    from pgsched._cli import main

    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    for command in commands:
        for leaf in command.commands.values() if isinstance(command, click.Group) else [command]:
            assert leaf.help
            assert any("--database-url" in parameter.opts for parameter in leaf.params), leaf.name


def test_dev_keeps_its_data_between_runs(app, spawn, tmp_path):
    name = app("scheduler.register(Job('a.b', lambda: None, at_startup=True))")
    for runs in (1, 2):
        process = spawn(sys.executable, "-m", "pgsched", "dev", name)
        wait_for(lambda p=process: "1 succeeded" in p.output, 90)
        with Database(re.search(r"URL='(.*)'", process.output)[1]) as db:
            assert db.value("select count(*) from pgsched.runs") == runs
        process.signal(signal.SIGINT)
        assert process.wait() == 0
    assert not (tmp_path / ".pgsched/postgres/data/postmaster.pid").exists()


def test_the_demo_shows_a_failure_a_timeout_and_a_catch_up(spawn):
    demo = spawn(sys.executable, ROOT / "examples/shop/demo.py")
    assert demo.wait(170) == 0
    history = demo.output.partition("Did every store")[2]
    for word in ("store-07", "JOB_TIMEOUT", "catch-up", "missed", "from pgsched.runs"):
        assert word in history
    invoices, different = history.split()[-2:]
    assert invoices == different
