"""Planning locked schedules: their occurrences, their missed rows and their new checkpoints."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Script, sql
from pgsched._model import following, reasons
from pgsched._planning import pages, rounds
from pgsched._planning.calendars import possible_calendars
from pgsched._planning.directory import Target, pick, require_calendars
from pgsched._planning.due import (
    FOLLOW,
    Due,
    Gap,
    find_due,
    most_to_run,
    next_anywhere,
    next_two,
)
from pgsched._planning.early_runs import without_early_runs
from pgsched._planning.from_end import is_planned_from_end, plan_from_end
from pgsched._planning.lanes import Entry, Written, for_original_dates, insert, listed, make_entry
from pgsched._planning.listing import Listing
from pgsched._planning.locked import BATCH, Locked

# Long catch-ups are planned in several transactions of about this many entries.
_ENTRIES_AT_ONCE = 10 * BATCH


class Sighting(NamedTuple):
    """Since when this worker has been there to plan, and since when it has had work waiting."""

    present_since: datetime
    due_since: datetime
    failure: str | None = None  # why planning last failed
    failed_until: datetime | None = (
        None  # it may have kept the instants up to this from being planned
    )

    def why_late(self, instant: datetime) -> str | None:
        """None if no worker was there."""
        if instant < self.present_since:
            return None
        if self.failure and self.failed_until and instant <= self.failed_until:
            return reasons.could_not_plan(self.failure)
        return reasons.WORKER_WAS_BUSY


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
    calendars: str | None = None
    earlier_calendars: str | None = None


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
        self._from_end: list[Locked] = []
        self._backfilling = False
        self._follows = False  # some of its jobs follow another
        self._closed_rounds: list[tuple[Mapping[str, Any], rounds.DueRounds, datetime]] = []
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
        if any(schedule.by_calendar for schedule in schedules):
            require_calendars(self.listing.table)
        ids = [schedule.row["tenant_id"] for schedule in schedules]
        spellings = yield from self.listing.find(ids, by_calendar=True)
        for schedule, id in zip(schedules, ids, strict=True):
            if not schedule.follows_tenants:  # it is paused, or wrong
                self.add(schedule)
            elif not self.full:
                self._add(
                    schedule, pick(spellings, [id], schedule.zone, schedule.tenants_calendars)
                )

    def add_with_directory(self, schedule: Locked) -> Script[None]:
        assert self.listing is not None
        tenant_id, zone = schedule.row["tenant_id"], schedule.zone
        calendars = schedule.tenants_calendars
        if schedule.follows_tenants and schedule.policy.after and schedule.row["key"] is None:
            read = sql("following/read_closed_wall")
            (state,) = yield read(id=schedule.row["id"], per_tenant=schedule.policy.per_tenant)
            if state["in_rounds"] and (
                targets := (yield from self.listing.fan_outs(zone, calendars))
            ):
                self._add_rounds(schedule, list(dict.fromkeys(map(_group, targets))), state)
                return
        if not schedule.follows_tenants and not self._due(schedule, Target(zone=zone)).runs:
            self.add(schedule)
        elif tenant_id is not None:
            self._add(schedule, (yield from self.listing.named([tenant_id], zone, calendars)))
        else:
            self._add(schedule, (yield from self.listing.fan_outs(zone, calendars)))

    def _due(self, schedule: Locked, target: Target, *, runs: bool = True) -> Due:
        found_at = max(self._sighting.due_since, schedule.row["wake_at"])
        missed, late_after = schedule.missed if runs else None, schedule.policy.late_after
        return find_due(schedule.spans_for(target), missed, late_after, found_at, target.zone)

    def _add_rounds(self, schedule: Locked, groups: Sequence[Target], state: Any) -> None:
        """A follower that has one instant for each round of the directory's zones."""
        row, policy, now = schedule.row, schedule.policy, self.now
        job = row["job"]
        spans = [
            (span, [schedule.timing_for(span.timing, group) for group in groups])
            for span in schedule.spans
        ]
        most = most_to_run(schedule.missed)
        due = rounds.find_due_rounds(spans, state, row["checkpoint"], most)
        for round in due.runs:
            on_time = (now - round.closes_at).total_seconds() <= policy.late_after
            origin = "schedule" if on_time and round is due.runs[-1] else "catch-up"
            target = rounds.target_of(policy, round)
            entry = make_entry(job, None, policy, target, round.instant, origin, now)
            entry = _behind_catch_ups(entry, schedule, len(due.runs))
            self._entries += for_original_dates(entry, policy, round.dates)
        if due.gap:
            reason = self._why_missed(schedule, due.gap)
            self._missed.append(Missed(job, None, None, "UTC", *due.gap, reason))
        self._backfilling |= row["backfilling"]
        self._follows = True
        advance = self._advance(schedule, dict.fromkeys(groups, Due()), None)
        self._advances.append(_by_rounds(advance, schedule, groups, due))
        self._closed_rounds.append((row, due, advance.checkpoint))

    def _add(self, schedule: Locked, targets: Sequence[Target]) -> None:
        """With no targets, the directory is empty."""
        row, policy, now = schedule.row, schedule.policy, self.now
        job, key = row["job"], row["key"]
        if row["stray"]:
            self._strays.append(row["id"])
            return
        groups = [_group(t) for t in targets] or [
            Target(zone="UTC" if schedule.local else schedule.zone)
        ]
        dues = {group: self._due(schedule, group, runs=bool(targets)) for group in groups}
        horizon = _horizon(dues, targets) if schedule.missed in ("run-all", FOLLOW) else None
        if horizon is not None:
            horizon = max(horizon, row["checkpoint"])  # what has moved before it has no other turn
            dues = {group: due.up_to(horizon) for group, due in dues.items()}
        for target in targets:
            runs = dues[_group(target)].runs
            for instant, origin in runs:
                lane = schedule.as_of(instant, target) if schedule.earlier else target
                entry = make_entry(job, key, policy, lane, instant, origin, now, row["args"])
                entry = _behind_catch_ups(entry, schedule, len(runs))
                if schedule.history and policy.once_per:
                    dates = schedule.original_dates(instant, target)
                    self._entries += for_original_dates(entry, policy, dates)
                else:
                    self._entries.append(entry)
        for zone, gap in dict.fromkeys((g.zone, due.gap) for g, due in dues.items() if due.gap):
            reason = self._why_missed(schedule, gap) if targets else reasons.NO_TENANTS
            self._missed.append(Missed(job, key, row["tenant_id"], zone, *gap, reason))
        if schedule.paused_spans:
            self._missed += _missed_in_pause(schedule, dues)
        if row["rewound"]:
            self._rewound_jobs.add(job)
        if horizon is None and is_planned_from_end(schedule):
            self._from_end.append(schedule)
        self._backfilling |= row["backfilling"]
        self._follows |= policy.after is not None
        self._advances.append(self._advance(schedule, dues, horizon))

    def _why_missed(self, schedule: Locked, gap: Gap) -> str:
        if schedule.row["paused"] or not schedule.policy.enabled:
            return reasons.STOPPED_FIRST
        if schedule.missed == FOLLOW:
            return following.TOO_MANY_LATE
        cause = schedule.row["error"]
        if cause is None and schedule.history and gap.first <= schedule.row["checkpoint"]:
            cause = reasons.MOVED_INTO_THE_PAST
        cause = cause or self._sighting.why_late(gap.first)
        return reasons.planned_too_late(schedule.policy.missed, cause)

    def _advance(
        self, schedule: Locked, dues: dict[Target, Due], horizon: datetime | None
    ) -> Advance:
        row, timing, now = schedule.row, schedule.timing, self.now
        ends = [datetime.fromisoformat(old["until"]) for old in schedule.earlier]
        earlier = None
        if horizon is not None:
            reached = [horizon]
            left = [old for old, end in zip(schedule.earlier, ends, strict=True) if end > horizon]
            earlier = json.dumps(left, ensure_ascii=False) if left else None
        elif (
            schedule.follows_tenants
            or not schedule.policy.enabled
            or not schedule.policy.single_instance
        ):
            # One checkpoint serves all zones, so a zone that gains a tenant has no past to replay.
            reached = [*ends, now]
        else:
            reached = [*ends, *(due.newest for due in dues.values() if due.newest)]
        checkpoint = max([row["checkpoint"], *reached])
        wake_at = next_due_at = following_at = None
        if timing is not None:
            after = horizon or max(now, checkpoint)
            pairs = [next_two(schedule.timing_for(timing, group), after) for group in dues]
            next_due_at, following_at = (_earliest(column) for column in zip(*pairs, strict=True))
            wake_at = _next_look(schedule, timing, after, next_due_at)
        calendars = earlier_calendars = None
        if (history := schedule.history) and (timing is None or timing.calendar or earlier):
            # With none in force, it remembers the last that it had.
            calendars = history.version or row["calendars"]
            earlier_calendars = (
                history.to_keep(timing, checkpoint) if history.version else row["earlier_calendars"]
            )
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
            calendars,
            earlier_calendars,
        )

    def write(self) -> Script[Written]:
        written = Written()
        if self._strays:
            yield sql("planning/pause_strays")(ids=self._strays)
        if single := [entry for entry in self._entries if not entry.fans_out]:
            lanes = yield from without_early_runs(listed(single), self._rewound_jobs, written)
            expires = any(entry.expires_at is not None for entry in single)
            yield from insert(
                lanes,
                self.now,
                written,
                expires=expires,
                backfilling=self._backfilling,
                follows=self._follows,
            )
        if fan_outs := [entry for entry in self._entries if entry.fans_out]:
            yield from pages.stage(fan_outs, written)
            yield from pages.begin(fan_outs[0].job, self.listing, self.now, written)
        if self._from_end:
            found = yield from plan_from_end(self._from_end, self.listing, self.now, written)
            self._advances = [each._replace(**found.get(each.id, {})) for each in self._advances]
        if self._missed:
            rows = yield sql("planning/record_missed")(**_columns(self._missed))
            written.runs += [row["id"] for row in rows]
        for closed in self._closed_rounds:
            yield from rounds.note_closed(*closed)
        if self._advances:
            advance = sql("planning/advance_schedules")
            yield advance(**_columns(self._advances), notify=written.planned > 0)
        return written


def _group(target: Target) -> Target:
    """Targets with one zone and calendar have the same instants."""
    return Target(zone=target.zone, calendar=target.calendar)


def _behind_catch_ups(entry: Entry, schedule: Locked, instants: int) -> Entry:
    """A follower's newest instant is not skipped for a catch-up that was planned with it."""
    if instants > 1 and entry.origin == "schedule" and schedule.missed == FOLLOW:
        return entry._replace(when_busy="wait")
    return entry


def _by_rounds(
    advance: Advance, schedule: Locked, groups: Sequence[Target], due: rounds.DueRounds
) -> Advance:
    """It is looked at whenever a zone has an instant, but it is due only when a round closes."""
    coming: list[datetime] = []
    if (timing := schedule.timing) is not None:
        timings = [schedule.timing_for(timing, group) for group in groups]
        coming = rounds.next_closings(timings, advance.checkpoint, due.closed_wall)
    next_due_at, following_at, *_ = *coming, None, None
    owed = [*([due.gap.first] if due.gap else []), *(round.instant for round in due.runs)]
    first_due, second_due, *_ = *owed, None, None
    return advance._replace(
        wake_at=_earliest([advance.wake_at, next_due_at]),
        next_due_at=next_due_at,
        following_at=following_at,
        first_due=first_due,
        second_due=second_due,
    )


def _missed_in_pause(schedule: Locked, groups: Iterable[Target]) -> Iterator[Missed]:
    row = schedule.row
    for zone in dict.fromkeys(group.zone for group in groups):
        if gap := find_due(schedule.paused_spans, None, 0, row["wake_at"], zone).gap:
            yield Missed(row["job"], row["key"], row["tenant_id"], zone, *gap, reasons.DUE_IN_PAUSE)


def _next_look(
    schedule: Locked, timing: Timing, after: datetime, next_due_at: datetime | None
) -> datetime | None:
    """A tenant may arrive in, or move to, any zone and any calendar."""
    if timing.calendar == TENANT:
        calendars = possible_calendars(schedule.tenants_calendars or {})
        return next_anywhere(timing, after, calendars)
    return next_anywhere(timing, after) if timing.time_zone == TENANT else next_due_at


def _columns(rows: Sequence[NamedTuple]) -> dict[str, list[Any]]:
    return dict(zip(rows[0]._fields, map(list, zip(*rows, strict=True)), strict=True))


def _earliest(instants: Sequence[datetime | None]) -> datetime | None:
    return instants[0] if len(instants) == 1 else min(filter(None, instants), default=None)


def _horizon(dues: Mapping[Target, Due], targets: Sequence[Target]) -> datetime | None:
    """Where to stop a catch-up that is too large for one transaction. Gaps are never split."""
    instants = sorted(at for target in targets for at, _ in dues[_group(target)].runs)
    if len(instants) <= _ENTRIES_AT_ONCE:
        return None
    gaps_end = [due.gap.last for due in dues.values() if due.gap]
    horizon = max([instants[_ENTRIES_AT_ONCE], *gaps_end])
    return horizon if horizon < instants[-1] else None
