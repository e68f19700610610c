"""Readers for the options of a schedule. Each also takes text, as the environment gives it."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any, TypedDict

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.cron import parse_cron, warn_of_quartz_weekdays
from pgsched._calendar.dates import answers_for_itself, read_dates
from pgsched._calendar.instants import read_iso, require_aware
from pgsched._calendar.rolling import MAX_OFFSET, ROLLS
from pgsched._calendar.rule_text import parse_rule, read_rule
from pgsched._calendar.units import EPOCH, FIRST_SECOND, LAST_SECOND, wall_seconds
from pgsched._calendar.wall_times import first_instant, is_skipped, last_instant
from pgsched._calendar.zones import TENANT, require_zone
from pgsched._values.durations import Duration, format_duration, parse_duration
from pgsched._values.errors import DeclarationError, InvalidRequestError
from pgsched._values.quoting import quoted
from pgsched._values.readers import read_choice
from pgsched._values.spelling import correction
from pgsched._values.warnings import warn

_CODE = "INVALID_JOB_SCHEDULE"
KINDS = ("cron", "rrule", "every", "at")  # a schedule has exactly one
MOMENTS = ("at", "starts_at", "ends_at")
MAX_CALENDAR_NAME = 100


class ScheduleOptions(TypedDict, total=False):
    """When a schedule fires. Every option also takes text, and None leaves it out."""

    cron: str | None
    """A cron expression, such as "0 7 * * *"."""
    rrule: str | list[str] | None
    """A recurrence rule, such as "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU"."""
    every: Duration | None
    """An interval, such as "15m", counted from the Unix epoch."""
    offset: Duration | None
    """Moves the instants of an interval later."""
    at: datetime | date | str | None
    """One instant."""
    time_zone: tzinfo | str | None
    """An IANA zone, or "tenant" for each tenant's own. The default is UTC."""
    starts_at: datetime | date | str | None
    """The earliest instant. For a rule it is the DTSTART."""
    ends_at: datetime | date | str | None
    """The latest instant. A date includes its whole day."""
    exclude: Iterable[date | str] | date | None
    """Local dates on which it does not fire."""
    dst_gap: str | None
    """When the clocks skip its time: "skip" the run, which is the default, or "shift" it."""
    calendar: Calendar | str | None
    """A business calendar: its name, "tenant", or a ``Calendar`` to try a schedule out."""
    roll: str | None
    """For a day off: "skip" (the default), "following", "preceding" or "modified-following"."""
    offset_business_days: int | str | None
    """Working days to move after rolling. It may be negative."""
    measured_from: str | None
    """With "end", ``every`` counts from the end of the last run."""


def invalid(field: str | None, message: str) -> DeclarationError:
    return DeclarationError(message, code=_CODE, field=field)


def read_options(options: Mapping[str, object]) -> dict[str, Any]:
    """The fields of a timing: each option that is not None, read and checked against the others."""
    for name in options:
        if name not in READERS:
            hint = correction(name[:100], READERS) or f" The options are {', '.join(READERS)}."
            raise invalid(name, f"unknown schedule option {quoted(name)}.{hint}")
    read: dict[str, Any] = {
        name: READERS[name](value, name) for name, value in options.items() if value is not None
    }
    _check_together(read)
    if "rrule" in read:
        start = read.pop("starts_at", None)
        if start is not None and "time_zone" not in read and "TZID" not in read["rrule"].upper():
            _require_instant(start, "starts_at")
            _warn_of_start_in_another_zone(options["starts_at"], start)
        read["rrule"], zone = read_rule(read["rrule"], start, read.get("time_zone"))
        if zone != "UTC":
            read["time_zone"] = zone
    _place_wall_times(read)
    _warn_of_skipped_months(read)
    if isinstance(read.get("calendar"), Calendar):
        read["working_days"] = read.pop("calendar")
    _warn_of_unaligned_start(read)
    return read


def read_calendar_name(value: object, field: str = "calendar") -> str:
    """A calendar's name, in the one spelling under which it is stored and looked up."""
    name = " ".join(value.lower().split()) if isinstance(value, str) else ""
    if not (name and name.isprintable() and len(name) <= MAX_CALENDAR_NAME):
        wrap = " Put holidays in Calendar(holidays=...)." * (not isinstance(value, str))
        raise invalid(
            field,
            f"{field} takes the name of a calendar, of at most {MAX_CALENDAR_NAME} characters, "
            f"not {quoted(value)}.{wrap}",
        )
    return name


def _check_together(read: Mapping[str, Any]) -> None:
    kinds = [kind for kind in KINDS if kind in read]
    if not kinds:
        raise invalid("cron", "a schedule needs one of cron=, rrule=, every= and at=.")
    if len(kinds) > 1:
        raise invalid(kinds[1], f"{kinds[0]} cannot go with {kinds[1]}. Keep one of them.")
    kind = kinds[0]
    if kind == "every" and read.get("time_zone", "UTC") != "UTC":
        raise invalid(
            "time_zone",
            "every takes no time_zone: an interval is aligned on the Unix epoch. "
            "Remove time_zone, or use cron= to follow a wall clock.",
        )
    if kind != "every" and read.get("offset"):
        raise invalid("offset", f"offset goes with every, not with {kind}. Remove it.")
    on_wall_clock = kind in ("cron", "rrule") or (kind == "at" and read["at"].tzinfo is None)
    if read.get("dst_gap") == "shift" and not on_wall_clock:
        raise invalid(
            "dst_gap", f"dst_gap goes with cron, rrule or a wall time, not with {kind}. Remove it."
        )
    _check_calendar(read, kind)
    if read.get("measured_from") == "end":
        if kind != "every":
            raise invalid("measured_from", f"measured_from goes with every, not with {kind}.")
        for name in (name for name in ("offset", "calendar", "exclude") if read.get(name)):
            raise invalid(
                name, f'{name} cannot go with measured_from="end", which has no fixed instants.'
            )


def _check_calendar(read: Mapping[str, Any], kind: str) -> None:
    if "calendar" not in read:
        for name in (name for name in ("roll", "offset_business_days") if name in read):
            raise invalid(name, f"{name} needs a business calendar. Add calendar=, or remove it.")
    elif kind == "at":
        raise invalid("calendar", "calendar goes with cron, rrule or every, not with at.")
    elif any(read[name].microseconds for name in ("every", "offset") if name in read):
        raise invalid("every", "with a calendar, every and offset must be whole seconds.")


def _place_wall_times(read: dict[str, Any]) -> None:
    """Turn wall times into instants. Those in tenants' zones must wait for a tenant."""
    zone = read.get("time_zone")
    for name in (name for name in MOMENTS if name in read and read[name].tzinfo is None):
        wall = read.pop(name)
        if zone is None:
            _require_instant(wall, name)
        elif not FIRST_SECOND < wall_seconds(wall) < LAST_SECOND:
            raise invalid(name, f"{name} must be after 0001-01-04 and before 9999-12-29.")
        elif zone == TENANT:
            read[f"wall_{name}"] = wall
        elif name == "at" and is_skipped(wall, zone) and read.get("dst_gap") != "shift":
            raise invalid(
                name,
                f"at {wall} does not exist in {zone}: the clocks go forward over it. "
                'Choose another time, or set dst_gap="shift".',
            )
        else:
            read[name] = (last_instant if name == "ends_at" else first_instant)(wall, zone)
    if "at" in read or "wall_at" in read:
        read.pop("dst_gap", None)
    for first, last in (("starts_at", "ends_at"), ("wall_starts_at", "wall_ends_at")):
        if first in read and last in read and read[first] > read[last]:
            raise invalid("ends_at", "ends_at is before starts_at, so it never fires. Swap them.")


def _require_instant(moment: datetime, field: str) -> None:
    if moment.tzinfo is None:
        raise invalid(
            field,
            f"{field} is naive: {moment:%Y-%m-%d %H:%M} has no time zone, so it names no one "
            "instant. Give time_zone=, or add tzinfo=UTC to a datetime, or Z or an offset to text.",
        )


def _warn_of_unaligned_start(read: Mapping[str, Any]) -> None:
    every, start = read.get("every"), read.get("starts_at")
    if not (every and start) or "offset" in read or read.get("measured_from") == "end":
        return
    # A start with seconds, such as the present moment, is plainly meant as a bound.
    if (offset := (start - EPOCH) % every) and not (start.second or start.microsecond):
        warn(
            "UNALIGNED_START",
            "starts_at does not move the instants of an interval, which count from the Unix "
            f"epoch. To fire at {start:%Y-%m-%d %H:%M} UTC, "
            f'add offset="{format_duration(offset)}".',
        )


def _warn_of_start_in_another_zone(given: object, start: datetime) -> None:
    """A rule with no zone takes its day and time from the start as UTC shows it."""
    given = read_iso(given) if isinstance(given, str) else given
    if isinstance(given, datetime) and given.utcoffset():
        zone = getattr(given.tzinfo, "key", None)
        fix = f'time_zone="{zone}"' if zone else "its zone as time_zone="
        warn(
            "START_IN_ANOTHER_ZONE",
            f"rrule has no time_zone, so it repeats from {start:%Y-%m-%d %H:%M} UTC, and not from "
            f"{given:%Y-%m-%d %H:%M} on the clock of starts_at. To follow that clock, give {fix}.",
        )


def _warn_of_skipped_months(read: Mapping[str, Any]) -> None:
    if "calendar" not in read or "roll" in read or "every" in read:
        return
    if "cron" in read:
        days = parse_cron(read["cron"]).days
    else:
        days = parse_rule(read["rrule"]).recurrence.month_days
    if len(days) == 1:
        warn(
            "DAY_OFF_SKIPPED",
            "the schedule has one date a month and no roll, so it does not fire in a month in "
            'which that date is a day off. To move the date, add roll="following" or '
            'roll="preceding". If skipping it is meant, add roll="skip".',
        )


def _read_cron(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise invalid(field, f'cron must be text such as "0 7 * * *", not {quoted(value)}.')
    cron = parse_cron(value)
    warn_of_quartz_weekdays(cron)
    return cron.text


def _read_rule_text(value: object, field: str) -> str:
    lines = value if isinstance(value, list | tuple) else [value]  # Google's API gives a list
    if not all(isinstance(line, str) for line in lines):
        raise invalid(field, f'rrule must be text such as "FREQ=WEEKLY", not {quoted(value)}.')
    return "\n".join(map(str, lines))


def _read_every(value: object, field: str) -> timedelta:
    every = parse_duration(value, field, code=_CODE)
    if every < timedelta(milliseconds=1):
        raise invalid(field, f"every must be at least 1ms, not {quoted(value)}.")
    return every


def _read_moment(value: object, field: str) -> datetime:
    """An instant in UTC, or a wall time, which is naive. A date is one end of its day."""
    try:
        if isinstance(value, str):
            value = read_iso(value) if ":" in value else read_iso(value).date()
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime.combine(value, time.max if field == "ends_at" else time.min)
        if isinstance(value, datetime) and value.tzinfo is None:
            return value
        return require_aware(value, field)
    except InvalidRequestError as error:
        message = str(error) if str(error).startswith(field) else f"{field}: {error}"
        raise invalid(field, message) from None


def _read_exclude(value: object, field: str) -> frozenset[date]:
    if not answers_for_itself(value):
        return read_dates(value, field)
    dates = read_dates(value, field) if isinstance(value, Iterable) else frozenset()
    fix = "For holidays in every year, use calendar=, with Calendar(holidays=...)."
    if not dates:
        raise invalid(
            field,
            f"exclude takes a list of dates, but this {type(value).__name__} lists none until it "
            f"is asked, so nothing would be excluded. {fix}",
        )
    if isinstance(value, Mapping):
        warn(
            "EXCLUDE_RUNS_OUT",
            f"exclude takes only the dates that this {type(value).__name__} lists now, from "
            f"{min(dates)} to {max(dates)}. {fix}",
        )
    return dates


def _read_offset_days(value: object, field: str) -> int:
    text = str(value).strip() if isinstance(value, str) or type(value) is int else ""
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text) or abs(int(text)) > MAX_OFFSET:
        raise invalid(
            field,
            f"{field} must be a whole number from -{MAX_OFFSET} to {MAX_OFFSET}, "
            f"not {quoted(value)}.",
        )
    return int(text)


def _one_of(*choices: str) -> Callable[[object, str], str]:
    def read(value: object, field: str) -> str:
        try:
            return read_choice(value, field, choices)
        except DeclarationError as error:
            raise invalid(field, str(error)) from None

    return read


READERS: Mapping[str, Callable[[object, str], object]] = {
    "cron": _read_cron,
    "rrule": _read_rule_text,
    "every": _read_every,
    "offset": lambda value, field: parse_duration(value, field, code=_CODE),
    "at": _read_moment,
    "time_zone": lambda value, _: require_zone(value),
    "starts_at": _read_moment,
    "ends_at": _read_moment,
    "exclude": _read_exclude,
    "dst_gap": _one_of("skip", "shift"),
    "calendar": lambda value, _: (
        value if isinstance(value, Calendar) else read_calendar_name(value)
    ),
    "roll": _one_of(*ROLLS),
    "offset_business_days": _read_offset_days,
    "measured_from": _one_of("start", "end"),
}
