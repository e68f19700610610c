"""Small pieces of English that the sentences about schedules share."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import groupby

from pgsched._values.durations import split_duration

MOST_LISTED = 6
_SMALL_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth"}


def listed(words: Sequence[str], joint: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def length_in_words(length: timedelta) -> str:
    return listed([f"{n} {unit}{'s' * (n != 1)}" for n, _, unit in split_duration(length)])


def interval_in_words(length: timedelta) -> str:
    """What follows "every": ``hour``, ``2 hours``."""
    words = length_in_words(length)
    return words if " and " in words else words.removeprefix("1 ")


def ordinal(number: int) -> str:
    """``1st``, ``22nd``."""
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{suffix or 'th'}"


def nth(number: int) -> str:
    """``second``, or for a negative number ``last`` and ``second to last``."""
    if number < 0:
        return "last" if number == -1 else f"{nth(-number)} to last"
    return _SMALL_ORDINALS.get(number) or ordinal(number)


def date_and_time(moment: datetime) -> str:
    """``2026-03-02 07:00``, with seconds only if it has any, and without its zone."""
    precision = "auto" if moment.second or moment.microsecond else "minutes"
    return moment.replace(tzinfo=None).isoformat(" ", precision)


def dates_in_words(dates: Sequence[str]) -> str:
    if len(dates) > MOST_LISTED:
        return f"{len(dates)} dates from {dates[0]} to {dates[-1]}"
    return listed(dates)


def runs_of(values: Sequence[int]) -> list[list[int]]:
    """The values, cut wherever one does not follow the one before."""
    grouped = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    return [[value for _, value in run] for _, run in grouped]


def ranges(values: Sequence[int], name: Callable[[int], str]) -> list[str]:
    words = []
    for run in runs_of(values):
        words += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else list(map(name, run))
    return words


def numbered(values: Sequence[int], unit: str) -> str:
    return f"{unit}{'s' * (len(values) > 1)} {listed(ranges(values, str))}"
