"""The two clients: how each connects. Their calls are in ``calls``."""

import asyncio
import os
from functools import cached_property
from typing import Any, Self, TypeVar

from pgsched._client.calls import Calls
from pgsched._client.sync_calls import SyncCalls
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.joined import run_on, run_on_sync
from pgsched._db.pool import Pool
from pgsched._db.statements import Script

_DEADLINE = 300.0
_Result = TypeVar("_Result")


class Client(Calls):
    """Operates jobs from any program, with none of the job code. It connects when first used.

    ``url`` defaults to PGSCHED_DATABASE_URL, then DATABASE_URL. Each write takes ``on=``, an open
    transaction of the caller's with which it commits.
    """

    def __init__(self, url: str | None = None) -> None:
        super().__init__()
        self._url = url
        self._pools: dict[tuple[int, asyncio.AbstractEventLoop], Pool] = {}

    async def close(self) -> None:
        """Close the connections that this event loop has opened."""
        if pool := self._pools.pop((os.getpid(), asyncio.get_running_loop()), None):
            pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, script: Script[_Result], on: Any = None) -> _Result:
        if on is not None:
            return await run_on(on, script)
        owner = os.getpid(), asyncio.get_running_loop()  # a connection belongs to both
        if owner not in self._pools:
            self._pools = {key: pool for key, pool in self._pools.items() if not key[1].is_closed()}
            self._pools[owner] = Pool(Dsn.resolve(self._url), 5, "pgsched client")
        return await self._pools[owner].run(script, _DEADLINE)


class SyncClient(SyncCalls):
    """``Client`` for code that is not asynchronous. Threads may share one."""

    def __init__(self, url: str | None = None) -> None:
        super().__init__()
        self._url = url

    def close(self) -> None:
        """Close the connection, if it was opened."""
        if "_connection" in vars(self):
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _connection(self) -> BlockingConnection:
        return BlockingConnection(Dsn.resolve(self._url), "pgsched client", deadline=_DEADLINE)

    def _run(self, script: Script[_Result], on: Any = None) -> _Result:
        return self._connection.run(script) if on is None else run_on_sync(on, script)
