"""The rules of measured_from="end", for the database, for local runs and for tests in memory."""

from dataclasses import replace
from datetime import datetime, timedelta

from pgsched._calendar.timing import Timing
from pgsched._model.policy import Policy

# The directory is read this often, so that a tenant that joins starts at once.
DIRECTORY_PAUSE = timedelta(seconds=1)
# No second instant comes to show that a run hangs. So a limit of time does.
_UNFINISHED_TOO_LONG = timedelta(hours=1)

NO_BACKFILL = (
    'has measured_from="end": each instant depends on when the last run ended, so there are none '
    "to backfill. To run it now, use trigger. To repeat runs that failed, use rerun."
)


def is_from_end(timing: Timing | None) -> bool:
    return timing is not None and timing.measured_from == "end"


def instant_after(
    timing: Timing, ended_at: datetime | None, now: datetime, not_before: datetime | None = None
) -> datetime | None:
    """A lane's next instant, or None after ends_at. A new lane has no ``ended_at``."""
    assert timing.every is not None
    due = now if ended_at is None else ended_at + timing.every
    instant = max(filter(None, (due, not_before, timing.starts_at)))
    return instant if timing.ends_at is None or instant <= timing.ends_at else None


def never_skipping(policy: Policy) -> Policy:
    """The policy for such an instant: it waits if a manual run has its lane.

    A lane never has a second instant, so none can pile up.
    """
    return replace(policy, missed="run-all")


def overdue_at(timing: Timing, policy: Policy, planned_at: datetime) -> datetime | None:
    """From when an unfinished occurrence makes its job overdue, unless alert_after decides that."""
    assert timing.every is not None
    if policy.alert_after is not None:
        return None
    return planned_at + timedelta(seconds=policy.jitter) + timing.every + _UNFINISHED_TOO_LONG
