"""Lengths of time, as people write them."""

import math
import re
from datetime import timedelta

from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.warnings import warn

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
_DAYS_IN_YEAR = 365.25
_DAYS_IN_MONTH = _DAYS_IN_YEAR / 12
# Units that vary in length, and so are refused, with their average length in days.
_UNEVEN = {
    **dict.fromkeys(("mo", "mon", "mons", "month", "months"), _DAYS_IN_MONTH),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), _DAYS_IN_YEAR),
}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) ?([a-zµ]+),? ?(?:and )?")
_ISO_UNITS = ("y", "mo", "w", "d", "h", "m", "s")
_ISO = re.compile(
    "p(?:(N)y)?(?:(N)m)?(?:(N)w)?(?:(N)d)?(?:t(?=.)(?:(N)h)?(?:(N)m)?(?:(N)s)?)?".replace(
        "N", _NUMBER
    )
)
# "6M" is six months in many programs. In "1H30M" and "6M30S" it can only be minutes.
_CAPITAL_M = re.compile(rf"\s*({_NUMBER})\s*M(?![A-Za-z])(?!.*[0-9]\s*[Ss])")
_MONTHS_AFTER_YEARS = re.compile(
    rf"^(\s*{_NUMBER}\s*[Yy][A-Za-z]*,?\s*{_NUMBER}\s*)[Mm](?![A-Za-z])"
)
_FORMS = 'must be a timedelta, a number of seconds, or text such as "250ms", "15m" or "1h30m"'


class _UnevenLengthError(ValueError):
    """The text counts months or years."""


def parse_duration(value: object, field: str, *, code: str = "INVALID_JOB_SETTINGS") -> timedelta:
    try:
        seconds = _seconds(value)
        if seconds < 0:
            raise ValueError("must be zero or more")
        if seconds > _LONGEST.total_seconds():
            raise ValueError("must be at most 100 years")
    except ValueError as rule:
        message = f"{field} {rule}, not {quoted(value)}."
        if field == "every" and isinstance(rule, _UnevenLengthError):  # days would drift
            message += ' To keep to a day of the month, use a cron, such as cron="0 0 1 * *".'
        raise DeclarationError(message, code=code, field=field) from None
    if isinstance(value, str) and (doubtful := _CAPITAL_M.match(value)):
        _question_capital_m(value, float(doubtful[1]), seconds, field, code)
    if field == "retention" and _is_bare_number(value) and 0 < seconds < _SECONDS_IN["h"]:
        warn(
            "AMBIGUOUS_DURATION",
            f"retention {quoted(value)} is read as seconds, and older history is deleted. "
            f'Write "{seconds:g}s" if it is seconds, or "{seconds:g}d" if it is days.',
        )
    return value if isinstance(value, timedelta) else timedelta(seconds=seconds)


def _is_bare_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, str) and value.strip().isdecimal())


def _question_capital_m(text: str, number: float, seconds: float, field: str, code: str) -> None:
    as_minutes = format_duration(timedelta(seconds=seconds))
    as_months = _whole_days(seconds + number * (_DAYS_IN_MONTH * _SECONDS_IN["d"] - 60))
    advice = f'Write "{as_minutes}" if M is minutes, or "{as_months}" if it is months.'
    if field == "retention":  # minutes in place of months would delete the history
        message = f"retention {quoted(text)} may mean minutes or months. {advice}"
        raise DeclarationError(message, code=code, field=field)
    warn("AMBIGUOUS_DURATION", f"{field} {quoted(text)} is read as minutes. {advice}")


def _whole_days(seconds: float) -> str:
    return f"{seconds / _SECONDS_IN['d']:.0f}d"


def _seconds(value: object) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        text = " ".join(_MONTHS_AFTER_YEARS.sub(r"\1mo", value).lower().split())
        return -_read_text(text[1:]) if text.startswith("-") else _read_text(text)
    if type(value) is int or (isinstance(value, float) and not math.isnan(value)):
        return value
    raise ValueError(_FORMS)


def _read_text(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    parts = _iso_parts(text) or _parts(text)
    seconds = sum(
        float(number) * (_SECONDS_IN.get(unit) or _UNEVEN[unit] * _SECONDS_IN["d"])
        for number, unit in parts
    )
    uneven = any(unit in _UNEVEN and float(number) for number, unit in parts)
    if uneven and seconds <= _LONGEST.total_seconds():
        raise _UnevenLengthError(
            f'must be in days, such as "{_whole_days(seconds)}", as months and years vary in length'
        )
    return seconds


def _iso_parts(text: str) -> list[tuple[str, str]]:
    """The numbers and units of an ISO 8601 duration such as PT15M. Empty for other text."""
    iso = _ISO.fullmatch(text.replace(",", "."))
    numbers = zip(iso.groups(), _ISO_UNITS, strict=True) if iso else ()
    return [(number, unit) for number, unit in numbers if number]


def _parts(text: str) -> list[tuple[str, str]]:
    parts, position = [], 0
    while (part := _PART.match(text, position)) and (part[2] in _SECONDS_IN or part[2] in _UNEVEN):
        parts.append((part[1], part[2]))
        position = part.end()
    if not text or position < len(text):
        raise ValueError(_FORMS)
    return parts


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
