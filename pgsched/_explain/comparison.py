"""What a deploy would change in a job, and whether that would skip or repeat a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.units import TICK
from pgsched._calendar.zones import TENANT, zone_info
from pgsched._planning.due import localised
from pgsched._values.durations import format_duration

# Each period, with the longest gap between instants for which it is the one to look at.
_PERIODS = {"day": 6, "week": 27, "month": 31, "year": float("inf")}
_LENGTHS = ("jitter", "late_after", "expires_after", "alert_after", "min_interval", "retention")

Stored = Mapping[str, Any]  # a definition, as the database keeps it


@dataclass(frozen=True)
class Difference:
    job: str
    change: str  # added, gone, re-timed, changed or unknown
    details: list[str]
    next_run_at: datetime | None = None
    warnings: list[str] = field(default_factory=list)


def timing_of(definition: Stored) -> Timing | None:
    return Timing.from_json(json.dumps(definition["timing"])) if definition["timing"] else None


def added(job: str, new: Stored, now: datetime) -> Difference:
    return Difference(job, "added", [new["schedule"] or "no schedule"], _next(new, now, ["UTC"]))


def gone(job: str, old: Stored, stored: int) -> Difference:
    stop = [f"Its {stored:,} stored schedule{'s' * (stored > 1)} would stop too."] * bool(stored)
    return Difference(job, "gone", [old["schedule"] or "no schedule"], None, stop)


def compared(
    job: str, old: Stored, new: Stored, now: datetime, zones: Sequence[str], paused: bool
) -> Difference | None:
    """``zones`` stand in for time_zone="tenant"."""
    before, after = timing_of(old), timing_of(new)
    details = []
    if old["schedule"] != new["schedule"]:
        details.append(f"{old['schedule'] or 'no schedule'} -> {new['schedule'] or 'no schedule'}")
    if before and after:
        details += _edits(
            old["timing"], new["timing"], ("starts_at", "ends_at", "exclude", "dst_gap")
        )
    named = [name for name in new["policy"] if name != "time_zone" or not (before or after)]
    details += _edits(old["policy"], new["policy"], named)
    details += _edits(old["running"], new["running"], list(new["running"]))
    if new["policy"]["per_tenant"]:
        details += _edits(old, new, ["directory"])
    if not details:
        return None
    warnings = []
    if before and after and not paused and old["policy"]["enabled"] and new["policy"]["enabled"]:
        warnings = _hazards(before, after, now, zones, old["policy"], new["policy"])
    change = "changed" if before == after else "re-timed"
    return Difference(job, change, details, None if paused else _next(new, now, zones), warnings)


def _next(definition: Stored, now: datetime, zones: Sequence[str]) -> datetime | None:
    timing = timing_of(definition)
    if timing is None or not definition["policy"]["enabled"]:
        return None
    return min(filter(None, (localised(timing, z).next_after(now) for z in zones)), default=None)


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


def _hazards(
    old: Timing, new: Timing, now: datetime, zones: Sequence[str], was: Stored, policy: Stored
) -> list[str]:
    """The old timing holds until the deploy and the new one after it. In the period that they
    share, that can make more runs, or fewer, than either would alone.
    """
    gaps = [timing.shortest_gap(now) for timing in (old, new)]
    days = max((gap.days for gap in gaps if gap), default=0)
    period = next(name for name, most in _PERIODS.items() if days <= most)
    local = TENANT in (old.time_zone, new.time_zone)
    found: dict[str, list[str]] = {}
    for zone in zones if local else ["UTC"]:
        first, second = localised(old, zone), localised(new, zone)
        start, end = _bounds(period, now, first.time_zone if first.cron else second.time_zone)
        alone = first.count(start, end), second.count(start, end)
        mixed = first.count(start, now) + second.count(now, end)
        if not min(alone) <= mixed <= max(alone):
            found.setdefault("skip" if mixed < min(alone) else "repeat", []).append(zone)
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
        f"This would {kind} {run}{_in(where) * local}: {causes[kind]}."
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
