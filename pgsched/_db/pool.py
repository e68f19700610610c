"""Asynchronous connections, on which every statement has a deadline on this side."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pgsched._db.connect import connect_async
from pgsched._db.dsn import Dsn
from pgsched._db.encoding import fitted
from pgsched._db.failures import is_outage, translated
from pgsched._db.session import IN_UTC, begin, lasting_settings, standard_settings, tell_deadline
from pgsched._db.statements import Query, Rows, Script, drive_async, sql

if TYPE_CHECKING:
    import asyncpg

DEADLINE = 10.0
_IDLE_FOR = 30.0
_EARLY = 0.02  # a timer may fire one tick of the clock early, and Windows's tick is 16 ms
_Result = TypeVar("_Result")

# Index probes are forced because the statistics of the live tables are always out of date.
_FOR_WORKER = """;
set local lock_timeout = '2s'; set local work_mem = '32MB';
set local enable_seqscan = off; set local enable_bitmapscan = off;
set local plan_cache_mode = {plans}
"""
# A client's filters are optional, so each call needs a plan of its own.
_FOR_CLIENT = f"{IN_UTC}; set local plan_cache_mode = force_custom_plan"
# Seconds for which a transaction may wait between two statements. After that the server ends it,
# which frees the locks of a process that froze.
_WORKER_IDLE, CLIENT_IDLE = 15, 60


class Connection:
    def __init__(self, raw: "asyncpg.Connection[Any]", dsn: Dsn) -> None:
        self.raw = raw
        self.pooled = False  # behind a pooler, where statements cannot stay prepared
        self.idle_since = 0.0
        self._dsn = dsn
        self._told_deadline = DEADLINE  # what the server knows from the start of the transaction
        self.encoding: str = raw.get_settings().server_encoding
        self._version = raw.get_server_version().major
        self._prepared: dict[str, asyncpg.prepared_stmt.PreparedStatement[Any]] | None = None

    @staticmethod
    async def open(dsn: Dsn, name: str) -> "Connection":
        connection = Connection(await connect_async(dsn, name=name, statement_cache_size=0), dsn)
        version = connection._version
        try:
            await connection.execute(begin(standard_settings(version, "local"), DEADLINE))
            (session,) = await connection.fetch(sql("connection/inspect_session")())
            connection.pooled = session["pid"] != connection.raw.get_server_pid()
            lasting = "" if connection.pooled else lasting_settings(version, DEADLINE)
            await connection.execute(f"{lasting}; commit")
        except BaseException:
            connection.raw.terminate()
            raise
        connection._prepared = None if connection.pooled else {}
        return connection

    async def begin(
        self, deadline: float = DEADLINE, *, idle: float = _WORKER_IDLE, extra: str = ""
    ) -> None:
        """Open a transaction. Behind a pooler, each one needs the standard settings again."""
        settings = standard_settings(self._version, "local") if self.pooled else ""
        await self.execute(begin(settings, deadline, idle=idle) + extra)
        self._told_deadline = deadline

    async def fetch(self, query: Query, deadline: float = DEADLINE) -> Rows:
        """The statement stays prepared for the next time, where that is possible."""
        if self._prepared is None:
            return await self.fetch_once(query, deadline)
        await self._allow(deadline)
        query = fitted(query, self.encoding)
        return await self.within(deadline, self._fetch_prepared(query, self._prepared))

    async def fetch_once(self, query: Query, deadline: float = DEADLINE) -> Rows:
        await self._allow(deadline)
        query = fitted(query, self.encoding)
        return await self.within(deadline, self.raw.fetch(query.statement.numbered, *query.values))

    async def _fetch_prepared(self, query: Query, kept: dict[str, Any]) -> Rows:
        # Put back only on success, so that one that a migration has outdated is prepared anew.
        text = query.statement.numbered
        prepared = kept.pop(text, None) or await self.raw.prepare(text)
        rows: Rows = await prepared.fetch(*query.values)
        kept[text] = prepared
        return rows

    async def _allow(self, deadline: float) -> None:
        """A longer deadline is told anew for each statement, as a savepoint may have undone it."""
        if deadline > self._told_deadline and self.raw.is_in_transaction():
            await self.execute(tell_deadline(deadline, "local"))

    async def execute(self, text: str) -> None:
        await self.within(DEADLINE, self.raw.execute(text))

    async def run(self, script: Script[_Result], deadline: float = DEADLINE) -> _Result:
        return await drive_async(script, lambda query: self.fetch(query, deadline))

    async def within(self, deadline: float, work: Awaitable[_Result]) -> _Result:
        # Cancelling would hang on a frozen connection, as it waits for the server. Closing cannot.
        loop = asyncio.get_running_loop()
        timer = loop.call_later(deadline, self.raw.terminate)
        try:
            return await work
        except Exception as error:
            failure = translated(error, self._dsn, timed_out=loop.time() >= timer.when() - _EARLY)
            if is_outage(failure):
                self.raw.terminate()
            raise failure from None
        except BaseException:
            self.raw.terminate()
            raise
        finally:
            timer.cancel()


class Pool:
    """Opens connections as they are needed, and closes those that stay idle."""

    def __init__(self, dsn: Dsn, size: int, name: str) -> None:
        self.dsn = dsn
        self.encoding = "UTF8"  # the database's, known once a connection has been opened
        self._name = name
        self._free = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._closed = False

    async def fetch(self, query: Query, deadline: float = DEADLINE) -> Rows:
        """One statement, as its own transaction."""
        async with self.connection() as connection:
            if not connection.pooled and deadline <= DEADLINE:
                return await connection.fetch(query, deadline)
            # A pooler could give the two halves of an unnamed statement to different servers,
            # and a longer deadline than the session's must end with the statement.
            await connection.begin(deadline)
            rows = await connection.fetch(query, deadline)
            await connection.execute("commit")
            return rows

    async def run(self, script: Script[_Result], deadline: float = DEADLINE) -> _Result:
        """A client's script, as one transaction."""
        async with self.connection() as connection:
            await connection.begin(deadline, idle=CLIENT_IDLE, extra=_FOR_CLIENT)
            # A migration that adds a column makes a kept statement fail once. A worker's loops try
            # again, but a client's caller would see the error.
            result = await drive_async(script, partial(connection.fetch_once, deadline=deadline))
            await connection.execute("commit")
            return result

    @asynccontextmanager
    async def transaction(
        self, *, idle: int = _WORKER_IDLE, hot: bool = False
    ) -> AsyncIterator[Connection]:
        """For the worker's statements. ``hot`` ones are planned once, whatever their parameters."""
        plans = "force_generic_plan" if hot else "force_custom_plan"
        async with self.connection() as connection:
            await connection.begin(idle=idle, extra=_FOR_WORKER.format(plans=plans))
            yield connection
            await connection.execute("commit")

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._free:
            connection = await self._take()
            try:
                yield connection
            except Exception as error:
                if is_outage(error):
                    self._close_idle()  # they probably share its fate
                elif not connection.raw.is_closed() and connection.raw.is_in_transaction():
                    await connection.execute("rollback")
                raise
            finally:
                self._give_back(connection)

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    async def _take(self) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            if not connection.raw.is_closed():
                return connection
        connection = await Connection.open(self.dsn, self._name)
        self.encoding = connection.encoding
        return connection

    def _give_back(self, connection: Connection) -> None:
        if self._closed or connection.raw.is_closed() or connection.raw.is_in_transaction():
            connection.raw.terminate()
            return
        connection.idle_since = asyncio.get_running_loop().time()
        self._idle.append(connection)
        if connection.idle_since - self._idle[0].idle_since > _IDLE_FOR:
            self._idle.pop(0).raw.terminate()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().raw.terminate()
