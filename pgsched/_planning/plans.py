"""Planning locked schedules: their occurrences, their missed rows and their new checkpoints."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Script, sql
from pgsched._model import reasons
from pgsched._planning import pages
from pgsched._planning.directory import Target
from pgsched._planning.due import Due, Gap, find_due, localised, next_anywhere, next_two
from pgsched._planning.early_runs import without_early_runs
from pgsched._planning.lanes import Entry, Written, insert, listed, make_entry
from pgsched._planning.listing import Listing
from pgsched._planning.locked import BATCH, Locked

# Long catch-ups are planned in several transactions of about this many entries.
_ENTRIES_AT_ONCE = 10 * BATCH


class Sighting(NamedTuple):
    """Since when this worker has been there to plan, and since when it has had work waiting."""

    present_since: datetime
    due_since: datetime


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


class Plan:
    """Gathers what a batch of schedules needs, then writes it."""

    def __init__(self, now: datetime, sighting: Sighting) -> None:
        self.now = now
        self.listing: Listing | None = None
        self._sighting = sighting
        self._entries: list[Entry] = []
        self._missed: list[Missed] = []
        self._advances: list[Advance] = []
        self._strays: list[int] = []  # schedules that the pause of their job has yet to reach
        self._backfilling = False
        self._rewound_jobs: set[str] = set()  # some of their instants may have run early

    @property
    def full(self) -> bool:
        """The remaining schedules must wait for the next batch."""
        return len(self._entries) >= _ENTRIES_AT_ONCE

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
        if not schedule.local and not self._due(schedule, "UTC").runs:
            self.add(schedule)
        elif tenant_id is not None:
            self._add(schedule, (yield from self.listing.named([tenant_id], schedule.zone)))
        else:
            self._add(schedule, (yield from self.listing.fan_outs(schedule.zone)))

    def _due(self, schedule: Locked, zone: str, *, runs: bool = True) -> Due:
        policy = schedule.policy
        active = runs and policy.enabled and not schedule.row["paused"]
        found_at = max(self._sighting.due_since, schedule.row["wake_at"])
        return find_due(
            schedule.spans, policy.missed if active else None, policy.late_after, found_at, zone
        )

    def _add(self, schedule: Locked, targets: Sequence[Target]) -> None:
        """With no targets, the directory is empty."""
        row, policy, now = schedule.row, schedule.policy, self.now
        job, key = row["job"], row["key"]
        if row["stray"]:
            self._strays.append(row["id"])
            return
        zones = [t.zone for t in targets] or ["UTC" if schedule.local else schedule.zone]
        dues = {zone: self._due(schedule, zone, runs=bool(targets)) for zone in zones}
        horizon = _horizon(dues, targets) if policy.missed == "run-all" else None
        if horizon is not None:
            dues = {zone: due.up_to(horizon) for zone, due in dues.items()}
        for target in targets:
            for instant, origin in dues[target.zone].runs:
                lane = schedule.as_of(instant, target) if schedule.earlier else target
                self._entries.append(
                    make_entry(job, key, policy, lane, instant, origin, now, row["args"])
                )
        for zone, due in dues.items():
            if due.gap:
                reason = self._why_missed(schedule, due.gap) if targets else reasons.NO_TENANTS
                self._missed.append(Missed(job, key, row["tenant_id"], zone, *due.gap, reason))
        if row["rewound"]:
            self._rewound_jobs.add(job)
        self._backfilling |= row["backfilling"]
        self._advances.append(self._advance(schedule, dues, horizon))

    def _why_missed(self, schedule: Locked, gap: Gap) -> str:
        if schedule.row["paused"] or not schedule.policy.enabled:
            return reasons.STOPPED_FIRST
        cause = schedule.row["error"]
        if cause is None and gap.first >= self._sighting.present_since:
            cause = reasons.WORKER_WAS_BUSY
        return reasons.planned_too_late(schedule.policy.missed, cause)

    def _advance(self, schedule: Locked, dues: dict[str, Due], horizon: datetime | None) -> Advance:
        row, timing, now = schedule.row, schedule.timing, self.now
        ends = [datetime.fromisoformat(old["until"]) for old in schedule.earlier]
        earlier = None
        if horizon is not None:
            reached = [horizon]
            left = [old for old, end in zip(schedule.earlier, ends, strict=True) if end > horizon]
            earlier = json.dumps(left, ensure_ascii=False) if left else None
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
        if self._strays:
            yield sql("planning/pause_strays")(ids=self._strays)
        if single := [entry for entry in self._entries if not entry.fans_out]:
            lanes = yield from without_early_runs(listed(single), self._rewound_jobs, written)
            expires = any(entry.expires_at is not None for entry in single)
            yield from insert(
                lanes, self.now, written, expires=expires, backfilling=self._backfilling
            )
        if fan_outs := [entry for entry in self._entries if entry.fans_out]:
            yield from pages.stage(fan_outs, written)
            yield from pages.begin(fan_outs[0].job, self.listing, self.now, written)
        if self._missed:
            rows = yield sql("planning/record_missed")(**_columns(self._missed))
            written.runs += [row["id"] for row in rows]
        if self._advances:
            advance = sql("planning/advance_schedules")
            yield advance(**_columns(self._advances), notify=written.planned > 0)
        return written


def _columns(rows: Sequence[NamedTuple]) -> dict[str, list[Any]]:
    return dict(zip(rows[0]._fields, map(list, zip(*rows, strict=True)), strict=True))


def _earliest(instants: Sequence[datetime | None]) -> datetime | None:
    return instants[0] if len(instants) == 1 else min(filter(None, instants), default=None)


def _horizon(dues: Mapping[str, Due], targets: Sequence[Target]) -> datetime | None:
    """Where to stop a catch-up that is too large for one transaction. Gaps are never split."""
    instants = sorted(at for target in targets for at, _ in dues[target.zone].runs)
    if len(instants) <= _ENTRIES_AT_ONCE:
        return None
    gaps_end = [due.gap.last for due in dues.values() if due.gap]
    horizon = max([instants[_ENTRIES_AT_ONCE], *gaps_end])
    return horizon if horizon < instants[-1] else None
