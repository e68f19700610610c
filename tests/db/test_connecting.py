import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import pytest

from pgsched._dev import PrivatePostgres
from pgsched._values.errors import ConfigurationError, DatabaseError
from support import Database, free_port, require_program, wait_for, with_parts


@pytest.fixture(scope="module")
def odd(postgres):
    """The parts of a URL whose password needs every kind of escaping."""
    password = "p@ss/w:rd ?#%&='é+"
    with Database(postgres.url) as admin:
        admin.execute("create role odd login password 'p@ss/w:rd ?#%&=''é+'")
        admin.execute("create database odd")
        yield {
            "escaped": quote(password, safe=""),
            "quoted": password.replace("'", "\\'"),
            "port": postgres.port,
        }
        admin.execute("drop database odd with (force)")
        admin.execute("drop role odd")


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture(scope="module")
def standby(postgres):
    """The URL of a server in recovery, with a login that the shared server accepts too."""
    create = "create role twin login password 'on-both'"
    with PrivatePostgres(settings={"fsync": "off"}) as server, Database(postgres.url) as primary:
        with Database(server.url) as admin:
            admin.execute(create)
        (server.data / "standby.signal").touch()
        (server.data / "standby.signal").chmod(0o666)
        server.restart()
        primary.execute(create)
        yield with_parts(server.url, user="twin", password="on-both")
        primary.execute("drop role twin")


def failure(ask, text, **options):
    with pytest.raises(DatabaseError) as raised:
        ask(text, **options)
    assert urlsplit(text).password not in str(raised.value)
    assert raised.value.__context__ is None
    return raised.value.code, str(raised.value)


def with_hosts(url, *ports):
    old = urlsplit(url)
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    return f"postgresql://{old.username}:{old.password}@{hosts}{old.path}"


@pytest.mark.parametrize(
    "spelling",
    [
        "postgres://odd:{escaped}@127.0.0.1:{port}/odd",
        "postgresql+asyncpg://odd:{escaped}@127.0.0.1:{port}/odd?ssl=disable",
        "PostgreSQL+psycopg2://odd:{escaped}@localhost:{port}/odd?sslmode=Prefer",
        ' "postgresql://odd:{escaped}@127.0.0.1:{port}/odd" \n',
        "postgresql://odd:{escaped}@127.0.0.1/postgres?port={port}&dbname=odd",
        "postgresql://?host=127.0.0.1&port={port}&user=odd&password={escaped}",
        "postgresql://odd:{escaped}@127.0.0.1:{port}/odd"
        "?connect_timeout=9&channel_binding=prefer&keepalives=1&application_name=other",
        "postgresql://odd:{escaped}@127.0.0.1:{port}/odd?pgbouncer=true",
        "postgresql://odd:{escaped}@127.0.0.1:{port}/odd?pgbouncer=true&connection_limit=1",
        "postgres://odd:{escaped}@127.0.0.1:{port}/odd?sslmode=prefer&supa=base-pooler.x",
        "host=127.0.0.1  port = {port} dbname=odd user=odd password='{quoted}'",
        "hostaddr=127.0.0.1 port={port} dbname=odd user=odd password='{quoted}'",
    ],
)
def test_every_spelling_reaches_the_same_database(ask, odd, spelling):
    text = spelling.format(**odd)
    assert ask(text) == f"odd odd {odd['port']}"
    assert ask(text, "show application_name") == "a name"


def test_libpqs_variables_and_service_file_fill_the_gaps(ask, odd, monkeypatch, tmp_path):
    services = tmp_path / "services"
    services.write_text(f"[shop]\nhost=127.0.0.1\nport={odd['port']}\nuser=odd\ndbname=odd\n")
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    monkeypatch.setenv("PGPASSWORD", odd["quoted"].replace("\\", ""))
    assert ask("service=shop") == f"odd odd {odd['port']}"


def test_the_string_comes_before_the_service_and_that_before_the_variables(
    ask, odd, closed_port, monkeypatch, tmp_path
):
    (tmp_path / "pg_service.conf").write_text(
        f"[other]\nport={closed_port}\n[shop]\n# a comment\nhost=127.0.0.1\nport={odd['port']}\n"
        f"user=odd\ndbname=absent\npassword={unquote(odd['escaped'])}\n"
    )
    monkeypatch.setenv("PGSYSCONFDIR", str(tmp_path))
    monkeypatch.setenv("PGSERVICE", "shop")
    monkeypatch.setenv("PGPORT", str(closed_port))
    monkeypatch.setenv("PGOPTIONS", "-c search_path=shop")
    assert ask("dbname=odd") == f"odd odd {odd['port']}"
    assert ask("dbname=odd", "show search_path") == "shop"


def test_a_service_that_is_not_defined_is_named(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "absent"))
    with pytest.raises(ConfigurationError, match=r'"shop" is not defined in .*absent'):
        ask("service=shop")


def test_the_password_file_is_searched_by_host_and_not_by_hostaddr(ask, odd, tmp_path):
    password = unquote(odd["escaped"]).replace(":", "\\:")
    file = tmp_path / "passwords"
    file.write_text(f"127.0.0.1:*:*:*:wrong\ndb.invalid:{odd['port']}:*:odd:{password}\n")
    file.chmod(0o600)
    text = f"host=db.invalid hostaddr=127.0.0.1 port={odd['port']} user=odd passfile={file}"
    assert ask(text) == f"odd odd {odd['port']}"


def test_options_reach_the_server(ask, empty_url):
    assert ask(f"{empty_url}?options=-c%20search_path%3Dshop", "show search_path") == "shop"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"password": "not-this-one"}, "password authentication failed"),
        ({"user": "nobody_here"}, "nobody_here"),
        ({"database": "absent"}, 'database "absent" does not exist'),
    ],
)
def test_a_wrong_login_is_not_worth_retrying(ask, postgres, change, reason):
    code, message = failure(ask, with_parts(postgres.url, **change))
    assert code == "DATABASE_ERROR"
    assert reason in message


def test_a_missing_password_is_not_worth_retrying(ask, postgres):
    with pytest.raises(DatabaseError, match="password") as raised:
        ask(f"postgres://postgres@127.0.0.1:{postgres.port}/postgres")
    assert raised.value.code == "DATABASE_ERROR"


def test_required_encryption_is_never_dropped(ask, postgres):
    code, message = failure(ask, f"{postgres.url}?sslmode=require")
    assert code == "DATABASE_ERROR"
    assert "SSL" in message


def test_a_missing_certificate_is_not_worth_retrying(ask, postgres, tmp_path):
    url = f"{postgres.url}?sslmode=verify-ca&sslrootcert={quote(str(tmp_path))}/absent.crt"
    assert failure(ask, url)[0] == "DATABASE_ERROR"


def test_a_refused_connection_is_worth_retrying(ask, postgres, closed_port):
    assert failure(ask, with_parts(postgres.url, port=closed_port)) == (
        "DATABASE_UNREACHABLE",
        f"Cannot reach the database at 127.0.0.1:{closed_port}/postgres: Connection refused. "
        "Check that PostgreSQL is running there.",
    )


def test_a_silent_server_is_worth_retrying(ask, postgres, silent_port):
    code, message = failure(ask, with_parts(postgres.url, port=silent_port), timeout=0.2)
    assert code == "DATABASE_UNREACHABLE"
    assert "no answer in time" in message


def test_a_full_server_is_worth_retrying(ask, postgres, empty_url):
    with Database(postgres.url) as admin:
        admin.execute(f"alter database {urlsplit(empty_url).path[1:]} connection limit 0")
    code, message = failure(ask, empty_url)
    assert code == "DATABASE_UNREACHABLE"
    assert "too many connections" in message


def test_hosts_that_are_silent_or_down_are_passed_over(ask, postgres, silent_port, closed_port):
    url = with_hosts(postgres.url, silent_port, closed_port, postgres.port)
    assert ask(url, timeout=2) == f"postgres postgres {postgres.port}"


def test_of_several_hosts_the_one_that_takes_writes_is_chosen(ask, standby, postgres):
    port = urlsplit(standby).port
    url = with_hosts(standby, port, postgres.port)
    assert ask(url) == f"postgres twin {postgres.port}"
    assert ask(f"{url}?target_session_attrs=any") == f"postgres twin {port}"


def test_finding_only_standbys_is_worth_retrying(ask, standby, closed_port):
    port = urlsplit(standby).port
    code, message = failure(ask, with_hosts(standby, closed_port, port))
    assert code == "DATABASE_UNREACHABLE"
    assert f"at 127.0.0.1:{port}." in message


def test_pgbouncer_accepts_both_drivers_and_its_refusals_are_understood(ask, empty_url, spawn):
    direct, port = urlsplit(empty_url), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n{direct.path[1:]} = host=127.0.0.1 port={direct.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
        )
        folder.chmod(0o755)
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        bouncer = spawn(require_program("pgbouncer"), *user, folder / "ini")
        wait_for(lambda: "process up" in bouncer.output)
        pooled = with_parts(empty_url, port=port)
        assert ask(f"{pooled}?connect_timeout=9&keepalives=1") == ask(empty_url)
        assert failure(ask, with_parts(pooled, password="not-this-one"))[0] == "DATABASE_ERROR"
        assert failure(ask, with_parts(pooled, database="absent"))[0] == "DATABASE_ERROR"


def test_no_driver_is_imported_until_it_is_used():
    code = "import sys, pgsched._db.connect; print({'asyncpg', 'psycopg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
