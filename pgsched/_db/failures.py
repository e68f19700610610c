"""Drivers' exceptions as pgsched's own."""

from pgsched._values.errors import (
    DatabaseError,
    DeclarationError,
    InvalidRequestError,
    PgschedError,
    RunLost,
    SchemaError,
    UnknownJobError,
)
from pgsched._values.text import storable

UNREACHABLE = "DATABASE_UNREACHABLE"
NO_SCHEMA = "The database has no pgsched schema. Run: pgsched migrate"
# Connection faults, shutdowns, no free connections, a standby, and an expired idle transaction.
_OUTAGE = ("08", "57P", "53300", "25006", "25P03")


class StatementError(DatabaseError):
    """The server is there, and refused a statement."""

    sqlstate = ""


def server_error(error: BaseException) -> tuple[str, str, str | None] | None:
    """The SQLSTATE, message and column of the server's error, beneath whatever wraps it."""
    said = None
    cause: BaseException | None = error
    while cause is not None:
        detail = getattr(cause, "diag", cause)
        if state := getattr(detail, "sqlstate", None):
            message = getattr(detail, "message_primary", None) or getattr(detail, "message", cause)
            said = state, storable(str(message), 1000), getattr(detail, "column_name", None)
        cause = cause.__cause__
    return said


def refusal(error: BaseException) -> PgschedError | None:
    """The error that one of pgsched's own SQL functions meant, if it was one of them."""
    state, message, column = server_error(error) or ("", "", None)
    if state == "PS004":
        return DeclarationError(message, code="INVALID_JOB_SCHEDULE", field=column)
    ours = '"pgsched"' in message or '"pgsched.' in message
    if state in ("3F000", "42P01") and ours and '"pgsched.tenants"' not in message:
        return SchemaError(NO_SCHEMA)
    kind = {"PS001": RunLost, "PS002": UnknownJobError, "PS003": InvalidRequestError}.get(state)
    return kind(message) if kind else None


def translated(error: Exception, where: object, *, timed_out: bool = False) -> PgschedError:
    """For a failure on one of pgsched's own connections."""
    if meant := refusal(error):
        return meant
    state, message, _ = server_error(error) or ("08", storable(str(error), 300), None)
    if timed_out:
        message = "no answer in time"
    if timed_out or state.startswith(_OUTAGE):
        return DatabaseError(f"Lost the database at {where}: {message}", code=UNREACHABLE)
    hint = " Its owner can run: pgsched migrate --grant ROLE" if state == "42501" else ""
    refused = StatementError(f"PostgreSQL refused a statement: {message}.{hint}")
    refused.sqlstate = state
    return refused


def is_outage(error: BaseException) -> bool:
    return isinstance(error, DatabaseError) and error.code == UNREACHABLE
