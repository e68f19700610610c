"""Asynchronous connections, on which every statement has a deadline on this side."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from pgsched._db.connect import connect_async
from pgsched._db.dsn import Dsn
from pgsched._db.failures import is_outage, translated
from pgsched._db.statements import Query, Rows, Script, drive_async, sql

if TYPE_CHECKING:
    import asyncpg

DEADLINE = 10.0
_IDLE_FOR = 30.0
_Result = TypeVar("_Result")

# The settings last for the transaction alone, so a pooler may share the server's connection.
# The idle timeout frees the locks of a worker that froze between two statements. Index probes are
# forced for the reason given with the hot functions: the live tables' statistics are always stale.
_BEGIN = """
begin isolation level read committed;
set local lock_timeout = '2s'; set local idle_in_transaction_session_timeout = '{idle}s';
set local statement_timeout = '1h'; set local jit = off; set local work_mem = '32MB';
set local enable_seqscan = off; set local enable_bitmapscan = off;
set local plan_cache_mode = {plans}
"""
_BEGIN_FOR_ONE = """
begin isolation level read committed; set local idle_in_transaction_session_timeout = '15s'
"""
# Its filters are optional, so each call needs a plan of its own.
_BEGIN_FOR_CLIENT = """
begin isolation level read committed; set local jit = off;
set local idle_in_transaction_session_timeout = '1min';
set local plan_cache_mode = force_custom_plan
"""


class Connection:
    def __init__(self, raw: "asyncpg.Connection[Any]", dsn: Dsn) -> None:
        self.raw = raw
        self.pooled = False  # behind a pooler, where statements cannot stay prepared
        self.read_committed = True
        self.idle_since = 0.0
        self._dsn = dsn
        self._prepared: dict[str, asyncpg.prepared_stmt.PreparedStatement[Any]] | None = None

    @staticmethod
    async def open(dsn: Dsn, name: str) -> "Connection":
        connection = Connection(await connect_async(dsn, name=name, statement_cache_size=0), dsn)
        try:
            await connection.execute("begin")
            (session,) = await connection.fetch(sql("connection/inspect_session")())
            await connection.execute("commit")
            connection.pooled = session["pid"] != connection.raw.get_server_pid()
            connection.read_committed = session["isolation"] == "read committed"
        except BaseException:
            connection.raw.terminate()
            raise
        connection._prepared = None if connection.pooled else {}
        return connection

    async def fetch(self, query: Query, deadline: float = DEADLINE) -> Rows:
        return await self.within(deadline, self._fetch(query.statement.numbered, query.values))

    async def _fetch(self, text: str, values: list[Any]) -> Rows:
        if self._prepared is None:
            return await self.raw.fetch(text, *values)
        # Put back only on success, so that one that a migration has outdated is prepared anew.
        prepared = self._prepared.pop(text, None) or await self.raw.prepare(text)
        rows = await prepared.fetch(*values)
        self._prepared[text] = prepared
        return rows

    async def execute(self, text: str, deadline: float = DEADLINE) -> None:
        await self.within(deadline, self.raw.execute(text))

    async def run(self, script: Script[_Result], deadline: float = DEADLINE) -> _Result:
        return await drive_async(script, lambda query: self.fetch(query, deadline))

    async def within(self, deadline: float, work: Awaitable[_Result]) -> _Result:
        # Cancelling would hang on a frozen connection, as it waits for the server. Closing cannot.
        loop = asyncio.get_running_loop()
        timer = loop.call_later(deadline, self.raw.terminate)
        try:
            return await work
        except Exception as error:
            failure = translated(error, self._dsn, timed_out=loop.time() >= timer.when() - 0.01)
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
        self._name = name
        self._free = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._closed = False

    async def fetch(self, query: Query, deadline: float = DEADLINE) -> Rows:
        """One statement, as its own transaction."""
        async with self.connection() as connection:
            if connection.read_committed and not connection.pooled:
                return await connection.fetch(query, deadline)
            # A pooler could give the two halves of an unnamed statement to different servers.
            await connection.execute(_BEGIN_FOR_ONE)
            rows = await connection.fetch(query, deadline)
            await connection.execute("commit")
            return rows

    async def run(self, script: Script[_Result], deadline: float = DEADLINE) -> _Result:
        """A client's script, as one transaction."""
        async with self.connection() as connection:
            await connection.execute(_BEGIN_FOR_CLIENT)
            result = await connection.run(script, deadline)
            await connection.execute("commit")
            return result

    @asynccontextmanager
    async def transaction(self, *, idle: int = 15, hot: bool = False) -> AsyncIterator[Connection]:
        """For the worker's statements. ``hot`` ones are planned once, whatever their parameters."""
        plans = "force_generic_plan" if hot else "force_custom_plan"
        async with self.connection() as connection:
            await connection.execute(_BEGIN.format(idle=idle, plans=plans))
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
        return await Connection.open(self.dsn, self._name)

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
