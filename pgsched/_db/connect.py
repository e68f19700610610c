"""Opening a connection with either driver, by the same rules.

Hosts are tried one by one here, because asyncpg would let a silent one use up the whole timeout.
"""

import math
import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from pgsched._db.dsn import Dsn, address
from pgsched._db.failures import UNREACHABLE
from pgsched._values.errors import DatabaseError
from pgsched._values.text import storable

if TYPE_CHECKING:
    import asyncpg
    import psycopg

# What asyncpg reads as libpq does. It would send any other parameter to the server as a setting,
# which is right for "options" alone.
_ASYNCPG_READS = frozenset(
    {
        "dbname",
        "gsslib",
        "krbsrvname",
        "options",
        "passfile",
        "password",
        "service",
        "ssl_max_protocol_version",
        "ssl_min_protocol_version",
        "sslcert",
        "sslcrl",
        "sslkey",
        "sslmode",
        "sslnegotiation",
        "sslpassword",
        "sslrootcert",
        "target_session_attrs",
        "user",
    }
)
# Told by their words: libpq gives no SQLSTATE while connecting, and PgBouncer gives one for all.
_LASTING = re.compile(
    r"authentication failed|no password supplied|does not exist|no such (database|user)|pg_hba"
    r"|permission denied for|not permitted to log in|certificate|SSL was required|rejected SSL"
    r"|unsupported startup parameter|unrecognized configuration|invalid .*value|service .*not found"
    r"|channel binding",
    re.IGNORECASE,
)
_LASTING_STATES = ("22", "28", "3D", "42")
_LIBPQ_OPENING = re.compile(r"^.*?connection to server .*? failed: +(FATAL: +)?")


async def connect_async(
    dsn: Dsn, *, name: str, timeout: float = 5, **asyncpg_options: Any
) -> "asyncpg.Connection[Any]":
    """``timeout`` is for each host. A ``connect_timeout`` in the string replaces it."""
    import asyncpg

    failures = _Failures(dsn)
    for host in _attempts(dsn):
        passed = {key: value for key, value in host.items() if key in _ASYNCPG_READS}
        options: dict[str, Any] = {
            "host": host.get("hostaddr") or host.get("host"),
            "port": host.get("port"),
            "timeout": _seconds(host, timeout),
            "server_settings": {"application_name": name},
        }
        if host.get("sslrootcert") == "system":
            options["ssl"] = True
        try:
            connection: asyncpg.Connection[Any] = await asyncpg.connect(
                f"postgresql://?{urlencode(passed)}", **(options | asyncpg_options)
            )
            return connection
        except FileNotFoundError as error:
            # For a socket, the server is down. Over TCP, the only files are those of TLS.
            on_socket = (options["host"] or "/").startswith("/")
            missing = OSError("a certificate or key file does not exist")
            if failures.is_final(host, error if on_socket else missing, lasting=not on_socket):
                break
        except Exception as error:  # asyncpg's failures here have no base class in common
            misconfigured = isinstance(error, ValueError | asyncpg.InternalClientError)
            standby = isinstance(error, asyncpg.TargetServerAttributeNotMatched)
            if failures.is_final(host, error, lasting=misconfigured and not standby):
                break
    raise failures.error()


def connect_sync(dsn: Dsn, *, name: str, timeout: float = 5) -> "psycopg.Connection[Any]":
    """In autocommit, preparing nothing. libpq's timeouts are whole seconds, two at least."""
    import psycopg
    from psycopg.conninfo import make_conninfo

    failures = _Failures(dsn)
    for host in _attempts(dsn):
        ours = {
            "application_name": name,
            "client_encoding": "UTF8",
            "connect_timeout": str(max(2, math.ceil(_seconds(host, timeout)))),
        }
        try:
            return psycopg.connect(
                make_conninfo(**(host | ours)), autocommit=True, prepare_threshold=None
            )
        except (psycopg.Error, UnicodeError) as error:
            lasting = not isinstance(error, psycopg.OperationalError)
            if failures.is_final(host, error, lasting=lasting):
                break
    raise failures.error()


def _attempts(dsn: Dsn) -> list[dict[str, str]]:
    hosts = dsn.each_host()
    if len(hosts) > 1:
        return [{"target_session_attrs": "read-write"} | host for host in hosts]
    return hosts


def _seconds(host: dict[str, str], default: float) -> float:
    return max(int(host.get("connect_timeout", 0)), 0) or default


class _Failures:
    """What went wrong with each host. It keeps no driver's error: those hold the password."""

    def __init__(self, dsn: Dsn) -> None:
        self._dsn = dsn
        self._reasons: list[tuple[str, str]] = []
        self._lasting = False

    def is_final(self, host: dict[str, str], error: Exception, *, lasting: bool) -> bool:
        """Note a failure, and say whether it is one that neither time nor another host mends."""
        state = getattr(error, "sqlstate", None) or ""
        self._lasting = (
            lasting or state.startswith(_LASTING_STATES) or bool(_LASTING.search(str(error)))
        )
        self._reasons.append((address(host), _reason(error)))
        return self._lasting

    def error(self) -> DatabaseError:
        if self._lasting:
            return DatabaseError(
                f"Cannot connect to the database at {self._dsn}: {self._reasons[-1][1]}. "
                "Check the connection string."
            )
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
        return os.strerror(error.errno)
    if "target attribute requirement" in text:
        return "the server does not suit target_session_attrs (a standby, perhaps)"
    return storable(text, 300).rstrip(".") or type(error).__name__
