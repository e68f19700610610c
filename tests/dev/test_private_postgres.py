import os
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest

from pgsched._dev import PrivatePostgres, dev_directory
from pgsched._values.errors import ConfigurationError, DatabaseError
from support import Database, wait_for, with_parts

OWNER = """
import os, time
from pgsched._dev import PrivatePostgres
server = PrivatePostgres()
server.start()
if os.fork():  # a child that outlives its parent must not keep the server up
    print("ready", server.port, server.directory)
time.sleep(600)
"""


@pytest.fixture
def directory():
    """Unlike tmp_path, open to the user that root's server runs as."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name) / "a folder" / "postgres"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_it_is_durable_private_and_gone_at_the_end():
    with PrivatePostgres() as server, Database(server.url) as db:
        assert db.value("show fsync") == db.value("show synchronous_commit") == "on"
        assert db.value("show listen_addresses") == "127.0.0.1"
        assert db.value("show unix_socket_directories") == ""
        assert server.data.stat().st_uid != 0
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(with_parts(server.url, password="postgres"))
    assert not listens(server.port)
    assert not server.directory.exists()


def test_data_and_url_outlast_a_restart_a_crash_and_the_object(directory):
    with PrivatePostgres(directory, settings={"work_mem": "7MB"}) as server:
        url = server.url
        server.restart()
        with Database(url) as db:
            assert db.value("show work_mem") == "7MB"
            db.execute("create table kept as select 42")
        server.stop("immediate")
        assert not listens(server.port)
        server.start()
        assert "automatic recovery" in server.log.read_text()
    with PrivatePostgres(directory) as again, Database(url) as db:
        assert again.url == url
        assert db.value("table kept") == 42


def test_a_remembered_port_that_is_taken_is_given_up(directory):
    with PrivatePostgres(directory) as first:
        pass
    with socket.create_server(("127.0.0.1", first.port)), PrivatePostgres(directory) as second:
        assert second.port != first.port
        assert listens(second.port)


def test_a_directory_in_use_is_refused_and_its_server_is_unharmed(postgres):
    with pytest.raises(ConfigurationError, match="already in use"):
        PrivatePostgres(postgres.directory).start()
    with Database(postgres.url) as db:
        assert db.value("select 1") == 1


def test_it_dies_with_an_owner_that_is_killed(spawn):
    owner = spawn(sys.executable, "-c", OWNER)
    wait_for(lambda: "ready" in owner.output and owner.output.endswith("\n"), timeout=90)
    port, directory = owner.output.split()[-2:]
    assert listens(int(port))
    owner.signal(signal.SIGKILL)
    wait_for(lambda: not Path(directory).exists())
    assert not listens(int(port))


def test_a_server_that_cannot_start_says_why():
    with pytest.raises(DatabaseError, match="work_mem"):
        PrivatePostgres(settings={"work_mem": "plenty"}).start()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PGSCHED_POSTGRES_VERSION", "newest"),
        ("PGSCHED_POSTGRES_VERSION", "14"),
        ("PGSCHED_POSTGRES_BIN", "/"),
    ],
)
def test_a_bad_choice_of_binaries_names_its_variable(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigurationError, match=variable):
        PrivatePostgres().start()


def test_the_named_folder_of_binaries_is_used(postgres, monkeypatch, directory):
    directory.mkdir(parents=True)
    for program in ("initdb", "postgres"):
        (directory / program).symlink_to(postgres.bin / program)
    monkeypatch.setenv("PGSCHED_POSTGRES_BIN", str(directory))
    with PrivatePostgres() as server:
        assert server.bin == directory.resolve()


def test_a_project_in_a_closed_folder_keeps_its_own_data(tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    monkeypatch.chdir(tmp_path)
    first = dev_directory()
    try:
        with PrivatePostgres(first) as server, Database(server.url) as db:
            db.execute("create table kept as select 42")
        with PrivatePostgres(dev_directory()) as server, Database(server.url) as db:
            assert db.value("table kept") == 42
        shutil.rmtree(".pgsched")
        assert not (dev_directory() / "data").exists()
    finally:
        for made in (first, dev_directory()):
            shutil.rmtree(made, ignore_errors=True)
