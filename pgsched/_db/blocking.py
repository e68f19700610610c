"""A synchronous connection that reconnects, and on which every call has a deadline."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pgsched._db.connect import connect_sync
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage, translated
from pgsched._db.session import IN_UTC, begin, lasting_settings, standard_settings
from pgsched._db.statements import Query, Rows, Script, drive, sql

if TYPE_CHECKING:
    import psycopg

_Result = TypeVar("_Result")


class BlockingConnection:
    """Safe to share between threads, which take turns, and across a fork."""

    def __init__(
        self, dsn: Dsn, name: str, *, deadline: float = 10.0, idle: float | None = None
    ) -> None:
        """A call may take ``deadline`` seconds, and its transaction may be ``idle`` for so many."""
        self._dsn = dsn
        self._name = name
        self._deadline = deadline
        self._idle = idle or deadline
        self._raw: psycopg.Connection[Any] | None = None
        self.pooled = False  # behind a pooler, as far as is known
        self._is_set_up = False
        self._lock = threading.RLock()
        self._pid = os.getpid()

    def fetch(self, query: Query) -> Rows:
        """One statement, as its own transaction."""
        with self._session() as raw:
            if not self.pooled:
                return fetch_rows(raw, query)
            with self._transaction(raw):
                return fetch_rows(raw, query)

    def run(self, script: Script[_Result]) -> _Result:
        """A script, as one transaction."""
        with self._session() as raw, self._transaction(raw):
            return drive(script, lambda query: fetch_rows(raw, query))

    def close(self) -> None:
        raw, self._raw = self._raw, None
        if raw is not None and self._pid == os.getpid():
            raw.close()

    @contextmanager
    def _transaction(self, raw: "psycopg.Connection[Any]") -> Iterator[None]:
        settings = standard_settings(_version(raw), "local") if self.pooled else ""
        try:
            # If this process freezes before the commit, the server frees its locks in time too.
            raw.execute(begin(settings, self._deadline, idle=self._idle) + IN_UTC)
            yield
            raw.execute("commit")
        except Exception:
            with suppress(Exception):  # on a broken connection, the first error is the useful one
                raw.execute("rollback")
            raise
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _session(self) -> Iterator["psycopg.Connection[Any]"]:
        import psycopg

        if self._pid != os.getpid():  # the parent's connection and lock are the parent's
            self._raw, self._lock, self._pid = None, threading.RLock(), os.getpid()
        with self._lock:
            raw = self._connected()
            with socket.socket(fileno=socket.dup(raw.fileno())) as wire:
                cut_at = time.monotonic() + self._deadline
                timer = threading.Timer(self._deadline, _cut, (wire,))
                timer.daemon = True
                timer.start()
                try:
                    if not self._is_set_up:
                        self.pooled, self._is_set_up = _set_up(raw, self._deadline), True
                    yield raw
                except psycopg.Error as error:
                    # By the clock: after a freeze, the server's timeout may come before the cut.
                    failure = translated(error, self._dsn, timed_out=time.monotonic() >= cut_at)
                    if is_outage(failure) or not self._is_set_up:
                        self.close()
                    raise failure from None
                finally:
                    timer.cancel()

    def _connected(self) -> "psycopg.Connection[Any]":
        import psycopg
        from psycopg.types.string import TextLoader

        if self._raw is not None and not self._raw.closed:
            try:  # notice a server that has hung up since the last statement
                self._raw.pgconn.consume_input()
                self._raw.pgconn.consume_input()
            except psycopg.OperationalError:
                self.close()
        if self._raw is None or self._raw.closed:
            self._raw = connect_sync(self._dsn, name=self._name, timeout=min(self._deadline, 5))
            self._is_set_up = False
            self._raw.adapters.register_loader("jsonb", TextLoader)  # as asyncpg gives it
        return self._raw


def fetch_rows(raw: "psycopg.Connection[Any]", query: Query) -> Rows:
    from psycopg.rows import dict_row

    with raw.cursor(row_factory=dict_row) as cursor:
        cursor.execute(query.statement.pyformat.encode(), query.parameters)
        return cursor.fetchall() if cursor.description else []


def _set_up(raw: "psycopg.Connection[Any]", deadline: float) -> bool:
    """Give a new session the standard settings, unless it is behind a pooler. Says if it is."""
    raw.execute(begin(standard_settings(_version(raw), "local"), deadline))
    (session,) = fetch_rows(raw, sql("connection/inspect_session")())
    pooled: bool = session["pid"] != raw.info.backend_pid
    raw.execute("commit" if pooled else f"{lasting_settings(_version(raw), deadline)}; commit")
    return pooled


def _version(raw: "psycopg.Connection[Any]") -> int:
    return raw.info.server_version // 10_000


def _cut(wire: socket.socket) -> None:
    with suppress(OSError):
        wire.shutdown(socket.SHUT_RDWR)
