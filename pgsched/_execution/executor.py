"""Runs attempts, each in its own task and context, and ends each one exactly once."""

import asyncio
import contextvars
import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Sequence

from pgsched._execution import isolation, telemetry
from pgsched._execution.attempt import Attempt
from pgsched._execution.calling import Around, call, finish
from pgsched._execution.endings import MAX_ERROR, Raised, judge
from pgsched._execution.execution import CURRENT, Host, JobExecution
from pgsched._execution.kept_logs import KeptLog
from pgsched._execution.log_capture import capture_log_records
from pgsched._execution.log_fields import stamp_log_records
from pgsched._execution.signal import TIMEOUT
from pgsched._execution.threads import Threads
from pgsched._execution.timers import Timers
from pgsched._platform.portable import after_fork
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import storable

_LEAST_TIME_TO_UNWIND = 0.1  # seconds from cancelling a task to leaving it behind
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


after_fork(_count_fork)


def _read_args(execution: JobExecution) -> object:
    """Before any of the job's code. Another attempt would have the same arguments, so gets none."""
    try:
        return execution.args
    except InvalidRequestError as error:
        message = storable(str(error), MAX_ERROR)
        raise Raised(message, "", retryable=False, exception=error, code=error.code) from None


class Executor:
    def __init__(
        self,
        host: Host,
        timers: Timers,
        abort_grace: float,
        around: Sequence[Around],
        on_end: Callable[[Attempt], None],
        keep_logs: str = "none",
    ) -> None:
        self.host = host
        self.running: set[Attempt] = set()
        self.threads = Threads()
        self.clock_offset = 0.0  # from the timers' time to the epoch, on the database's clock
        self._timers = timers
        self._abort_grace = abort_grace
        self._around = around
        self._on_end = on_end
        self._keep_logs = keep_logs  # for jobs that do not say
        self._loop = asyncio.get_running_loop()
        self._start_context: contextvars.Context | None = None
        self._tracing = False
        # Shaped like UUIDs, for a fraction of the cost of making one for each run.
        self._prefix, self._serial = str(uuid.uuid4())[:24], itertools.count()
        self._abandoned: set[asyncio.Task[None]] = set()
        stamp_log_records()

    @property
    def left_behind(self) -> int:
        return self.threads.left_behind + len(self._abandoned)

    def now(self) -> float:
        return self._timers.time() + self.clock_offset

    def adopt_context(self) -> None:
        """Give later runs the current context variables. Only the first call counts."""
        if self._start_context is None:
            self._start_context = contextvars.copy_context()

    def context_for(self, attempt: Attempt | None) -> contextvars.Context:
        """A new context: a copy of that of ``start()``, or before it, of ``run_now``'s caller.

        Never the worker's own, which comes from whoever happened to open it first.
        """
        if self._start_context is not None:
            return self._start_context.copy()
        if attempt is not None and attempt.caller_context is not None:
            return attempt.caller_context.copy()
        return contextvars.Context()

    def start(self, attempts: Iterable[Attempt]) -> None:
        self._tracing = telemetry.tracing()
        create_task, run, context_for = self._loop.create_task, self._run, self.context_for
        for attempt in attempts:
            attempt.task = create_task(run(attempt), context=context_for(attempt))
            self.running.add(attempt)

    def abort(self, attempt: Attempt, reason: str, most_grace: float = float("inf")) -> None:
        """Signal it; after the grace, cancel it; and if it ignores that too, leave it behind.

        The first reason stands. A later call can only shorten the grace.
        """
        grace = min(self._abort_grace, most_grace)
        if attempt.closed or grace >= attempt.grace:
            return
        attempt.grace = grace
        self.host.signal_of(attempt)._abort(reason)
        if self._timers.time() + grace < attempt.timer_due:
            self._set_timer(attempt, grace, self._cancel)

    def sweep(self) -> None:
        """End the attempts whose task other code cancelled before it could begin."""
        for attempt in [a for a in self.running if a.task is not None and a.task.done()]:
            self._close(attempt, None, asyncio.CancelledError())

    async def _run(self, attempt: Attempt) -> None:
        job, forks = attempt.job, _forks
        attempt.began = began = self._timers.time()
        attempt.start = began + self.clock_offset
        attempt.correlation_id = f"{self._prefix}{next(self._serial):012x}"
        execution = JobExecution(attempt, self.host)
        CURRENT.set(execution)
        if (keep_logs := job.keep_logs or self._keep_logs) != "none":
            capture_log_records()
            name = execution.logger.name
            attempt.log = KeptLog(name, self.now, only_if_failed=keep_logs == "failed")
        if job.timeout is not None and attempt.timer is None:
            seconds = job.timeout.total_seconds()
            attempt.deadline = began + seconds
            attempt.timer = self._timers.call_later(seconds, self.abort, attempt, TIMEOUT)
        value = error = None
        try:
            if self._tracing:
                telemetry.begin_span(attempt)
            if job._args_type is not None:
                _read_args(execution)
            if job.isolation is not None and not self.host.simulated:
                value = await isolation.call(execution, self._around, self.threads)
            elif self._around or not job._shape.is_async:
                value = await call(execution, self._around, self.threads)
            else:
                value = await finish(job._shape.call(job.handler, execution))
        except BaseException as raised:  # sys.exit(1) in a handler ends its run, not the worker
            if self._loop.is_closed():
                raise
            error = raised
        if forks != _forks:  # the handler forked, and its child came back here
            os._exit(error is not None)
        self._close(attempt, value, error)
        del error  # its traceback holds this frame, and the cycle would keep the handler's locals

    def _set_timer(self, attempt: Attempt, delay: float, then: Callable[[Attempt], None]) -> None:
        if attempt.timer is not None:
            attempt.timer.cancel()
        attempt.timer_due = self._timers.time() + delay
        attempt.timer = self._timers.call_later(delay, then, attempt)

    def _cancel(self, attempt: Attempt) -> None:
        assert attempt.task is not None
        attempt.task.cancel()
        self._set_timer(attempt, max(attempt.grace, _LEAST_TIME_TO_UNWIND), self._abandon)

    def _abandon(self, attempt: Attempt) -> None:
        assert attempt.task is not None
        self._abandoned.add(attempt.task)
        attempt.task.add_done_callback(self._abandoned.discard)
        self._close(attempt, None, None)

    def _close(self, attempt: Attempt, value: object, error: BaseException | None) -> None:
        if attempt.closed:
            return
        attempt.closed = True
        attempt.task = None
        now = self._timers.time()
        if attempt.start is not None:
            attempt.took = now - attempt.began
        if attempt.timer is not None:
            attempt.timer.cancel()
            attempt.timer = None
        plain = value is None and error is None and attempt.signal is None and not attempt.touched
        if not plain or now > attempt.deadline:
            judge(attempt, value, error, self.host.draining)
        if attempt.log is not None:
            attempt.log = attempt.log.close(attempt.outcome)
        if attempt.span is not None:
            telemetry.end_span(attempt)
        self.running.discard(attempt)
        self._on_end(attempt)
