"""The text of a recurrence rule: as people give it, and as a timing stores it.

The stored text has a DTSTART, and all its times are wall times with no zone. So one text serves
every tenant's zone, and a rule has the same text however it was written.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from pgsched._calendar.icalendar import Line, rule_lines
from pgsched._calendar.recurrence import (
    MAX_COUNT,
    join_parts,
    read_number,
    read_recurrence,
    split_parts,
)
from pgsched._calendar.rule import RULE_YEARS, Rule
from pgsched._calendar.units import wall_seconds
from pgsched._calendar.wall_times import furthest_wall_time
from pgsched._calendar.zones import TENANT, canonical_zone, windows_zone, zone_hint, zone_info
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.warnings import warn

MAX_LENGTH = 100_000
MAX_DATES = 1_000  # in RDATE and EXDATE together
_SHORTEST_MONTH = 28
_END_OF_DAY = time(23, 59, 59)
_MOMENT = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d)(?::?(\d\d))?(Z)?)?", re.A | re.I)


def read_rule(text: str, starts_at: datetime | None, zone: str | None) -> tuple[str, str]:
    """The text to store, and the rule's zone. The options that were not given are None."""
    with _as_declaration_error():
        if len(text) > MAX_LENGTH:
            raise ValueError(f"is longer than {MAX_LENGTH:,} characters. Keep only the rule.")
        lines = rule_lines(text)
        parts = _recurrence_parts(lines)
        starts = [line for line in lines if line.name == "DTSTART"]
        if "DTSTART" in parts:  # where older versions of rrule.js put it
            starts.append(Line("DTSTART", parts.pop("DTSTART"), parts.pop("TZID", None)))
        if len(starts) > 1:
            raise ValueError("has more than one DTSTART. Keep one.")
        if "COUNT" in parts:
            parts["COUNT"] = str(read_number("COUNT", parts["COUNT"], 1, MAX_COUNT))
        until = parts.pop("UNTIL", None)
        read_recurrence(join_parts(parts))  # what is wrong here matters more than a missing start
        clock = _Clock(starts[0] if starts else None, zone)
        start = _start(starts[0] if starts else None, starts_at, clock)
        if until is not None:
            parts["UNTIL"] = _spelled(clock.read_until(until))
        stored = [f"DTSTART:{_spelled(start)}", f"RRULE:{join_parts(parts)}"]
        stored += _single_dates(lines, start, clock)
    text = "\n".join(stored)
    _warn_of_short_months(parse_rule(text))
    return text, clock.zone


@lru_cache(maxsize=4096)
def parse_rule(stored: str) -> Rule:
    """From the text that ``read_rule`` gives."""
    lines = _stored_lines(stored)
    parts = split_parts(lines["RRULE"])
    count, until = parts.pop("COUNT", None), parts.pop("UNTIL", None)

    def walls(text: str | None) -> list[int]:
        items = text.split(",") if text else ()
        return [wall_seconds(datetime.fromisoformat(item)) for item in items]

    with _as_declaration_error():
        if count and until:
            raise ValueError("has both COUNT and UNTIL. Keep one, and use ends_at for the other.")
        days = lines.get("EXDATE;VALUE=DATE")
        rule = Rule(
            read_recurrence(join_parts(parts)),
            walls(lines["DTSTART"])[0],
            count=int(count) if count else None,
            until=walls(until)[0] if until else None,
            added=walls(lines.get("RDATE")),
            removed=walls(lines.get("EXDATE")),
            removed_days=[date.fromisoformat(d).toordinal() for d in days.split(",")]
            if days
            else (),
        )
        if rule.first is None:
            raise ValueError(_why_it_never_fires(rule))
    return rule


def recurrence_line(stored: str) -> str:
    """Such as ``FREQ=WEEKLY;BYDAY=TU``."""
    return _stored_lines(stored)["RRULE"]


def _stored_lines(stored: str) -> dict[str, str]:
    return dict(line.split(":") for line in stored.split("\n"))


class _Clock:
    """The wall clock that a rule runs on. It reads the rule's times, whatever zone they are in."""

    def __init__(self, start: Line | None, given: str | None) -> None:
        self._start_zone = start and start.zone
        self.zone = given or "UTC"
        if start is None or not start.zone or given == TENANT:
            return
        named = _zone_named(start.zone)
        if given is None:
            self.zone = named or _refuse_zone(start.zone)
        elif named and not _keep_the_same_time(named, given, _read_moment(start).year):
            raise ValueError(
                f"has its DTSTART in {named}, but time_zone is {given}. Remove one of them."
            )

    def read(self, line: Line) -> datetime | date:
        moment = _read_moment(line)
        if not isinstance(moment, datetime):
            return moment
        if line.zone and not moment.tzinfo:
            if line.zone == self._start_zone and self.zone != TENANT:
                return moment
            zone = _zone_named(line.zone) or _refuse_zone(line.zone)
            moment = moment.replace(tzinfo=zone_info(zone))
        return self.wall_time(moment, line.name)

    def read_until(self, text: str) -> datetime:
        moment = _read_moment(Line("UNTIL", text))
        if moment.year >= RULE_YEARS.stop:  # some programs write the year 9999 for "never"
            moment = date(RULE_YEARS[-1], 12, 31)
        if not isinstance(moment, datetime):
            return datetime.combine(moment, _END_OF_DAY)
        if moment.tzinfo and self.zone != TENANT:
            return furthest_wall_time(moment, self.zone)
        return self.wall_time(moment, "UNTIL")

    def wall_time(self, moment: datetime, name: str) -> datetime:
        if moment.tzinfo is None:
            return moment
        if self.zone == TENANT:
            raise ValueError(
                f'has a zone in {name}. With time_zone="tenant" it must be a wall time, with no '
                "TZID, Z or offset."
            )
        return moment.astimezone(zone_info(self.zone)).replace(tzinfo=None)


@contextmanager
def _as_declaration_error() -> Iterator[None]:
    try:
        yield
    except ValueError as fault:
        raise DeclarationError(
            f"rrule {fault}", code="INVALID_JOB_SCHEDULE", field="rrule"
        ) from None


def _recurrence_parts(lines: list[Line]) -> dict[str, str]:
    found = [line.value for line in lines if line.name == "RRULE"]
    if not found:
        raise ValueError('has no RRULE. For example: "FREQ=WEEKLY;BYDAY=TU".')
    if len(found) > 1:
        raise ValueError("has more than one RRULE. Give each a schedule of its own.")
    return split_parts(found[0])


def _start(line: Line | None, starts_at: datetime | None, clock: _Clock) -> datetime:
    starts = set()
    if line is not None:
        starts.add(_at(clock.read(line), time()))
    if starts_at is not None and starts_at.year in RULE_YEARS:
        starts.add(clock.wall_time(starts_at, "starts_at").replace(microsecond=0))
    elif starts_at is not None:
        starts = {starts_at}
    if not starts:
        raise DeclarationError(
            "rrule needs a first date to count from. Give starts_at=, or a DTSTART line.",
            code="INVALID_JOB_SCHEDULE",
            field="starts_at",
        )
    if len(starts) > 1:
        raise ValueError("has a DTSTART that differs from starts_at. Remove one of them.")
    return _in_rule_years(starts.pop(), "DTSTART")


def _single_dates(lines: list[Line], start: datetime, clock: _Clock) -> Iterator[str]:
    items = [
        line._replace(value=value.partition("/")[0])  # a PERIOD counts by its start
        for line in lines
        if line.name in ("RDATE", "EXDATE")
        for value in filter(None, "".join(line.value.split()).split(","))
    ]
    if len(items) > MAX_DATES:
        raise ValueError(
            f"has {len(items):,} dates in RDATE and EXDATE, and the most is {MAX_DATES:,}. "
            "For holidays, use a calendar."
        )
    found: dict[str, set[str]] = {"RDATE": set(), "EXDATE": set(), "EXDATE;VALUE=DATE": set()}
    for item in items:
        moment = clock.read(item)
        if item.name == "EXDATE" and not isinstance(moment, datetime):
            found["EXDATE;VALUE=DATE"].add(f"{moment:%Y%m%d}")
        else:
            found[item.name].add(_spelled(_in_rule_years(_at(moment, start.time()), item.name)))
    return (f"{name}:{','.join(sorted(values))}" for name, values in found.items() if values)


def _read_moment(line: Line) -> datetime | date:
    moment = None
    if parts := _MOMENT.fullmatch(line.value):
        year, month, day, hour, minute, second = map(int, parts.groups("0")[:6])
        with suppress(ValueError):
            moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    if parts is None or moment is None:
        raise ValueError(
            f"has {quoted(line.value)} in {line.name}, which is not a real date and time "
            "like 20260302T090000."
        )
    if line.name != "UNTIL" or moment.year < RULE_YEARS.start:
        _in_rule_years(moment, line.name)
    return moment if parts[7] else moment.replace(tzinfo=None) if parts[4] else moment.date()


def _in_rule_years(moment: datetime, name: str) -> datetime:
    if moment.year not in RULE_YEARS:
        raise ValueError(
            f"has its {name} in the year {moment.year}, but a rule covers only the years "
            f"{RULE_YEARS[0]} to {RULE_YEARS[-1]}."
        )
    return moment


def _at(moment: datetime | date, default: time) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, default)


def _spelled(wall: datetime) -> str:
    return f"{wall:%Y%m%dT%H%M%S}"


def _zone_named(name: str) -> str | None:
    return canonical_zone(name) or windows_zone(name)


def _refuse_zone(name: str) -> str:
    raise ValueError(f"has the unknown TZID {quoted(name)}.{zone_hint(name)} Or give time_zone=.")


def _keep_the_same_time(one: str, other: str, year: int) -> bool:
    """Outlook has one name for many zones, and a zone may have two names."""
    weeks = (datetime(year, 1, 1, tzinfo=UTC) + timedelta(weeks=n) for n in range(52))
    return one == other or all(
        at.astimezone(zone_info(one)).utcoffset() == at.astimezone(zone_info(other)).utcoffset()
        for at in weeks
    )


def _why_it_never_fires(rule: Rule) -> str:
    if rule.until is not None and rule.until < rule.start:
        return "never fires: its UNTIL is before its DTSTART."
    parts = "the BY parts, INTERVAL" + ", UNTIL" * (rule.until is not None)
    parts += ", EXDATE" * bool(rule.removed or rule.removed_days)
    return f"never fires: no date and time up to {RULE_YEARS[-1]} matches it. Check {parts}."


def _warn_of_short_months(rule: Rule) -> None:
    recurrence = rule.recurrence
    if (
        recurrence.frequency == "MONTHLY"
        and len(recurrence.month_days) == 1
        and (day := recurrence.month_days[0]) > _SHORTEST_MONTH
        and not (recurrence.skip_backward or recurrence.months or recurrence.weekdays)
    ):
        warn(
            "SHORT_MONTHS",
            f"rrule does not fire in a month that has no day {day}. To fire on the last day of "
            "such a month, add RSCALE=GREGORIAN;SKIP=BACKWARD.",
        )
