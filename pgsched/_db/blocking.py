"""A synchronous connection that reconnects, and on which every statement has a deadline."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pgsched._db.connect import connect_sync
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage, translated
from pgsched._db.statements import Query, Rows, Script, drive

if TYPE_CHECKING:
    import psycopg

_Result = TypeVar("_Result")


class BlockingConnection:
    """Safe to share between threads, which take turns, and across a fork."""

    def __init__(self, dsn: Dsn, name: str, *, deadline: float = 10.0) -> None:
        self._dsn = dsn
        self._name = name
        self._deadline = deadline
        self._raw: psycopg.Connection[Any] | None = None
        self._lock = threading.RLock()
        self._pid = os.getpid()

    def fetch(self, query: Query) -> Rows:
        """One statement. On its own, it is a transaction."""
        from psycopg.rows import dict_row

        with self._session() as raw, raw.cursor(row_factory=dict_row) as cursor:
            cursor.execute(query.statement.pyformat.encode(), query.parameters)
            return cursor.fetchall() if cursor.description else []

    def run(self, script: Script[_Result]) -> _Result:
        """A script, as one transaction."""
        with self._session() as raw, raw.transaction():
            raw.execute("set local jit = off")  # compiling takes longer than these statements do
            return drive(script, self.fetch)

    def close(self) -> None:
        raw, self._raw = self._raw, None
        if raw is not None and self._pid == os.getpid():
            raw.close()

    @contextmanager
    def _session(self) -> Iterator["psycopg.Connection[Any]"]:
        import psycopg

        if self._pid != os.getpid():  # the parent's connection and lock are the parent's
            self._raw, self._lock, self._pid = None, threading.RLock(), os.getpid()
        with self._lock:
            raw = self._connected()
            with socket.socket(fileno=os.dup(raw.fileno())) as wire:
                timed_out = threading.Event()
                timer = threading.Timer(self._deadline, _cut, (wire, timed_out))
                timer.daemon = True
                timer.start()
                try:
                    yield raw
                except psycopg.Error as error:
                    failure = translated(error, self._dsn, timed_out=timed_out.is_set())
                    if is_outage(failure):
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
            self._raw.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            self._raw.adapters.register_loader("jsonb", TextLoader)  # as asyncpg gives it
        return self._raw


def _cut(wire: socket.socket, timed_out: threading.Event) -> None:
    timed_out.set()
    with suppress(OSError):
        wire.shutdown(socket.SHUT_RDWR)
