"""A PostgreSQL whose clock the test moves, and workers of small applications."""

import textwrap
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._dev import PrivatePostgres
from support import Database, require_program, wait_for, with_parts


class MovingClock:
    """The server's clock, through libfaketime. Nothing else on the machine sees it move."""

    def __init__(self, file):
        self.file = file
        self._offset = 0
        self.move(0)

    def move(self, seconds):
        self._offset += round(seconds)
        written = self.file.with_suffix(".new")
        written.write_text(f"{self._offset:+d}\n")
        written.chmod(0o644)
        written.replace(self.file)

    def set(self, moment):
        """Moves it to a time such as "2031-03-01 06:59:58", in UTC."""
        wanted = datetime.fromisoformat(moment).replace(tzinfo=UTC)
        self.move((wanted - datetime.now(UTC)).total_seconds() - self._offset)


@pytest.fixture(scope="session")
def _moving_server():
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
    if not libraries:
        require_program("libfaketime")
    server = PrivatePostgres(settings={"fsync": "off", "autovacuum": "off"})
    clock = MovingClock(server.directory / "clock")
    programs = server.directory / "bin"
    programs.mkdir(0o755)
    (programs / "initdb").symlink_to(server.bin / "initdb")
    (programs / "postgres").write_text(
        f"#!/bin/sh\nLD_PRELOAD={libraries[0]} FAKETIME_TIMESTAMP_FILE={clock.file} "
        f'FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 exec {server.bin}/postgres "$@"\n'
    )
    (programs / "postgres").chmod(0o755)
    server.bin = programs
    with server:
        yield server, clock


@pytest.fixture
def clock(_moving_server):
    """It starts at 2031-03-01 06:00."""
    clock = _moving_server[1]
    clock.set("2031-03-01 06:00")
    return clock


@pytest.fixture
def moving_url(_moving_server, clock):
    server = _moving_server[0]
    with Database(server.url) as admin:
        admin.execute("drop database if exists moving with (force)")
        admin.execute("create database moving")
    url = with_parts(server.url, database="moving")
    migrate(Dsn.parse(url))
    return url


@pytest.fixture
def run_app(worker, tmp_path):
    """Writes a module that declares jobs, starts a worker of it, and waits until that runs."""

    def run_app(name, source, *args, env=None):
        opening = "from pgsched import *\nscheduler = Scheduler(poll_interval=0.1)\n"
        (tmp_path / f"{name}.py").write_text(opening + textwrap.dedent(source))
        process = worker(name, *args, env=env)
        wait_for(lambda: " is running " in process.output or process.returncode is not None, 90)
        assert process.returncode is None
        return process

    return run_app
