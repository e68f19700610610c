"""Running a script inside the caller's own transaction, whichever library holds it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pgsched._db.failures import refusal
from pgsched._db.session import on_callers_session
from pgsched._db.statements import Query, Rows, Script, drive, drive_async
from pgsched._values.errors import InvalidRequestError

_Result = TypeVar("_Result")


async def run_on(on: Any, script: Script[_Result], *, reads: bool = True) -> _Result:
    """A synchronous connection is used in place, as its owner uses it.

    ``reads=False`` is for a script that reads no values. It saves checking the session's settings.
    """
    on = _unwrapped(on)
    script = on_callers_session(script) if reads else script
    with _refusals():
        if _is(on, "asyncpg", "Connection"):  # which a pool's proxy claims to be, too
            _require(on.is_in_transaction(), "async with connection.transaction():")
            return await drive_async(script, lambda q: on.fetch(q.statement.numbered, *q.values))
        if _is(on, "psycopg", "AsyncConnection"):
            _require(_psycopg_open(on), "async with connection.transaction():")
            return await drive_async(script, lambda query: _psycopg_async(on, query))
        if _is(on, "sqlalchemy.ext.asyncio", "AsyncConnection", "AsyncSession"):
            result: _Result = await on.run_sync(run_on_sync, script, reads=False)
            return result
    return run_on_sync(on, script, reads=False)


def run_on_sync(on: Any, script: Script[_Result], *, reads: bool = True) -> _Result:
    script = on_callers_session(script) if reads else script
    with _refusals():
        return drive(script, _fetcher(_unwrapped(on)))


def _fetcher(on: Any) -> Callable[[Query], Rows]:
    if _is(on, "psycopg", "Connection"):
        _require(_psycopg_open(on), "with connection.transaction():")
        return lambda query: _dbapi(sys.modules["psycopg"].Cursor(on, row_factory=_tuples), query)
    if _is(on, "sqlalchemy.orm", "Session", "scoped_session"):
        on = on.connection()
    if _is(on, "sqlalchemy.engine", "Connection"):
        _require(not on.connection.dbapi_connection.autocommit, "with engine.begin():")
        text = sys.modules["sqlalchemy"].text
        return lambda q: _decoded(on.execute(text(q.statement.colons), q.parameters).mappings())
    if hasattr(on, "in_atomic_block"):  # Django's connection, or the proxy to it
        _require(not on.get_autocommit(), "with transaction.atomic():")
        return lambda query: _dbapi(on.cursor(), query)
    raise InvalidRequestError(
        f"on= cannot use a {type(on).__module__}.{type(on).__name__} here. It takes an asyncpg, "
        "psycopg, SQLAlchemy or Django connection, or a SQLAlchemy session: not a pool or an "
        "engine. An asynchronous one needs the call that you await."
    )


def _unwrapped(on: Any) -> Any:
    """The connection or session of a transaction object or a cursor."""
    if _is(on, "psycopg", "Transaction", "AsyncTransaction", "Cursor", "AsyncCursor"):
        return on.connection
    if _is(on, "sqlalchemy.engine", "Transaction"):
        return on.connection
    if _is(on, "sqlalchemy.orm", "SessionTransaction"):
        return on.session
    if _is(on, "sqlalchemy.ext.asyncio", "AsyncTransaction"):
        return on.connection
    if _is(on, "sqlalchemy.ext.asyncio", "AsyncSessionTransaction"):
        return on.session
    if _is(on, "sqlalchemy.ext.asyncio", "async_scoped_session"):
        return on()
    return on


def _is(on: object, module: str, *classes: str) -> bool:
    """Imports nothing: the caller cannot hold an object of a library that is not loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(on, tuple(getattr(loaded, c) for c in classes))


def _require(in_transaction: bool, opening: str) -> None:
    if not in_transaction:
        raise InvalidRequestError(
            "on= needs an open transaction, and this connection commits each statement alone. "
            f"Make the call inside: {opening}"
        )


def _psycopg_open(on: Any) -> bool:
    return bool(not on.autocommit or on.info.transaction_status.name != "IDLE")


def _tuples(_cursor: object) -> type[tuple[Any, ...]]:
    return tuple


def _dbapi(cursor: Any, query: Query) -> Rows:
    with cursor:
        cursor.execute(query.statement.pyformat, dict(query.parameters))
        names = [column[0] for column in cursor.description]
        return _decoded(dict(zip(names, row, strict=True)) for row in cursor.fetchall())


async def _psycopg_async(on: Any, query: Query) -> Rows:
    import psycopg.rows

    async with psycopg.AsyncCursor(on, row_factory=psycopg.rows.dict_row) as cursor:
        await cursor.execute(query.statement.pyformat.encode(), query.parameters)
        return _decoded(await cursor.fetchall())


def _decoded(rows: Iterable[Mapping[str, Any]]) -> Rows:
    """With client_encoding SQL_ASCII, psycopg gives text as bytes. No script reads a bytea."""
    return [
        {name: value.decode() if isinstance(value, bytes) else value for name, value in row.items()}
        for row in rows
    ]


@contextmanager
def _refusals() -> Iterator[None]:
    """pgsched's refusals become its own errors. The driver's stay the caller's to handle."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise InvalidRequestError(
            f"The connection given as on= cannot send {error.object[error.start]!r}, because its "
            f"client_encoding is {error.encoding}. Connect with client_encoding=UTF8."
        ) from None
    except Exception as error:
        if meant := refusal(error):
            raise meant from None
        raise
