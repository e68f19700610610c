"""The clients' calls have real signatures and documentation, and a type checker finds slips."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

from pgsched import Client, ScheduleOptions, SyncClient
from pgsched._calendar.timing import TIMING_OPTIONS
from pgsched._client import calls
from pgsched._client.calls import Calls
from tools.write_sync_calls import TARGET, sync_calls

ROOT = Path(__file__).parents[2]
CALLS = [name for name in vars(Calls) if not name.startswith("_")]
PROGRAM = """
from datetime import UTC, date, datetime, timedelta
from typing import Any, assert_type

from pgsched import DECLARED, Calendar, Client, JobRun, ScheduleOptions, SyncClient
from pgsched import in_words, upcoming

async def main(client: Client, blocking: SyncClient, run: JobRun, loose: dict[str, Any]) -> None:
    texts = {"cron": "0 7 * * *", "time_zone": "Europe/Paris"}
    typed: ScheduleOptions = {"every": timedelta(hours=1), "ends_at": None}
    assert_type(await client.schedule("a.b", "k", cron="@daily", time_zone=UTC), bool)
    assert_type(blocking.schedule("a.b", "k", at=datetime.now(UTC), args=[1], on=None), bool)
    assert_type(blocking.runs("a.b", key=DECLARED, outcome="failed"), list[JobRun])
    blocking.schedule("a.b", "k", **texts)
    blocking.schedule("a.b", "k", **typed)
    blocking.schedule("a.b", "k", **loose)
    in_words(**texts)
    upcoming(count=2, every=1.5, exclude=[date.today(), "2026-12-25"], calendar=Calendar())
    print(run.outcome == "succeeded")

    await client.schedule("a.b", "k", corn="@daily")  # wrong
    blocking.schedule("a.b", "k", corn="@daily")  # wrong
    blocking.schedule("a.b", "k", cron=7)  # wrong
    blocking.trigger("a.b", tenant="acme")  # wrong
    upcoming(corn="@daily")  # wrong
    in_words(cron="@daily", timezone="UTC")  # wrong
    print(run.outcome == "suceeded")  # wrong
"""


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in found if p.name != "self"]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_takes_what_its_script_takes_and_documents_each_parameter(name):
    module = re.search(r"script = (\w+)\.", inspect.getsource(getattr(Calls, name)))[1]
    script = getattr(getattr(calls, module), name)
    for client in (Client, SyncClient):
        call = getattr(client, name)
        assert inspect.iscoroutinefunction(call) == (client is Client)
        assert parameters(call) == parameters(script)
        documented = re.findall(r"^    \**(\w+): ", inspect.getdoc(call), re.MULTILINE)
        assert documented == [parameter for parameter, _, _ in parameters(script)]


def test_the_generated_calls_are_up_to_date():
    assert TARGET.read_text("utf-8") == sync_calls(), "Run: python -m tools.write_sync_calls"


def test_every_schedule_option_is_typed():
    assert tuple(ScheduleOptions.__annotations__) == TIMING_OPTIONS


@pytest.mark.slow
@pytest.mark.parametrize("client", ["Client", "SyncClient"])
def test_an_editor_shows_the_parameters_and_their_documentation(client):
    source = f"from pgsched import {client}\n{client}().backfill("
    (shown,) = jedi.Script(source, project=jedi.Project(ROOT)).get_signatures()
    assert [parameter.name for parameter in shown.params][:3] == ["job", "start", "end"]
    assert "force: Also run" in shown.docstring()


@pytest.mark.slow
def test_mypy_rejects_the_wrong_lines_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    rejected = set(map(int, re.findall(r"^program.py:(\d+): error", done.stdout, re.MULTILINE)))
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert rejected == wrong, done.stdout
