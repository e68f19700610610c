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
from tools.given_server import SETTING, given_url
from tools.released import install_release

pytest_plugins = [
    "fixtures.applications",
    "fixtures.past_days",
    "fixtures.schedulers",
    "fixtures.stepping",
]

_GIVEN_URL = given_url()
# On a given server, names must not meet those of its other users.
_OWNER = f"app_{secrets.token_hex(4)}" if _GIVEN_URL else "app"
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
    if _GIVEN_URL:
        pytest.skip(f"It needs a private server, and {SETTING} is set.")
    with PrivatePostgres(settings={"fsync": "off", "max_connections": "300"}) as server:
        _create_owner(server.url)
        yield server


@pytest.fixture(scope="session")
def given_server():
    """The URL of the existing server that the suite was pointed at, if any."""
    return _GIVEN_URL


@pytest.fixture(scope="session")
def _server(request):
    """A superuser's URL for the server that holds the tests' databases."""
    if not _GIVEN_URL:
        yield request.getfixturevalue("postgres").url
        return
    _create_owner(_GIVEN_URL)
    yield _GIVEN_URL
    with Database(_GIVEN_URL) as admin:
        admin.execute(f"drop role {_OWNER}")


def _create_owner(server):
    with Database(server) as admin:
        admin.execute(f"create role {_OWNER} login password '{_PASSWORD}'")


@contextmanager
def _database(server, template):
    name = f"test_{_OWNER}_{next(_numbers)}" if _GIVEN_URL else f"test_{next(_numbers)}"
    with Database(server) as admin:
        admin.execute(f"create database {name} owner {_OWNER} template {template}")
    yield with_parts(server, user=_OWNER, password=_PASSWORD, database=name)
    with Database(server) as admin:
        admin.execute(f"drop database if exists {name} with (force)")


@pytest.fixture(scope="session")
def _template(_server):
    with _database(_server, "template0") as url:
        migrate(Dsn.parse(url))
        yield urlsplit(url).path[1:]


@pytest.fixture
def url(_server, _template):
    """A migrated database, as its owner, who is no superuser."""
    with _database(_server, _template) as url:
        yield url


@pytest.fixture
def empty_url(_server):
    """Another database, with no pgsched schema."""
    with _database(_server, "template0") as url:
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
