"""Lets the planner treat many stored rules as one.

Customers' rules each have a DTSTART of their own, and often an end or dates to leave out. Reading a
rule and searching it costs several times what planning it does, and the caches help only equal
timings. So the planner takes those parts away, and uses the rule that is left for as long as they
make no difference. A rule that is not written in a usual way is simply not shared.
"""

import json
import re
from calendar import monthrange
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.recurrence import MAX_COUNT
from pgsched._calendar.rolling import move_of, sources
from pgsched._calendar.rule import RULE_YEARS
from pgsched._calendar.rule_text import MAX_DATES, parse_rule
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import (
    DAY,
    END_OF_TIME,
    EPOCH_DAY,
    ZONE_MARGIN,
    day_of,
    midnight_of,
    wall_seconds,
)
from pgsched._calendar.wall_series import WallSeries
from pgsched._calendar.zones import TENANT, canonical_zone, zone_info

_DATE, _TIME = "[0-9]{8}", "T[0-9]{6}"
# As a client stores a rule, or as SQL gives one beside starts_at.
_RULE = re.compile(
    rf"(?:DTSTART:(?P<start>{_DATE}{_TIME})\n)?(?:RRULE:)?(?P<parts>FREQ=[A-Z0-9=;,+-]+)"
    rf"(?:\nEXDATE:(?P<times>{_DATE}{_TIME}(?:,{_DATE}{_TIME})*))?"
    rf"(?:\nEXDATE;VALUE=DATE:(?P<dates>{_DATE}(?:,{_DATE})*))?"
)
_END = re.compile(
    rf";(?:COUNT=(?P<count>[0-9]{{1,9}})|UNTIL=(?P<until>{_DATE}(?:{_TIME})?)(?P<utc>Z)?)(?=;|$)"
)
_ORIGIN = date.fromordinal(EPOCH_DAY)
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}


class SplitRule(NamedTuple):
    """A stored rule, as the part that it shares and the parts that are its own."""

    # The JSON of a timing with no COUNT, UNTIL or EXDATE. Its DTSTART is moved back by whole
    # intervals, as near to 1970 as it goes.
    shared: str
    start: int  # a wall time, as is until
    most: int | None  # COUNT
    until: int | None
    excluded_days: list[int]

    def agrees_with(
        self, shared: Timing, calendars: Iterable[Calendar], after: datetime, now: datetime
    ) -> bool:
        """Whether the shared timing has this rule's instants from ``after`` to the second one past
        ``now``. ``calendars`` are those that tenants may have, for calendar="tenant".
        """
        assert shared.rrule is not None
        moments = after.replace(microsecond=0), max(after, now).replace(microsecond=0)
        walls = _walls_needed(shared, tuple(calendars), *moments)
        if walls is None or walls.start < self.start:
            return False
        if self.until is not None and self.until < walls[-1]:
            return False
        first, last = day_of(walls.start), day_of(walls[-1])
        if any(first <= day <= last for day in self.excluded_days):
            return False
        if self.most is None:
            return True
        return parse_rule(shared.rrule).repeats_between(self.start, walls.stop) <= self.most


def split_rule(timing: str) -> SplitRule | None:
    """From the JSON of a stored timing. None if it has no rule that can be shared."""
    if '"rrule"' not in timing:
        return None
    try:
        return _split(json.loads(timing))
    except (ValueError, TypeError, KeyError, OverflowError):
        return None  # SQL can store anything. Reading it in full will say what is wrong.


def _split(options: dict[str, Any]) -> SplitRule | None:
    text, zone = options["rrule"], options.get("time_zone", "UTC")
    if not (isinstance(text, str) and isinstance(zone, str) and text.isascii()):
        return None
    if (rule := _RULE.fullmatch(text.upper())) is None:
        return None
    end = _END.search(rule["parts"])
    parts = rule["parts"].replace(end[0], "", 1) if end else rule["parts"]
    start = _start(rule["start"], options.pop("starts_at", None), zone)
    if start is None or (step := _step(parts)) is None:
        return None
    most = int(end["count"]) if end and end["count"] else None
    until = wall_seconds(datetime.fromisoformat(end["until"])) if end and end["until"] else None
    if end and end["utc"]:
        if until is None or zone == TENANT or "T" not in end["until"]:
            return None
        until -= DAY  # on any wall clock, it is later than that
    listed = ",".join(filter(None, rule.group("times", "dates")))
    excluded = list(map(datetime.fromisoformat, listed.split(","))) if listed else []
    # The shared rule must not hide that this one is past a limit.
    if (
        (most or 0) > MAX_COUNT
        or len(excluded) > MAX_DATES
        or any(moment.year not in RULE_YEARS for moment in excluded)
        or (rule["times"] and "SECOND" in parts)
    ):
        return None
    options["rrule"] = _text(_moved_back(start.date(), *step), start.time(), parts)
    days = [moment.toordinal() for moment in excluded]
    return SplitRule(json.dumps(options), wall_seconds(start), most, until, days)


def _start(in_text: str | None, starts_at: str | None, zone: str) -> datetime | None:
    """DTSTART as a wall time, if it is given once."""
    if starts_at is None:
        start = datetime.fromisoformat(in_text or "")
    elif in_text is None and (known := canonical_zone(zone)):
        instant = datetime.fromisoformat(starts_at)
        if instant.tzinfo is None:
            return None
        start = instant.astimezone(zone_info(known)).replace(tzinfo=None, microsecond=0)
    else:
        return None
    return start if _ORIGIN.year < start.year < RULE_YEARS[-1] else None


@lru_cache(maxsize=4096)
def _step(parts: str) -> tuple[int, int] | None:
    """The days, or else the months, after which a rule's DTSTART means the same again."""
    values = dict(re.findall(r"([A-Z]+)=([^;]*)", parts))
    interval = values.get("INTERVAL", "1")
    if values.keys() & {"COUNT", "UNTIL", "DTSTART"}:
        return None
    if not re.fullmatch("[1-9][0-9]{0,8}", interval):
        return None
    if (frequency := values.get("FREQ")) in _MONTHS:
        return 0, _MONTHS[frequency] * int(interval)
    return int(interval) * (7 if frequency == "WEEKLY" else 1), 0


def _moved_back(start: date, days: int, months: int) -> date:
    if days:
        return date.fromordinal(EPOCH_DAY + (start.toordinal() - EPOCH_DAY) % days)
    passed = (start.year - _ORIGIN.year) * 12 + start.month - 1
    return _first_month_with(start.day, passed % months, months)


@lru_cache(maxsize=4096)
def _first_month_with(day: int, first: int, step: int) -> date:
    """Months count from the origin. DTSTART's own is among them, so the search ends."""
    months = (divmod(_ORIGIN.year * 12 + month, 12) for month in count(first, step))
    return next(date(y, m + 1, day) for y, m in months if day <= monthrange(y, m + 1)[1])


@lru_cache(maxsize=4096)
def _text(day: date, at: time, parts: str) -> str:
    return f"DTSTART:{day:%Y%m%d}T{at:%H%M%S}\nRRULE:{parts}"


@lru_cache(maxsize=4096)
def _walls_needed(
    timing: Timing, calendars: tuple[Calendar, ...], after: datetime, now: datetime
) -> range | None:
    """The wall times, before they are moved, behind the instants from ``after`` to the second one
    past ``now``. None if there is no such instant.
    """
    if timing.calendar == TENANT and timing.working_days is None:
        each = [_walls_needed(timing.with_calendar(one), (), after, now) for one in calendars]
        found = list(filter(None, each))
        if not found or len(found) < len(each):
            return None
        return range(min(walls.start for walls in found), max(walls.stop for walls in found))
    wanted = 2
    if timing.time_zone == TENANT:  # read as UTC, with room for any zone and a time that it skips
        after, now, wanted = after - timedelta(ZONE_MARGIN), now + timedelta(ZONE_MARGIN), 3
    first, coming = timing.next_after(after), list(islice(timing.between(now, END_OF_TIME), wanted))
    series = timing.series
    if first is None or len(coming) < wanted or not isinstance(series, WallSeries):
        return None
    start = series.walls_of(int(first.timestamp())).start
    stop = series.walls_of(int(coming[-1].timestamp())).stop
    if timing.working_days is None:
        return range(start, stop)
    move = move_of(timing.working_days, timing.roll, timing.offset_business_days)
    return range(*map(midnight_of, sources(move, day_of(start), day_of(stop - 1) + 1)))
