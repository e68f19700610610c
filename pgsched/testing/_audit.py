"""pgsched.audit in memory."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pgsched._model.audit import AUTOMATIC, AuditEntry
from pgsched.testing._pauses import Pauses

_ROLE = "test"  # stands in for the database role


class Audit:
    def __init__(self, pauses: Pauses) -> None:
        self._pauses = pauses
        self._entries: list[AuditEntry] = []

    def add(
        self,
        at: datetime,
        action: str,
        job: str,
        tenant_id: str | None,
        who: dict[str, str | None],
        request_id: int | None = None,
        **details: Any,
    ) -> None:
        """``who`` is what ``attribution`` gives. Details that are None or False are left out."""
        entry = AuditEntry(
            at=at,
            actor=who["by"] or _ROLE,
            action=action,
            job=job,
            tenant_id=tenant_id,
            reason=who["reason"],
            details={
                name: value.isoformat() if isinstance(value, datetime) else value
                for name, value in details.items()
                if value is not None and value is not False
            },
            request_id=request_id,
        )
        self._entries.append(entry)

    def entries(self, now: datetime) -> list[AuditEntry]:
        """Oldest first. In memory a pause ends with no event, so those rows are made here."""
        ended = [
            AuditEntry(
                at=until,
                actor=AUTOMATIC,
                action="resume",
                job=job,
                tenant_id=tenant_id,
                reason=f"The pause was until {until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC.",
                details={"automatic": True},
            )
            for job, tenant_id, until in self._pauses.ended_by_themselves(now)
        ]
        in_order = sorted(ended + self._entries, key=lambda entry: entry.at)
        return [replace(entry, id=id) for id, entry in enumerate(in_order, 1)]
