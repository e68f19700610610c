"""Trying a schedule out, with no database."""

from datetime import UTC, datetime
from itertools import islice
from typing import Unpack

from pgsched._calendar.instants import require_aware
from pgsched._calendar.timing import Timing
from pgsched._calendar.timing_options import ScheduleOptions
from pgsched._calendar.units import END_OF_TIME
from pgsched._calendar.words import describe
from pgsched._values.errors import InvalidRequestError
from pgsched._values.quoting import quoted

_MAX_COUNT = 1_000_000


def upcoming(
    after: datetime | None = None, count: int = 5, **schedule_options: Unpack[ScheduleOptions]
) -> list[datetime]:
    """The next ``count`` instants of a schedule, in UTC, strictly after ``after`` (default: now).

    There are fewer if the schedule ends first.
    """
    timing = Timing.preview(schedule_options)
    if timing.measured_from == "end":
        raise InvalidRequestError(
            'With measured_from="end", each instant depends on when the last run ended, so none '
            "can be listed ahead."
        )
    start = datetime.now(UTC) if after is None else require_aware(after, "after")
    if type(count) is not int or not 0 <= count <= _MAX_COUNT:
        raise InvalidRequestError(
            f"count must be a whole number from 0 to {_MAX_COUNT:,}, not {quoted(count)}."
        )
    return list(islice(timing.between(start, END_OF_TIME), count))


def in_words(**schedule_options: Unpack[ScheduleOptions]) -> str:
    """A schedule as an English sentence, such as ``At 07:00 every day, Europe/Paris time``."""
    return describe(Timing.preview(schedule_options))
