"""What a trigger, a backfill or a re-run covers. Workers insert it; a client only counts it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.policy import Policy, check_allowed
from pgsched._planning.directory import Listing, Target
from pgsched._planning.due import localised
from pgsched._planning.lanes import Entry, Lanes, lanes_of, listed, make_entry
from pgsched._values.errors import DeclarationError, InvalidRequestError

MAX_BACKFILL_INSTANTS = 100_000
MAX_BACKFILL_OCCURRENCES = 5_000_000
_TICK = timedelta(microseconds=1)


@dataclass
class RequestScope:
    """A request. ``key`` is None for all schedules, and empty for the declared one.

    With no ``listing`` the directory is out of reach: each fan-out then counts as one lane, and
    ``exact`` turns false.
    """

    kind: str
    job: str
    policy: Policy
    listing: Listing | None
    now: datetime
    key: str | None = None
    tenant_id: str | None = None
    args: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    force: bool = False
    id: int | None = None
    exact: bool = True
    lacked_directory: bool = False
    size: int = 0  # at most this many occurrences
    unplanned: bool = False  # the planner has yet to deal with some of the period
    _entries: dict[bool, list[Entry]] = field(default_factory=dict)  # by whether zones are tenants'

    def lanes(self) -> Script[list[Lanes]]:
        if self.kind == "rerun":
            return [(yield from self._failures())]
        if self.kind == "trigger":
            yield from self._trigger()
        else:
            yield from self._backfill()
        found = [
            lanes
            for local, entries in self._entries.items()
            for lanes in lanes_of(entries, self.listing, local)
        ]
        if self.kind == "trigger":
            return found
        period = {"job": self.job, "since": self.since, "until": self.until, "force": self.force}
        return [lanes.through("planning/omit_done_lanes", **period) for lanes in found]

    def _trigger(self) -> Script[None]:
        schedules = (yield from self._schedules()) if self.key else []
        # A key that names no stored schedule still names a lane.
        for schedule in schedules or [{"key": self.key, "tenant_id": None, "timing": None}]:
            timing = self._timing(schedule)
            zone = timing.time_zone if timing else self.policy.time_zone
            for target in (yield from self._targets(schedule, zone)):
                self._add(schedule, zone, target, self.since or self.now, "manual")

    def _backfill(self) -> Script[None]:
        assert self.since is not None and self.until is not None
        after, until = self.since - _TICK, min(self.until - _TICK, self.now)
        schedules = yield from self._schedules()
        if not schedules:
            raise InvalidRequestError(
                f'Job "{self.job}" has no such schedule, so there are no instants to backfill. '
                "See: pgsched schedules"
            )
        spans, instants, occurrences = [], 0, 0
        for schedule in schedules:
            if (timing := self._timing(schedule)) is None:
                continue
            self.unplanned |= schedule["due_at"] is not None and schedule["due_at"] <= until
            for target in (yield from self._targets(schedule, timing.time_zone)):
                local = localised(timing, target.zone)
                count = local.count(after, until) if after < until else 0
                instants, occurrences = instants + count, occurrences + count * target.lanes
                _refuse_past(instants, MAX_BACKFILL_INSTANTS, "instants")
                _refuse_past(occurrences, MAX_BACKFILL_OCCURRENCES, "occurrences")
                spans.append((schedule, timing.time_zone, target, local))
        for schedule, zone, target, local in spans:
            for instant in local.between(after, until):
                self._add(schedule, zone, target, instant, "backfill")

    def _failures(self) -> Script[Lanes]:
        period = {"job": self.job, "since": self.since, "until": self.until}
        rows = yield sql("planning/count_failures")(**period, tenant_id=self.tenant_id)
        self.size = rows[0]["failures"]
        # A tenant that was invalid is looked up again: it may have been mended since.
        invalid = rows[0]["invalid"]
        found, self.lacked_directory = [], bool(invalid) and self.listing is None
        if invalid and self.listing:
            found = yield from self.listing.named(invalid, self.policy.time_zone)
        template = make_entry(
            self.job, None, self.policy, Target(), self.now, "rerun", self.now, None, self.id
        )
        return listed([template]).through(
            "planning/list_failed_lanes",
            **period,
            tenant_id=self.tenant_id,
            looked_up=json.dumps({target.tenant: target._asdict() for target in found}),
        )

    def _schedules(self) -> Script[Rows]:
        rows = yield sql("planning/find_schedules")(
            job=self.job,
            key=self.key,
            tenant_id=self.tenant_id,
            per_tenant=self.policy.per_tenant,
            most=MAX_BACKFILL_INSTANTS + 1,
        )
        _refuse_past(len(rows), MAX_BACKFILL_INSTANTS, "schedules")
        return rows

    def _timing(self, schedule: Mapping[str, Any]) -> Timing | None:
        """A schedule that is wrong says so in its error column, and holds up no other."""
        try:
            timing = None if schedule["timing"] is None else Timing.from_json(schedule["timing"])
            if timing is not None and schedule["key"] is not None:
                check_allowed(timing, self.policy, schedule["tenant_id"] is not None)
        except DeclarationError:
            return None
        return timing

    def _targets(self, schedule: Mapping[str, Any], zone: str) -> Script[list[Target]]:
        tenant = schedule["tenant_id"] or self.tenant_id
        fans_out = self.policy.per_tenant and schedule["tenant_id"] is None
        if not fans_out and zone != TENANT:
            return [Target(tenant, None, zone)]
        if self.listing is None:
            self.exact, self.lacked_directory = False, True
            return [Target(tenant, None, "UTC" if zone == TENANT else zone)]
        if tenant is not None:
            return (yield from self.listing.named([tenant], zone))
        return (yield from self.listing.everyone(zone))

    def _add(
        self, schedule: Mapping[str, Any], zone: str, target: Target, instant: datetime, origin: str
    ) -> None:
        args = self.args if self.args is not None else schedule.get("args")
        self.size += target.lanes
        self._entries.setdefault(zone == TENANT, []).append(
            make_entry(
                self.job,
                schedule["key"],
                self.policy,
                target,
                instant,
                origin,
                self.now,
                args,
                self.id,
            )
        )


def _refuse_past(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidRequestError(
            f"One request may cover {limit:,} {what}, and this one covers at least {count:,}. "
            "Ask for a shorter period, one key or one tenant at a time."
        )
