"""What an alert of each kind says, and the command that it gives."""

import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pgsched._alerting.alert import AlertKind
from pgsched._values.quoting import quoted
from pgsched._values.text import storable

_LONGEST_MESSAGE = 400


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One kind of trouble of one job, over all its lanes.

    ``key``, ``tenant_id``, ``message`` and ``period`` are those of one lane, as an example.
    """

    job: str
    kind: AlertKind
    lanes: int | None = None
    first_at: datetime | None = None  # the instants concerned
    last_at: datetime | None = None
    key: str | None = None
    tenant_id: str | None = None
    message: str | None = None
    period: str | None = None
    last_success_at: datetime | None = None
    is_growing: bool = False  # other lanes of its instant have yet to end
    is_explained: bool = False  # by a problem of another kind, so that it opens no alert itself

    @property
    def summary(self) -> str:
        """It holds nothing of any tenant."""
        job, lanes = self.job, f" in {self.lanes:,} lanes" if (self.lanes or 0) > 1 else ""
        match self.kind:
            case "failing":
                return f"{job} is failing{lanes}{self._instants()}."
            case "missed" if self.period:
                return f"{job} has not run a reopened period{lanes}."
            case "missed":
                text = f"{job} has missed runs{lanes}{self._instants()}."
                if self.first_at and lanes:
                    text += " The backfill covers all its schedules: --dry-run counts the runs."
                return text
            case "overdue" if self.last_success_at:
                return f"{job} is overdue. It last succeeded at {_time(self.last_success_at)}."
            case "overdue":
                return f"{job} is overdue. It has never succeeded."
            case "no-worker":
                return f"{job} has no worker. If the job is gone for good: pgsched forget {job}"
            case "schedule-error":
                return f"{job} is in error{lanes}, and some of its work cannot go on."
            case "auto-paused":
                return f"{job} is paused after failures{lanes}, until someone resumes it."

    @property
    def detail(self) -> str | None:
        """One line, so that users' text cannot pass for another part of the alert."""
        parts = (
            self.key and f"schedule {quoted(self.key)}",
            self.tenant_id and f"tenant {quoted(self.tenant_id)}",
        )
        lane = " of ".join(filter(None, parts))
        message = _one_line(storable(self.message or "", _LONGEST_MESSAGE))
        if not (text := ": ".join(filter(None, (lane, message)))):
            return None
        return f"{'One of them' if (self.lanes or 0) > 1 else 'Detail'}: {text}"

    @property
    def command(self) -> str:
        """None of these repeats a run that has succeeded, or lifts a pause that a person made."""
        job, lane = self.job, {"key": self.key, "tenant": self.tenant_id}
        match self.kind:
            case "failing" if self.first_at:
                return _command("rerun", job, since=_iso(self.first_at))
            case "missed" if self.period:
                return _command("trigger", job, period=self.period, **lane)
            case "missed" if self.first_at and self.last_at:
                end = self.last_at + timedelta(microseconds=1)
                span = {"start": _iso(self.first_at), "end": _iso(end)}
                if self.lanes != 1:
                    return _command("backfill", job, **span)
                return _command("backfill", job, **span, **lane) + " --declared" * (not self.key)
            case "auto-paused":
                return _command("resume", job) + " --auto-paused"
            case "no-worker":
                return "pgsched worker APP"
        return _command("why", job, **lane)

    def _instants(self) -> str:
        if self.first_at is None or self.last_at is None:
            return ""
        if self.first_at == self.last_at:
            return f", at {_time(self.first_at)}"
        return f", from {_time(self.first_at)} to {_time(self.last_at)}"


def _command(verb: str, job: str, **options: str | None) -> str:
    given = (f"--{name} {_shell_word(value)}" for name, value in options.items() if value)
    return " ".join(["pgsched", verb, job, *given])


def _shell_word(text: str) -> str:
    """Quoted for a shell. What a chat would change or act on is spelled as bytes: $'\\x40all'."""
    if text.isprintable() and set(text).isdisjoint("@<>&[]`"):
        return shlex.quote(text)
    spelled = (chr(byte) if bytes([byte]).isalnum() else f"\\x{byte:02x}" for byte in text.encode())
    return f"$'{''.join(spelled)}'"


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
