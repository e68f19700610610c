"""Cron expressions: which are valid, and which days and times of day they match."""

import re
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from pgsched._calendar.other_schedulers import explain_foreign_form, without_quartz_weekdays
from pgsched._calendar.units import DAY
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.spelling import correction
from pgsched._values.warnings import warn

WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
LAST = -1  # in place of a day of the month, or of a weekday's number within the month

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MAX_LENGTH = 1_000
_TERM = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?")
# These hold every shape of year, and each at least twice.
_SAMPLE_YEARS = range(2000, 2057)


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    names: Sequence[str] = ()


_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, MONTHS)
_WEEKDAY = _Field("weekday", 0, 7, WEEKDAYS)
_UNITS = {_SECOND: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d"}


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick: parse_cron shares them
class Cron:
    """A parsed expression. Values are sorted, and Sunday is 0."""

    text: str
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    nearest_weekdays: tuple[int, ...]  # 15W, LW
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    nth_weekdays: tuple[tuple[int, int], ...]  # 1#2, 5L: the weekday, then which one
    either_day: bool
    fixed_hour: bool

    def times_before(self, second_of_day: int) -> int:
        """How many of a matching day's times come before this one."""
        if second_of_day <= 0:
            return 0
        hour, minute = divmod(second_of_day // 60, 60)
        minutes = bisect_left(self.hours, hour) * len(self.minutes)
        if hour not in self.hours:
            return minutes * len(self.seconds)
        minutes += bisect_left(self.minutes, minute)
        seconds = bisect_left(self.seconds, second_of_day % 60) if minute in self.minutes else 0
        return minutes * len(self.seconds) + seconds

    def time_at(self, index: int) -> int:
        """The second of the day of one of a matching day's times, counting from 0."""
        index, second = divmod(index, len(self.seconds))
        hour, minute = divmod(index, len(self.minutes))
        return self.hours[hour] * 3_600 + self.minutes[minute] * 60 + self.seconds[second]

    def days_in(self, year: int, month: int) -> list[int]:
        """The matching days of a month, as ordinals."""
        if month not in self.months:
            return []
        length = monthrange(year, month)[1]
        eve = date(year, month, 1).toordinal() - 1
        weekday_of = {day: (eve + day) % 7 for day in range(1, length + 1)}

        by_date = {length if day == LAST else day for day in self.days if day <= length}
        for day in (length if day == LAST else day for day in self.nearest_weekdays):
            if weekday_of.get(day) == 6:
                by_date.add(day - 1 if day > 1 else day + 2)
            elif weekday_of.get(day) == 0:
                by_date.add(day + 1 if day < length else day - 2)
            elif day <= length:
                by_date.add(day)

        by_weekday = {
            day
            for day, weekday in weekday_of.items()
            if weekday in self.weekdays
            or (weekday, (day + 6) // 7) in self.nth_weekdays
            or (day + 7 > length and (weekday, LAST) in self.nth_weekdays)
        }
        matching = by_date | by_weekday if self.either_day else by_date & by_weekday
        return [eve + day for day in sorted(matching)]

    def matches(self, first: int, stop: int) -> Iterator[tuple[int, "Cron"]]:
        """As a pattern. Every day has the same times, for which the expression itself answers."""
        if first >= stop:
            return
        opening, closing = date.fromordinal(first), date.fromordinal(stop - 1)
        for month in range(
            opening.year * 12 + opening.month, closing.year * 12 + closing.month + 1
        ):
            for day in _days_of_month(self, month - 1):
                if first <= day < stop:
                    yield day, self

    @cached_property
    def shortest_gap(self) -> int:
        """The fewest seconds between two matches, on a clock that never changes."""
        days = (d for year in _SAMPLE_YEARS for m in self.months for d in self.days_in(year, m))
        fewest_days = len(_SAMPLE_YEARS) * 366
        for earlier, later in pairwise(days):
            if (fewest_days := min(fewest_days, later - earlier)) == 1:
                break
        # Each field repeats the finer ones, whose last match is then followed by their first.
        gaps, width = [], 0
        for values, unit in ((self.seconds, 1), (self.minutes, 60), (self.hours, 3_600)):
            gaps += [(later - earlier) * unit - width for earlier, later in pairwise(values)]
            width += (values[-1] - values[0]) * unit
        return min([*gaps, fewest_days * DAY - width])


@lru_cache(maxsize=8192)
def _days_of_month(cron: Cron, months_since_year_0: int) -> list[int]:
    year, month = divmod(months_since_year_0, 12)
    return cron.days_in(year, month + 1)


@lru_cache(maxsize=4096)
def parse_cron(expression: str) -> Cron:
    try:
        cron = _parse(expression)
        if not any(cron.days_in(year, month) for year in _SAMPLE_YEARS for month in cron.months):
            raise ValueError("never fires: no date matches it. Check the day and month fields.")
    except ValueError as fault:
        foreign = len(expression) <= _MAX_LENGTH and explain_foreign_form(expression, _is_valid)
        raise DeclarationError(
            f"cron {quoted(expression)} {foreign or fault}",
            code="INVALID_JOB_SCHEDULE",
            field="cron",
        ) from None
    return cron


def warn_of_quartz_weekdays(cron: Cron) -> None:
    """A ``?`` suggests that it came from Quartz, whose weekday numbers are one higher."""
    fields = cron.text.split()
    if "?" not in fields or not re.search(r"(^|,)[0-9]", fields[-1]):
        return
    if _is_valid(in_quartz := without_quartz_weekdays(fields)):
        weekday = WEEKDAYS[int(re.findall(r"(?:^|,)([0-9])", fields[-1])[0]) % 7]
        warn(
            "QUARTZ_WEEKDAY",
            f"cron {quoted(cron.text)} has a ? and weekday numbers, as in Quartz. Here 1 is "
            f"Monday, so its first number is {weekday}; in Quartz 1 is Sunday. For what Quartz "
            f'means, write cron="{in_quartz}". To keep our meaning, write * for ?.',
        )


def _is_valid(expression: str) -> bool:
    try:
        _parse(expression)
    except ValueError:
        return False
    return True


def _parse(expression: str) -> Cron:
    if len(expression) > _MAX_LENGTH:
        raise ValueError(f"is longer than {_MAX_LENGTH:,} characters. Use ranges and steps.")
    text = re.sub(" ?, ?", ",", " ".join(expression.lower().split()))
    fields = _fields(text)
    second, minute, hour, day, month, weekday = fields
    day, weekday = ("*" if field == "?" else field for field in (day, weekday))
    days, nearest_weekdays = _read_days(day)
    weekdays, nth_weekdays = _read_weekdays(weekday)
    return Cron(
        text=text if text in _MACROS else text.upper(),
        seconds=_expand(second.split(","), _SECOND),
        minutes=_expand(minute.split(","), _MINUTE),
        hours=_expand(hour.split(","), _HOUR),
        days=days,
        nearest_weekdays=nearest_weekdays,
        months=_expand(month.split(","), _MONTH),
        weekdays=weekdays,
        nth_weekdays=nth_weekdays,
        either_day=not day.startswith("*") and not weekday.startswith("*"),
        fixed_hour=not hour.startswith("*"),
    )


def _fields(text: str) -> list[str]:
    """Six fields, seconds first."""
    if not text.isascii():
        raise ValueError("has a character that is not ASCII. Type it again in plain text.")
    if text.startswith("@") and text not in _MACROS:
        raise ValueError(f"is not one of {', '.join(_MACROS)}.{correction(text, _MACROS)}")
    fields = _MACROS.get(text, text).split()
    if len(fields) not in (5, 6):
        raise ValueError(
            f"needs five fields (minute, hour, day of the month, month, weekday), or six with "
            f'seconds first, but has {len(fields)}. For example: "0 7 * * *".'
            + " For an interval, give every=, or for a service a timedelta."
            * (len(fields) == 1)
        )
    return fields if len(fields) == 6 else ["0", *fields]


def _read_days(text: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    plain, last, nearest = [], set(), set()
    for term in text.split(","):
        if term == "l":
            last.add(LAST)
        elif near := re.fullmatch("(l|[0-9]+)w", term):
            nearest.add(LAST if near[1] == "l" else _value(near[1], _DAY))
        else:
            plain.append(term)
    return (*last, *_expand(plain, _DAY)), tuple(sorted(nearest))


def _read_weekdays(text: str) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    plain, nth = [], set()
    for term in text.split(","):
        if term == "l":
            raise ValueError("has L with no weekday. Put one first: 5L is the last Friday.")
        if numbered := re.fullmatch(r"(\w+)#(.*)", term):
            if numbered[2] not in ("1", "2", "3", "4", "5"):
                raise ValueError(f"has {quoted(term)}, but the number after # is from 1 to 5.")
            nth.add((_value(numbered[1], _WEEKDAY) % 7, int(numbered[2])))
        elif last := re.fullmatch("([0-9]+|[a-z]{3})l", term):
            nth.add((_value(last[1], _WEEKDAY) % 7, LAST))
        else:
            plain.append(term)
    return tuple(sorted({day % 7 for day in _expand(plain, _WEEKDAY)})), tuple(sorted(nth))


def _expand(terms: Sequence[str], field: _Field) -> tuple[int, ...]:
    return tuple(sorted({value for term in terms for value in _values_of(term, field)}))


def _values_of(term: str, field: _Field) -> range:
    if not (parts := _TERM.fullmatch(term)):
        raise ValueError(
            f"has {quoted(term) if term else 'an empty item'} in the {field.name} field. "
            "Write a value, a range (1-5), a step (*/2), or a list of them (1,3)."
        )
    start, end, step = parts.groups()
    first = _value(start, field) if start else field.low
    last = _value(end, field) if end else field.high if step or not start else first
    if field is _WEEKDAY and first > last == 0:
        last = 7  # fri-sun
    size = field.high - field.low + 1
    if step and not 1 <= int(step) <= size:
        interval = ""
        if int(step) and field in _UNITS and not start:
            interval = f' For an interval, use every="{int(step)}{_UNITS[field]}".'
        raise ValueError(
            f"has the step {quoted(term)}, but a step in the {field.name} field is from 1 to "
            f"{size}.{interval}"
        )
    if first > last:
        raise ValueError(
            f"has the backwards range {quoted(term)} in the {field.name} field. "
            f'Write "{_unwrapped(first, last, int(step or 1), field)}".'
        )
    return range(first, last + 1, int(step or 1))


def _unwrapped(first: int, last: int, step: int, field: _Field) -> str:
    """A range that wraps round the end of its field, such as 22-2, as terms that do not."""
    top = 6 if field is _WEEKDAY else field.high
    parts = range(first, top + 1), range(field.low, last + 1)
    if step > 1:
        return ",".join(map(str, [*parts[0], *parts[1]][::step]))
    return ",".join(f"{part[0]}-{part[-1]}" for part in parts if part)


def _value(word: str, field: _Field) -> int:
    if word.isdigit() and field.low <= int(word) <= field.high:
        return int(word)
    for number, name in enumerate(field.names, field.low):
        if len(word) >= 3 and name.lower().startswith(word):
            return number
    short = [name[:3].lower() for name in field.names]
    named = f" or from {short[0]} to {short[-1]}" if short else ""
    hint = " To spread the load, use jitter=." if word in ("h", "r") else correction(word, short)
    if any(name.lower().startswith(word[:3]) for name in {*WEEKDAYS, *MONTHS} - {*field.names}):
        hint = " Check the order of the fields." if len(word) >= 3 else hint
    raise ValueError(
        f"has {quoted(word)} in the {field.name} field, which goes from {field.low} to "
        f"{field.high}{named}.{hint}"
    )
