"""The two clients. Each call is written once, in ``operations``; these only carry it out."""

import asyncio
import inspect
import os
from collections.abc import Callable, Coroutine
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from pgsched._client import operations, readings
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.joined import run_on, run_on_sync
from pgsched._db.pool import Pool
from pgsched._db.statements import Script

_DEADLINE = 300.0
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _awaited(
    operation: Callable[_Arguments, Script[_Result]],
) -> Callable[Concatenate["Client", _Arguments], Coroutine[Any, Any, _Result]]:
    async def call(self: "Client", /, *args: _Arguments.args, **kw: _Arguments.kwargs) -> _Result:
        return await self._run(operation(*args, **kw), kw.get("on"))

    return _like(operation, call)


def _blocking(
    operation: Callable[_Arguments, Script[_Result]],
) -> Callable[Concatenate["SyncClient", _Arguments], _Result]:
    def call(self: "SyncClient", /, *args: _Arguments.args, **kw: _Arguments.kwargs) -> _Result:
        return self._run(operation(*args, **kw), kw.get("on"))

    return _like(operation, call)


def _like(operation: Callable[..., Any], method: _Result) -> _Result:
    """Gives the method the operation's name, documentation and arguments."""
    given = inspect.signature(operation)
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    wrapper: Any = wraps(operation)(method)  # type: ignore[arg-type]
    wrapper.__signature__ = inspect.Signature([receiver, *given.parameters.values()])
    return method


class Client:
    """Operates jobs from any program, with none of the job code. It connects when first used.

    ``url`` defaults to PGSCHED_DATABASE_URL, then DATABASE_URL. Each write takes ``on=``, an open
    transaction of the caller's with which it commits.
    """

    schedule = _awaited(operations.schedule)
    schedule_many = _awaited(operations.schedule_many)
    unschedule = _awaited(operations.unschedule)
    trigger = _awaited(operations.trigger)
    pause = _awaited(operations.pause)
    resume = _awaited(operations.resume)
    cancel = _awaited(operations.cancel)
    backfill = _awaited(operations.backfill)
    rerun = _awaited(operations.rerun)
    forget = _awaited(operations.forget)
    get = _awaited(readings.get)
    runs = _awaited(readings.runs)
    schedules = _awaited(readings.schedules)
    describe = _awaited(readings.describe)

    def __init__(self, url: str | None = None) -> None:
        self._url = url
        self._pools: dict[tuple[int, asyncio.AbstractEventLoop], Pool] = {}

    async def close(self) -> None:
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


class SyncClient:
    """``Client`` for code that is not asynchronous. Threads may share one."""

    schedule = _blocking(operations.schedule)
    schedule_many = _blocking(operations.schedule_many)
    unschedule = _blocking(operations.unschedule)
    trigger = _blocking(operations.trigger)
    pause = _blocking(operations.pause)
    resume = _blocking(operations.resume)
    cancel = _blocking(operations.cancel)
    backfill = _blocking(operations.backfill)
    rerun = _blocking(operations.rerun)
    forget = _blocking(operations.forget)
    get = _blocking(readings.get)
    runs = _blocking(readings.runs)
    schedules = _blocking(readings.schedules)
    describe = _blocking(readings.describe)

    def __init__(self, url: str | None = None) -> None:
        self._url = url

    def close(self) -> None:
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
