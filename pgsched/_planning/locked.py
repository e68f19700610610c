"""Taking due schedules, and reading what each of them owes."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from pgsched._calendar.shared_rules import split_rule
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import TICK
from pgsched._calendar.wall_times import first_instant
from pgsched._calendar.zones import TENANT
from pgsched._db.schema import SCHEMA_VERSION
from pgsched._db.statements import Query, Script, sql
from pgsched._model.policy import Policy, check_allowed
from pgsched._planning.calendar_history import CalendarHistory, versions_of
from pgsched._planning.calendars import Versions, bound, possible_calendars, read_versions
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import FOLLOW, Span, localised, next_instant, owed_spans
from pgsched._planning.order import LONGEST_DUE, Selection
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
    among: Selection = LONGEST_DUE,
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
        **among._asdict(),
    )


def read_locked(rows: Sequence[Mapping[str, Any]], now: datetime) -> Script[list["Locked"]]:
    """Reads rows of ``lock_due``. It makes a query only if some of them have a calendar."""
    versions = yield from read_versions(version for row in rows for version in versions_of(row))
    return [Locked(row, now, versions) for row in rows]


class Locked:
    """A schedule that this transaction has locked: a row of lock_due_schedules.sql, read."""

    __slots__ = (
        "by_calendar",
        "earlier",
        "error",
        "history",
        "local",
        "paused_spans",
        "policy",
        "row",
        "spans",
        "timing",
    )

    def __init__(self, row: Mapping[str, Any], now: datetime, versions: Versions) -> None:
        self.row = row
        self.policy = Policy.from_json(row["policy"])
        self.history = CalendarHistory(row, self.policy, versions) if row["has_calendar"] else None
        self.earlier = json.loads(row["earlier"]) if row["earlier"] else []
        text = None if row["paused"] else row["timing"]
        shared = self._read_shared(text, now) if text else None
        self.timing, self.error = (shared, None) if shared else self._read(text)
        timings = [
            (self._read(old["timing"])[0], min(now, datetime.fromisoformat(old["until"])))
            for old in self.earlier
        ]
        timings.append((self.timing, now))
        self.paused_spans = self._read_paused_one_offs() if self.earlier else ()
        self.local = bool(self.paused_spans) or any(
            timing and timing.time_zone == TENANT for timing, _ in timings
        )
        self.by_calendar = self.history is not None and any(
            timing and timing.calendar == TENANT for timing, _ in timings
        )
        self.spans: tuple[Span, ...] = ()
        # Each worker runs such a job's declared instants for itself: only the checkpoint moves.
        if self.policy.single_instance or row["key"] is not None:
            disabled = row["disabled_from"], row["disabled_until"]
            if self.timing and self.timing.is_one_off and not self.policy.enabled:
                disabled = None, None  # a one-off has no other chance, so its loss is recorded
            self.spans = owed_spans(timings, row["checkpoint"], *disabled)

    @property
    def missed(self) -> str | None:
        """What becomes of instants that are found late, as ``find_due`` takes it."""
        if self.row["paused"] or not self.policy.enabled:
            return None
        if self.row["takes_instants"] and self.policy.missed != "run-all":
            return FOLLOW
        return self.policy.missed

    @property
    def follows_tenants(self) -> bool:
        """Whether its instants depend on each tenant's zone or calendar."""
        return self.local or self.by_calendar

    @property
    def fans_out(self) -> bool:
        return self.follows_tenants or (self.policy.per_tenant and self.row["tenant_id"] is None)

    @property
    def tenants_calendars(self) -> Calendars | None:
        """The calendars that its tenants may name, if it follows them."""
        return self.history.calendars if self.history and self.by_calendar else None

    def timing_for(self, timing: Timing, target: Target) -> Timing:
        return self.history.owed(timing, target) if self.history else localised(timing, target.zone)

    def spans_for(self, target: Target) -> Sequence[Span]:
        """What it owes a target, with any instant that a change has put before its checkpoint."""
        if self.history is None and not self.earlier:
            return self.spans
        spans = [span._replace(timing=self.timing_for(span.timing, target)) for span in self.spans]
        checkpoint = self.row["checkpoint"]
        if self.history and self.history.has_changed and self.policy.enabled:
            first = spans[0].timing if spans and spans[0].after == checkpoint else None
            if first and (late_from := self.history.late_from(first)):
                spans[0] = spans[0]._replace(after=min(late_from, checkpoint))
        if spans and self._is_new_wall_time(last := spans[-1].timing) and last.wall_at:
            instant = first_instant(last.wall_at, last.time_zone)
            spans[-1] = spans[-1]._replace(after=min(instant - TICK, spans[-1].after))
        return spans

    def original_dates(self, instant: datetime, target: Target) -> Sequence[date]:
        span = next(span for span in self.spans if instant <= span.until)
        return self.timing_for(span.timing, target).original_dates(instant)

    def _is_new_wall_time(self, timing: Timing) -> bool:
        """Whether it has just become this one-off. SQL could not tell if that had passed."""
        if timing.wall_at is None or not self.earlier or self.timing is None:
            return False
        replaced, _ = self._read(self.earlier[-1]["timing"])
        return replaced is not None and replaced.wall_at != timing.wall_at

    @property
    def zone(self) -> str:
        timing = self.timing or (self.spans[-1].timing if self.spans else None)
        return TENANT if self.local else timing.time_zone if timing else "UTC"

    def as_of(self, instant: datetime, target: Target) -> Target:
        """An instant of a replaced timing keeps that timing's zone, and so its once_per period."""
        zone = next(span.timing.time_zone for span in self.spans if instant <= span.until)
        return target if zone == TENANT else target._replace(zone=zone)

    def _read_paused_one_offs(self) -> tuple[Span, ...]:
        """The pauses of a one-off in tenants' zones. SQL could not tell if it fell due in them."""
        timings = [
            (self._read(old.get("paused_timing"))[0], datetime.fromisoformat(old["until"]))
            for old in self.earlier
        ]
        return owed_spans(timings, self.row["checkpoint"])

    def _read_shared(self, text: str, now: datetime) -> Timing | None:
        """A rule that other schedules share, if this turn of planning cannot tell it from ours."""
        history = self.history
        if self.earlier or (history and history.has_earlier) or not (rule := split_rule(text)):
            return None
        if (timing := self._read(rule.shared)[0]) is None:
            return None
        by_tenant = timing.calendar == TENANT
        calendars = possible_calendars(history.calendars) if history and by_tenant else ()
        return timing if rule.agrees_with(timing, calendars, self.row["checkpoint"], now) else None

    def _read(self, text: str | None) -> tuple[Timing | None, str | None]:
        try:
            timing = None if text is None else Timing.from_json(text)
            if timing is not None and self.row["key"] is not None:
                check_allowed(timing, self.policy, self.row["tenant_id"] is not None)
            if timing is not None and self.history is not None:
                timing = bound(timing, self.history.calendars)
                if timing.working_days and next_instant(timing, self.row["checkpoint"]) is None:
                    timing.check_fires()
        except DeclarationError as error:
            return None, storable(str(error), 1000)
        return timing, None
