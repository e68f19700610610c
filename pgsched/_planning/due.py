"""What is due: a pure function of a schedule, its checkpoint and the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.offsets import changes_between, offset_at
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import DAY, TICK
from pgsched._calendar.zones import TENANT, all_zones
from pgsched._model.following import LATE_INSTANTS_FOLLOWED

MAX_CATCH_UP = 1_000
FOLLOW = "follow"  # in place of a ``missed`` policy, for a follower with no timing of its own
_CATCHING_UP = {"run-all": MAX_CATCH_UP, FOLLOW: LATE_INSTANTS_FOLLOWED, "run-once": 1}


class Span(NamedTuple):
    """The instants of a timing after one moment, up to and including another."""

    timing: Timing
    after: datetime
    until: datetime


class Gap(NamedTuple):
    """Consecutive instants that will not run."""

    first: datetime
    last: datetime
    instants: int


@dataclass(frozen=True)
class Due:
    """Every instant of some spans is either in ``runs``, with its origin, or counted in ``gap``."""

    runs: tuple[tuple[datetime, str], ...] = ()
    gap: Gap | None = None
    opening: tuple[datetime, ...] = ()  # the first two instants, for judging "overdue"

    @property
    def newest(self) -> datetime | None:
        return self.runs[-1][0] if self.runs else self.gap.last if self.gap else None

    def up_to(self, moment: datetime) -> "Due":
        return replace(self, runs=tuple(run for run in self.runs if run[0] <= moment))


def owed_spans(
    timings: Sequence[tuple[Timing | None, datetime]],
    checkpoint: datetime,
    disabled_from: datetime | None = None,
    disabled_until: datetime | None = None,
) -> tuple[Span, ...]:
    """What a schedule owes past its checkpoint, given each timing and until when it held.

    A timing of None is a pause. Nothing is owed for it, nor while the job was disabled.
    """
    spans = []
    after = checkpoint
    for timing, until in timings:
        if timing is not None and disabled_from is None:
            spans.append(Span(timing, after, until))
        elif timing is not None and disabled_from is not None:
            spans.append(Span(timing, after, min(until, disabled_from)))
            if disabled_until is not None:
                spans.append(Span(timing, max(after, disabled_until), until))
        after = max(after, until)
    return tuple(span for span in spans if span.after < span.until)


def find_due(
    spans: Sequence[Span],
    missed: str | None,
    late_after: float,
    found_at: datetime,
    zone: str = "UTC",
) -> Due:
    """Apply the ``missed`` policy. With None, as for a schedule since paused, nothing runs.

    Lateness is judged at ``found_at``: when a worker first found the schedule due.
    ``zone`` stands in for time_zone="tenant".
    """
    tight = tuple(_tightened(spans, zone))
    return _find_due(tight, missed, late_after, found_at) if tight else Due()


def most_to_run(missed: str | None) -> int:
    """How many of the newest instants run, however late they are found."""
    return _CATCHING_UP.get(missed or "", 0)


def _tightened(spans: Sequence[Span], zone: str) -> Iterator[Span]:
    """Start each span just before its first instant, so that like schedules share an answer."""
    for timing, after, until in spans:
        timing = localised(timing, zone)
        first = next_instant(timing, after)
        if first is not None and first <= until:
            yield Span(timing, first - TICK, until)


@lru_cache(maxsize=256)
def _find_due(
    spans: tuple[Span, ...], missed: str | None, late_after: float, found_at: datetime
) -> Due:
    opening = tuple(islice(chain.from_iterable(t.between(a, u) for t, a, u in spans), 2))
    if len(opening) == 1:
        total, newest = 1, list(opening)
    else:
        wanted = max(most_to_run(missed), 1) + 1  # one more ends the gap
        total = sum(timing.count(after, until) for timing, after, until in spans)
        newest = [at for timing, after, until in spans for at in timing.last(after, until, wanted)]
    on_time = (found_at - newest[-1]).total_seconds() <= late_after
    running = min(int(on_time) if missed == "skip" else most_to_run(missed), total)
    runs = tuple(
        (at, "schedule" if on_time and at == newest[-1] else "catch-up")
        for at in newest[len(newest) - running :]
    )
    gap = Gap(opening[0], newest[-running - 1], total - running) if total > running else None
    return Due(runs, gap, opening)


def localised(timing: Timing, zone: str) -> Timing:
    return timing.in_zone(zone) if timing.time_zone == TENANT else timing


def next_instant(timing: Timing, after: datetime) -> datetime | None:
    # A cron or a rule fires on whole seconds, so schedules made within one second share the answer.
    return _next_instant(
        timing, after.replace(microsecond=0) if timing.kind in ("cron", "rrule") else after
    )


@lru_cache(maxsize=4096)
def _next_instant(timing: Timing, after: datetime) -> datetime | None:
    return timing.next_after(after)


def next_two(timing: Timing, after: datetime) -> tuple[datetime | None, datetime | None]:
    first = next_instant(timing, after)
    return first, first and _next_instant(timing, first)


@lru_cache(maxsize=1024)
def next_anywhere(
    timing: Timing, after: datetime, calendars: tuple[Calendar, ...] = ()
) -> datetime | None:
    """When to look again at a timing that follows tenants, who may move to any zone or calendar.

    It tries one zone of each kind. That is exact for the coming days, and further ahead the first
    zone of the world comes first, unless the timing starts in between.
    """
    if timing.starts_at and after + timedelta(days=1) < timing.starts_at:
        return timing.starts_at - TICK
    local = timing.time_zone == TENANT
    zones = _unlike_zones(int(after.timestamp()) // DAY) if local else (timing.time_zone,)
    timings = [timing.with_calendar(calendar) for calendar in calendars] or [timing]
    instants = (each.in_zone(zone).next_after(after) for each in timings for zone in zones)
    return min(filter(None, instants), default=None)


@lru_cache(maxsize=4)
def _unlike_zones(day: int) -> tuple[str, ...]:
    """One zone for each way in which clocks run around a day, counted from the Unix epoch."""
    start, end = (day - 1) * DAY, (day + 3) * DAY
    by_clock = {
        (offset_at(zone, start), *changes_between(zone, start, end)): zone for zone in all_zones()
    }
    return tuple(by_clock.values())
