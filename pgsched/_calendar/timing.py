"""When a schedule fires: a cron expression, an interval or one instant, within its bounds."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import islice

from pgsched._calendar.cron import parse_cron
from pgsched._calendar.cron_series import CronSeries, cron_series
from pgsched._calendar.interval_series import IntervalSeries
from pgsched._calendar.timing_options import invalid, read_options
from pgsched._calendar.units import (
    END_OF_TIME,
    FIRST_SECOND,
    LAST_SECOND,
    TICK,
    from_microseconds,
    to_microseconds,
)
from pgsched._calendar.zones import zone_info
from pgsched._values.quoting import quoted

# Whether a cron can fire is judged from a fixed date, so that every worker always agrees.
_JUDGED_FROM = datetime(2030, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Timing:
    """Built by ``parse`` or ``from_json``. Instants are aware, and come back in UTC.

    With time_zone="tenant" it keeps UTC, until ``in_zone`` gives it the tenant's zone.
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

    @staticmethod
    def parse(**options: object) -> "Timing":
        timing = Timing(**read_options(options))
        timing._check_fires()
        return timing

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_json(text: str) -> "Timing":
        """As ``parse``, since SQL can store anything."""
        try:
            options = json.loads(text)
        except (ValueError, RecursionError):
            options = None
        if not isinstance(options, dict):
            raise invalid(None, f"a timing must be a JSON object of options, not {quoted(text)}.")
        return Timing.parse(**options)

    def to_json(self) -> str:
        given = {
            field.name: value
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }
        return json.dumps(given, default=_as_json)

    def in_zone(self, zone: str) -> "Timing":
        return _in_zone(self, zone)

    def next_after(self, after: datetime) -> datetime | None:
        return next(self.between(after, END_OF_TIME), None)

    def between(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """The instants after one moment, up to and including another."""
        return map(from_microseconds, self._series().forward(*self._range(after, until)))

    def count(self, after: datetime, until: datetime) -> int:
        """How many instants ``between`` gives, without visiting them."""
        return self._series().count(*self._range(after, until))

    def last(self, after: datetime, until: datetime, n: int) -> list[datetime]:
        """The newest ``n`` that ``between`` gives, oldest first, without visiting the others."""
        newest = islice(self._series().backward(*self._range(after, until)), n)
        return sorted(map(from_microseconds, newest))

    def shortest_gap(self, after: datetime) -> timedelta | None:
        """How often it fires at its most frequent; None if fewer than two instants are left.

        A cron is measured on the wall clock, so a daily one is 24 hours apart in every zone.
        """
        first = self.next_after(after)
        if first is None or self.next_after(first) is None:
            return None
        return timedelta(seconds=parse_cron(self.cron).shortest_gap) if self.cron else self.every

    def _series(self) -> CronSeries | IntervalSeries:
        if self.cron is not None:
            shift = self.dst_gap == "shift"
            return cron_series(parse_cron(self.cron), self.time_zone, shift, self.exclude)
        if self.every is not None:
            return IntervalSeries(self.every // TICK, self.offset // TICK, self.exclude)
        return IntervalSeries(1, 0, frozenset())  # every microsecond, of which _range keeps one

    def _range(self, after: datetime, until: datetime) -> tuple[int, int]:
        """(after, until] within the bounds, as a half-open range of microseconds."""
        start, stop = to_microseconds(after) + 1, to_microseconds(until) + 1
        if self.starts_at is not None:
            start = max(start, to_microseconds(self.starts_at))
        if self.ends_at is not None:
            stop = min(stop, to_microseconds(self.ends_at) + 1)
        if self.at is not None:
            start, stop = (
                max(start, to_microseconds(self.at)),
                min(stop, to_microseconds(self.at) + 1),
            )
            if (
                self.exclude
                and self.at.astimezone(zone_info(self.time_zone)).date() in self.exclude
            ):
                stop = start
        return start, stop

    def _check_fires(self) -> None:
        for field, moment in (("at", self.at), ("starts_at", self.starts_at)):
            if moment and not FIRST_SECOND < moment.timestamp() < LAST_SECOND:
                raise invalid(field, f"{field} must be after 0001-01-04 and before 9999-12-29.")
        if self.cron is not None and not _ever_fires(self.cron, self.time_zone, self.dst_gap):
            raise invalid(
                "cron",
                f"cron {quoted(self.cron)} never fires in {self.time_zone}: the clocks always go "
                'forward over that time. Choose another, or set dst_gap="shift".',
            )
        first = self.starts_at or self.at
        if first is not None and self.next_after(first - TICK) is None:
            raise invalid(
                "at" if self.at else "ends_at",
                "the schedule never fires: starts_at, ends_at and exclude leave it no instant. "
                "Widen them.",
            )


TIMING_OPTIONS = tuple(field.name for field in fields(Timing))


@lru_cache(maxsize=4096)
def _ever_fires(cron: str, zone: str, dst_gap: str) -> bool:
    return Timing(cron, time_zone=zone, dst_gap=dst_gap).next_after(_JUDGED_FROM) is not None


@lru_cache(maxsize=4096)
def _in_zone(timing: Timing, zone: str) -> Timing:
    return replace(timing, time_zone=zone)


def _as_json(value: timedelta | date | frozenset[date]) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds() if value.microseconds else int(value.total_seconds())
    return value.isoformat() if isinstance(value, date) else sorted(value)
