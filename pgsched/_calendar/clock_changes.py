"""The clock changes that skip or repeat a cron's wall time, and what then happens."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from pgsched._calendar.cron import parse_cron
from pgsched._calendar.cron_series import cron_series
from pgsched._calendar.offsets import BLOCK, Change, changes_in
from pgsched._calendar.timing import Timing

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Kind = Literal["skipped", "shifted", "repeated"]


@dataclass(frozen=True)
class ClockChange:
    """``wall_time`` is naive: the first that the change affects. ``at`` is the change, in UTC."""

    kind: Kind
    wall_time: datetime
    at: datetime
    message: str


def clock_changes(timing: Timing, after: datetime, until: datetime) -> list[ClockChange]:
    """One for each change in (after, until] that affects a fixed-hour cron, oldest first."""
    if timing.cron is None or not parse_cron(timing.cron).fixed_hour:
        return []
    series = cron_series(parse_cron(timing.cron), timing.time_zone, False, timing.exclude)
    found = []
    for change in _changes(timing.time_zone, after.timestamp(), until.timestamp()):
        moment, old, new = change
        shifted = new > old and timing.dst_gap == "shift"
        walls = [
            wall
            for wall in series.walls(moment + min(old, new), moment + max(old, new))
            if _in_bounds(timing, moment if shifted else wall - old)
        ]
        if walls:
            kind: Kind = "shifted" if shifted else "skipped" if new > old else "repeated"
            message = _message(kind, walls, change, timing.time_zone)
            found.append(ClockChange(kind, _wall(walls[0]), _instant(moment), message))
    return found


def _changes(zone: str, after: float, until: float) -> Iterator[Change]:
    for block in range(int(after // BLOCK), int(until // BLOCK) + 1):
        yield from (change for change in changes_in(zone, block) if after < change.moment <= until)


def _in_bounds(timing: Timing, moment: int) -> bool:
    instant = _instant(moment)
    return (timing.starts_at or instant) <= instant <= (timing.ends_at or instant)


def _message(kind: Kind, walls: list[int], change: Change, zone: str) -> str:
    one = len(walls) == 1
    times = _clock(walls[0]) if one else f"the times from {_clock(walls[0])} to {_clock(walls[-1])}"
    opening = f"On {_wall(walls[0]).date()} the clocks go"
    if kind == "repeated":
        return (
            f"{opening} back in {zone} and {times} {'happens' if one else 'happen'} twice: "
            "the job runs the first time only."
        )
    gap = f"{opening} forward in {zone} and {times} {'does' if one else 'do'} not exist"
    resumes = _clock(change.moment + change.new)
    if kind == "shifted":
        return f"{gap}: the job runs once at {resumes} instead."
    return f'{gap}: skipped. With dst_gap="shift" the job would run at {resumes}.'


def _instant(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def _wall(seconds: int) -> datetime:
    return _instant(seconds).replace(tzinfo=None)


def _clock(seconds: int) -> str:
    return _wall(seconds).time().isoformat("seconds" if seconds % 60 else "minutes")
