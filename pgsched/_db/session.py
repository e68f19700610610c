"""The settings that pgsched's statements need, whatever the role or the database has set.

These are left as the owner set them, because a TenantTable's ``where`` may rely on them:
search_path, the order of day and month, standard_conforming_strings and, in a worker, TimeZone.
"""

from functools import cache
from typing import Literal, TypeVar

from pgsched._db.failures import READ_ONLY_ADVICE, UNREACHABLE
from pgsched._db.statements import Script, sql
from pgsched._values.errors import ConfigurationError, DatabaseError

Scope = Literal["session", "local"]
IN_UTC = "; set local TimeZone = 'UTC'"

_Result = TypeVar("_Result")
_STANDARD = {
    # pgsched keeps its own deadlines. These come first, so that they cannot end the others.
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    "default_transaction_isolation": "'read committed'",
    # How values are written as text, which is how psycopg sends and reads them.
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "array_nulls": "on",
    "exit_on_error": "off",
    "jit": "off",  # compiling takes longer than these statements do
    "enable_indexscan": "on",
    "enable_tidscan": "on",
    "enable_nestloop": "on",
    # Citus hides shards by testing each row of pg_class that a query reads. asyncpg's look-up of
    # array types then takes seconds on each new connection. Other servers ignore this name.
    "citus.show_shards_for_app_name_prefixes": "'*'",
}
STANDARD_NAMES = tuple(_STANDARD)
_FIRST_VERSION_WITH = {"transaction_timeout": 17}
_FORMATS = {
    "date_style": "ISO",
    "interval_style": "postgres",
    "float_digits": "1",
    "array_nulls": "on",
}
_SKIPS_TRIGGERS = (
    "session_replication_role is replica, which turns off the triggers that pgsched needs. "
    "Reset it for this session, role and database."
)


@cache
def standard_settings(server_version: int, scope: Scope) -> str:
    """SQL that sets them. Behind a pooler the scope must be local, as others share the session."""
    return "; ".join(
        f"set {scope} {name} = {value}"
        for name, value in _STANDARD.items()
        if server_version >= _FIRST_VERSION_WITH.get(name, 0)
    )


def tell_deadline(deadline: float, scope: Scope) -> str:
    """SQL that makes the server give up on a statement too, well after its caller has.

    The server does not notice a closed connection, and would go on with its locks held.
    """
    return f"set {scope} statement_timeout = {round(2 * deadline * 1000)}"


def lasting_settings(server_version: int, deadline: float) -> str:
    """SQL for a session that is not behind a pooler."""
    return f"{standard_settings(server_version, 'session')}; {tell_deadline(deadline, 'session')}"


def begin(settings: str, deadline: float, *, idle: float = 60) -> str:
    """SQL that opens a transaction, which the server ends after ``idle`` seconds of silence."""
    return (
        f"begin isolation level read committed; {settings}; {tell_deadline(deadline, 'local')}; "
        f"set local idle_in_transaction_session_timeout = {round(idle * 1000)}"
    )


def check_session() -> Script[None]:
    """Refuse the settings that pgsched cannot work under, and that are not its to override."""
    (session,) = yield sql("connection/inspect_session")()
    if session["read_only"]:  # it counts as an outage, because a failover may be under way
        raise DatabaseError(f"The database is read-only. {READ_ONLY_ADVICE}", code=UNREACHABLE)
    if session["skips_triggers"]:
        raise ConfigurationError(_SKIPS_TRIGGERS)


def on_callers_session(script: Script[_Result]) -> Script[_Result]:
    """The script with the standard formats. The caller's own are put back after it."""
    (session,) = yield sql("connection/inspect_session")()
    if session["skips_triggers"]:
        raise ConfigurationError(_SKIPS_TRIGGERS)
    callers = {name: session[name] for name in _FORMATS}
    if callers | {"date_style": callers["date_style"].partition(",")[0]} == _FORMATS:
        return (yield from script)
    yield sql("connection/set_formats")(**_FORMATS)
    # After an error of the server's, the caller must roll back, and that restores them.
    try:
        result = yield from script
    except Exception:
        yield sql("connection/set_formats")(**callers)
        raise
    yield sql("connection/set_formats")(**callers)
    return result
