"""The fixture pgsched_database, in a test run of a user's."""

import sys

import pytest

from support import Database

USERS_TESTS = """
import asyncio, os, psycopg, pytest
from pgsched import Client, Scheduler, SyncClient

scheduler, client, async_client, seen = Scheduler(), SyncClient(), Client(), []
scheduler.job("t.job")(lambda: None)
loop = asyncio.new_event_loop()

@pytest.mark.parametrize("turn", [1, 2])
def test_it_is_fresh(pgsched_database, turn):
    assert pgsched_database not in seen
    seen.append(pgsched_database)
    assert client.describe() == loop.run_until_complete(async_client.describe()) == []
    scheduler.declare_sync()
    seen.append(left_open := psycopg.connect(pgsched_database))
    assert left_open.execute("select job from pgsched.job_status").fetchall() == [("t.job",)]

def test_afterwards():
    assert "PGSCHED_DATABASE_URL" not in os.environ
"""


def run_tests(spawn, tmp_path, code, env=None):
    (tmp_path / "test_users.py").write_text(code)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})}
    process = spawn(sys.executable, "-m", "pytest", "-p", "pgsched_pytest", env=env)
    assert process.wait(150) == 0, process.output


@pytest.mark.parametrize("server", ["private", "given"])
def test_each_test_has_a_database_that_shared_clients_follow(spawn, tmp_path, postgres, server):
    env = {"PGSCHED_TEST_SERVER_URL": postgres.url} if server == "given" else {}
    on_given = f"\n    assert (':{postgres.port}/' in seen[0]) == {server == 'given'}"
    run_tests(spawn, tmp_path, USERS_TESTS + on_given, env)
    with Database(postgres.url) as admin:
        assert admin.rows("select from pg_database where datname like 'pgsched_test%'") == []


def test_a_run_that_does_not_use_it_imports_nothing_of_pgsched(spawn, tmp_path):
    code = """import sys
def test_it():
    assert [name for name in sys.modules if "pgsched" in name] == ["pgsched_pytest"]"""
    run_tests(spawn, tmp_path, code)
