"""The errors that pgsched raises. Each carries a stable ``code``."""

from collections.abc import Iterable
from difflib import get_close_matches


class PgschedError(Exception):
    """The base of every error that pgsched raises."""

    code = "PGSCHED_ERROR"

    def __init__(self, message: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class DeclarationError(PgschedError):
    """A job, schedule or setting is wrong. ``field`` is the option at fault, if there is one."""

    code = "INVALID_JOB_SETTINGS"

    def __init__(
        self, message: str = "", *, code: str | None = None, field: str | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.field = field

    def about(self, subject: str) -> "DeclarationError":
        """The same error, opening with what it is about, such as ``Job "billing.export"``."""
        return DeclarationError(f"{subject}: {self}", code=self.code, field=self.field)


class UnknownJobError(PgschedError):
    """No job has that name."""

    code = "UNKNOWN_JOB"


class InvalidRequestError(PgschedError):
    """A call's arguments are wrong, or past a limit. Nothing was written."""

    code = "INVALID_REQUEST"


class InvalidAnswer(InvalidRequestError):
    """A handler's deferral or result cannot be used. Its run fails with this error's code."""


class ConfigurationError(PgschedError):
    """The connection string, or something else about the process, is missing or wrong."""

    code = "INVALID_CONFIGURATION"


class DatabaseError(PgschedError):
    """The database cannot be reached, or refused a statement."""

    code = "DATABASE_ERROR"


class SchemaError(DatabaseError):
    """The pgsched schema is missing, or does not suit this version of the code."""

    code = "SCHEMA_MISMATCH"


class RunLost(PgschedError):
    """The run is no longer this worker's. The open transaction must roll back."""

    code = "RUN_LOST"


class JobAborted(PgschedError):
    """The run's signal was aborted. Raised while draining, it hands the run to another worker."""

    code = "JOB_ABORTED"


# A handler's exception cannot give its run one of these, as each says what pgsched itself saw.
OWN_CODES = frozenset(
    {
        *("UNEXPECTED_ERROR", "JOB_TIMEOUT", "JOB_ABORTED", "WORKER_LOST", "RUN_LOST"),
        *("COMPLETION_ROLLED_BACK", "INVALID_TENANT", "INVALID_DEFERRAL", "INVALID_RESULT"),
        *("PGSCHED_ERROR", "INVALID_REQUEST", "INVALID_CONFIGURATION", "UNKNOWN_JOB"),
        *("INVALID_JOB_NAME", "INVALID_JOB_SCHEDULE", "INVALID_JOB_SETTINGS", "DUPLICATE_JOB"),
        *("DATABASE_ERROR", "DATABASE_UNREACHABLE", "SCHEMA_MISMATCH", "SERVICE_FAILED"),
        "INVALID_ARGS",
    }
)


def suggestion(given: str, known: Iterable[str]) -> str:
    """`` Did you mean "x"?`` for the known word nearest to the given one, or nothing."""
    by_lower = {word.lower(): word for word in known}
    nearest = get_close_matches(given.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
