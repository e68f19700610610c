"""Drivers' exceptions as pgsched's own."""

import re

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
READ_ONLY_ADVICE = (
    "Connect to the primary. If this is the primary, turn default_transaction_read_only off "
    "for this role and database."
)
# Connection faults, shutdowns, no free connections, a standby, and a transaction that timed out.
_OUTAGE = ("08", "57P", "53300", "25006", "25P03", "25P04")
# The server's messages may be in any language, and each has its own quotation marks.
_NAMES_OUR_SCHEMA = re.compile(r"(?<![\w.])pgsched\b(?!\.tenants)")
_ENCODING_ADVICE = "Use only characters that the database's encoding has, or a UTF8 database."
_ADVICE = {
    "22P05": _ENCODING_ADVICE,
    "25006": READ_ONLY_ADVICE,
    "42501": "Its owner can run: pgsched migrate --grant ROLE",
}
_REUSED_ID = re.compile(r"\b(runs|_occurrences|_requests|_schedules|_progress)_pkey\b")
_REUSED_ID_ADVICE = (
    "The schema's sequences are behind its ids, as after a move by logical replication. "
    "To mend them, start a worker or run: pgsched migrate"
)


class StatementError(DatabaseError):
    """The server is there, and refused a statement."""

    sqlstate = ""


def server_error(error: BaseException) -> tuple[str, str, str | None] | None:
    """The SQLSTATE, message and column of the server's error, beneath whatever wraps it."""
    found = None
    cause: BaseException | None = error
    while cause is not None:
        detail = getattr(cause, "diag", cause)
        if state := getattr(detail, "sqlstate", None):
            message = getattr(detail, "message_primary", None) or getattr(detail, "message", cause)
            found = state, storable(str(message), 1000), getattr(detail, "column_name", None)
        cause = cause.__cause__
    return found


def refusal(error: BaseException) -> PgschedError | None:
    """The error that one of pgsched's own SQL functions meant, if it was one of them."""
    state, message, column = server_error(error) or ("", "", None)
    if state == "PS004":
        return DeclarationError(message, code="INVALID_JOB_SCHEDULE", field=column)
    if state in ("3F000", "42P01") and _NAMES_OUR_SCHEMA.search(message):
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
    reused_id = state == "23505" and _REUSED_ID.search(message)
    advice = _REUSED_ID_ADVICE if reused_id else _ADVICE.get(state, "")
    if timed_out or state.startswith(_OUTAGE):
        message = f"{message}. {advice}" if advice else message
        return DatabaseError(f"Lost the database at {where}: {message}", code=UNREACHABLE)
    refused = StatementError(f"PostgreSQL refused a statement: {message}. {advice}".rstrip())
    refused.sqlstate = state
    return refused


def is_outage(error: BaseException) -> bool:
    return isinstance(error, DatabaseError) and error.code == UNREACHABLE
