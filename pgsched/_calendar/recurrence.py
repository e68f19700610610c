"""The RRULE line of a recurrence rule (RFC 5545): its parts, and which of them are valid."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pgsched._values.quoting import quoted
from pgsched._values.spelling import correction

DAY_NAMES = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")  # a day's ordinal % 7 is its place here
# The frequencies of less than a day, with their lengths in seconds.
WITHIN_A_DAY = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3_600}
FREQUENCIES = (*WITHIN_A_DAY, "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
MAX_INTERVAL = 100_000
MAX_COUNT = 1_000_000

# The least and the most of each list of numbers. Where the least is negative, 0 is not allowed.
_LIMITS = {
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_PARTS = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", *_LIMITS, "WKST", "RSCALE", "SKIP")
_NOT_WITH = {
    "BYWEEKNO": set(FREQUENCIES) - {"YEARLY"},
    "BYYEARDAY": {"DAILY", "WEEKLY", "MONTHLY"},
    "BYMONTHDAY": {"WEEKLY"},
}


class Recurrence(NamedTuple):
    """How a rule repeats, apart from where it starts and ends. An empty part was not given."""

    frequency: str
    interval: int = 1
    week_start: int = 1
    months: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    weekdays: tuple[tuple[int, int], ...] = ()  # the weekday, then which one, or 0 for each
    hours: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    seconds: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    skip_backward: bool = False  # a month without the day uses its last day (RFC 7529)


def split_parts(line: str) -> dict[str, str]:
    """``FREQ=DAILY;COUNT=2`` as a mapping. The values keep their letter case."""
    parts: dict[str, str] = {}
    for part in filter(None, "".join(line.split()).split(";")):
        name, equals, value = part.partition("=")
        name = name.upper()
        if not equals or not value:
            raise ValueError(f"has {quoted(part)}, but each part is NAME=VALUE, as in FREQ=DAILY.")
        if name in parts:
            raise ValueError(f"has {quoted(name)} twice. Join its values with commas.")
        parts[name] = value
    return parts


def join_parts(parts: Mapping[str, str]) -> str:
    """The parts in one order and letter case, so that like rules have one text."""
    for name in parts:
        if name not in _PARTS and not name.startswith("X-"):
            hint = correction(name, _PARTS) or f" The parts are {', '.join(_PARTS)}."
            raise ValueError(f"has the unknown part {quoted(name)}.{hint}")
    return ";".join(f"{name}={parts[name].upper()}" for name in _PARTS if name in parts)


@lru_cache(maxsize=4096)
def read_recurrence(line: str) -> Recurrence:
    """From the text that ``join_parts`` gives."""
    parts = split_parts(line)
    frequency = parts.get("FREQ")
    if frequency is None:
        raise ValueError('has no FREQ. For example: "FREQ=WEEKLY;BYDAY=TU".')
    if frequency not in FREQUENCIES:
        hint = correction(frequency, FREQUENCIES) or f" Use one of {', '.join(FREQUENCIES)}."
        raise ValueError(f"has the unknown FREQ {quoted(frequency)}.{hint}")
    numbers = {name: _read_numbers(name, parts.get(name)) for name in _LIMITS}
    weekdays = parts["BYDAY"].split(",") if "BYDAY" in parts else []
    recurrence = Recurrence(
        frequency=frequency,
        interval=read_number("INTERVAL", parts.get("INTERVAL", "1"), 1, MAX_INTERVAL),
        week_start=_read_day_name("WKST", parts.get("WKST", "MO")),
        months=numbers["BYMONTH"],
        weeks=numbers["BYWEEKNO"],
        year_days=numbers["BYYEARDAY"],
        month_days=numbers["BYMONTHDAY"],
        weekdays=tuple(sorted(set(map(_read_weekday, weekdays)))),
        hours=numbers["BYHOUR"],
        minutes=numbers["BYMINUTE"],
        seconds=numbers["BYSECOND"],
        positions=numbers["BYSETPOS"],
        skip_backward=parts.get("SKIP") == "BACKWARD",
    )
    _check_together(recurrence, parts)
    return recurrence


def _check_together(recurrence: Recurrence, parts: Mapping[str, str]) -> None:
    frequency = recurrence.frequency
    for name, frequencies in _NOT_WITH.items():
        if name in parts and frequency in frequencies:
            raise ValueError(f"has {name}, which cannot go with FREQ={frequency}. Remove one.")
    has_months = frequency in ("MONTHLY", "YEARLY")
    if any(nth for _, nth in recurrence.weekdays) and (not has_months or recurrence.weeks):
        raise ValueError(
            "has a number in BYDAY, which needs FREQ=MONTHLY or FREQ=YEARLY, and no BYWEEKNO."
        )
    if recurrence.positions and sum(name.startswith("BY") for name in parts) == 1:
        raise ValueError("has BYSETPOS with nothing to choose from. Add a part such as BYDAY.")
    if parts.get("RSCALE", "GREGORIAN") != "GREGORIAN":
        raise ValueError(f"has RSCALE {quoted(parts['RSCALE'])}. Only GREGORIAN is supported.")
    if parts.get("SKIP", "OMIT") not in ("OMIT", "BACKWARD"):
        raise ValueError(f"has SKIP {quoted(parts['SKIP'])}. Only OMIT and BACKWARD are supported.")
    if recurrence.skip_backward and not has_months:
        raise ValueError("has SKIP=BACKWARD, which needs FREQ=MONTHLY or FREQ=YEARLY.")


def read_number(name: str, text: str, least: int, most: int) -> int:
    number = int(text) if re.fullmatch(r"[+-]?[0-9]{1,9}", text) else None
    if number is None or not least <= number <= most or (least < 0 and number == 0):
        backwards = f", or from -1 to {least} to count from the end" if least < 0 else ""
        raise ValueError(
            f"has {quoted(text)} in {name}, which goes from {1 if least < 0 else least} to "
            f"{most:,}{backwards}."
        )
    return number


def _read_numbers(name: str, text: str | None) -> tuple[int, ...]:
    items = text.split(",") if text else ()
    return tuple(sorted({read_number(name, item, *_LIMITS[name]) for item in items}))


def _read_weekday(text: str) -> tuple[int, int]:
    name = text.lstrip("+-0123456789")
    nth = text.removesuffix(name)
    return _read_day_name("BYDAY", name or text), read_number("BYDAY", nth, -53, 53) if nth else 0


def _read_day_name(part: str, text: str) -> int:
    if text not in DAY_NAMES:
        raise ValueError(
            f"has {quoted(text)} in {part}, which takes MO, TU, WE, TH, FR, SA and SU."
        )
    return DAY_NAMES.index(text)
