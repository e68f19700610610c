"""One start of an occurrence, from its claim to its row in the history."""

import asyncio
from contextvars import Context
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pgsched._execution.kept_logs import KeptLog
from pgsched._execution.signal import AbortSignal
from pgsched._execution.timers import Timer
from pgsched._model.answers import LastSuccess
from pgsched._model.following import Upstream
from pgsched._model.job import Job
from pgsched._model.records import JobRun, Origin, Outcome

if TYPE_CHECKING:
    from opentelemetry.trace import Span


class Attempt:
    """Holds JSON as text. Most fields are class attributes, so that making one is quick."""

    shares_period = False  # its period counts for all the keys of its tenant
    times_reopened = 0  # of its period
    last_success: LastSuccess | None = None  # only under remember=True
    upstream: Upstream | None = None
    waiter: "asyncio.Future[JobRun] | None" = None  # run_now's caller waits on it
    caller_context: Context | None = None  # that caller's context variables

    # While it runs.
    start: float | None = None  # epoch seconds on the database's clock
    began = 0.0  # on the executor's timers
    deadline = float("inf")
    correlation_id: str | None = None
    trace_id: str | None = None
    span: "Span | None" = None
    task: "asyncio.Task[None] | None" = None
    timer: Timer | None = None  # for its timeout, and then for the next step of an abort
    timer_due = float("inf")  # when that next step comes
    grace = float("inf")  # seconds between the steps of an abort
    signal: AbortSignal | None = None
    log: KeptLog | None = None  # under keep_logs, until it is stored
    touched = False  # the handler has written, or tried to write, to pgsched
    tried_to_complete = False  # complete() was sent, so only the database knows the outcome
    completed = False  # complete() has returned, in a transaction that may yet roll back
    completion_result: str | None = None  # what the last complete() was given

    # Its ending.
    closed = False
    took: float | None = None  # seconds
    outcome: Outcome = "succeeded"
    error_code: str | None = None
    error: str | None = None
    traceback: str | None = None
    exception: BaseException | None = None
    result: str | None = None
    retry_in: float | None = None
    charge: str | None = None  # what a requeue uses up: "failure" or "crash"

    def __init__(
        self,
        id: int,
        token: int,
        job: Job,
        key: str | None,
        tenant_id: str | None,
        scheduled_at: datetime,
        origin: Origin,
        number: int,
        failures: int,
        time_zone: str,
        args: str | None = None,
        progress: str | None = None,
        period: str | None = None,
    ) -> None:
        self.id = id
        self.token = token
        self.job = job
        self.key = key
        self.tenant_id = tenant_id
        self.scheduled_at = scheduled_at
        self.origin = origin
        self.number = number
        self.failures = failures
        self.time_zone = time_zone
        self.args = args
        self.progress = progress
        self.period = period  # of once_per

    @property
    def abort_reason(self) -> str | None:
        return self.signal.reason if self.signal else None

    def __getstate__(self) -> dict[str, Any]:
        """What a child process is given."""
        local = ("waiter", "caller_context", "span", "task", "timer", "signal", "deadline", "log")
        return {name: value for name, value in vars(self).items() if name not in local}
