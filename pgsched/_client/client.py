"""The two clients: how each connects. Their calls are in ``calls``."""

import asyncio
import os
from functools import cached_property
from typing import Any, Self, TypeVar
from weakref import WeakSet

from pgsched._client.calls import Calls
from pgsched._client.sync_calls import SyncCalls
from pgsched._db import session_names
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.joined import run_on, run_on_sync
from pgsched._db.passwords import PasswordFunction, read_function
from pgsched._db.pool import Pool
from pgsched._db.statements import Script

_DEADLINE = 300.0
_Result = TypeVar("_Result")
_without_url: "WeakSet[Client | SyncClient]" = WeakSet()


def follow_environment() -> None:
    """Have the clients that were given no URL read the environment again. It is for tests."""
    for client in list(_without_url):
        client._disconnect()


class Client(Calls):
    """Operates jobs from any program, with none of the job code. It connects when first used.

    ``url`` defaults to PGSCHED_DATABASE_URL, then DATABASE_URL. Each write takes ``on=``, an open
    transaction of the caller's with which it commits. ``password`` is a function that gives the
    password for each new connection.
    """

    def __init__(self, url: str | None = None, *, password: PasswordFunction | None = None) -> None:
        super().__init__()
        self._url, self._password = url, read_function(password)
        if url is None:
            _without_url.add(self)
        self._pools: dict[tuple[int, asyncio.AbstractEventLoop], Pool] = {}

    async def close(self) -> None:
        """Close the connections that this event loop has opened."""
        if pool := self._pools.pop((os.getpid(), asyncio.get_running_loop()), None):
            pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _disconnect(self) -> None:
        pools, self._pools = self._pools, {}
        for (_, loop), pool in pools.items():
            if not loop.is_closed():
                loop.call_soon_threadsafe(pool.close)

    async def _run(self, script: Script[_Result], on: Any = None) -> _Result:
        if on is not None:
            return await run_on(on, script)
        owner = os.getpid(), asyncio.get_running_loop()  # a connection belongs to both
        if owner not in self._pools:
            self._pools = {key: pool for key, pool in self._pools.items() if not key[1].is_closed()}
            self._pools[owner] = Pool(
                Dsn.resolve(self._url, self._password), 5, session_names.CLIENT
            )
        return await self._pools[owner].run(script, _DEADLINE)


class SyncClient(SyncCalls):
    """``Client`` for code that is not asynchronous. Threads may share one."""

    def __init__(self, url: str | None = None, *, password: PasswordFunction | None = None) -> None:
        super().__init__()
        self._url, self._password = url, read_function(password)
        if url is None:
            _without_url.add(self)

    def close(self) -> None:
        """Close the connection, if it was opened."""
        if "_connection" in vars(self):
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _disconnect(self) -> None:
        self.close()
        vars(self).pop("_connection", None)

    @cached_property
    def _connection(self) -> BlockingConnection:
        return BlockingConnection(
            Dsn.resolve(self._url, self._password), session_names.CLIENT, deadline=_DEADLINE
        )

    def _run(self, script: Script[_Result], on: Any = None) -> _Result:
        return self._connection.run(script) if on is None else run_on_sync(on, script)
