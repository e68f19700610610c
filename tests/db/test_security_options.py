"""Both drivers accept and refuse the same servers."""

import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from pgsched import Client, DatabaseError, Scheduler
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._dev import PrivatePostgres
from support import Database, require_program

WITH_CERTIFICATE = "user=holder sslcert={0}/client.crt sslkey={0}/client.key"
ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """An authority, the certificates that it has signed, and a list that revokes the server's."""
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(arguments):
        command = [require_program("openssl"), *arguments.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def certificate(name, subject, more=""):
        openssl(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            f"-keyout {name}.key -out {name}.crt -subj /CN={subject} {more}"
        )

    signed = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE"
    certificate("authority", "authority")
    certificate("stranger", "stranger")
    certificate("server", "db.invalid", f"{signed} -addext subjectAltName=DNS:db.invalid")
    certificate("client", "holder", signed)
    (folder / "index").touch()
    (folder / "config").write_text("[ca]\ndefault_ca=d\n[d]\ndatabase=index\ndefault_md=sha256\n")
    (folder / "revoked").mkdir()
    authority = "ca -config config -cert authority.crt -keyfile authority.key"
    openssl(f"{authority} -revoke server.crt")
    openssl(f"{authority} -gencrl -crldays 2 -out revoked/list.crl")
    openssl("rehash revoked")
    return folder


@pytest.fixture(scope="module")
def secure(files):
    """Gives a connection string for a server that offers TLS, with more parameters."""
    with PrivatePostgres(settings={"fsync": "off"}) as server:
        migrate(Dsn.parse(server.url))
        for name in ("server.crt", "server.key", "authority.crt"):
            os.chown(shutil.copy(files / name, server.data), server.data.stat().st_uid, -1)
        with Database(server.url) as admin:
            admin.execute("create role holder login superuser; create role trusted login")
            admin.execute("alter system set ssl = on")
            admin.execute("alter system set ssl_ca_file = 'authority.crt'")
        (server.data / "pg_hba.conf").write_text(
            "hostssl all holder all cert\nhost all trusted all trust\n"
            "host all all all scram-sha-256\n"
        )
        server.restart()
        yield (
            lambda more: (
                f"host=db.invalid hostaddr=127.0.0.1 port={server.port} dbname=postgres "
                f"user=postgres password={urlsplit(server.url).password} {more.format(files)}"
            )
        )


@pytest.mark.parametrize(
    "parameters",
    [
        "",
        "sslmode=require",
        "sslmode=require sslrootcert={0}/absent.crt sslcert={0}/absent.crt",
        "sslmode=verify-full sslrootcert={0}/authority.crt",
        "sslmode=verify-ca sslrootcert={0}/authority.crt host=other.invalid sslsni=0",
        "sslmode=require ssl_min_protocol_version=TLSv1.3",
        WITH_CERTIFICATE,
        f"{WITH_CERTIFICATE} sslmode=require",
        "channel_binding=require",
        "require_auth=scram-sha-256",
    ],
)
def test_a_server_that_meets_the_demands_is_accepted(ask, secure, parameters):
    assert ask(secure(parameters), ENCRYPTED) is True


@pytest.mark.parametrize(
    "parameters",
    [
        "sslmode=verify-full sslrootcert={0}/authority.crt host=other.invalid",
        "sslmode=verify-full sslrootcert={0}/authority.crt host=''",
        "sslmode=verify-ca sslrootcert={0}/stranger.crt",
        "sslmode=require sslrootcert={0}/stranger.crt",
        "sslmode=verify-ca sslrootcert={0}/authority.crt sslcrl={0}/revoked/list.crl",
        "sslmode=verify-ca sslrootcert={0}/authority.crt sslcrldir={0}/revoked",
        "sslrootcert=system",
        "user=holder sslmode=require",
        f"{WITH_CERTIFICATE} sslmode=require sslcertmode=disable",
        "sslcertmode=require",
        "channel_binding=require user=trusted",
        "channel_binding=require sslmode=disable",
        "require_auth=scram-sha-256 user=trusted",
        "gssencmode=require",
    ],
)
def test_a_server_that_does_not_is_refused_for_good(ask, secure, parameters):
    with pytest.raises(DatabaseError) as raised:
        ask(secure(parameters))
    assert raised.value.code == "DATABASE_ERROR"


def test_a_demand_in_a_variable_counts_too(ask, secure, monkeypatch):
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(DatabaseError, match="channel binding"):
        ask(secure("user=trusted"))


def test_the_systems_authorities_are_trusted_and_the_name_is_checked(
    ask, secure, files, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(files / "authority.crt"))
    assert ask(secure("sslrootcert=system"), ENCRYPTED) is True
    with pytest.raises(DatabaseError, match=r"other\.invalid"):
        ask(secure("sslrootcert=system sslmode=require host=other.invalid"))


async def test_an_option_that_asyncpg_cannot_enforce_gives_a_warning(secure, caplog):
    async with Client(secure("channel_binding=require connect_timeout=61")) as client:
        assert await client.describe() == []
    assert "cannot enforce channel_binding=require" in caplog.text


async def test_a_worker_whose_heartbeat_cannot_connect_does_not_start(secure, files, tmp_path):
    os.chmod(key := shutil.copy(files / "client.key", tmp_path), 0o644)  # only libpq objects
    scheduler = Scheduler(
        secure(f"user=holder sslcert={{0}}/client.crt sslkey={key} sslmode=require")
    )
    with pytest.raises(DatabaseError, match="private key file"):
        await scheduler.start()
