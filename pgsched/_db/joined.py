"""Running a script inside the caller's own transaction, whichever library holds it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timezone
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


def is_async(on: Any) -> bool:
    on = _unwrapped(on)
    return (
        _is(on, "asyncpg", "Connection")
        or _is(on, "psycopg", "AsyncConnection")
        or _is(on, "sqlalchemy.ext.asyncio", "AsyncConnection", "AsyncSession")
    )


def prints_only(on: Any) -> bool:
    """Alembic's connection under ``--sql`` prints each statement, and gives no rows."""
    return _is(on, "sqlalchemy.engine.mock", "MockConnection")


def _fetcher(on: Any) -> Callable[[Query], Rows]:
    if _is(on, "psycopg", "Connection"):
        _require(_psycopg_open(on), "with connection.transaction():")
        return lambda query: _dbapi(sys.modules["psycopg"].Cursor(on, row_factory=_tuples), query)
    if _is(on, "psycopg2.extensions", "connection"):
        _require(_psycopg2_open(on), "a connection whose autocommit is False")
        plain = sys.modules["psycopg2.extensions"].cursor
        return lambda query: _dbapi(on.cursor(cursor_factory=plain), query)
    if _is(on, "sqlalchemy.orm", "Session"):
        on = _connection_of(on)
    if _is(on, "sqlalchemy.engine", "Connection"):
        _require(not on.connection.dbapi_connection.autocommit, "with engine.begin():")
        return lambda query: _sqlalchemy(on, query)
    if hasattr(on, "in_atomic_block"):  # Django's connection, or the proxy to it
        _require(not on.get_autocommit(), "with transaction.atomic():")
        return lambda query: _dbapi(_django_cursor(on), query)
    raise InvalidRequestError(
        f"on= cannot use a {type(on).__module__}.{type(on).__name__} here. It takes an asyncpg, "
        "psycopg, psycopg2, SQLAlchemy or Django connection, or a SQLAlchemy session: not a pool "
        "or an engine. An asynchronous one needs the call that you await."
    )


def _unwrapped(on: Any) -> Any:
    """The connection or session of a transaction object or a cursor."""
    if _is(on, "psycopg", "Transaction", "AsyncTransaction", "Cursor", "AsyncCursor"):
        return on.connection
    if _is(on, "psycopg2.extensions", "cursor") or _is(on, "sqlalchemy.engine", "Transaction"):
        return on.connection
    if _is(on, "sqlalchemy.orm", "SessionTransaction"):
        return on.session
    if _is(on, "sqlalchemy.ext.asyncio", "AsyncTransaction"):
        return on.connection
    if _is(on, "sqlalchemy.ext.asyncio", "AsyncSessionTransaction"):
        return on.session
    if _is(on, "sqlalchemy.ext.asyncio", "async_scoped_session"):
        return on()
    if _is(on, "sqlalchemy.orm", "scoped_session"):
        return on()
    return on


def _connection_of(session: Any) -> Any:
    """That of a session's default engine, or else of the only one among its ``binds``."""
    with suppress(sys.modules["sqlalchemy.exc"].UnboundExecutionError):
        return session.connection()
    binds = getattr(session, "binds", None) or getattr(session, "_Session__binds", {})  # 2.1; 2.0
    engines = set(binds.values())
    if len(engines) != 1:
        raise InvalidRequestError(
            "on= cannot tell which of this session's engines holds pgsched. Name a model of that "
            'database: on=session.connection(bind_arguments={"mapper": Model})'
        )
    return session.connection(bind_arguments={"bind": engines.pop()})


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


def _psycopg2_open(on: Any) -> bool:
    return bool(not on.autocommit or on.info.transaction_status)  # which is 0 when idle


def _sqlalchemy(on: Any, query: Query) -> Rows:
    result = on.execute(sys.modules["sqlalchemy"].text(query.statement.colons), query.parameters)
    return _decoded(result.mappings()) if result.returns_rows else []


def _django_cursor(on: Any) -> Any:
    """Under USE_TZ = False, Django's own would drop the zone of each instant that it reads."""
    cursor = on.cursor()
    if on.Database.__name__ == "psycopg2":
        cursor.cursor.tzinfo_factory = timezone
    else:
        from psycopg.types.datetime import TimestamptzLoader

        cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
    return cursor


def _tuples(_cursor: object) -> type[tuple[Any, ...]]:
    return tuple


def _dbapi(cursor: Any, query: Query) -> Rows:
    with cursor:
        cursor.execute(query.statement.pyformat, dict(query.parameters))
        if cursor.description is None:
            return []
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
