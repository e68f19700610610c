"""What a trigger, a backfill or a re-run covers. Workers plan it; a client only counts it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.units import TICK
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Rows, Script, call, sql
from pgsched._model.from_end import NO_BACKFILL, is_from_end
from pgsched._model.periods import instant_for, read_period
from pgsched._model.policy import Policy, check_allowed
from pgsched._planning import pages, rounds
from pgsched._planning.calendars import bound, for_target, read_version
from pgsched._planning.directory import Calendars, Target, pick
from pgsched._planning.lanes import (
    Entry,
    Lanes,
    Written,
    for_original_dates,
    in_batches,
    insert,
    listed,
    make_entry,
)
from pgsched._planning.listing import Listing
from pgsched._values.errors import DeclarationError, InvalidRequestError

MAX_BACKFILL_INSTANTS = 100_000
MAX_BACKFILL_OCCURRENCES = 5_000_000

Schedule = Mapping[str, Any]  # a row of find_schedules.sql


class Asked(NamedTuple):
    """A request, as the SQL functions take it. In its filter, None means all, and the key "" means
    the schedule declared in code.
    """

    kind: str
    job: str
    key: str | None
    tenant_id: str | None
    since: datetime
    until: datetime | None = None
    force: bool = False
    args: str | None = None
    id: int | None = None
    period: str | None = None  # that a trigger is for
    has_instant: bool = True  # False: ``since`` is only the moment at which a trigger was asked for
    run_ids: Sequence[int] | None = None  # of a re-run that is for exactly these runs


class Count(NamedTuple):
    instants: int
    occurrences: int


class _Lane(NamedTuple):
    """What it takes to find the targets of a schedule."""

    tenant: str | None
    zone: str
    by_calendar: bool
    looked_up: bool  # in the directory


@dataclass
class RequestScope:
    """The lanes and instants of a request.

    With no ``listing``, each fan-out stands for one lane, and ``lacked_directory`` turns true.
    """

    asked: Asked
    policy: Policy
    listing: Listing | None
    now: datetime
    lacked_directory: bool = False
    too_early: bool = False  # the planner has yet to deal with some of the period
    calendars: Calendars = field(default_factory=dict)  # read when they are needed

    def count(self) -> Script[Count]:
        """What a backfill or re-run would run now."""
        if self.asked.kind == "rerun":
            sources: Iterable[Lanes] = [(yield from self._failures())]
        else:
            entries = yield from self._backfill()
            sources = (
                lanes.through("planning/omit_done_lanes", force=self.asked.force)
                for batch in in_batches(entries)
                for lanes in self._each_lane(batch)
            )
        occurrences, instants = 0, set()
        for lanes in sources:
            (row,) = yield lanes.query("planning/count_lanes")
            occurrences += row["occurrences"]
            instants.update(row["instants"])
        return Count(len(instants), occurrences)

    def carry_out(self, written: Written) -> Script[bool]:
        """Stage the request, and plan its first lanes. False, with nothing written, if it lacked
        the directory or is too early.
        """
        staging: Script[int | None]
        if self.asked.kind == "rerun":
            staging = pages.stage_lanes((yield from self._failures()), written)
        elif self.asked.kind == "backfill":
            staging = pages.stage((yield from self._backfill()), written)
        else:
            staging = self._stage_trigger((yield from self._trigger()), written)
        if self.lacked_directory or self.too_early:
            return False
        count = (yield from staging) or 0
        yield call("_advance_request", p_id=self.asked.id, p_lanes=count)
        if written.pages:
            yield from pages.begin(self.asked.job, self.listing, self.now, written)
        return True

    def _stage_trigger(self, entries: Sequence[Entry], written: Written) -> Script[int]:
        """A single lane is planned at once, ahead of any pages. Gives how many it planned."""
        if len(entries) == 1 and not entries[0].fans_out:
            expires = entries[0].expires_at is not None
            return (yield from insert(listed(entries), self.now, written, expires=expires))
        yield from pages.stage(entries, written)
        return 0

    def _trigger(self) -> Script[list[Entry]]:
        asked, policy, key = self.asked, self.policy, self.asked.key or None
        # An instant that a calendar has moved keeps the period of its date, whoever asks for it.
        may_be_moved = bool(
            policy.once_per and policy.calendars and asked.has_instant and asked.period is None
        )
        found = (yield from self._schedules()) if key or may_be_moved else []
        schedules: Sequence[Schedule] = [row for row in found if row["key"] == key]
        # A key that names no stored schedule still names a lane.
        schedules = schedules or [{"key": key, "tenant_id": None, "timing": None, "args": None}]
        zones = [
            t.time_zone if (t := self._timing(s)) else self.policy.time_zone for s in schedules
        ]
        if may_be_moved:
            self.calendars = yield from read_version(policy.calendars)
        timings = [self._bound(schedule) if may_be_moved else None for schedule in schedules]
        by_calendars = [timing is not None and timing.calendar == TENANT for timing in timings]
        targets = yield from self._targets(schedules, zones, by_calendars)
        entries = []
        for schedule, timing, its_targets in zip(schedules, timings, targets, strict=True):
            for target in its_targets:
                entry = self._triggered(schedule, target)
                if timing is not None and timing.calendar is not None:
                    dates = for_target(timing, target, self.calendars).original_dates(asked.since)
                    entries += for_original_dates(entry, policy, dates)
                else:
                    entries.append(entry)
        return entries

    def _triggered(self, schedule: Schedule, target: Target) -> Entry:
        asked, once_per, instant = self.asked, self.policy.once_per, self.asked.since
        if asked.period is None:
            return self._entry(schedule, target, instant, "manual")
        period = read_period(asked.job, once_per, asked.period)  # once_per may have changed since
        if once_per is not None and not asked.has_instant:
            instant = instant_for(once_per, period, target.zone, asked.since)
        entry = self._entry(schedule, target, instant, "manual").for_period(period)
        # With no zone to go by, the instant may prove to lie outside the period.
        return entry._replace(for_other_period=True) if target.problem else entry

    def _backfill(self) -> Script[Iterable[Entry]]:
        """The entries are made as they are used, as there may be very many."""
        assert self.asked.until is not None
        after, until = self.asked.since - TICK, min(self.asked.until - TICK, self.now)
        if not (rows := (yield from self._schedules())):
            raise InvalidRequestError(
                f'Job "{self.asked.job}" has no such schedule, so there are no instants to '
                "backfill. See: pgsched schedules"
            )
        self.calendars = yield from read_version(self.policy.calendars)
        timed = [(row, timing) for row in rows if (timing := self._bound(row))]
        if timed and all(is_from_end(timing) for _, timing in timed):
            raise InvalidRequestError(f'Job "{self.asked.job}": the schedule {NO_BACKFILL}')
        self.too_early = any(row["due_at"] and row["due_at"] <= until for row, _ in timed)
        in_rounds: list[Entry] = []
        for row, timing in [(row, timing) for row, timing in timed if row["in_rounds"]]:
            timed.remove((row, timing))
            in_rounds = yield from self._backfill_rounds(row, timing, after, until)
        targets = yield from self._targets(
            [r for r, _ in timed],
            [t.time_zone for _, t in timed],
            [t.calendar == TENANT for _, t in timed],
        )
        sizes: dict[tuple[bool, bool], dict[str, int]] = {}
        spans, instants, occurrences = [], 0, 0
        for (schedule, timing), its_targets in zip(timed, targets, strict=True):
            for target in its_targets:
                lanes = 1
                if target.spelling is not None and self.listing is not None:
                    by = target.by_zone, timing.calendar == TENANT
                    if by not in sizes:
                        sizes[by] = yield from self.listing.counts(by_zone=by[0], by_calendar=by[1])
                    lanes = sizes[by].get(target.spelling, 0)
                local = for_target(timing, target, self.calendars)
                count = local.count(after, until) if after < until else 0
                instants, occurrences = instants + count, occurrences + count * lanes
                _refuse_past(instants, MAX_BACKFILL_INSTANTS, "instants")
                _refuse_past(occurrences, MAX_BACKFILL_OCCURRENCES, "occurrences")
                spans.append((schedule, target, local))
        others = (
            entry
            for schedule, target, local in spans
            for instant in local.between(after, until)
            for entry in for_original_dates(
                self._entry(schedule, target, instant, "backfill"),
                self.policy,
                local.original_dates(instant),
            )
        )
        return chain(in_rounds, others)

    def _backfill_rounds(
        self, schedule: Schedule, timing: Timing, after: datetime, until: datetime
    ) -> Script[list[Entry]]:
        """For a follower that runs once a round."""
        if self.listing is None:
            self.lacked_directory = True
            return []
        timings = yield from rounds.timings_of_groups(self.listing, timing, self.calendars)
        if not timings or after >= until:
            return []
        instants = max(each.count(after, until) for each in timings)
        _refuse_past(instants, MAX_BACKFILL_INSTANTS, "instants")
        if self.policy.per_tenant and self.asked.tenant_id is None:
            lanes = yield from self.listing.size(MAX_BACKFILL_OCCURRENCES + 1)
            _refuse_past(instants * lanes, MAX_BACKFILL_OCCURRENCES, "occurrences")
        found = yield from rounds.rounds_to_backfill(
            self.asked.job, timings, after, until, self.now
        )
        entries = []
        for round in found:
            target = rounds.target_of(self.policy, round, self.asked.tenant_id)
            entry = self._entry(schedule, target, round.instant, "backfill")
            entries += for_original_dates(entry, self.policy, round.dates)
        return entries

    def _failures(self) -> Script[Lanes]:
        asked = self.asked
        period = {name: getattr(asked, name) for name in ("job", "tenant_id", "since", "until")}
        # A tenant that was invalid is looked up again: it may have been mended since.
        invalid = (yield sql("planning/list_invalid_tenants")(**period))[0]["invalid"]
        found, self.lacked_directory = [], bool(invalid) and self.listing is None
        if invalid and self.listing:
            calendars = None
            if (yield sql("calendars/uses_tenant_calendars")(job=asked.job))[0]["found"]:
                calendars = yield from read_version(self.policy.calendars)
            found = yield from self.listing.named(invalid, self.policy.time_zone, calendars)
        looked_up = json.dumps({t.tenant: t._asdict() for t in found}, ensure_ascii=False)
        template = self._entry({"key": None, "args": None}, Target(), self.now, "rerun")
        lanes = listed([template]).through(
            "planning/list_failed_lanes", **period, looked_up=looked_up, run_ids=asked.run_ids
        )
        failed = "find_failures_of_period" if asked.run_ids is None else "find_listed_failures"
        return Lanes(lanes.statement.around(failed=sql(f"planning/{failed}")), lanes.parameters)

    def _each_lane(self, entries: Sequence[Entry]) -> list[Lanes]:
        sources = []
        if single := [entry for entry in entries if not entry.fans_out]:
            sources.append(listed(single))
        for by_zone in {entry.by_zone for entry in entries if entry.fans_out}:
            assert self.listing is not None
            fanned = listed([e for e in entries if e.fans_out and e.by_zone == by_zone])
            statement, parameters = fanned.through("planning/fan_out_entries", by_zone=by_zone)
            statement = statement.around(
                chosen=sql("planning/tenants_of_entry"), directory=self.listing.tenants()
            )
            sources.append(Lanes(statement, {**parameters, **self.listing.parameters}))
        return sources

    def _schedules(self) -> Script[Rows]:
        rows = yield sql("planning/find_schedules")(
            job=self.asked.job,
            key=self.asked.key,
            tenant_id=self.asked.tenant_id,
            per_tenant=self.policy.per_tenant,
            most=MAX_BACKFILL_INSTANTS + 1,
        )
        _refuse_past(len(rows), MAX_BACKFILL_INSTANTS, "schedules")
        return rows

    def _timing(self, schedule: Schedule) -> Timing | None:
        """A schedule that is wrong says so in its error column, and holds up no other."""
        try:
            timing = None if schedule["timing"] is None else Timing.from_json(schedule["timing"])
            if timing is not None and schedule["key"] is not None:
                check_allowed(timing, self.policy, schedule["tenant_id"] is not None)
        except DeclarationError:
            return None
        return timing

    def _bound(self, schedule: Schedule) -> Timing | None:
        try:
            return (timing := self._timing(schedule)) and bound(timing, self.calendars)
        except DeclarationError:
            return None

    def _targets(
        self, schedules: Sequence[Schedule], zones: Sequence[str], by_calendars: Sequence[bool] = ()
    ) -> Script[list[list[Target]]]:
        """Each schedule's targets. However many there are, the directory is read a few times."""
        lanes = [
            _Lane(
                schedule["tenant_id"] or self.asked.tenant_id,
                zone,
                by_calendar,
                zone == TENANT
                or by_calendar
                or (self.policy.per_tenant and schedule["tenant_id"] is None),
            )
            for schedule, zone, by_calendar in zip(
                schedules, zones, by_calendars or [False] * len(zones), strict=True
            )
        ]
        if self.listing is None:
            self.lacked_directory = any(lane.looked_up for lane in lanes)
            return [[Target(tenant, None, "UTC" if z == TENANT else z)] for tenant, z, *_ in lanes]
        ids = list({lane.tenant for lane in lanes if lane.looked_up and lane.tenant})
        spellings = (yield from self.listing.find(ids, by_calendar=True)) if ids else {}
        targets: dict[_Lane, list[Target]] = {}
        for lane in dict.fromkeys(lanes):
            calendars = self.calendars if lane.by_calendar else None
            if not lane.looked_up:
                targets[lane] = [Target(lane.tenant, None, lane.zone)]
            elif lane.tenant:
                targets[lane] = pick(spellings, [lane.tenant], lane.zone, calendars)
            else:
                targets[lane] = yield from self.listing.fan_outs(lane.zone, calendars)
        return [targets[lane] for lane in lanes]

    def _entry(self, schedule: Schedule, target: Target, instant: datetime, origin: str) -> Entry:
        asked = self.asked
        args = asked.args if asked.args is not None else schedule["args"]
        return make_entry(
            asked.job,
            schedule["key"],
            self.policy,
            target,
            instant,
            origin,
            self.now,
            args,
            asked.id,
        )


def _refuse_past(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidRequestError(
            f"One request may cover {limit:,} {what}, and this one covers at least {count:,}. "
            "Ask for a shorter period, one key or one tenant at a time."
        )
