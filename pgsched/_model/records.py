"""What pgsched tells its callers. Fields are named after the columns of the SQL relations."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Protocol, TypeVar, get_args

# From the one that matters most to a reader.
Outcome = Literal[
    "failed",
    "cancelled",
    "deferred",
    "succeeded",
    "skipped-overlap",
    "skipped-upstream",
    "skipped",
    "skipped-done",
    "missed",
]
Origin = Literal["schedule", "catch-up", "manual", "backfill", "rerun", "startup"]
# From the one that most needs a person.
JobState = Literal[
    "error",
    "failing",
    "overdue",
    "missed",
    "no worker",
    "held",
    "auto-paused",
    "paused",
    "healthy",
    "disabled",
]
RequestKind = Literal["trigger", "backfill", "rerun", "cancel", "unschedule", "erase"]
RequestState = Literal["pending", "waiting", "running", "finished"]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
# The work is done, or its handler saw no need for it. After any other ending it is still owed.
DONE = frozenset({"succeeded", "skipped", "skipped-done"})
JOB_STATES: tuple[JobState, ...] = get_args(JobState)
_JSON_COLUMNS = ("args", "result", "progress", "timing")


@dataclass(frozen=True)
class Tenant:
    """An entry of a directory. No zone means UTC, and no calendar means Monday to Friday."""

    id: str
    time_zone: str | None = None
    calendar: str | None = field(default=None, kw_only=True)


class TenantDirectory(Protocol):
    """Any source of tenants. It is read at each instant."""

    async def tenants(self) -> Iterable[Tenant]: ...


@dataclass(frozen=True, kw_only=True)
class JobRun:
    """A row of ``pgsched.runs``; or, with ``tenant_runs``, the sum of one run for each tenant."""

    id: int | None = None
    occurrence_id: int | None = None
    job: str
    schedule_key: str | None = None
    tenant_id: str | None = None
    scheduled_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    duration: timedelta | None = None
    attempt: int | None = None
    origin: Origin
    outcome: Outcome
    error_code: str | None = None
    error: str | None = None
    traceback: str | None = None
    will_retry: bool = False
    result: Any = None
    missed_from: datetime | None = None
    missed_count: int | None = None
    worker: str | None = None
    correlation_id: str | None = None
    trace_id: str | None = None
    time_zone: str | None = None
    args: Any = None
    request_id: int | None = None
    blocked_by: int | None = None
    in_transaction: bool = False
    tenant_runs: tuple["JobRun", ...] = ()
    period: str | None = None
    for_other_period: bool | None = None


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """A row of ``pgsched.job_status``."""

    job: str
    schedule: str | None = None
    enabled: bool = True
    running: int = 0
    next_run_at: datetime | None = None
    last_outcome: Outcome | None = None
    last_success_at: datetime | None = None
    overdue: bool = False
    failing: int = 0
    workers: int = 0
    error: str | None = None
    paused: bool = False
    in_words: str | None = None
    per_tenant: bool = False
    state: JobState = "healthy"
    warning: str | None = None


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A row of ``pgsched.schedules``."""

    job: str
    key: str | None
    cron: str | None
    every: timedelta | None
    at: datetime | None
    time_zone: str
    tenant_id: str | None
    args: Any
    paused: bool
    checkpoint: datetime
    next_due_at: datetime | None
    error: str | None
    timing: Mapping[str, Any]
    pause_reason: str | None = None
    held: bool = False
    paused_until: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Request:
    """A trigger, backfill, re-run, cancellation or erasure, and how far it has come.

    ``state`` is pending, waiting, running or finished. ``planned`` is None until a worker has made
    all the occurrences. ``progress`` is what one that is unfinished last saved.
    """

    id: int
    kind: RequestKind
    job: str
    created_at: datetime
    state: RequestState
    planned: int | None
    unfinished: int
    succeeded: int
    failed: int
    error: str | None
    progress: Any
    runs: list[JobRun] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Submission:
    """What a backfill or re-run covers. A dry run has no ``id``.

    ``occurrences`` is None where only a worker can read the directory.
    """

    id: int | None
    instants: int
    occurrences: int | None


@dataclass(frozen=True, kw_only=True)
class Health:
    """Whether a scheduler's loops are making progress. True in a condition when they are.

    ``alive`` is False only for problems that a restart could cure: an outage is not one.
    """

    ok: bool
    alive: bool
    problems: tuple[str, ...] = ()
    running: int = 0

    def __bool__(self) -> bool:
        return self.ok


_Model = TypeVar("_Model", JobRun, JobStatus, Schedule, Request)


def from_row(model: type[_Model], row: Any) -> _Model:
    """A model from a driver's row, whose JSON is still text. A newer schema may add columns."""
    known = model.__dataclass_fields__
    return model(**{name: _decoded(name, value) for name, value in row.items() if name in known})


def _decoded(name: str, value: object) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(UTC)
    return json.loads(value) if name in _JSON_COLUMNS and isinstance(value, str) else value


def sum_of(job: str, scheduled_at: datetime, origin: Origin, runs: Iterable[JobRun]) -> JobRun:
    """One run that stands for a run of each tenant, and is done only if they all are."""
    parts = tuple(runs)
    started = min((run.started_at for run in parts if run.started_at), default=scheduled_at)
    finished = max((run.finished_at for run in parts if run.finished_at), default=started)
    outcomes: set[Outcome] = {run.outcome for run in parts} or {"succeeded"}
    whole = JobRun(
        job=job,
        scheduled_at=scheduled_at,
        started_at=started,
        finished_at=finished,
        duration=finished - started,
        origin=origin,
        outcome=min(outcomes - DONE or outcomes, key=OUTCOMES.index),
        tenant_runs=parts,
    )
    if failed := [run for run in parts if run.outcome == "failed"]:
        first = failed[0]
        error = f'{len(failed)} of {len(parts)} tenants failed; "{first.tenant_id}": {first.error}'
        return replace(whole, error_code=first.error_code, error=error)
    return whole
