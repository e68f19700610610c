"""Lengths of time, as people write them."""

import math
import re
from datetime import timedelta

from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted

Duration = timedelta | float | int | str

_LONGEST = timedelta(days=36_525)
_SPELLINGS = {
    "us µs microsecond microseconds": 1e-6,
    "ms msec msecs millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3_600,
    "d day days": 86_400,
    "w wk wks week weeks": 604_800,
}
_SECONDS_IN = {word: seconds for words, seconds in _SPELLINGS.items() for word in words.split()}
_UNEVEN = ("mo", "mon", "mons", "month", "months", "y", "yr", "yrs", "year", "years")
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) ?([a-zµ]+),? ?(?:and )?")
_FORMS = 'must be a timedelta, a number of seconds, or text such as "250ms", "15m" or "1h30m"'


def parse_duration(value: object, field: str, *, code: str = "INVALID_JOB_SETTINGS") -> timedelta:
    try:
        seconds = _seconds(value)
        if seconds < 0:
            raise ValueError("must be zero or more")
        if seconds > _LONGEST.total_seconds():
            raise ValueError("must be at most 100 years")
    except ValueError as rule:
        raise DeclarationError(
            f"{field} {rule}, not {quoted(value)}.", code=code, field=field
        ) from None
    return value if isinstance(value, timedelta) else timedelta(seconds=seconds)


def _seconds(value: object) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        text = " ".join(value.lower().split())
        return -_read_text(text[1:]) if text.startswith("-") else _read_text(text)
    if type(value) is int or (isinstance(value, float) and not math.isnan(value)):
        return value
    raise ValueError(_FORMS)


def _read_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    seconds, position = 0.0, 0
    while part := _PART.match(text, position):
        if part[2] in _UNEVEN:
            raise ValueError('must be in days, such as "30d", as months and years vary in length')
        if part[2] not in _SECONDS_IN:
            break
        seconds += float(part[1]) * _SECONDS_IN[part[2]]
        position = part.end()
    if not text or position < len(text):
        raise ValueError(_FORMS)
    return seconds


def split_duration(length: timedelta) -> list[tuple[int, str, str]]:
    """The parts that are not zero, largest first: how many, the unit's symbol and its name."""
    parts = (
        (length.days, "d", "day"),
        (length.seconds // 3_600, "h", "hour"),
        (length.seconds // 60 % 60, "m", "minute"),
        (length.seconds % 60, "s", "second"),
        (length.microseconds // 1_000, "ms", "millisecond"),
        (length.microseconds % 1_000, "us", "microsecond"),
    )
    return [part for part in parts if part[0]]


def format_duration(length: timedelta) -> str:
    """``1h30m``: exact, so that parse_duration reads it back."""
    sign = "-" if length < timedelta() else ""
    return sign + ("".join(f"{n}{symbol}" for n, symbol, _ in split_duration(abs(length))) or "0s")
