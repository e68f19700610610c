"""What is promised on Windows, as far as Linux can show it."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from support import wait_for
from support.processes import environment, free_port

pytestmark = pytest.mark.slow

PYTHON = (sys.executable, str(Path(__file__).with_name("without_unix.py")))
APP = """
from pgsched import Scheduler

scheduler = Scheduler()


@scheduler.job("shop.tick", every="200ms")
async def tick():
    return "ticked"


@scheduler.job("shop.greet")
def greet(execution):
    return execution.args


@scheduler.job("shop.wait")
async def wait(execution):
    print("waiting")
    while not execution.draining:
        await execution.signal.wait(0.05)
    return "drained"


@scheduler.job("reports.render", every="1h", isolation="process")
def render():
    return "rendered"
"""
USERS_TESTS = """
import asyncio
import importlib
import os
import pkgutil

import pgsched
from app import render, scheduler
from pgsched import Client, Job, SyncClient
from pgsched.testing import ManualJobScheduler


def test_unix_is_gone():
    assert not hasattr(os, "fork")


def test_each_module_imports():
    programs = ("pgsched.__main__", "pgsched.django.")  # the second needs a project
    for module in pkgutil.walk_packages(pgsched.__path__, "pgsched."):
        if not module.name.startswith(programs):
            importlib.import_module(module.name)


def test_an_isolated_job_runs_in_memory():
    manual = ManualJobScheduler()
    manual.register(Job("reports.render", render, isolation="process"))
    assert asyncio.run(manual.run_now("reports.render")).result == "rendered"


def test_both_clients(pgsched_database):
    async def read():
        async with Client(pgsched_database + "?require_auth=scram-sha-256") as client:
            return await client.schedules("shop.greet")

    scheduler.declare_sync()
    with SyncClient() as client:
        client.schedule("shop.greet", key="daily", cron="0 7 * * *", time_zone="Europe/Paris")
    assert [each.key for each in asyncio.run(read())] == ["daily"]
"""


@pytest.fixture
def run(url, tmp_path):
    (tmp_path / "app.py").write_text(APP)

    def run(*argv, env=None, input=""):
        return subprocess.run(
            [*PYTHON, *argv],
            env=environment({"PGSCHED_DATABASE_URL": url, **(env or {})}),
            cwd=tmp_path,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    return run


def test_imports_the_testing_tools_and_the_clients_work(run, postgres, tmp_path):
    (tmp_path / "test_users.py").write_text(USERS_TESTS)
    env = {"PGSCHED_TEST_SERVER_URL": postgres.url, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = run("pytest", "-q", "-p", "pgsched_pytest", env=env)
    assert "4 passed" in done.stdout, done.stdout + done.stderr


def test_a_plain_worker_runs_jobs_and_drains_on_ctrl_c(run, spawn, url, db):
    address = f"127.0.0.1:{free_port()}"
    command = "pgsched", "worker", "app.py", "--only", "shop.*", "--listen", address
    worker = spawn(*PYTHON, *command, env={"PGSCHED_DATABASE_URL": url})
    wait_for(lambda: "is running 3 jobs" in worker.output, timeout=60)

    nameless = dict.fromkeys(("LOGNAME", "USER", "LNAME", "USERNAME"))
    greet = "pgsched", "trigger", "shop.greet", "--args", "-", "--wait"
    done = run(*greet, input=json.dumps({"to": "Łódź"}, ensure_ascii=False), env=nameless)
    assert done.returncode == 0, done.stderr
    assert '{"to": "Łódź"}' in run("pgsched", "runs", "shop.greet").stdout
    metrics = urlopen(f"http://{address}/metrics").read().decode()
    assert 'scheduled_job_duration_seconds_bucket{job_name="shop.greet",le="0.005"' in metrics

    db.execute("select pgsched.trigger('shop.wait')")
    wait_for(lambda: "waiting" in worker.output)
    worker.signal(signal.SIGINT)
    assert worker.wait() == 0
    assert "Traceback" not in worker.output
    assert db.value("select count(distinct job) from pgsched.runs where outcome = 'succeeded'") == 3


def test_the_password_file_is_where_libpq_has_it_on_windows(run, url, tmp_path):
    (tmp_path / "postgresql").mkdir()
    (file := tmp_path / "postgresql" / "pgpass.conf").write_text(
        f"*:*:*:*:{urlsplit(url).password}\r\n"
    )
    file.chmod(0o666)  # as Windows reports every file
    bare = url.replace(f":{urlsplit(url).password}@", "@")
    done = run("pgsched", "jobs", env={"APPDATA": tmp_path, "PGSCHED_DATABASE_URL": bare})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("worker app.py", "leave that job to another worker, with --only"),
        ("run app.py reports.render", 'Job "reports.render" has isolation="process"'),
        ("worker app.py --processes 2", "start several workers"),
        ("dev app.py --reload", "--reload needs Linux or macOS"),
        ("dev app.py", "--database-url"),
    ],
)
def test_what_needs_unix_is_refused_with_the_fix(run, db, tmp_path, command, fix):
    done = run("pgsched", *command.split())
    assert (done.returncode, fix in done.stderr, "WSL" in done.stderr) == (1, True, True)
    assert "Traceback" not in done.stderr
    assert db.value("select count(*) from pgsched.job_status") == 0
    assert not (tmp_path / ".pgsched").exists()


def test_a_drive_is_part_of_the_apps_path(cli, tmp_path):
    (folder := tmp_path / "C:" / "shop").mkdir(parents=True)
    (folder / "app.py").write_text(APP)
    done = cli("run", "C:/shop/app.py:scheduler", "shop.tick")
    assert (done.returncode, "ticked" in done.stdout) == (0, True), done.stderr
