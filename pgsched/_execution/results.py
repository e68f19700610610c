"""A run's result as JSON, and what follows when it cannot be stored."""

import logging
import time

from pgsched._execution.attempt import Attempt
from pgsched._values.errors import InvalidAnswer, InvalidRequestError
from pgsched._values.text import encode_json

_WARNING_SECONDS = 60  # between two warnings of one job's dropped results
_warned_at: dict[str, float] = {}

logger = logging.getLogger("pgsched")


class Encoded(str):
    """A result that is JSON already."""


def encode_result(attempt: Attempt, value: object) -> str | None:
    """What the handler returned. One that cannot be stored is dropped, unless it is needed."""
    if isinstance(value, Encoded):
        return value
    job = attempt.job
    if must_keep_result(attempt):
        return encode_kept_result(value)
    try:
        return encode_json(value, "its result")
    except InvalidRequestError as error:
        if time.monotonic() - _warned_at.get(job._declared_name, float("-inf")) > _WARNING_SECONDS:
            _warned_at[job._declared_name] = time.monotonic()
            logger.warning("%s succeeded, but %s The result is dropped.", job._declared_name, error)
        return None


def must_keep_result(attempt: Attempt) -> bool:
    """The next run builds on it. After complete() it is too late to fail the run."""
    return attempt.job.remember and not attempt.completed


def encode_kept_result(value: object) -> str:
    try:
        return encode_json(value, "The result")
    except InvalidRequestError as error:
        raise refused_result(str(error)) from None


def refused_result(why: str) -> InvalidAnswer:
    return InvalidAnswer(why, code="INVALID_RESULT")
