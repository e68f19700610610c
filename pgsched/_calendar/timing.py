"""When a schedule fires: a cron expression, a rule, an interval or one instant, within bounds."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.cron import parse_cron
from pgsched._calendar.interval_series import IntervalSeries
from pgsched._calendar.patterns import Pattern, excluding, interval_pattern
from pgsched._calendar.rolling import Rolled, lands_on, move_of, rolled
from pgsched._calendar.rule_text import parse_rule
from pgsched._calendar.settled import Grouping, Settled, unsettled
from pgsched._calendar.timing_options import KINDS, MOMENTS, READERS, invalid, read_options
from pgsched._calendar.units import (
    END_OF_TIME,
    FIRST_SECOND,
    LAST_SECOND,
    MICROSECONDS,
    SECOND,
    TICK,
    day_of,
    from_microseconds,
    midnight_of,
    to_microseconds,
    wall_time,
)
from pgsched._calendar.wall_series import WallSeries, wall_series
from pgsched._calendar.wall_times import first_instant, is_skipped, last_instant
from pgsched._calendar.zones import zone_info
from pgsched._values.quoting import quoted
from pgsched._values.warnings import collecting_warnings

TIMING_OPTIONS = tuple(READERS)

_START_OF_TIME = datetime.min.replace(tzinfo=UTC)
# Whether a cron can fire is judged from a fixed date, so that every worker always agrees.
_JUDGED_FROM = datetime(2030, 1, 1, tzinfo=UTC)
_OPTION_OF_KEY = {f"wall_{name}": name for name in MOMENTS}


@dataclass(frozen=True)
class Timing:
    """Built by ``parse`` or ``from_json``. Instants are aware, and come back in UTC.

    With time_zone="tenant" it keeps UTC, until ``in_zone`` gives it the tenant's zone. One that
    names a calendar has no instants until ``with_calendar`` gives it the working days.
    """

    cron: str | None = None
    every: timedelta | None = None
    offset: timedelta = timedelta()
    at: datetime | None = None
    time_zone: str = "UTC"
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    exclude: frozenset[date] = frozenset()
    dst_gap: str = "skip"
    rrule: str | None = None  # with its DTSTART, so a rule has no starts_at
    calendar: str | None = None
    roll: str = "skip"
    offset_business_days: int = 0
    measured_from: str = "start"
    # In tenants' zones, wall times stay naive. They have keys of their own in the JSON, because
    # SQL and older workers read at, starts_at and ends_at as instants.
    wall_at: datetime | None = None
    wall_starts_at: datetime | None = None
    wall_ends_at: datetime | None = None
    # These are never in the JSON.
    working_days: Calendar | None = None
    settled: tuple[Settled, ...] = ()
    grouping: Grouping | None = None

    @staticmethod
    def parse(**options: object) -> "Timing":
        """The timing of a job or of a stored schedule."""
        timing = Timing.preview(options)
        if timing.working_days is not None:
            raise invalid(
                "calendar",
                "a job or a stored schedule takes the name of a calendar. Declare it with "
                'Scheduler(calendars={"name": Calendar(...)}), and give calendar="name".',
            )
        return timing

    @staticmethod
    def preview(options: Mapping[str, object]) -> "Timing":
        """A timing to try out. Its calendar may be a ``Calendar`` in place of a name."""
        timing = Timing(**read_options(options))
        timing.check_fires()
        return timing

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_json(text: str) -> "Timing":
        """As ``parse``, since SQL can store anything. Whoever stored it saw its warnings."""
        try:
            stored = json.loads(text)
        except (ValueError, RecursionError):
            stored = None
        if not isinstance(stored, dict):
            raise invalid(None, f"a timing must be a JSON object of options, not {quoted(text)}.")
        options: dict[str, object] = {_OPTION_OF_KEY.get(key) or key: stored[key] for key in stored}
        with collecting_warnings():
            return Timing.parse(**options)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, because the planner looks each timing up in several caches."""
        return hash(_values_of(self))

    @property
    def kind(self) -> str:
        """The option that says when it fires: cron, rrule, every or at."""
        return next((kind for kind in KINDS if getattr(self, kind) is not None), "at")

    @property
    def is_one_off(self) -> bool:
        return self.at is not None or self.wall_at is not None

    def to_json(self) -> str:
        given = {
            field.name: value
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }
        if given.pop("working_days", None) and self.calendar is None:
            raise invalid("calendar", "a stored calendar goes by name. Give its name as calendar=.")
        return json.dumps(given, default=_as_json)

    def in_zone(self, zone: str) -> "Timing":
        return _changed(self, "time_zone", zone)

    def with_calendar(self, calendar: Calendar) -> "Timing":
        """The timing, with the working days of the calendar that it names."""
        return _changed(self, "working_days", calendar)

    def without(self, settled: tuple[Settled, ...], grouping: Grouping) -> "Timing":
        """The timing, without the dates that were dealt with under earlier calendars."""
        return _changed(_changed(self, "grouping", grouping), "settled", settled)

    def next_after(self, after: datetime) -> datetime | None:
        return next(self.between(after, END_OF_TIME), None)

    def between(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """The instants after one moment, up to and including another."""
        return map(from_microseconds, self.series.forward(*self._range(after, until)))

    def count(self, after: datetime, until: datetime) -> int:
        """How many instants ``between`` gives, without visiting them."""
        return self.series.count(*self._range(after, until))

    def last(self, after: datetime, until: datetime, n: int) -> list[datetime]:
        """The newest ``n`` that ``between`` gives, oldest first, without visiting the others."""
        newest = islice(self.series.backward(*self._range(after, until)), n)
        return sorted(map(from_microseconds, newest))

    def within_bounds(self, instant: datetime) -> bool:
        start, stop = self._bounds
        return start <= to_microseconds(instant) < stop

    def original_dates(self, instant: datetime) -> tuple[date, ...]:
        """The local dates that an instant stands for, oldest first. They decide its periods.

        There are several if a calendar moved several dates to it. An instant that was not moved,
        or is not one of this timing's, stands for its own date.
        """
        found: set[int] = set()
        series, moved = self.series, self._rolled
        if moved is not None and isinstance(series, WallSeries) and not instant.microsecond:
            walls = series.walls_of(to_microseconds(instant) // MICROSECONDS)
            for day, source, times in moved.landing(day_of(walls[0]), day_of(walls[-1]) + 1):
                start, stop = walls.start - midnight_of(day), walls.stop - midnight_of(day)
                if times.times_before(start) < times.times_before(stop):
                    found.add(source)
        own = instant.astimezone(zone_info(self.time_zone)).date()
        return tuple(map(date.fromordinal, sorted(found))) or (own,)

    def names_date(self, day: date) -> bool:
        """Whether its cron, rule or interval has a date, before a calendar moves it."""
        pattern = self._pattern
        return pattern is not None and any(pattern.matches(day.toordinal(), day.toordinal() + 1))

    def moved_to(self, day: date) -> date | None:
        """Where its calendar puts a date. None if the date is skipped."""
        landing = (
            day.toordinal()
            if self._rolled is None
            else lands_on(self._rolled.move, day.toordinal())
        )
        return None if landing is None else date.fromordinal(landing)

    def shortest_gap(self, after: datetime) -> timedelta | None:
        """How often it fires at its most frequent; None if fewer than two instants are left.

        It is measured on the wall clock, so a daily cron is 24 hours apart in every zone, and
        before a calendar moves any date, so that a new holiday cannot change the answer.
        """
        if self.measured_from == "end":
            return self.every
        if len(list(islice(self._unmoved().between(after, END_OF_TIME), 2))) < 2:
            return None
        if self.cron is not None:
            return parse_cron(self.cron).shortest_gap * SECOND
        if self.rrule is not None:
            gap = parse_rule(self.rrule).shortest_gap
            return None if gap is None else gap * SECOND
        return self.every

    def check_fires(self) -> None:
        """Refuse a timing that has no instant. Its calendar counts once it has been given."""
        for field, moment in (("at", self.at), ("starts_at", self.starts_at)):
            if moment and not FIRST_SECOND < moment.timestamp() < LAST_SECOND:
                raise invalid(field, f"{field} must be after 0001-01-04 and before 9999-12-29.")
        if not _ever_fires(self.cron, self.rrule, self.time_zone, self.dst_gap):
            subject = f"cron {quoted(self.cron)}" if self.cron else self.kind
            raise invalid(
                self.kind,
                f"{subject} never fires in "
                f"{self.time_zone}: the clocks always go forward over that time. Choose another, "
                'or set dst_gap="shift".',
            )
        if self.measured_from == "end":
            return
        starts = self.at or self.starts_at or self.wall_at or self.wall_starts_at
        narrowed = self.rrule and (self.ends_at or self.wall_ends_at or self.exclude)
        if (starts or narrowed) and self._unmoved().next_after(_START_OF_TIME) is None:
            raise invalid(
                "at" if self.at or self.wall_at else "ends_at",
                "the schedule never fires: starts_at, ends_at and exclude leave it no instant. "
                "Widen them.",
            )
        if self.working_days is not None:
            judged = (
                self if starts or self.rrule else replace(self, ends_at=None, wall_ends_at=None)
            )
            if judged.next_after(_START_OF_TIME if starts or self.rrule else _JUDGED_FROM) is None:
                raise invalid(
                    "calendar",
                    "the schedule never fires: the calendar leaves it no working day within its "
                    'bounds. Choose other days, or move them with roll="following".',
                )

    @cached_property
    def series(self) -> WallSeries | IntervalSeries:
        """Its instants, without its bounds."""
        pattern = self._pattern
        if self._rolled is not None:
            pattern = excluding(self._rolled, self.exclude)  # nor may a date land on one
        if pattern is not None:
            return wall_series(pattern, self.time_zone, self.dst_gap == "shift")
        if self.every is not None:
            return IntervalSeries(self.every // TICK, self.offset // TICK, self.exclude)
        return IntervalSeries(1, 0, frozenset())  # every microsecond, of which _bounds keeps one

    @property
    def _pattern(self) -> Pattern | None:
        """Its wall times, before a calendar moves them."""
        pattern: Pattern
        if self.cron is not None:
            pattern = parse_cron(self.cron)
        elif self.rrule is not None:
            pattern = parse_rule(self.rrule)
        elif self.every is not None and self.working_days is not None:
            pattern = interval_pattern(self.every // SECOND, self.offset // SECOND)
        else:
            return None
        return excluding(pattern, self.exclude) if self.exclude else pattern

    @property
    def _rolled(self) -> Rolled | None:
        if self.working_days is None and self.calendar is not None:
            raise invalid(
                "calendar",
                f"the days of the calendar {quoted(self.calendar)} are not known here. "
                "To try a schedule out, give the Calendar itself as calendar=.",
            )
        if self.working_days is None or (pattern := self._pattern) is None:
            return None
        move = move_of(self.working_days, self.roll, self.offset_business_days)
        if self.settled and self.grouping:
            pattern = unsettled(pattern, move, self.settled, self.grouping)
        return rolled(pattern, move)

    def _unmoved(self) -> "Timing":
        if self.calendar is None and self.working_days is None:
            return self
        # A date may be moved into the bounds from outside them.
        unbounded: dict[str, Any] = dict.fromkeys(("ends_at", "wall_ends_at"))
        return replace(self, calendar=None, working_days=None, **unbounded)

    @cached_property
    def _bounds(self) -> tuple[int, int]:
        """A half-open range of microseconds."""
        zone = self.time_zone
        at = self.at or (self.wall_at and first_instant(self.wall_at, zone))
        first = self.starts_at or (self.wall_starts_at and first_instant(self.wall_starts_at, zone))
        last = self.ends_at or (self.wall_ends_at and last_instant(self.wall_ends_at, zone))
        first, last = first or _START_OF_TIME, last or END_OF_TIME
        if at is not None:
            if self.exclude and at.astimezone(zone_info(zone)).date() in self.exclude:
                return 0, 0
            first, last = max(first, at), min(last, at)
        return to_microseconds(first), to_microseconds(last) + 1

    def _range(self, after: datetime, until: datetime) -> tuple[int, int]:
        """(after, until] within the bounds, as a half-open range of microseconds."""
        if self.measured_from == "end":  # it has no fixed instants: see _model/from_end.py
            return 0, 0
        start, stop = self._bounds
        return max(start, to_microseconds(after) + 1), min(stop, to_microseconds(until) + 1)


_values_of = attrgetter(*(field.name for field in fields(Timing)))


@lru_cache(maxsize=4096)
def _ever_fires(cron: str | None, rrule: str | None, zone: str, dst_gap: str) -> bool:
    """Whether the clocks leave a cron or a rule any of its times."""
    if cron is None and rrule is None:
        return True
    first = None if rrule is None else parse_rule(rrule).first
    if first is not None and not is_skipped(wall_time(first), zone):
        return True  # with no search from the start of time
    timing = Timing(cron=cron, rrule=rrule, time_zone=zone, dst_gap=dst_gap)
    return timing.next_after(_JUDGED_FROM if cron else _START_OF_TIME) is not None


@lru_cache(maxsize=8192)
def _changed(timing: Timing, field: str, value: Any) -> Timing:
    return replace(timing, **{field: value})


def _as_json(value: timedelta | date | frozenset[date]) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds() if value.microseconds else int(value.total_seconds())
    return value.isoformat() if isinstance(value, date) else sorted(value)
