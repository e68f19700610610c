"""A real PostgreSQL, a database for each test, and real processes."""

import itertools
import os
import secrets
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._dev import PrivatePostgres
from support import Database, Process, with_parts
from support.processes import environment
from support.releases import Version
from support.slow import is_slow
from tools.released import install_release

pytest_plugins = [
    "fixtures.applications",
    "fixtures.past_days",
    "fixtures.schedulers",
    "fixtures.stepping",
]

_OWNER = "app"
_PASSWORD = secrets.token_hex(12)
_SPAWNED = pytest.StashKey[list]()
_numbers = itertools.count(1)

# A shell's & has its job ignore SIGINT, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        ours = name.startswith(("PGSCHED_", "OTEL_")) or name == "DATABASE_URL"
        if ours and not name.startswith("PGSCHED_POSTGRES_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    """Shared by many tests. One that stops its server starts a PrivatePostgres of its own."""
    with PrivatePostgres(settings={"fsync": "off", "max_connections": "300"}) as server:
        with Database(server.url) as admin:
            admin.execute(f"create role {_OWNER} login password '{_PASSWORD}'")
        yield server


@contextmanager
def _database(postgres, template):
    name = f"test_{next(_numbers)}"
    with Database(postgres.url) as admin:
        admin.execute(f"create database {name} owner {_OWNER} template {template}")
    yield with_parts(postgres.url, user=_OWNER, password=_PASSWORD, database=name)
    with Database(postgres.url) as admin:
        admin.execute(f"drop database if exists {name} with (force)")


@pytest.fixture(scope="session")
def _template(postgres):
    with _database(postgres, "template0") as url:
        migrate(Dsn.parse(url))
        yield urlsplit(url).path[1:]


@pytest.fixture
def url(postgres, _template):
    """A migrated database, as its owner, who is no superuser."""
    with _database(postgres, _template) as url:
        yield url


@pytest.fixture
def empty_url(postgres):
    """Another database, with no pgsched schema."""
    with _database(postgres, "template0") as url:
        yield url


@pytest.fixture
def admin_url(postgres, url):
    """The database of ``url``, as a superuser."""
    return with_parts(postgres.url, database=urlsplit(url).path[1:])


@pytest.fixture
def db(url):
    with Database(url) as database:
        yield database


@pytest.fixture
def spawn(request, tmp_path, tmp_path_factory):
    """Starts a process. ``env`` adds to the environment, and None in it removes a variable."""
    processes = request.node.stash.setdefault(_SPAWNED, [])
    logs = tmp_path_factory.mktemp("output")

    def spawn(*argv, env=None, cwd=None):
        log = logs / f"{next(_numbers)}.log"
        processes.append(process := Process(argv, env=env, cwd=cwd or tmp_path, log=log))
        return process

    yield spawn
    for process in processes:
        process.kill_group()


@pytest.fixture
def cli(url, tmp_path):
    """Runs a pgsched command to its end."""

    def cli(*args, env=None, cwd=None):
        return subprocess.run(
            [sys.executable, "-m", "pgsched", *map(str, args)],
            env=environment({"PGSCHED_DATABASE_URL": url, **(env or {})}),
            cwd=cwd or tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return cli


@pytest.fixture
def worker(url, spawn):
    """Starts ``pgsched worker``."""

    def worker(app, *args, env=None, cwd=None):
        env = {"PGSCHED_DATABASE_URL": url, **(env or {})}
        return spawn(sys.executable, "-m", "pgsched", "worker", app, *args, env=env, cwd=cwd)

    return worker


@pytest.fixture
def released(spawn, tmp_path):
    """The last release, installed from git."""
    release = install_release()
    return Version(release.python, release.pgsched, spawn=spawn, folder=tmp_path)


@pytest.fixture
def current(spawn, tmp_path):
    """This clone, to be run in the same way as ``released``."""
    python = Path(sys.executable)
    return Version(python, python.with_name("pgsched"), spawn=spawn, folder=tmp_path)


@pytest.fixture
def released_url(released, empty_url):
    """A database with the last release's schema, as its owner."""
    done = released.cli(empty_url, "migrate")
    assert done.returncode == 0, done.stderr
    return empty_url


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in filter(is_slow, items):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for process in item.stash.get(_SPAWNED, []):
            title = f"process {process.pid}: {' '.join(process.argv[1:])[:80]}"
            report.sections.append((title, process.output[-20_000:]))
    return report
