"""What a handler can answer, besides returning: skip this instant, start later, or a code.

The real scheduler and the one in memory both apply these rules, through _execution/endings.py.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from pgsched._values.durations import Duration, format_duration, parse_duration
from pgsched._values.errors import OWN_CODES, DeclarationError, InvalidAnswer
from pgsched._values.quoting import quoted

LONGEST_DEFERRAL = timedelta(days=366)
# A deferred run goes behind the work that is due already. With no wait it would keep its place.
# This least wait doubles with each attempt, so that Defer(0) cannot spin and fill the history.
_FIRST_LEAST_WAIT, _MOST_DOUBLINGS, _LONGEST_LEAST_WAIT = 0.001, 10, 1.0  # seconds
_CODE = re.compile(r"[A-Z0-9][A-Z0-9_.-]{0,99}")


class Skip(Exception):
    """Raise it when there is nothing to do. The run is ``skipped``, and its period stays open."""

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = reason


class Defer(Exception):
    """Raise it to start again later, without holding a slot or using up a retry.

    ``until`` is a length of time, an aware datetime, or the text of a Retry-After header. It may be
    up to 366 days ahead. A time that has passed means as soon as possible.
    """

    def __init__(self, until: Duration | datetime, reason: str = "") -> None:
        super().__init__(until, reason)
        self.until, self.reason = _read_until(until), reason

    def __str__(self) -> str:
        return str(self.reason)


@dataclass(frozen=True)
class LastSuccess:
    """The newest success of a lane before the instant that is running."""

    scheduled_at: datetime
    result: Any = None


@dataclass(frozen=True)
class Answer:
    """A ``Skip`` or ``Defer`` as plain values, which can leave a child process."""

    outcome: Literal["skipped", "deferred"]
    reason: str
    untils: tuple[timedelta | datetime, ...] = ()

    @staticmethod
    def of(error: BaseException) -> "Answer | None":
        """None for a failure. A group answers only if all in it do, and then a deferral wins."""
        members = list(_members(error))
        answers = [member for member in members if isinstance(member, Skip | Defer)]
        if len(answers) < len(members):
            return None
        if deferrals := [answer for answer in answers if isinstance(answer, Defer)]:
            return Answer("deferred", str(deferrals[0]), tuple(d.until for d in deferrals))
        return Answer("skipped", str(answers[0]))

    def wait(self, now: datetime, attempt: int) -> float:
        """Seconds until a deferred run starts again. Past the limit it raises InvalidAnswer."""
        waits = (until - now if isinstance(until, datetime) else until for until in self.untils)
        least: float = _FIRST_LEAST_WAIT * 2 ** min(attempt - 1, _MOST_DOUBLINGS)
        return max(_within_limit(max(waits)).total_seconds(), min(least, _LONGEST_LEAST_WAIT))


def deferral_expires(now: datetime, wait: float, last_moment: datetime | None) -> bool:
    """Whether a deferral passes expires_after, and so ends missed. _settle.sql does the same."""
    return last_moment is not None and now + timedelta(seconds=wait) >= last_moment


def deferred_too_long(reason: str | None) -> str:
    """The error of such a run."""
    return f"It was deferred past expires_after. {reason or ''}".rstrip()


def last_success_before(instant: datetime, successes: Iterable[LastSuccess]) -> LastSuccess | None:
    """From a lane's successes, in the order in which they ended. _last_success.sql does the same.

    They are those in the history, and the newest one, which outlives it.
    """
    earlier = [success for success in successes if success.scheduled_at < instant]
    return max(reversed(earlier), key=lambda success: success.scheduled_at, default=None)


def code_of(error: BaseException) -> str | None:
    """The error_code that an exception gives its run. A group has one if all in it agree."""
    codes = set(map(_own_code, _members(error)))
    return codes.pop() if len(codes) == 1 else None


def _own_code(error: BaseException) -> str | None:
    if isinstance(error, InvalidAnswer):
        return error.code
    with suppress(Exception):  # the attribute may be a property that raises
        code = getattr(error, "code", None)
        # The code of a SystemExit is a message.
        if isinstance(error, Exception) and isinstance(code, str):
            text = str.__str__(code)  # of an enum, its value
            if text.isupper() and _CODE.fullmatch(text) and text not in OWN_CODES:
                return text
    return None


def _members(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _members(member)
    else:
        yield error


def _read_until(given: object) -> timedelta | datetime:
    until = (_instant_in(given) or given) if isinstance(given, str) else given
    if isinstance(until, datetime):
        if until.utcoffset() is None:
            raise _refusal(f"Defer needs a time zone with {quoted(given)}. Add one, such as UTC.")
        return until
    if isinstance(until, timedelta):
        return _within_limit(max(until, timedelta()))
    if isinstance(until, int | float) and until < 0:
        return timedelta()
    return _within_limit(_read_length(until))


def _read_length(given: object) -> timedelta:
    try:
        return parse_duration(given, "Defer's first argument")
    except DeclarationError as error:
        raise _refusal(
            f"{error} It may also be a datetime, and up to {LONGEST_DEFERRAL.days} days ahead."
        ) from None


def _instant_in(text: str) -> datetime | None:
    """An ISO 8601 time, or an HTTP date. Both have a colon, which no length of time has."""
    if ":" in text:
        with suppress(ValueError):
            return datetime.fromisoformat(text.strip())
        with suppress(ValueError):
            date = parsedate_to_datetime(text)
            return date if date.tzinfo else date.replace(tzinfo=UTC)  # as HTTP defines
    return None


def _within_limit(wait: timedelta) -> timedelta:
    if wait > LONGEST_DEFERRAL:
        raise _refusal(
            f"Defer asked to wait {format_duration(timedelta(seconds=wait.total_seconds() // 1))}, "
            f"and the limit is {LONGEST_DEFERRAL.days} days. Give a shorter wait, or a datetime in "
            "place of a Unix time. For later work, store a one-off schedule."
        )
    return wait


def _refusal(message: str) -> InvalidAnswer:
    return InvalidAnswer(message, code="INVALID_DEFERRAL")
