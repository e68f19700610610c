"""Planning locked schedules: their occurrences, their missed rows and their new checkpoints."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Query, Script, sql
from pgsched._model.policy import Policy, check_allowed
from pgsched._planning.directory import Listing, Target
from pgsched._planning.due import (
    Due,
    Span,
    find_due,
    localised,
    next_anywhere,
    next_two,
    owed_spans,
)
from pgsched._planning.early_runs import without_early_runs
from pgsched._planning.lanes import Entry, Written, insert, lanes_of, make_entry
from pgsched._values.errors import DeclarationError
from pgsched._values.text import storable

# A long catch-up of a fan-out is planned in several transactions of about this many occurrences.
_OCCURRENCES_AT_ONCE = 200_000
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
    return sql("planning/lock_due_schedules")(
        manifest=manifest, now=now, fans_out=fans_out, ahead=ahead, own_zones=own_zones, most=most
    )


class Advance(NamedTuple):
    id: int
    checkpoint: datetime
    earlier: str | None = None
    wake_at: datetime | None = None
    fans_out: bool = False
    next_due_at: datetime | None = None
    following_at: datetime | None = None
    first_due: datetime | None = None
    second_due: datetime | None = None
    error: str | None = None


class Missed(NamedTuple):
    job: str
    key: str | None
    tenant_id: str | None
    time_zone: str
    first: datetime
    last: datetime
    instants: int
    reason: str


class Locked:
    """A row of lock_due_schedules.sql, read."""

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
            self.spans = owed_spans(
                timings, row["checkpoint"], row["disabled_from"], row["disabled_until"]
            )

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


class Plan:
    """Gathers what a batch of schedules needs, then writes it."""

    def __init__(self, now: datetime, listing: Listing | None = None) -> None:
        self.now = now
        self.listing = listing
        self.lanes = 0
        self._entries: list[Entry] = []
        self._missed: list[Missed] = []
        self._advances: list[Advance] = []
        self._backfilling: list[tuple[str, str, str | None]] = []
        self._fanned: Locked | None = None
        self._rewound_jobs: set[str] = set()  # some of their instants may have run early

    @property
    def full(self) -> bool:
        """Of long catch-ups. The remaining schedules wait for the next batch."""
        return self.lanes >= 10 * BATCH

    def add(self, schedule: Locked) -> None:
        """A schedule of one lane."""
        self._add(schedule, [Target(schedule.row["tenant_id"], None, schedule.zone)])

    def add_in_own_zones(self, schedules: Sequence[Locked]) -> Script[None]:
        """Schedules of one tenant each, from one reading of the directory."""
        assert self.listing is not None
        targets = yield from self.listing.named([s.row["tenant_id"] for s in schedules], TENANT)
        for schedule, target in zip(schedules, targets, strict=True):
            if not schedule.local:  # it is paused, or wrong
                self.add(schedule)
            elif not self.full:
                self._add(schedule, [target])

    def add_with_directory(self, schedule: Locked) -> Script[None]:
        assert self.listing is not None
        tenant_id = schedule.row["tenant_id"]
        idle = not schedule.local and not self._due(schedule, "UTC").runs
        if idle or not schedule.fans_out:
            self.add(schedule)
        elif tenant_id is not None:
            self._add(schedule, (yield from self.listing.named([tenant_id], schedule.zone)))
        else:
            nobody = Target(zone="UTC" if schedule.local else schedule.zone, lanes=0)
            self._add(schedule, (yield from self.listing.everyone(schedule.zone)) or [nobody])
            self._fanned = schedule

    def _due(self, schedule: Locked, zone: str, *, runs: bool = True) -> Due:
        policy = schedule.policy
        active = runs and policy.enabled and not schedule.row["paused"]
        missed = policy.missed if active else None
        return find_due(schedule.spans, missed, policy.late_after, self.now, zone)

    def _add(self, schedule: Locked, targets: Sequence[Target]) -> None:
        row, policy, now = schedule.row, schedule.policy, self.now
        job, key, tenant_id = row["job"], row["key"], row["tenant_id"]
        dues = {t.zone: self._due(schedule, t.zone, runs=t.lanes > 0) for t in targets}
        horizon = _horizon(dues, targets) if policy.missed == "run-all" else None
        if horizon is not None:
            dues = {zone: due.up_to(horizon) for zone, due in dues.items()}
        for target in targets:
            for instant, origin in dues[target.zone].runs:
                self.lanes += target.lanes
                lane = schedule.as_of(instant, target) if schedule.earlier else target
                self._entries.append(
                    make_entry(job, key, policy, lane, instant, origin, now, row["args"])
                )
        for zone, due in dues.items():
            if due.gap:
                reason = _why_missed(schedule, targets[0].lanes == 0)
                self._missed.append(Missed(job, key, tenant_id, zone, *due.gap, reason))
        if row["rewound"]:
            self._rewound_jobs.add(job)
        if row["backfilling"] and any(due.runs for due in dues.values()):
            self._backfilling.append(
                (job, key or "", None if schedule.fans_out else tenant_id or "")
            )
        self._advances.append(self._advance(schedule, dues, horizon))

    def _advance(self, schedule: Locked, dues: dict[str, Due], horizon: datetime | None) -> Advance:
        row, timing, now = schedule.row, schedule.timing, self.now
        ends = [datetime.fromisoformat(old["until"]) for old in schedule.earlier]
        earlier = None
        if horizon is not None:
            reached = [horizon]
            left = [old for old, end in zip(schedule.earlier, ends, strict=True) if end > horizon]
            earlier = json.dumps(left) if left else None
        elif schedule.local or not schedule.policy.enabled or not schedule.policy.single_instance:
            # One checkpoint serves all zones, so a zone that gains a tenant has no past to replay.
            reached = [*ends, now]
        else:
            reached = [*ends, *(due.newest for due in dues.values() if due.newest)]
        checkpoint = max([row["checkpoint"], *reached])
        wake_at = next_due_at = following_at = None
        if timing is not None:
            after = horizon or max(now, checkpoint)
            pairs = [next_two(localised(timing, zone), after) for zone in dues]
            next_due_at, following_at = (_earliest(column) for column in zip(*pairs, strict=True))
            wake_at = next_anywhere(timing, after) if timing.time_zone == TENANT else next_due_at
        openings = [due.opening for due in dues.values()]
        return Advance(
            row["id"],
            checkpoint,
            earlier,
            horizon or wake_at,
            schedule.fans_out,
            next_due_at,
            following_at,
            _earliest([opening[0] for opening in openings if opening]),
            _earliest([opening[1] for opening in openings if len(opening) > 1]),
            schedule.error,
        )

    def write(self) -> Script[Written]:
        written = Written()
        if self._backfilling:
            jobs, keys, tenants = map(list, zip(*self._backfilling, strict=True))
            yield sql("planning/demote_backfills")(jobs=jobs, keys=keys, tenants=tenants)
        fanned = self._fanned
        for lanes in lanes_of(self._entries, self.listing, bool(fanned and fanned.local)):
            due = yield from without_early_runs(lanes, self._rewound_jobs, written)
            yield from insert(due, self.now, written)
        if fanned and self.listing and self._entries:
            yield self.listing.inside(sql("directory/forget_departed_tenants"))(
                **self.listing.parameters, job=fanned.row["job"], key=fanned.row["key"], local=False
            )
        if self._missed:
            rows = yield sql("planning/record_missed")(**_columns(self._missed))
            written.runs += [row["id"] for row in rows]
        if self._advances:
            yield sql("planning/advance_schedules")(
                **_columns(self._advances), notify=written.planned > 0
            )
        return written


def _columns(rows: Sequence[NamedTuple]) -> dict[str, list[Any]]:
    return dict(zip(rows[0]._fields, map(list, zip(*rows, strict=True)), strict=True))


def _earliest(instants: Sequence[datetime | None]) -> datetime | None:
    return instants[0] if len(instants) == 1 else min(filter(None, instants), default=None)


def _horizon(dues: Mapping[str, Due], targets: Sequence[Target]) -> datetime | None:
    """Where to stop a catch-up that is too large for one transaction. Gaps are never split."""
    gaps_end = max((due.gap.last for due in dues.values() if due.gap), default=None)
    runs = sorted((at, target.lanes) for target in targets for at, _ in dues[target.zone].runs)
    total = 0
    for instant, lanes in runs:
        total += lanes
        if total >= _OCCURRENCES_AT_ONCE and (gaps_end is None or instant >= gaps_end):
            return instant if instant < runs[-1][0] else None
    return None


def _why_missed(schedule: Locked, nobody: bool) -> str:
    if nobody:
        return "The directory had no tenants."
    if schedule.row["paused"] or not schedule.policy.enabled:
        return "Not planned before the schedule was paused or removed, or the job disabled."
    cause = schedule.row["error"] or "No worker was there to plan it in time."
    return f'{cause} The policy is missed="{schedule.policy.missed}".'
