"""Creating and upgrading the schema, and checking that it suits this code."""

import io
import logging
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from pgsched._db import citus
from pgsched._db.blocking import fetch_rows
from pgsched._db.connect import connect_sync
from pgsched._db.dsn import Dsn
from pgsched._db.failures import server_error, translated
from pgsched._db.sequences import mend_sequences
from pgsched._db.session import check_session, standard_settings
from pgsched._db.statements import FILES, Script, drive, sql
from pgsched._values.errors import DatabaseError, InvalidRequestError, SchemaError

if TYPE_CHECKING:
    from alembic.config import Config

SCHEMA_VERSION = 2
OLDEST_SERVER = 15
_PATIENCE = 300.0
_RETRY_AFTER = 0.5
_LOCK_CONFLICTS = ("55P03", "40P01")  # a lock timeout, and a deadlock
_LOCK = "select pg_advisory_xact_lock(hashtext('pgsched.migration'), 0)"
_NO_TRANSACTION_TIMEOUT = """do $$ begin
    -- Only PostgreSQL 17 and later have this setting.
    perform set_config(name, '0', true) from pg_settings where name = 'transaction_timeout';
end $$"""
_CREATE = """do $$ begin
    -- "if not exists" would need the right to create schemas even when there is nothing to do.
    if to_regnamespace('pgsched') is null then create schema pgsched; end if;
end $$"""

logger = logging.getLogger("pgsched")


def check_database() -> Script[None]:
    """What a worker checks before it starts. It must run in a transaction that may write."""
    yield from check_schema()
    yield from check_session()
    yield from citus.check_prepared()
    yield from mend_sequences()


def check_schema() -> Script[None]:
    (row,) = yield sql("connection/read_schema_version")()
    check_oldest_code(row["oldest_code"])
    if row["version"] < SCHEMA_VERSION:
        raise SchemaError(
            f"The pgsched schema is at version {row['version']}, and this code needs "
            f"{SCHEMA_VERSION}. Run: pgsched migrate"
        )


def check_oldest_code(oldest_code: int) -> None:
    if oldest_code > SCHEMA_VERSION:
        raise SchemaError(
            f"The pgsched schema is newer than this code: it needs code for version {oldest_code}, "
            f"and this is for {SCHEMA_VERSION}. Upgrade the pgsched package."
        )


def check_server_version(number: int) -> None:
    if number < OLDEST_SERVER * 10_000:
        raise SchemaError(f"pgsched needs PostgreSQL {OLDEST_SERVER} or later. Upgrade the server.")


def may_not_migrate(reason: str) -> DatabaseError:
    return DatabaseError(
        f"Cannot migrate: {reason}. Connect as the owner of the pgsched schema, or as "
        "a role that may create it."
    )


def migrate(dsn: Dsn, *, grant: str | None = None) -> bool:
    """Bring the schema up to date, and say whether there was anything to do.

    A migration that waited for a long transaction would queue every worker behind it, so it gives
    up its place after a moment and tries again.
    """
    import psycopg
    import sqlalchemy

    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: _transactional(dsn),
        poolclass=sqlalchemy.NullPool,
        use_native_hstore=False,
    )
    give_up = time.monotonic() + _PATIENCE
    while True:
        try:
            with engine.begin() as connection:
                return _upgrade(connection, grant)
        except (sqlalchemy.exc.DBAPIError, psycopg.Error) as error:
            state, message, _ = server_error(error) or ("", "", None)
            if state == "42501":
                raise may_not_migrate(message) from None
            if state not in _LOCK_CONFLICTS or time.monotonic() > give_up:
                raise translated(getattr(error, "orig", error), dsn) from None
            logger.info("The migration is waiting for another transaction to end.")
            time.sleep(_RETRY_AFTER)


def migration_sql(*, grant: str | None = None, from_version: int = 0) -> str:
    """The SQL that brings a schema up to date from a version. Version 0 is an empty database."""
    from alembic import command

    if not 0 <= from_version < SCHEMA_VERSION:
        raise InvalidRequestError(
            f"There is no upgrade from version {from_version}: this code's schema is version "
            f"{SCHEMA_VERSION}. To see yours, run: select version from pgsched._schema"
        )
    config = _config()
    config.output_buffer = buffer = io.StringIO()
    command.upgrade(config, f"{from_version:04}:head" if from_version else "head", sql=True)
    steps = ("BEGIN", _settings(OLDEST_SERVER), _NO_TRANSACTION_TIMEOUT, _LOCK, _CREATE)
    opening = ";\n\n".join(steps) + ";"
    script = buffer.getvalue().replace("BEGIN;", opening, 1)
    return script if grant is None else f"{script}{grants(grant)}\n"


def _transactional(dsn: Dsn) -> Any:
    connection = connect_sync(dsn, name="pgsched migrate")
    connection.autocommit = False
    return connection


def _upgrade(connection: Any, grant: str | None) -> bool:
    from alembic import command

    raw = connection.connection.driver_connection
    check_server_version(raw.info.server_version)
    raw.execute(_settings(raw.info.server_version // 10_000))
    drive(check_session(), partial(fetch_rows, raw))
    raw.execute(_LOCK)
    raw.execute("set local lock_timeout = '1s'")
    raw.execute(_CREATE)
    version = 0
    # A query, unlike to_regclass, is sure to see what the previous holder of the lock committed.
    if raw.execute(sql("connection/find_schema_table").text).fetchone():
        version, oldest_code = raw.execute(sql("connection/read_schema_version").text).fetchone()
        check_oldest_code(oldest_code)
    if version < SCHEMA_VERSION:
        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    drive(citus.prepare(), partial(fetch_rows, raw))
    if grant is not None:
        raw.execute(grants(grant))
    drive(mend_sequences(), partial(fetch_rows, raw))
    return version < SCHEMA_VERSION


def _settings(server_version: int) -> str:
    return f"set transaction isolation level read committed;\n{local_settings(server_version)}"


def local_settings(server_version: int) -> str:
    standard = standard_settings(server_version, "local")
    return f"{standard};\nset local standard_conforming_strings = on;\n{citus.keep_schema_local()}"


def _config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(FILES / "migrations").replace("%", "%%"))
    return config


def grants(role: str) -> str:
    quoted_role = '"' + role.replace('"', '""') + '"'
    return sql("connection/grant_use").text.replace("{{role}}", quoted_role)
