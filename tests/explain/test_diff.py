import itertools
import json
import sys

import pytest

from pgsched import Job, SyncClient

JOB = "billing.send"
_numbers = itertools.count()


async def fine():
    pass


@pytest.fixture
def app(tmp_path, monkeypatch):
    """Writes an application that declares the given jobs, and gives its path."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(jobs, more=""):
        path = tmp_path / f"to_deploy_{next(_numbers)}.py"
        lines = [f"scheduler.register(Job({name!r}, idle, **{o!r}))" for name, o in jobs.items()]
        opening = "from pgsched import *\nscheduler = Scheduler(retention=None)\ndef idle(): ..."
        path.write_text("\n".join([opening, *lines, more]))
        return path

    return write


async def test_it_lists_what_is_added_gone_retimed_and_changed(past, app, run, url, db):
    daily = {"cron": "0 7 * * *"}
    await past(*(Job(f"a.{name}", fine, **daily) for name in ("same", "gone", "moved", "tuned")))
    with SyncClient(url) as client:
        client.schedule("a.gone", "weekly", cron="@weekly")
    before = db.rows("select * from pgsched._jobs order by name")
    path = app(
        {
            "a.same": daily,
            "a.moved": {"cron": "0 8 * * *", "exclude": ["2025-12-25"]},
            "a.tuned": {**daily, "missed": "run-once", "jitter": "5m"},
            "a.new": {"every": "15m"},
        }
    )
    assert run(f"diff {path} --at '2025-03-05 12:00'").stdout.splitlines() == [
        "gone     a.gone: 0 7 * * * UTC",
        "  Warning: Its 1 stored schedule would stop too.",
        're-timed a.moved: 0 7 * * * UTC -> 0 8 * * * UTC; exclude none -> ["2025-12-25"]; '
        "next at 2025-03-06 08:00:00 UTC",
        "added    a.new: every 15m; next at 2025-03-05 12:15:00 UTC",
        "changed  a.tuned: missed skip -> run-once; jitter 0s -> 5m; "
        "next at 2025-03-06 07:00:00 UTC",
    ]
    assert db.rows("select * from pgsched._jobs order by name") == before


async def test_the_same_code_changes_nothing(past, app, cli):
    await past(Job(JOB, fine, cron="0 7 * * mon", time_zone="Europe/Paris"))
    done = cli(
        "diff", app({JOB: {"cron": "0  7 * * mon", "time_zone": "europe/paris"}}), "--strict"
    )
    assert (done.returncode, done.stdout) == (0, "No job would change.\n")


@pytest.mark.parametrize(
    ("old", "new", "at", "warning", "runs"),
    [
        ("0 7 * * *", "0 9 * * *", "06:00", None, 1),
        ("0 7 * * *", "0 9 * * *", "08:00", "repeat today's run", 2),
        ("0 9 * * *", "0 7 * * *", "08:00", "skip today's run", 0),
        ("0 9 * * *", "0 7 * * *", "10:00", None, 1),
    ],
)
async def test_a_warning_foretells_what_the_deploy_then_does(
    past, app, run, db, old, new, at, warning, runs
):
    stage = await past(Job(JOB, fine, cron=old))
    hours = [f"2025-03-01 {hour:02}:00" for hour in range(6, 11)]
    moment = f"2025-03-01 {at}"
    await stage.tick(*(hour for hour in hours if hour <= moment))
    line = f"diff {app({JOB: {'cron': new}})} --at '{moment}' --strict"
    said = run(line, status=1 if warning else 0).stdout
    assert warning in said if warning else "Warning" not in said
    await stage.deploy(moment, Job(JOB, fine, cron=new))
    await stage.tick(*(hour for hour in hours if hour >= moment))
    assert db.value("select count(*) from pgsched.runs") == runs


@pytest.mark.parametrize(
    ("old", "new", "more", "warning"),
    [
        ("0 7 1 * *", "0 7 15 * *", {}, "repeat this month's run"),
        ("0 7 15 * *", "0 7 1 * *", {}, "skip this month's run"),
        ("0 7 * * mon", "0 7 * * fri", {}, "repeat this week's run"),
        ("0 7 1 * *", "0 7 15 * *", {"once_per": "month"}, None),
        ("0 7 1 * *", "0 7 15 * *", {"once_per": "day"}, "repeat this month's run"),
        ("0 7 1 * *", "0 7 15 * *", {"enabled": False}, None),
        ("0 * * * *", "*/5 * * * *", {}, None),
        (
            "0 7 * * *",
            "0 9 * * *",
            {"time_zone": "tenant", "tenancy": "per-tenant"},
            "repeat today's run for tenants in America/New_York:",
        ),
    ],
)
async def test_a_warning_is_about_the_jobs_own_period(past, app, run, db, old, new, more, warning):
    db.execute(
        "insert into pgsched.tenants values ('jp', 'Asia/Tokyo'), ('us', 'America/New_York')"
    )
    await past(Job(JOB, fine, cron=old, **more))
    path = app({JOB: {"cron": new, **more}})
    (found,) = json.loads(run(f"diff {path} --at '2025-03-05 13:00' --json").stdout)
    assert found["change"] == "re-timed"
    assert [warning in said for said in found["warnings"]] == [True] * bool(warning)


async def test_a_rollback_is_said_to_wait_for_the_newer_workers(past, app, run):
    stage = await past(Job(JOB, fine, every="1h"))
    await stage.deploy("2025-03-02", Job(JOB, fine, every="2h"))
    assert "a rollback" in run(f"diff {app({JOB: {'every': '1h'}})}").stdout
    assert "a rollback" not in run(f"diff {app({JOB: {'every': '3h'}})}").stdout


async def test_the_environment_counts_and_a_service_is_not_guessed_at(past, app, run, monkeypatch):
    await past(Job(JOB, fine, every="1h"), Job("services.cleanup", fine, every="1h"))
    monkeypatch.setenv("PGSCHED_JOB_BILLING_SEND_ENABLED", "false")
    service = (
        "class Cleanup(BackgroundService):\n"
        "    schedule = '@daily'\n"
        "    async def run(self): ...\n"
        "scheduler.register(Cleanup)"
    )
    first, second = json.loads(run(f"diff {app({JOB: {'every': '1h'}}, service)} --json").stdout)
    assert (first["details"], first["next_run_at"]) == (["enabled true -> false"], None)
    assert second["change"] == "unknown"


def test_a_bad_declaration_is_bad_usage(app, run):
    assert JOB in run(f"diff {app({JOB: {'cron': '61 * * * *'}})}", status=2).stderr


async def test_it_lists_a_change_in_how_a_job_is_run(past, app, run, url):
    await past(Job(JOB, fine, timeout="5m"))
    path = app({JOB: {"timeout": "1h", "retry": 3, "isolation": "process"}})
    assert run(f"diff {path}").stdout.splitlines() == [
        f"changed  {JOB}: timeout 5m -> 1h; "
        "retry none -> 3 attempts, 10s to 10m apart, on Exception; isolation none -> process"
    ]
