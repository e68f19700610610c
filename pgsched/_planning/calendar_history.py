"""The calendars that a schedule was planned with, so that a change loses or repeats no date."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.rolling import move_of
from pgsched._calendar.settled import Grouping, Settled, first_open_day, last_settled_day
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import ZONE_MARGIN, wall_seconds
from pgsched._calendar.wall_times import furthest_wall_time
from pgsched._calendar.zones import TENANT
from pgsched._model.periods import period_of_date
from pgsched._model.policy import Policy
from pgsched._planning.calendars import MONDAY_TO_FRIDAY, Versions, for_target
from pgsched._planning.directory import Target


def versions_of(row: Mapping[str, Any]) -> Iterator[str | None]:
    """The versions that it takes to plan a row of lock_due_schedules.sql."""
    if row["has_calendar"]:
        yield from (Policy.from_json(row["policy"]).calendars, row["calendars"])
        yield from (version for version, _ in json.loads(row["earlier_calendars"] or "[]"))


class CalendarHistory:
    """Of one locked schedule. Each earlier version held up to the checkpoint that it left."""

    def __init__(self, row: Mapping[str, Any], policy: Policy, versions: Versions) -> None:
        self.version, self.calendars = policy.calendars, versions[policy.calendars]
        self._policy, self._versions = policy, versions
        self._earlier = [
            (version, datetime.fromisoformat(until))
            for version, until in json.loads(row["earlier_calendars"] or "[]")
        ]
        self.has_changed = row["calendars"] not in (None, policy.calendars)
        if self.has_changed:
            self._earlier.append((row["calendars"], row["checkpoint"]))

    @property
    def has_earlier(self) -> bool:
        """Whether other calendars than today's have dealt with some of its dates."""
        return bool(self._earlier)

    def owed(self, timing: Timing, target: Target) -> Timing:
        """A timing for a target, without the dates that earlier calendars have dealt with."""
        timing = for_target(timing, target, self.calendars)
        if not self.has_earlier or timing.calendar is None:
            return timing
        name = target.calendar if timing.calendar == TENANT else timing.calendar
        settled = tuple(
            _settled(timing, calendar, until)
            for version, until in self._earlier
            if (calendar := self._versions[version].get(name)) is not None
        )
        return timing.without(settled, _grouping(self._policy.once_per)) if settled else timing

    @staticmethod
    def late_from(owed: Timing) -> datetime | None:
        """For a timing from ``owed``: a moment before any instant that has moved into the past."""
        if owed.working_days is None or not owed.settled:
            return None
        move = move_of(owed.working_days, owed.roll, owed.offset_business_days)
        day = max(first_open_day(old, move) for old in owed.settled)
        return datetime.min.replace(tzinfo=UTC) + timedelta(max(day - 1 - ZONE_MARGIN, 0))

    def to_keep(self, timing: Timing | None, checkpoint: datetime) -> str | None:
        """The JSON of the earlier versions that dealt with a date that lands after a checkpoint."""
        kept = [
            (version, until.isoformat())
            for version, until in self._earlier
            if timing is None or self._still_counts(timing, version, until, checkpoint)
        ]
        return json.dumps(kept) if kept else None

    def _still_counts(
        self, timing: Timing, version: str, until: datetime, checkpoint: datetime
    ) -> bool:
        earlier = self._versions[version]
        for name in earlier if timing.calendar == TENANT else [timing.calendar or ""]:
            if name in earlier and earlier[name] != self.calendars.get(name):
                old = _settled(timing.in_zone("UTC"), earlier[name], until + timedelta(1))
                calendar = self.calendars.get(name, MONDAY_TO_FRIDAY)
                last = last_settled_day(old, move_of(calendar, old.move.roll, old.move.offset))
                if last is not None and checkpoint.toordinal() < last + ZONE_MARGIN:
                    return True
        return False


def _settled(timing: Timing, calendar: Calendar, until: datetime) -> Settled:
    wall = furthest_wall_time(until, timing.time_zone).replace(microsecond=0)
    return Settled(move_of(calendar, timing.roll, timing.offset_business_days), wall_seconds(wall))


@cache
def _grouping(once_per: str | None) -> Grouping:
    return (lambda _: None) if once_per is None else partial(period_of_date, once_per)
