"""An alert, as its receiver is given it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

AlertKind = Literal["failing", "missed", "overdue", "no-worker", "schedule-error", "auto-paused"]

_RESOLVED: dict[AlertKind, str] = {
    "failing": "is no longer failing",
    "missed": "is no longer reported for missed runs",
    "overdue": "is no longer overdue",
    "no-worker": "no longer waits for a worker",
    "schedule-error": "is no longer in error",
    "auto-paused": "is no longer paused after failures",
}
_NOT_REPAIRED = {
    "forgotten": "the job has been forgotten",
    "disabled": "the job is disabled",
    "paused": "the job is paused",
    "dismissed": "some or all of it was dismissed",
}


@dataclass(frozen=True, kw_only=True)
class Alert:
    """A receiver gets it twice: when it opens, and with ``resolved_at`` when it resolves.

    Either may be repeated, with the same ``id``. ``text`` says what happened, and ends with the
    ``command`` and the ``url``. It may quote tenants' ids and errors, which are not escaped.
    ``lanes`` is None if it is about the whole job.
    """

    id: int
    job: str
    kind: AlertKind
    text: str
    opened_at: datetime
    resolved_at: datetime | None = None
    lanes: int | None = None
    command: str | None = None
    url: str | None = None


def opening_text(summary: str, detail: str | None, command: str, url: str | None) -> str:
    """The view pgsched.alerts puts the same parts together."""
    return "\n".join(filter(None, (summary, detail, f"Run: {command}", url)))


def resolving_text(job: str, kind: AlertKind, url: str | None, ended_by: str | None = None) -> str:
    """``ended_by`` is a key of _NOT_REPAIRED, so that nobody takes such an end for a repair."""
    if ended_by:
        text = f"Closed: the {kind} alert of {job} has ended, as {_NOT_REPAIRED[ended_by]}."
    else:  # a newer worker may have opened a kind that this one does not know
        text = f"Resolved: {job} {_RESOLVED.get(kind, f'is no longer {kind}')}."
    return "\n".join(filter(None, (text, url)))


def page_of(job: str, dashboard_url: str | None) -> str | None:
    return dashboard_url and f"{dashboard_url.rstrip('/')}/jobs/{job}"
