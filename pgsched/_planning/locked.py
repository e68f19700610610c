"""Taking due schedules, and reading what each of them owes."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.schema import SCHEMA_VERSION
from pgsched._db.statements import Query, sql
from pgsched._model.policy import Policy, check_allowed
from pgsched._planning.directory import Target
from pgsched._planning.due import Span, owed_spans
from pgsched._values.errors import DeclarationError
from pgsched._values.text import storable

BATCH = 2_000


def lock_due(
    manifest: str,
    now: datetime | None,
    *,
    fans_out: bool = False,
    ahead: bool = False,
    own_zones: bool = False,
    most: int = BATCH,
) -> Query:
    statement = sql("planning/lock_due_schedules").around(due=sql("planning/schedule_is_due"))
    return statement(
        manifest=manifest,
        code_version=SCHEMA_VERSION,
        now=now,
        fans_out=fans_out,
        ahead=ahead,
        own_zones=own_zones,
        most=most,
    )


class Locked:
    """A schedule that this transaction has locked: a row of lock_due_schedules.sql, read."""

    __slots__ = ("earlier", "error", "local", "policy", "row", "spans", "timing")

    def __init__(self, row: Mapping[str, Any], now: datetime) -> None:
        self.row = row
        self.policy = Policy.from_json(row["policy"])
        self.timing, self.error = self._read(None if row["paused"] else row["timing"])
        self.earlier = json.loads(row["earlier"]) if row["earlier"] else []
        timings = [
            (self._read(old["timing"])[0], min(now, datetime.fromisoformat(old["until"])))
            for old in self.earlier
        ]
        timings.append((self.timing, now))
        self.local = any(timing and timing.time_zone == TENANT for timing, _ in timings)
        self.spans: tuple[Span, ...] = ()
        # Each worker runs such a job's declared instants for itself: only the checkpoint moves.
        if self.policy.single_instance or row["key"] is not None:
            disabled = row["disabled_from"], row["disabled_until"]
            if self.timing and self.timing.at and not self.policy.enabled:
                disabled = None, None  # a one-off has no other chance, so its loss is recorded
            self.spans = owed_spans(timings, row["checkpoint"], *disabled)

    @property
    def fans_out(self) -> bool:
        return self.local or (self.policy.per_tenant and self.row["tenant_id"] is None)

    @property
    def zone(self) -> str:
        timing = self.timing or (self.spans[-1].timing if self.spans else None)
        return TENANT if self.local else timing.time_zone if timing else "UTC"

    def as_of(self, instant: datetime, target: Target) -> Target:
        """An instant of a replaced timing keeps that timing's zone, and so its once_per period."""
        zone = next(span.timing.time_zone for span in self.spans if instant <= span.until)
        return target if zone == TENANT else target._replace(zone=zone)

    def _read(self, text: str | None) -> tuple[Timing | None, str | None]:
        try:
            timing = None if text is None else Timing.from_json(text)
            if timing is not None and self.row["key"] is not None:
                check_allowed(timing, self.policy, self.row["tenant_id"] is not None)
        except DeclarationError as error:
            return None, storable(str(error), 1000)
        return timing, None
