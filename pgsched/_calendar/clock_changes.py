"""The clock changes that skip or repeat a schedule's wall time, and what then happens."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pgsched._calendar.offsets import Change, changes_between
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import MICROSECONDS, from_microseconds, wall_time
from pgsched._calendar.wall_series import WallSeries

Kind = Literal["skipped", "shifted", "repeated"]


@dataclass(frozen=True)
class ClockChange:
    """``wall_time`` is naive: the first that the change affects. ``at`` is the change, in UTC."""

    kind: Kind
    wall_time: datetime
    at: datetime
    message: str


def clock_changes(timing: Timing, after: datetime, until: datetime) -> list[ClockChange]:
    """One for each change in (after, until] that affects a fixed hour, oldest first."""
    series = timing.series
    if not isinstance(series, WallSeries) or not series.pattern.fixed_hour:
        return []
    found = []
    for change in changes_between(timing.time_zone, after.timestamp(), until.timestamp()):
        moment, old, new = change
        shifted = new > old and timing.dst_gap == "shift"
        walls = [
            wall
            for wall in series.walls(moment + min(old, new), moment + max(old, new))
            if timing.within_bounds(_instant(moment if shifted else wall - old))
        ]
        if walls:
            kind: Kind = "shifted" if shifted else "skipped" if new > old else "repeated"
            message = _message(kind, walls, change, timing.time_zone)
            found.append(ClockChange(kind, wall_time(walls[0]), _instant(moment), message))
    return found


def _message(kind: Kind, walls: list[int], change: Change, zone: str) -> str:
    one = len(walls) == 1
    times = _clock(walls[0]) if one else f"the times from {_clock(walls[0])} to {_clock(walls[-1])}"
    opening = f"On {wall_time(walls[0]).date()} the clocks go"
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
    return from_microseconds(seconds * MICROSECONDS)


def _clock(seconds: int) -> str:
    return wall_time(seconds).time().isoformat("seconds" if seconds % 60 else "minutes")
