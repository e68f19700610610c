"""The project of docs/how-to/own-migrations.md. Its own test runs with the manual's examples."""

import secrets
import sys
import threading
from uuid import uuid4

import httpx
import pytest

from support import Database, free_port, wait_for, with_parts
from support.manual import write_files_of

SYNC_ENV = """
import os
from alembic import context
from sqlalchemy import create_engine

if context.is_offline_mode():
    context.configure(dialect_name="postgresql", dialect_opts={"paramstyle": "named"})
else:
    url = os.environ["PGSCHED_DATABASE_URL"].replace("://", "+psycopg2://")
    context.configure(create_engine(url).connect())
with context.begin_transaction():
    context.run_migrations()
"""


@pytest.fixture
def project(tmp_path):
    write_files_of("how-to/own-migrations.md", tmp_path)
    return tmp_path


@pytest.fixture
def alembic(project, spawn, empty_url):
    def alembic(*arguments, env=None):
        env = env or {"PGSCHED_DATABASE_URL": empty_url}
        process = spawn(sys.executable, "-m", "alembic", *arguments, env=env)
        return process.wait(120), process.output

    return alembic


@pytest.fixture
def rotating(postgres, empty_url, tmp_path):
    """The environment of a role whose password changes, and whose sessions end, on each call."""
    role, file, used = f"web_{secrets.token_hex(4)}", tmp_path / "password", []
    with Database(postgres.url) as admin:
        admin.execute(f"create role {role} login in role app")

        def rotate():
            used.append(secrets.token_hex(12))
            file.with_suffix(".new").write_text(used[-1])
            admin.execute(f"alter role {role} password '{used[-1]}'")
            file.with_suffix(".new").replace(file)

        rotate()
        url = with_parts(empty_url, user=role, password="stale")
        yield {"PGSCHED_DATABASE_URL": url, "PASSWORD_FILE": file}, role, rotate, used


def test_a_schedule_is_stored_and_runs_while_the_password_changes(
    alembic, rotating, spawn, postgres, empty_url
):
    env, role, rotate, used = rotating
    status, output = alembic("upgrade", "head", env=env)
    assert status == 0, output
    stopped, port, account = threading.Event(), free_port(), uuid4()

    def keep_rotating():
        while not stopped.wait(2):
            rotate()

    (rotator := threading.Thread(target=keep_rotating)).start()
    try:
        server = spawn(sys.executable, "-m", "uvicorn", "main:app", "--port", port, env=env)
        wait_for(lambda: "Uvicorn running" in server.output, 90)
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
        with web, Database(with_parts(postgres.url, database=empty_url.rpartition("/")[2])) as db:
            stored = web.put("/reports/often?every=1s", json={"account": str(account)})
            assert stored.status_code == 204
            worker = spawn(sys.executable, "-m", "pgsched", "worker", "main:scheduler", env=env)
            sent = "select result from pgsched.runs where outcome = 'succeeded' and started_at > %s"
            cut = "select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = %s"
            for _ in range(2):
                since, rotations = db.value("select now()"), len(used)
                assert wait_for(lambda since=since: db.value(sent, since), 90) == account.hex
                assert "reports.send" in web.get("/jobs/", headers={"x-role": "admin"}).text
                wait_for(lambda rotations=rotations: len(used) > rotations)
                db.execute(cut, role)
            assert web.get("/jobs/").status_code == 403
    finally:
        stopped.set()
        rotator.join()
    assert worker.returncode is None
    assert [each for each in used if each in server.output + worker.output] == []


@pytest.mark.parametrize("template", ["async", "sync"])
def test_a_revision_goes_on_after_it_and_takes_it_back_on_failing(
    alembic, project, empty_url, template
):
    if template == "sync":
        (project / "migrations/env.py").write_text(SYNC_ENV)
    revision = project / "migrations/versions/0001_add_pgsched.py"
    code = revision.read_text() + "    op.execute('create table mine as select 1 / {}')\n"
    made = "select num_nonnulls(to_regclass('mine'), to_regnamespace('pgsched'))"
    with Database(empty_url) as db:
        revision.write_text(code.format("0"))
        assert "division by zero" in alembic("upgrade", "head")[1]
        assert db.value(made) == 0
        revision.write_text(code.format("10"))
        assert alembic("upgrade", "head")[0] == 0
        assert (db.value(made), db.column("table alembic_version")) == (2, ["0001"])


def test_autogenerate_would_drop_the_tables_without_include_name(alembic, project):
    assert alembic("upgrade", "head")[0] == 0
    assert alembic("check")[0] == 0
    env = project / "migrations/env.py"
    env.write_text(env.read_text().replace("include_name=include_name", ""))
    assert "'remove_table', Table('runs'" in alembic("check")[1]


def test_alembic_can_print_the_revision(alembic, project, empty_url, db):
    (project / "migrations/env.py").write_text(SYNC_ENV)
    status, script = alembic("upgrade", "head", "--sql")
    assert (status, script.count("COMMIT;")) == (0, 1)
    functions = """select pg_get_functiondef(oid) from pg_proc
        where pronamespace = 'pgsched'::regnamespace order by 1"""
    with Database(empty_url) as printed:
        printed.execute(script)
        assert printed.column(functions) == db.column(functions)
