"""Migrating inside the caller's own transaction.

The revisions' files are run without Alembic, whose ``op`` and ``context`` are global: running it
inside a user's revision would take them from that revision.
"""

import re
from typing import Any

from pgsched._db.citus import SPREADING_SETTINGS
from pgsched._db.failures import server_error
from pgsched._db.joined import is_async, prints_only, run_on_sync
from pgsched._db.schema import (
    OLDEST_SERVER,
    SCHEMA_VERSION,
    check_oldest_code,
    check_server_version,
    grants,
    local_settings,
    may_not_migrate,
)
from pgsched._db.session import STANDARD_NAMES, check_session
from pgsched._db.statements import FILES, Query, Script, Statement, just, sql
from pgsched._values.errors import DatabaseError, InvalidRequestError, PgschedError


def migrate(*, on: Any, to: int | None = None, grant: str | None = None) -> None:
    """Bring the schema up to version ``to``, in the open transaction ``on``. It never goes down.

    Give ``to`` in a migration of your own, so that it does the same under a later pgsched.
    ``grant`` names a role that may then run workers and clients.
    """
    if is_async(on):
        raise InvalidRequestError(
            "migrate needs a synchronous connection. With SQLAlchemy's asynchronous one, write: "
            "await connection.run_sync(lambda on: pgsched.migrate(on=on))"
        )
    queries = [Statement("{{verbatim}}", text)() for text in statements(to=to, grant=grant)]
    if prints_only(on):
        from sqlalchemy import text as clause

        for query in queries:
            on.execute(clause(query.statement.colons))
        return
    try:
        run_on_sync(on, _checked(queries), reads=False)
    except PgschedError:
        raise
    except Exception as error:  # a driver's error would quote all of the SQL
        state, message, _ = server_error(error) or ("", "", None)
        if state == "42501":
            raise may_not_migrate(message) from None
        if state:
            raise DatabaseError(f"Cannot migrate: {message}") from None
        raise


def statements(*, to: int | None = None, grant: str | None = None) -> list[str]:
    """SQL for a transaction that someone else opens and ends. It suits a schema of any version."""
    to = SCHEMA_VERSION if to is None else to
    if type(to) is not int or not 1 <= to <= SCHEMA_VERSION:
        raise InvalidRequestError(
            f"to takes a schema version from 1 to {SCHEMA_VERSION}, not {to!r}. "
            "For a later one, upgrade the pgsched package."
        )
    borrowed = (*STANDARD_NAMES, "standard_conforming_strings", *SPREADING_SETTINGS)
    names = [name.lower() for name in borrowed]
    return [
        _filled(
            "connection/borrow_settings",
            names=_literal("{" + ",".join(names) + "}"),
            settings=_literal(local_settings(OLDEST_SERVER)),
        ),
        _filled(
            "connection/migrate_within",
            revisions=", ".join(_literal(_revision(number)) for number in range(1, to + 1)),
            grants=_literal("" if grant is None else grants(_role(grant))),
        ),
    ]


def _checked(queries: list[Query]) -> Script[None]:
    (server,) = yield sql("connection/read_server_version")()
    check_server_version(server["version"])
    yield from check_session()
    for query in queries:
        yield from just(query)
    (schema,) = yield sql("connection/read_schema_version")()
    check_oldest_code(schema["oldest_code"])


def _revision(number: int) -> str:
    files = sorted((FILES / "migrations" / "versions" / f"{number:04}").glob("*.sql"))
    return "\n;\n".join(file.read_text(encoding="utf-8") for file in files)


def _role(name: object) -> str:
    if not isinstance(name, str) or not name or "\0" in name or "$pgsched_" in name:
        raise InvalidRequestError(f"grant takes the name of a role, not {name!r}.")
    return name


def _filled(file: str, **places: str) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda found: places[found[1]], sql(file).text)


def _literal(text: str) -> str:
    return f"$pgsched_text${text}$pgsched_text$"
