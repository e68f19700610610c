"""Which moments someone means by a day or a time."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pgsched._calendar.instants import read_iso, spell_date
from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT
from pgsched._calendar.zones import zone_info
from pgsched._values.errors import InvalidRequestError
from pgsched._values.quoting import quoted


class Window(NamedTuple):
    since: datetime
    until: datetime


class Question(NamedTuple):
    """A wall time has two windows if the clocks go back over it, and none if they skip it."""

    phrase: str  # for a sentence, such as " on 2026-03-02 UTC"
    windows: list[Window]
    around: Window  # where a clock change would bear on it
    whole_day: bool


def read_question(text: str, zone: str, now: datetime) -> Question:
    info, text = zone_info(zone), spell_date(text, zone, now)
    typed = read_iso(text)
    if not EARLIEST_INSTANT.year < typed.year < LATEST_INSTANT.year - 1:
        raise InvalidRequestError(f"{quoted(text)} must lie between the years 1971 and 8998.")
    if ":" not in text:
        since, until = ((typed + timedelta(n)).replace(tzinfo=info).astimezone(UTC) for n in (0, 1))
        day = Window(since, until)
        return Question(f" on {typed.date()} {zone}", [day], day, True)
    # Times are shown to the second, and a manual run's instant is finer than that.
    width = timedelta(seconds=1 if typed.second or typed.microsecond else 60)
    if typed.tzinfo is not None:
        window = Window(typed.astimezone(UTC), typed.astimezone(UTC) + width)
        return Question(f" at {typed.isoformat(' ')}", [window], window, False)
    old, new = (typed.replace(tzinfo=info, fold=fold).astimezone(UTC) for fold in (0, 1))
    windows = [Window(at, at + width) for at in sorted({old, new}) if old <= new]
    phrase = f" at {typed} {zone}" + (", which the clocks go forward over" if old > new else "")
    return Question(phrase, windows, Window(min(old, new), max(old, new) + width), False)
