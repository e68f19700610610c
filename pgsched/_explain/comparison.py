"""What a deploy would change in a job, and whether that would skip or repeat a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from itertools import product
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.units import TICK
from pgsched._calendar.words import describe_move
from pgsched._calendar.zones import TENANT, zone_info
from pgsched._explain.args_changes import args_edits
from pgsched._explain.calendar_changes import calendar_edits, moved_into_past
from pgsched._explain.limits import options_in_words, rate_in_words
from pgsched._model.policy import Policy
from pgsched._planning.calendars import bound, for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._values.durations import format_duration

# Each period, with the longest gap between instants for which it is the one to look at.
_PERIODS = {"day": 6, "week": 27, "month": 31, "year": float("inf")}
_LENGTHS = ("jitter", "late_after", "expires_after", "alert_after", "min_interval", "retention")
# The options of a timing that its one-line form leaves out.
_NOT_AT_A_GLANCE = (
    "starts_at",
    "ends_at",
    "wall_starts_at",
    "wall_ends_at",
    "exclude",
    "dst_gap",
    "roll",
    "offset_business_days",
)
_PARTS_OF_A_RATE = ("rate_starts", "rate_seconds", "rate_name", "rate_per_tenant")

Stored = Mapping[str, Any]  # a definition, as the database keeps it


class Defined(NamedTuple):
    """A definition, with the calendars of its scheduler."""

    stored: Stored
    calendars: Calendars

    def timings(self, zones: Sequence[str]) -> list[Timing]:
        """Its timing in each zone, and in each calendar that a tenant may have."""
        if (timing := timing_of(self.stored)) is None:
            return []
        names = list(self.calendars) if timing.calendar == TENANT else [""]
        timing = bound(timing, self.calendars)
        targets = (Target(zone=zone, calendar=name) for zone in zones for name in names)
        return [for_target(timing, target, self.calendars) for target in targets]


@dataclass(frozen=True)
class Difference:
    job: str
    change: str  # added, gone, renamed, re-timed, changed or unknown
    details: list[str]
    next_run_at: datetime | None = None
    warnings: list[str] = field(default_factory=list)


def timing_of(definition: Stored) -> Timing | None:
    return Timing.from_json(json.dumps(definition["timing"])) if definition["timing"] else None


def added(job: str, new: Defined, now: datetime) -> Difference:
    first, move = _next(new, now, ["UTC"])
    schedule = new.stored["schedule"] or "no schedule"
    options = options_in_words(Policy.from_json(json.dumps(new.stored["policy"])))
    options = [option for option in options if option != schedule]
    if args_type := new.stored["running"].get("args_type"):
        options.append(f"args_type {args_type}")
    return Difference(
        job,
        "added",
        [schedule, *_rule_in_words(new.stored), *options, *move],
        first,
    )


def gone(job: str, old: Stored, stored: int) -> Difference:
    stop = [f"Its {stored:,} stored schedule{'s' * (stored > 1)} would stop too."] * bool(stored)
    return Difference(job, "gone", [old["schedule"] or "no schedule"], None, stop)


def renamed(job: str, old_name: str, stored: int, otherwise: Difference | None) -> Difference:
    """``otherwise`` is what changes apart from its name."""
    schedules = f"{stored:,} stored schedule{'s' * (stored > 1)}, " * bool(stored)
    detail = f"was {old_name}; its {schedules}history and periods carry over"
    rest = otherwise or Difference(job, "renamed", [])
    return replace(rest, change="renamed", details=[detail, *rest.details])


def compared(
    job: str,
    was: Defined,
    will_be: Defined,
    now: datetime,
    zones: Sequence[str],
    paused: bool,
    has_stored: bool,
) -> Difference | None:
    """``zones`` stand in for time_zone="tenant"."""
    old, new = was.stored, will_be.stored
    before, after = timing_of(old), timing_of(new)
    details = []
    if old["schedule"] != new["schedule"]:
        details.append(f"{old['schedule'] or 'no schedule'} -> {new['schedule'] or 'no schedule'}")
    if before and after:
        details += _edits(old["timing"], new["timing"], _NOT_AT_A_GLANCE)
    if (before and before.rrule) != (after and after.rrule):
        details += _rule_in_words(new)
    policies = [Policy.from_json(json.dumps(each["policy"])) for each in (old, new)]
    unsaid = ["calendars", *_PARTS_OF_A_RATE, *["time_zone"] * bool(before or after)]
    named = [name for name in new["policy"] | old["policy"] if name not in unsaid]
    old_policy, new_policy = ({**vars(each), "rate": rate_in_words(each)} for each in policies)
    details += _edits(old_policy, new_policy, [*named, "rate"])
    details += _edits(old["running"], new["running"], list(new["running"] | old["running"]))
    details += args_edits(old, new)
    if new["policy"]["per_tenant"]:
        details += _edits(old, new, ["directory"])
    if old["policy"].get("calendars") != new["policy"].get("calendars"):
        own = after and after.calendar
        names = [
            n
            for n in sorted({*was.calendars, *will_be.calendars})
            if has_stored or own in (n, TENANT)
        ]
        details += calendar_edits(was.calendars, will_be.calendars, names, now.date())
    if not details:
        return None
    warnings = []
    if before and after and not paused and old["policy"]["enabled"] and new["policy"]["enabled"]:
        if before != after:
            warnings = _hazards(was, will_be, now, zones)
        elif after.calendar:
            warnings = moved_into_past(after, was.calendars, will_be.calendars, now, zones)
    change = "changed" if before == after else "re-timed"
    first, move = (None, []) if paused else _next(will_be, now, zones)
    return Difference(job, change, details + move, first, warnings)


def _rule_in_words(definition: Stored) -> list[str]:
    return [definition["in_words"]] if "rrule" in (definition["timing"] or {}) else []


def _next(
    definition: Defined, now: datetime, zones: Sequence[str]
) -> tuple[datetime | None, list[str]]:
    """Its next instant, and a detail if a calendar has moved that."""
    timings = definition.timings(zones) if definition.stored["policy"]["enabled"] else []
    coming = {instant: timing for timing in timings if (instant := timing.next_after(now))}
    if not coming:
        return None, []
    first = min(coming)
    move = describe_move(coming[first], first)
    return first, [f"next date: {move}"] if move else []


def _edits(old: Stored, new: Stored, names: Sequence[str]) -> list[str]:
    return [
        f"{name} {_shown(name, old.get(name))} -> {_shown(name, new.get(name))}"
        for name in names
        if old.get(name) != new.get(name)
    ]


def _shown(name: str, value: Any) -> str:
    if name in _LENGTHS and value is not None:
        return format_duration(timedelta(seconds=value))
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value)


def _hazards(before: Defined, after: Defined, now: datetime, zones: Sequence[str]) -> list[str]:
    """The old timing holds until the deploy and the new one after it. In the period that they
    share, that can make more runs, or fewer, than either would alone.
    """
    old, new = timing_of(before.stored), timing_of(after.stored)
    assert old is not None and new is not None
    was, policy = before.stored["policy"], after.stored["policy"]
    gaps = [timing.shortest_gap(now) for timing in (old, new)]
    days = max((gap.days for gap in gaps if gap), default=0)
    period = next(name for name, most in _PERIODS.items() if days <= most)
    local = TENANT in (old.time_zone, new.time_zone)
    found: dict[str, dict[str, None]] = {}
    names = list(after.calendars) if TENANT in (old.calendar, new.calendar) else []
    for zone, name in product(zones if local else ["UTC"], names or [""]):
        first, second = (
            for_target(
                bound(timing, each.calendars), Target(zone=zone, calendar=name), each.calendars
            )
            for timing, each in ((old, before), (new, after))
        )
        start, end = _bounds(period, now, second.time_zone if first.every else first.time_zone)
        alone = first.count(start, end), second.count(start, end)
        mixed = first.count(start, now) + second.count(now, end)
        if not min(alone) <= mixed <= max(alone):
            found.setdefault("skip" if mixed < min(alone) else "repeat", {})[zone] = None
    # Only a success made under the same once_per is remembered, and a narrower one lets both run.
    once_per = policy["once_per"]
    if once_per == was["once_per"] and once_per in (
        period,
        "year",
        *["week", "month"] * (days < 7),
    ):
        found.pop("repeat", None)
    run = "today's run" if period == "day" else f"this {period}'s run"
    causes = {
        "skip": "the new time has passed and the old one is still to come. "
        "Deploy after the old time, or trigger it",
        "repeat": "the old time has passed and the new one is still to come. "
        "Deploy after the new time",
    }
    return [
        f"This would {kind} {run}{_in(list(where)) * local}: {causes[kind]}."
        for kind, where in found.items()
    ]


def _in(zones: Sequence[str]) -> str:
    more = f" and {len(zones) - 3} more zones" if len(zones) > 3 else ""
    return f" for tenants in {', '.join(zones[:3])}{more}"


def _bounds(period: str, now: datetime, zone: str) -> tuple[datetime, datetime]:
    """The local period that holds a moment, as ``Timing.count`` takes it."""
    day = now.astimezone(zone_info(zone)).date()
    if period == "year":
        first = day.replace(month=1, day=1)
        following = first.replace(year=first.year + 1)
    elif period == "month":
        first = day.replace(day=1)
        following = (first + timedelta(31)).replace(day=1)
    else:
        first = day - timedelta(day.weekday() if period == "week" else 0)
        following = first + timedelta(7 if period == "week" else 1)
    start, end = (datetime.combine(d, time(), zone_info(zone)) for d in (first, following))
    return start.astimezone(UTC) - TICK, end.astimezone(UTC) - TICK
