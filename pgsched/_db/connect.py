"""Opening a connection with either driver, by the same rules.

Hosts are tried one by one here, because asyncpg would let a silent one use up the whole timeout.
"""

import asyncio
import math
import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from pgsched._db import passwords
from pgsched._db.dsn import Dsn, address
from pgsched._db.failures import UNREACHABLE
from pgsched._db.logins import note_accepted, note_refused
from pgsched._db.parameters import Parameters, hosts_to_try, is_socket
from pgsched._db.security import (
    log_security_warnings,
    only_libpq_enforces,
    requires_tls,
    tls_context,
)
from pgsched._platform.portable import system_message
from pgsched._values.errors import DatabaseError
from pgsched._values.text import storable

if TYPE_CHECKING:
    import asyncpg
    import psycopg

# What asyncpg reads as libpq does. It would send any other parameter to the server as a setting,
# which is right for "options" alone.
_ASYNCPG_READS = frozenset(
    {"dbname", "user", "password", "options", "target_session_attrs", "gsslib", "krbsrvname"}
    | {"sslmode", "sslnegotiation", "sslcert", "sslkey", "sslpassword"}
    | {"ssl_min_protocol_version", "ssl_max_protocol_version"}
)
_SINCE_ASYNCPG_0_30 = {"gsslib", "krbsrvname", "sslnegotiation"}
_LIBPQ_SHORTEST_TIMEOUT = 2
# A password may change between the call of its function and the login.
_MOST_PASSWORDS = 3
# Failures that trying again does not mend. They are known by their words, because libpq gives no
# SQLSTATE while connecting, and PgBouncer gives the same one for all.
_LASTING = re.compile(
    r"authentication failed|no password supplied|does not exist|no such (database|user)|pg_hba"
    r"|permission denied for|not permitted to log in|certificate|SSL was required|rejected SSL"
    r"|unsupported startup parameter|unrecognized configuration|invalid .*value|service .*not found"
    r"|channel.binding|private key|requirepeer|GSSAPI|gssencmode|authentication method"
    r"|host name must be|KEY_VALUES_MISMATCH|PEM lib",
    re.IGNORECASE,
)
_LASTING_STATES = ("22", "28", "3D", "42")
_LIBPQ_OPENING = re.compile(r"^.*?connection to server .*? failed: +(FATAL: +)?")


async def connect_async(
    dsn: Dsn, *, name: str, timeout: float = 5, **asyncpg_options: Any
) -> "asyncpg.Connection[Any]":
    """``timeout`` is for each host. A ``connect_timeout`` in the string replaces it."""
    failures = _Failures(dsn)
    while failures.allow_a_try():
        password = await passwords.ask(dsn.password, failures.password) if dsn.password else ""
        if failures.begin_try(password):
            hosts = hosts_to_try(dsn, password)
            if connection := await _try_async(dsn, hosts, failures, name, timeout, asyncpg_options):
                return connection
    raise failures.error()


def connect_sync(dsn: Dsn, *, name: str, timeout: float = 5) -> "psycopg.Connection[Any]":
    """The connection is in autocommit, and prepares nothing."""
    failures = _Failures(dsn)
    while failures.allow_a_try():
        password = passwords.ask_sync(dsn.password, failures.password) if dsn.password else ""
        if failures.begin_try(password):
            hosts = hosts_to_try(dsn, password)
            if connection := _try_sync(dsn, hosts, failures, name, timeout):
                return connection
    raise failures.error()


async def _try_async(
    dsn: Dsn,
    hosts: list[Parameters],
    failures: "_Failures",
    name: str,
    timeout: float,
    asyncpg_options: dict[str, Any],
) -> "asyncpg.Connection[Any] | None":
    import asyncpg

    for host in hosts:
        try:
            if only_libpq_enforces(host):
                # Not psycopg's own asyncio, which refuses the event loop that Windows starts with.
                await asyncio.to_thread(_check_with_libpq, host, name, timeout)
                log_security_warnings(dsn)
            connection: asyncpg.Connection[Any] = await asyncpg.connect(
                **(_for_asyncpg(host, name, timeout) | asyncpg_options)
            )
        except FileNotFoundError as error:
            # For a socket, the server is down. Over TCP, the only files are those of TLS.
            on_socket = is_socket(host)
            missing = OSError("a certificate or key file does not exist")
            if failures.is_final(host, error if on_socket else missing, lasting=not on_socket):
                break
        except Exception as error:  # asyncpg's failures here have no base class in common
            misconfigured = isinstance(error, ValueError | asyncpg.InternalClientError)
            standby = isinstance(error, asyncpg.TargetServerAttributeNotMatched)
            if failures.is_final(host, error, lasting=misconfigured and not standby):
                break
        else:
            note_accepted(dsn)
            return connection
    return None


def _try_sync(
    dsn: Dsn, hosts: list[Parameters], failures: "_Failures", name: str, timeout: float
) -> "psycopg.Connection[Any] | None":
    import psycopg

    for host in hosts:
        try:
            connection = psycopg.connect(
                _for_libpq(host, name, timeout), autocommit=True, prepare_threshold=None
            )
        except (psycopg.Error, UnicodeError) as error:
            lasting = not isinstance(error, psycopg.OperationalError)
            if failures.is_final(host, error, lasting=lasting):
                break
        else:
            note_accepted(dsn)
            return connection
    return None


def _check_with_libpq(host: Parameters, name: str, timeout: float) -> None:
    """So that a server which libpq refuses is refused for both drivers."""
    import psycopg

    try:
        psycopg.connect(_for_libpq(host, name, timeout)).close()
    except psycopg.ProgrammingError as error:
        raise ValueError(str(error)) from None


def _for_libpq(host: Parameters, name: str, timeout: float) -> str:
    from psycopg.conninfo import make_conninfo

    seconds = max(_LIBPQ_SHORTEST_TIMEOUT, math.ceil(_seconds(host, timeout)))
    ours = {"application_name": name, "client_encoding": "UTF8", "connect_timeout": str(seconds)}
    return make_conninfo(**(host | ours))


def _for_asyncpg(host: Parameters, name: str, timeout: float) -> dict[str, Any]:
    import asyncpg

    passed = {key: value for key, value in host.items() if key in _ASYNCPG_READS}
    if asyncpg.__version__.startswith("0.29.") and (newer := _SINCE_ASYNCPG_0_30 & passed.keys()):
        raise ValueError(f"{min(newer)} needs a newer driver: pip install 'asyncpg>=0.30'")
    if not os.path.exists(passed.get("sslcert", "")):  # libpq goes on without a certificate
        passed.pop("sslcert", None)
    options: dict[str, Any] = {
        "dsn": f"postgresql://?{urlencode(passed)}",
        "host": host.get("hostaddr") or host["host"],
        "port": host.get("port"),
        "timeout": _seconds(host, timeout),
        "server_settings": {"application_name": name},
    }
    if is_socket(host):
        options["ssl"] = False
    elif requires_tls(host):
        options["ssl"] = tls_context(host)
    return options


def _seconds(host: Parameters, default: float) -> float:
    return max(int(host.get("connect_timeout", 0)), 0) or default


class _Failures:
    """What went wrong with each host. It keeps no driver's error: those hold the password."""

    def __init__(self, dsn: Dsn) -> None:
        self._dsn = dsn
        self._reasons: list[tuple[str, str]] = []
        self._lasting = False
        self._tries_left = _MOST_PASSWORDS if dsn.password else 1
        self.password: str | None = None  # of the last try

    def allow_a_try(self) -> bool:
        """The hosts are tried again only after a refusal, which a newer password may mend."""
        return self._tries_left > 0 and (self.password is None or self._lasting)

    def begin_try(self, password: str) -> bool:
        """Says whether it is worth making: the password that was refused is not."""
        is_new, self.password = password != self.password, password
        self._tries_left = self._tries_left - 1 if is_new else 0
        if is_new:
            self._reasons.clear()
        return is_new

    def is_final(self, host: Parameters, error: Exception, *, lasting: bool) -> bool:
        """Note a failure, and say whether it is useless to wait or to try another host."""
        state = getattr(error, "sqlstate", None) or ""
        self._lasting = (
            lasting or state.startswith(_LASTING_STATES) or bool(_LASTING.search(str(error)))
        )
        self._reasons.append((address(host), _reason(error)))
        return self._lasting

    def error(self) -> DatabaseError:
        if self._lasting:
            refusal = f"Cannot connect to the database at {self._dsn}: {self._reasons[-1][1]}."
            note_refused(self._dsn, refusal)
            also = " and the password function" if self._dsn.password else ""
            return DatabaseError(f"{refusal} Check the connection string{also}.")
        several = len(self._reasons) > 1
        reasons = "; ".join(f"{why} at {where}" if several else why for where, why in self._reasons)
        return DatabaseError(
            f"Cannot reach the database at {self._dsn}: {reasons}. "
            "Check that PostgreSQL is running there.",
            code=UNREACHABLE,
        )


def _reason(error: Exception) -> str:
    text = _LIBPQ_OPENING.sub("", str(error).partition("\n")[0])
    if isinstance(error, TimeoutError) or "timeout expired" in text:
        return "no answer in time"
    if isinstance(error, ConnectionError | FileNotFoundError) and error.errno:
        return system_message(error)
    if "target attribute requirement" in text:
        return "the server does not suit target_session_attrs (a standby, perhaps)"
    return storable(text, 300).rstrip(".") or type(error).__name__
