"""What the caller of ``run_now`` may choose about its run."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pgsched._calendar.instants import require_aware
from pgsched._calendar.units import EARLIEST_INSTANT
from pgsched._model.arguments import checked_args
from pgsched._model.job import Job
from pgsched._values.errors import InvalidRequestError

_CLOCK_TOLERANCE = timedelta(minutes=1)  # the same as for a trigger


class Chosen(NamedTuple):
    args: str | None = None  # as JSON
    scheduled_at: datetime | None = None

    @staticmethod
    def read(job: Job, args: object, scheduled_at: datetime | None) -> "Chosen":
        text = checked_args(args, job._args_schema, f'Job "{job._declared_name}"')
        if scheduled_at is None:
            return Chosen(text)
        instant = require_aware(scheduled_at, "scheduled_at")
        if instant < EARLIEST_INSTANT:
            raise InvalidRequestError("scheduled_at must not lie before the year 1970.")
        if job.once_per and job._timing and job._timing.calendar:
            raise InvalidRequestError(
                f'Job "{job._declared_name}" has a calendar, which may have moved that instant '
                f"out of its {job.once_per}. Use trigger, which counts it for the right one."
            )
        return Chosen(text, instant.astimezone(UTC))

    def instant(self, now: datetime) -> datetime:
        if self.scheduled_at is not None and self.scheduled_at > now + _CLOCK_TOLERANCE:
            raise InvalidRequestError(
                "The job would run now, and its scheduled_at is in the future. "
                "To run it then, store a schedule with at=."
            )
        return self.scheduled_at or now


NOTHING_CHOSEN = Chosen()
