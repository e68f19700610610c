"""What an attempt's end means: its outcome, and whether the occurrence starts again."""

import traceback
from dataclasses import dataclass
from datetime import UTC, datetime
from types import TracebackType

from pgsched._execution.attempt import Attempt
from pgsched._execution.results import encode_result
from pgsched._execution.signal import CANCELLED, LEASE_LOST, SHUTDOWN, TIMEOUT
from pgsched._model.answers import Answer, code_of
from pgsched._model.job import Job
from pgsched._model.retry import consists_of, retry_delay
from pgsched._values.durations import format_duration
from pgsched._values.errors import InvalidAnswer, JobAborted, RunLost
from pgsched._values.text import storable

MAX_ERROR, MAX_TRACEBACK = 2_000, 16_000


@dataclass
class Raised(Exception):
    """An exception as text, which is how it leaves a child process."""

    message: str
    traceback: str
    retryable: bool
    exception: BaseException
    code: str | None = None
    answer: Answer | None = None

    @staticmethod
    def of(job: Job | None, error: BaseException) -> "Raised":
        if isinstance(error, Raised):
            return error
        frames = _from_the_handler_on(error.__traceback__)
        try:
            message = _describe(error)
            trace = "".join(traceback.format_exception(type(error), error, frames))
            answer = Answer.of(error)
        except BaseException:  # its own __str__ may raise anything
            answer = None
            message, trace = type(error).__name__, "".join(traceback.format_tb(frames))
        retryable = consists_of(error, job.retry.on if job and job.retry else ())
        advice = job._shape.advice_on(message) if job else ""
        message = storable(message, MAX_ERROR - len(advice)) + advice
        return Raised(
            message, storable(trace, MAX_TRACEBACK), retryable, error, code_of(error), answer
        )


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _from_the_handler_on(frames: TracebackType | None) -> TracebackType | None:
    """A traceback without the calls inside pgsched that led to the handler."""
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("pgsched."):
        frames = frames.tb_next
    return frames


class ChildDied(Exception):
    """The process of an isolated run ended without an answer."""


def judge(attempt: Attempt, value: object, error: BaseException | None, draining: bool) -> None:
    """Fill in the attempt's ending, from what its handler returned or raised."""
    job, reason = attempt.job, attempt.abort_reason
    if error is None and value is not None:
        try:
            attempt.result = encode_result(attempt, value)
        except InvalidAnswer as refusal:
            error = refusal
    raised = None if error is None else Raised.of(job, error)
    answer = raised.answer if raised else None
    cause = raised and raised.exception
    if reason is None and attempt.began + (attempt.took or 0) > attempt.deadline:
        reason = TIMEOUT  # it blocked the event loop, so the timer could not fire
    if reason == SHUTDOWN and answer is not None and answer.outcome == "deferred":
        reason = None  # it starts again either way, and has said when

    if reason == TIMEOUT:
        assert job.timeout is not None
        _fail(attempt, "JOB_TIMEOUT", f"It passed its timeout of {format_duration(job.timeout)}.")
        _retry(attempt, job.retry is not None and issubclass(TimeoutError, job.retry.on))
    elif reason == CANCELLED:
        attempt.outcome, attempt.error = "cancelled", "Cancelled on request."
        return
    elif reason == LEASE_LOST:
        _hand_back(attempt, "WORKER_LOST", "The worker could not renew its lease.", "crash")
    elif reason == SHUTDOWN or (draining and consists_of(cause, (JobAborted,))):
        _hand_back(attempt, "JOB_ABORTED", "The worker was shutting down.", None)
    elif consists_of(cause, (RunLost, ChildDied)):
        _hand_back(attempt, "WORKER_LOST", str(_first_in(cause)), "crash")
    elif answer is not None:
        _follow(attempt, answer)
    elif raised is not None:
        fail_with(attempt, raised)
    elif attempt.tried_to_complete:
        # Only the database knows. Where the transaction did commit, its success stands.
        _fail(attempt, "COMPLETION_ROLLED_BACK", "The transaction given to complete() rolled back.")
        _retry(attempt, True)
    if raised is not None and attempt.outcome == "failed":
        attempt.traceback = raised.traceback


def fail_with(attempt: Attempt, raised: Raised) -> None:
    _fail(attempt, raised.code or "UNEXPECTED_ERROR", raised.message)
    _retry(attempt, raised.retryable)
    attempt.exception = raised.exception


def _follow(attempt: Attempt, answer: Answer) -> None:
    if answer.outcome == "deferred":
        ended = datetime.fromtimestamp((attempt.start or 0) + (attempt.took or 0), UTC)
        try:
            attempt.retry_in = answer.wait(ended, attempt.number)
        except InvalidAnswer as refusal:
            fail_with(attempt, Raised.of(attempt.job, refusal))
            return
    attempt.outcome, attempt.error = answer.outcome, storable(answer.reason, MAX_ERROR) or None


def _first_in(error: BaseException | None) -> BaseException | None:
    return _first_in(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _fail(attempt: Attempt, code: str, error: str) -> None:
    attempt.outcome, attempt.error_code, attempt.error = "failed", code, error


def _retry(attempt: Attempt, retryable: bool) -> None:
    if retryable and attempt.job.retry is not None:
        attempt.retry_in = retry_delay(attempt.job.retry, attempt.failures + 1)
        attempt.charge = "failure"


def _hand_back(attempt: Attempt, code: str, error: str, charge: str | None) -> None:
    _fail(attempt, code, error)
    if attempt.job.on_crash == "retry":
        attempt.retry_in, attempt.charge = 0, charge
