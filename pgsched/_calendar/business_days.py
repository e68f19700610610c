"""Business calendars: which dates are working days."""

import json
import re
import threading
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable
from datetime import MAXYEAR, MINYEAR, date, datetime, time
from functools import lru_cache

from pgsched._calendar.cron import WEEKDAYS
from pgsched._calendar.dates import answers_for_itself, read_dates
from pgsched._calendar.units import days_of_year
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.spelling import correction

# A search for a working day looks this many years ahead or back, and no further.
MOST_YEARS_MOVED = 10
# Whether a calendar has a working day is judged in fixed years, so that every worker agrees.
_JUDGED_IN = range(2030, 2032)
# Objects of the holidays package fill themselves as they are asked, and are not thread-safe.
_asking = threading.RLock()


class Calendar:
    """A business calendar. A working day is a date that is neither weekend nor holiday.

    Args:
        holidays: A collection of dates, or anything that answers ``date in it``, such as
            ``holidays.UK()``. To change the holidays, build a new calendar.
        weekend: The names of the weekdays that are never working days: "fri,sat", "fri-sun" or a
            list. With "", every weekday is a working day.
    """

    def __init__(
        self,
        holidays: Iterable[date | str] | Container[date] | None = (),
        weekend: str | Iterable[str] = "sat,sun",
    ) -> None:
        self._weekend = _read_weekend(weekend)  # Sunday is 0
        self._asked: Container[date] | None = None
        if answers_for_itself(holidays):
            self._asked, holidays = holidays, _listed_in(holidays)
        try:
            self._listed = read_dates(() if holidays is None else holidays, "holidays")
        except DeclarationError as error:
            raise error.about("Calendar") from None
        # What answers for itself may change, so such a calendar is equal only to itself.
        self._key = (self._weekend, self._listed, None if self._asked is None else id(self))
        self._hash = hash(self._key)
        self._years: dict[int, tuple[int, ...]] = {}
        if not any(map(self._working_days, _JUDGED_IN)):
            field = "weekend" if len(self._weekend) == len(WEEKDAYS) else "holidays"
            raise _invalid(field, f"{field} leaves no working day. Take some days out of it.")

    def is_working_day(self, day: date) -> bool:
        """Whether a date is neither weekend nor holiday."""
        return is_working(self, day.toordinal())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calendar) and self._hash == other._hash and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        holidays = f"{len(self._listed)} dates"
        if self._asked is not None:
            holidays = type(self._asked).__name__
        return f"Calendar(holidays=<{holidays}>, weekend={_weekend_text(self)!r})"

    def _working_days(self, year: int) -> tuple[int, ...]:
        if year not in self._years:
            weekdays = (day for day in days_of_year(year) if day % 7 not in self._weekend)
            with _asking:
                self._years[year] = tuple(day for day in weekdays if not self._is_holiday(day))
        return self._years[year]

    def _is_holiday(self, ordinal: int) -> bool:
        day = date.fromordinal(ordinal)
        return day in self._listed or (self._asked is not None and day in self._asked)


def is_working(calendar: Calendar, day: int) -> bool:
    days = calendar._working_days(date.fromordinal(day).year)
    place = bisect_left(days, day)
    return place < len(days) and days[place] == day


def working_day(calendar: Calendar, day: int, steps: int) -> int | None:
    """Count working days from the first one on or after a day: 0 is that one, and -1 the one
    before it. None if the answer is more than MOST_YEARS_MOVED away.
    """
    start = year = date.fromordinal(day).year
    days = calendar._working_days(year)
    place = bisect_left(days, day) + steps
    while not 0 <= place < len(days):
        year += -1 if place < 0 else 1
        if abs(year - start) > MOST_YEARS_MOVED or not MINYEAR <= year <= MAXYEAR:
            return None
        left, days = days, calendar._working_days(year)
        place += len(days) if place < 0 else -len(left)
    return days[place]


def why_closed(calendar: Calendar, day: date) -> str | None:
    """``a weekend day`` or ``a holiday``, or None for a working day."""
    if calendar.is_working_day(day):
        return None
    return "a weekend day" if day.toordinal() % 7 in calendar._weekend else "a holiday"


def calendar_to_json(calendar: Calendar, years: range) -> str:
    """The stored form: the weekend, and for each year its holidays, as ``"0101 1225"``.

    Holidays that fall on the weekend change nothing, and are left out.
    """
    holidays = {}
    for year in years:
        closed = sorted(set(days_of_year(year)).difference(calendar._working_days(year)))
        dates = (date.fromordinal(day) for day in closed if day % 7 not in calendar._weekend)
        holidays[year] = " ".join(f"{day:%m%d}" for day in dates)
    return json.dumps({"weekend": _weekend_text(calendar), "holidays": holidays})


@lru_cache(maxsize=512)
def calendar_from_json(text: str) -> Calendar:
    """Outside the years that were stored, it knows the weekend only."""
    stored = json.loads(text)
    holidays = [
        date(int(year), int(day[:2]), int(day[2:]))
        for year, days in stored["holidays"].items()
        for day in days.split()
    ]
    return Calendar(holidays, stored["weekend"])


def _weekend_text(calendar: Calendar) -> str:
    monday_first = sorted(calendar._weekend, key=lambda day: day or 7)
    return ",".join(WEEKDAYS[day][:3].lower() for day in monday_first)


def _listed_in(holidays: object) -> list[date]:
    """The dates that a container shows. One that holds midnights may deny holding their dates."""
    items = holidays if isinstance(holidays, Collection) else ()
    midnights = (item for item in items if isinstance(item, datetime) and item.time() == time())
    return [item.date() for item in midnights]


def _read_weekend(value: object) -> frozenset[int]:
    names = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(name, str) for name in names):
        raise _invalid(
            "weekend",
            f'weekend takes names, such as "sat,sun", not {quoted(value)}: programs number the '
            "weekdays in different ways.",
        )
    text = re.sub(r"\s*-\s*", "-", " ".join(map(str, names)).lower())
    days: set[int] = set()
    for term in re.findall(r"[^\s,;/&+]+", text):
        if term not in ("and", "none"):
            first, _, last = term.partition("-")
            start, end = _read_weekday(first), _read_weekday(last or first)
            days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days)


def _read_weekday(word: str) -> int:
    for number, name in enumerate(WEEKDAYS):
        if len(word) >= 2 and name.lower().startswith(word):
            return number
    names = [name.lower() if len(word) > 4 else name[:3].lower() for name in WEEKDAYS]
    hint = correction(word, names) or ' Write names, such as "sat,sun".'
    raise _invalid("weekend", f"weekend has {quoted(word)}, which is not a weekday.{hint}")


def _invalid(field: str, message: str) -> DeclarationError:
    return DeclarationError(f"Calendar: {message}", code="INVALID_JOB_SCHEDULE", field=field)
