"""All the parameters of a connection, gathered by libpq's rules so that both drivers get the same.

The string comes first, then the service file, then the PG* variables. They are gathered again for
each connection, so a password that has been changed in its file is picked up.
"""

import os
import random
import re
import ssl
from functools import cache
from pathlib import Path

from pgsched._db.dsn import Dsn, checked, each_host
from pgsched._platform.portable import is_private, libpq_file
from pgsched._values.errors import ConfigurationError

Parameters = dict[str, str]

_SOCKET_FOLDERS = ("/run/postgresql", "/var/run/postgresql", "/tmp", "/private/tmp")
_DEFAULT_PORT = "5432"
_PASSWORD_FIELD = r"((?:\\.|[^\\:])*)"
_PASSWORD_LINE = re.compile(":".join([_PASSWORD_FIELD] * 5))


def hosts_to_try(dsn: Dsn, password: str = "") -> list[Parameters]:
    """The complete parameters for each host, in the order in which to try them."""
    given = dsn.parameters | ({"password": password} if password else {})
    variables = _from_variables()
    service = given.get("service") or variables.get("service")
    parameters = checked(variables | (_from_service(service) if service else {}) | given)
    if parameters.get("sslrootcert") == "system":
        # Anyone can get a certificate from a public authority, so the name must be checked too.
        parameters |= {"sslrootcert": _system_authorities(), "sslmode": "verify-full"}
    hosts = each_host(parameters)
    if len(hosts) > 1:
        hosts = [{"target_session_attrs": "read-write"} | host for host in hosts]
    if parameters.get("load_balance_hosts") == "random":
        random.shuffle(hosts)
    return [_with_password(_with_host(host)) for host in hosts]


def is_socket(host: Parameters) -> bool:
    return "hostaddr" not in host and host["host"].startswith("/")


def _from_variables() -> Parameters:
    values = ((name, os.environ.get(variable)) for name, variable in _variables().items())
    return {name: value for name, value in values if value}


@cache
def _variables() -> dict[str, str]:
    from psycopg.pq import Conninfo

    return {o.keyword.decode(): o.envvar.decode() for o in Conninfo.parse(b"") if o.envvar}


def _from_service(service: str) -> Parameters:
    files = [os.environ.get("PGSERVICEFILE") or libpq_file(".pg_service.conf", ".pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        files.append(os.path.join(folder, "pg_service.conf"))
    for file in files:
        lines = [line.strip() for line in _lines(file)]
        if f"[{service}]" not in lines:
            continue
        parameters: Parameters = {}
        for line in lines[lines.index(f"[{service}]") + 1 :]:
            if line.startswith("["):
                break
            name, equals, value = line.partition("=")
            if equals and not name.startswith("#"):
                parameters.setdefault(name.strip(), value.strip())
        return {name: value for name, value in parameters.items() if value}
    raise ConfigurationError(
        f'The service "{service}" is not defined in {" or ".join(files)}. '
        "Define it there, or name the right file in PGSERVICEFILE."
    )


def _system_authorities() -> str:
    """psycopg may bring its own OpenSSL, which does not know where this system keeps them."""
    file = ssl.get_default_verify_paths().cafile
    return file if file and "SSL_CERT_DIR" not in os.environ else "system"


def _with_host(host: Parameters) -> Parameters:
    """With no host, each driver would look for the server's socket in a different folder."""
    if "host" in host or "hostaddr" in host:
        return host
    socket = f".s.PGSQL.{host.get('port', _DEFAULT_PORT)}"
    found = (folder for folder in _SOCKET_FOLDERS if os.path.exists(f"{folder}/{socket}"))
    return host | {"host": next(found, "localhost")}


def _with_password(host: Parameters) -> Parameters:
    """Looks in the password file, as asyncpg would look there for hostaddr instead of host."""
    file = host.get("passfile") or libpq_file(".pgpass", "pgpass.conf")
    if "password" in host or not is_private(file):  # libpq ignores such a file too
        return host
    from psycopg.pq import Conninfo

    user = host.get("user") or next(
        (o.val or b"").decode() for o in Conninfo.get_defaults() if o.keyword == b"user"
    )
    names = {host.get("host") or host["hostaddr"], *(["localhost"] if is_socket(host) else [])}
    wanted = (names, {host.get("port", _DEFAULT_PORT)}, {host.get("dbname", user)}, {user})
    for line in _lines(file):
        if found := _PASSWORD_LINE.match(line):
            *fields, password = (re.sub(r"\\(.)", r"\1", field) for field in found.groups())
            if all(f == "*" or f in choices for f, choices in zip(fields, wanted, strict=True)):
                return host | {"password": password}
    return host


def _lines(file: str) -> list[str]:
    try:
        return Path(file).read_text("utf-8", errors="replace").split("\n")
    except OSError:
        return []
