"""The rows of ``pgsched.audit`` and ``pgsched.run_logs``."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from pgsched._values.durations import format_duration

ACTIONS = (
    *("pause", "resume", "cancel", "trigger", "rerun", "backfill"),
    *("reopen", "dismiss", "forget", "erase", "define"),
)
AUTOMATIC = "pgsched"  # the actor of what nobody asked for
_TIMES = ("start", "since", "end", "until", "scheduled_at")
_SECONDS = (
    *("jitter", "late_after", "expires_after", "alert_after"),
    *("min_interval", "retention", "offset"),
)


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    """A row of ``pgsched.audit``."""

    at: datetime
    actor: str
    action: str
    job: str | None = None
    schedule_key: str | None = None
    tenant_id: str | None = None
    reason: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    request_id: int | None = None
    database_role: str | None = None
    id: int | None = None

    @property
    def summary(self) -> str:
        """The details, in words."""
        details = dict(self.details)
        parts = [_change(name, **values) for name, values in details.pop("changed", {}).items()]
        for name in _TIMES:
            if name in details:
                moment = datetime.fromisoformat(details.pop(name)).astimezone(UTC)
                parts.append(f"{name} {moment:%Y-%m-%d %H:%M:%S} UTC")
        parts += [name if value is True else f"{name} {value}" for name, value in details.items()]
        if self.request_id is not None:
            parts.append(f"request {self.request_id}")
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class LogLine:
    """A row of ``pgsched.run_logs``."""

    run_id: int | None
    at: datetime
    level: str
    logger: str
    message: str
    line: int


def _change(option: str, **values: Any) -> str:
    before, after = (_setting(option, values[side]) for side in ("from", "to"))
    return f"{option}: {before} -> {after}"


def _setting(option: str, value: object) -> str:
    if value is None:
        return "not set"
    if option in _SECONDS and isinstance(value, int | float) and value > 0:
        return format_duration(timedelta(seconds=value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
