"""A deploy that changes a job's args_type, and workers of the last release beside one."""

import asyncio
import json
import re
import shlex
import sys
from datetime import date
from uuid import UUID

import pytest
from typed_app import Report

from pgsched import Job, SyncClient
from support import eventually

pytestmark = pytest.mark.slow

APP = """
from dataclasses import dataclass
from pgsched import Scheduler
scheduler = Scheduler()

@dataclass
class Args:
    {fields}

scheduler.job("a.job", args_type=Args, {options})(lambda execution: repr(execution.args))
"""


def test_diff_warns_of_stored_arguments_that_would_no_longer_fit(cli, write, url):
    def diff(fields):
        write("new.py", APP.format(fields=fields, options=""))
        done = cli("diff", "new.py", "--strict", "--json")
        return done.returncode, [
            each["details"] + each["warnings"] for each in json.loads(done.stdout)
        ]

    write("old.py", APP.format(fields="month: int | str = 1", options=""))
    assert cli("run", "old.py", "a.job").returncode == 0
    with SyncClient(url) as client:
        for tenant, month in [("acme", "march"), ("bolt", "march"), ("core", 3)]:
            client.schedule("a.job", "k", tenant_id=tenant, every="1d", args={"month": month})
    assert diff("'Other words, and another default.'; month: int | str = 2") == (0, [])
    assert diff("month: int | str = 1; year: int = 2026") == (0, [["args.year added"]])
    warning = (
        '2 stored schedules would fail with INVALID_ARGS, such as that with the key "k" and the '
        'tenant "acme". The arguments do not fit Args. args.month must be a whole number, not '
        '"march".'
    )
    assert diff("month: int") == (1, [["the fields of args_type change", warning]])


def test_check_reports_a_declared_schedule_that_lacks_arguments(offline, write):
    write("app.py", APP.format(fields="month: int", options="cron='@daily'"))
    status, output = offline("check", "app.py")
    assert status == 2
    assert "args.month is missing" in output


async def test_a_released_worker_leaves_a_typed_job_alone(
    released, start, client, finished, url, db, write
):
    old = "from pgsched import Scheduler\nscheduler = Scheduler(poll_interval=0.1)\n"
    write("old.py", old + "".join(f"scheduler.job('a.{n}')(lambda: 'old')\n" for n in "xy"))
    released.start(url, "worker", "old.py")
    await eventually(lambda: db.value("select count(*) from pgsched.job_status") == 2, 60)
    await start(Job("a.x", lambda e: e.args.day.year, args_type=Report))
    args = {"account": "0" * 32, "day": date(2026, 3, 2)}
    requests = [await client.trigger("a.x", f"k{n}", args=args) for n in range(20)]
    assert {(await finished(id)).runs[0].result for id in requests} == {2026}
    assert (await finished(await client.trigger("a.y"))).runs[0].result == "old"
    assert "a.x" in (await asyncio.to_thread(released.cli, url, "jobs")).stdout


def test_a_type_checker_knows_the_arguments(spawn, write, request):
    write(
        "app.py",
        """
        from dataclasses import dataclass
        from pgsched import JobExecution, Scheduler

        @dataclass
        class Args:
            month: int

        @Scheduler().job("a.job", args_type=Args)
        def typed(execution: JobExecution[Args]) -> int:
            untyped(execution)
            print(execution.args.mnoth)
            return execution.args.month

        def untyped(execution: JobExecution) -> None:
            print(execution.args["anything"])
        """,
    )
    root = request.config.rootpath
    options = "--strict", "--follow-imports=silent", f"--cache-dir={root / '.mypy_cache'}"
    process = spawn(sys.executable, "-m", "mypy", *options, "app.py", env={"MYPYPATH": str(root)})
    assert process.wait(170) == 1
    assert '"Args" has no attribute "mnoth"' in process.output
    assert "Found 1 error" in process.output


async def test_the_repair_that_why_gives_runs_with_the_mended_arguments(start, client, cli, db):
    await start(Job("a.job", lambda e: e.args.day, args_type=Report))
    at = db.value("select date_trunc('second', now())")
    db.execute("select pgsched.schedule('a.job', 'k', args => '{}', at => %s)", at)
    await eventually(lambda: db.column("select error_code from pgsched.runs") == ["INVALID_ARGS"])
    await client.schedule("a.job", "k", at=at, args=Report(UUID(int=1), date(2026, 3, 2)))
    said = await asyncio.to_thread(cli, "why", "a.job", "--key=k", f"--at={at.isoformat()}")
    assert "args.account is missing" in said.stdout
    repair = shlex.split(re.search(r"pgsched (backfill .*)", said.stdout)[1])
    assert (await asyncio.to_thread(cli, *repair, "--wait")).returncode == 0
    assert db.value("select result from pgsched.runs where outcome = 'succeeded'") == "2026-03-02"
