"""The scheduler's own options, and what the environment says about them and about jobs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any

from pgsched._model.archive import read_archive
from pgsched._model.job import JOB_OPTIONS, read_keep_logs
from pgsched._values.addresses import read_http_url, read_link_base
from pgsched._values.errors import DeclarationError, UnknownJobError, suggestion
from pgsched._values.readers import is_none, read_count, read_flag, read_length, refuse_unknown

_JOB_PREFIX = "PGSCHED_JOB_"
_SHORTEST = {
    "lease": 3,
    "poll_interval": 0.01,
    "late_after": 0.001,
    "retention": 0.001,
    "stall_limit": 1,
}


@dataclass(frozen=True)
class Settings:
    """Lengths of time are in seconds."""

    concurrency: int = 100
    pool_size: int = 5
    poll_interval: float = 1
    late_after: float = 60
    lease: float = 20
    abort_grace: float = 1
    shutdown_grace: float = 25
    start_timeout: float = 10
    stall_limit: float = 300
    retention: float | None = 30 * 86_400
    run_jobs: bool = True
    migrate: bool = False
    heartbeat_database_url: str | None = field(default=None, repr=False)  # it may hold a password
    keep_logs: str = "none"
    # These two are secrets. Only the environment gives alert_url: code gives a Webhook.
    alert_url: str | None = field(default=None, repr=False)
    heartbeat_url: str | None = field(default=None, repr=False)
    dashboard_url: str | None = None
    archive: str | None = None

    def updated(self, options: Mapping[str, object], subject: str = "Scheduler") -> "Settings":
        try:
            refuse_unknown(list(options), SETTINGS)
            return replace(self, **{name: _read(value, name) for name, value in options.items()})
        except DeclarationError as error:
            raise error.about(subject) from None

    def with_environment(self, environ: Mapping[str, str]) -> "Settings":
        settings = self
        for name in SETTINGS:
            variable = f"PGSCHED_{name.upper()}"
            if value := environ.get(variable, "").strip():
                settings = settings.updated({name: value}, variable)
        return settings


SETTINGS = tuple(setting.name for setting in fields(Settings))


def _read(value: object, name: str) -> Any:
    if name == "concurrency":
        return read_count(value, name, most=100_000)
    if name == "pool_size":
        return read_count(value, name, most=100)
    if name in ("run_jobs", "migrate"):
        return read_flag(value, name)
    if name == "keep_logs":
        return read_keep_logs(value)
    if name == "heartbeat_database_url":
        return _read_url(value, name)
    if name in ("alert_url", "heartbeat_url", "dashboard_url"):
        read = read_link_base if name == "dashboard_url" else read_http_url
        return None if value == "" or is_none(value) else read(value, name)
    if name == "archive":
        return read_archive(value)
    if name == "retention" and is_none(value):
        return None
    return read_length(value, name, least=_SHORTEST.get(name, 0)).total_seconds()


def _read_url(value: object, name: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise DeclarationError(
            f"{name} takes a connection string, not a {type(value).__name__}.", field=name
        )
    return (value or "").strip() or None


def misspelt_variables(environ: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each variable that is nearly one of the scheduler's, and that one."""
    for variable in sorted(environ):
        name = variable.removeprefix("PGSCHED_").lower()
        if variable.startswith("PGSCHED_") and name not in SETTINGS:
            for meant in get_close_matches(name, SETTINGS, n=1, cutoff=0.8):
                yield variable, f"PGSCHED_{meant.upper()}"


def job_variable(job: str, option: str) -> str:
    """The environment variable that overrides one option of a job."""
    return _JOB_PREFIX + f"{job}_{option}".upper().replace(".", "_").replace("-", "_")


def job_overrides(job: str, environ: Mapping[str, str]) -> dict[str, str]:
    prefix = job_variable(job, "")
    values = ((option, environ.get(prefix + option.upper(), "").strip()) for option in JOB_OPTIONS)
    return {option: value for option, value in values if value}


def find_stale(
    jobs: Iterable[str], settings: Iterable[str], environ: Iterable[str]
) -> Iterator[UnknownJobError]:
    """An error for each settings key or job variable that applies to nothing."""
    names = set(jobs)
    for name in settings:
        if name not in names:
            yield UnknownJobError(
                f'settings names "{name}", which is not a job.{suggestion(name, names)} '
                "Correct or remove it."
            )
    variables = sorted(variable for variable in environ if variable.startswith(_JOB_PREFIX))
    known = {job_variable(n, option) for n in names for option in JOB_OPTIONS} if variables else ()
    for variable in variables:
        if variable not in known:
            yield UnknownJobError(
                f"{variable} matches no job and option.{suggestion(variable, known)} "
                "Correct or unset it."
            )
