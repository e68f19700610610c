import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pgsched._cli import main
from support import wait_for

KINDS = [
    "billing send-invoices",
    "Billing CloseBooks --cron '30 2 * * MON' --time-zone europe/paris --command CloseBooks",
    "billing yearly --cron '0 0 29 2 *'",
    "stores greet --cron @daily --time-zone Tenant --service",
    "ops poll --every 250ms",
    "ops 'clean up' --every 1h30m --service --command clean_up",
    "tests test-alarms",
    "import 2fa --package myapp.jobs",
    "ops background --service",
    "ops smoke-test",
]


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, ["generate", *shlex.split(line)])


def files(folder):
    return {path: path.read_text() for path in folder.rglob("*.py")}


def test_each_generated_test_passes_with_plain_pytest(generate, spawn, tmp_path, offline):
    for kind in KINDS:
        assert generate(f"job {kind}").exit_code == 0, kind
    plain = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    tests = spawn(Path(sys.executable).with_name("pytest"), "-q", "-W", "error", env=plain)
    assert (tests.wait(120), f"{len(KINDS)} passed" in tests.output) == (0, True)
    assert spawn(sys.executable, "-m", "ruff", "check", "--select", "E4,E7,E9,F").wait() == 0
    generate("worker")
    assert f"{len(KINDS) - 1} jobs" in offline("check", "worker.py")[1]


def test_a_generated_job_runs_in_the_generated_worker_and_can_be_turned_off(generate, worker, db):
    generate("job ops poll --every 200ms")
    switch = generate("job billing send-invoices --every 200ms").output.split()[-1]
    assert switch == "PGSCHED_JOB_BILLING_SEND_INVOICES_ENABLED=false"
    generate("worker")
    worker("worker.py", env=dict([switch.split("=")]))
    wait_for(lambda: db.value("select count(*) > 2 from pgsched.runs where outcome = 'succeeded'"))
    assert db.column("select distinct job from pgsched.runs") == ["ops.poll"]


@pytest.mark.parametrize(
    ("line", "existing"),
    [("worker", "worker.py"), ("job a b", "jobs/a/b.py"), ("job a b", "jobs/a/test_b.py")],
)
def test_no_file_is_overwritten(generate, write, tmp_path, line, existing):
    write(existing, "mine")
    result = generate(line)
    assert (result.exit_code, f"{existing} exists" in result.output) == (1, True)
    assert files(tmp_path) == {tmp_path / existing: "mine"}


@pytest.mark.parametrize(
    "line",
    [
        "a b --cron '61 * * * *'",
        "a b --cron @daily --every 1h",
        "a b --every 0s",
        "a b --every none",
        "a b --time-zone Europe/Pari",
        "a b --every 1h --time-zone Europe/Paris",
        "a b --package ../out",
        "a ...",
        "a größe",
    ],
)
def test_bad_input_writes_nothing(generate, tmp_path, line):
    assert (generate(f"job {line}").exit_code, files(tmp_path)) == (2, {})
