"""The periods of once_per: local days, ISO weeks, months and years, written as text."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT
from pgsched._calendar.zones import zone_info
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import storable

# Periods are stored for ever, and are part of idempotency keys, so these never change.
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
_MOST_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_EXAMPLE = date(2026, 9, 15)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# How people write each kind, once every run of separators has become one hyphen.
_YEAR, _MONTH = "(?P<year>[0-9]{4})", "(?P<month>[0-9]{1,2}|[a-z]{3,9})"
_DAY, _MONTH_NAME = "(?P<day>[0-9]{1,2})", "(?P<month>[a-z]{3,9})"
_WEEK = "w(?:eek)?-?(?P<week>[0-9]{1,2})"
_SPELLINGS = {
    "year": [_YEAR],
    "month": [f"{_YEAR}-{_MONTH}", f"{_MONTH}-{_YEAR}", _YEAR + "(?P<month>[0-9]{2})"],
    "week": [f"{_YEAR}-?{_WEEK}", f"{_WEEK}-{_YEAR}"],
    "day": [
        f"{_YEAR}-{_MONTH}-{_DAY}",
        f"{_DAY}-{_MONTH_NAME}-{_YEAR}",
        f"{_MONTH_NAME}-{_DAY}-{_YEAR}",
        _YEAR + "(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    ],
}


def period_of_date(once_per: str, day: date) -> str:
    return day.strftime(_FORMATS[once_per])


@lru_cache(maxsize=1024)
def period_of(once_per: str, instant: datetime, zone: str) -> str:
    """The period that holds an instant, on the wall clock of a zone."""
    return period_of_date(once_per, instant.astimezone(zone_info(zone)))


def period_bounds(once_per: str, period: str, zone: str) -> tuple[datetime, datetime]:
    """The first instant of a period in a zone, and that of the next period."""
    first = _first_day(once_per, period)
    assert first is not None
    following = period_of_date(once_per, first + timedelta(_MOST_DAYS[once_per]))
    start, end = (
        datetime.combine(day or first, time(), zone_info(zone)).astimezone(UTC)
        for day in (first, _first_day(once_per, following))
    )
    return start, end


def instant_for(once_per: str, period: str, zone: str, now: datetime) -> datetime:
    """The instant of a manual run for a period: now, or the last second of one that has ended."""
    end = period_bounds(once_per, period, zone)[1]
    return now if now < end else end - timedelta(seconds=1)


def read_period(job: str, once_per: str | None, value: object) -> str:
    """A period as it is stored, from what a person typed: ``2026-9``, ``Sep 2026``, ``09/2026``."""
    if once_per is None:
        raise InvalidRequestError(f'The job "{job}" has no once_per, so it has no periods.')
    text = storable(str(value), 100)
    first = _first_day(once_per, text)
    if first is not None and EARLIEST_INSTANT.year <= first.year < LATEST_INSTANT.year:
        return period_of_date(once_per, first)
    hint = f"Write a period like {period_of_date(once_per, _EXAMPLE)}."
    if once_per != "day" and (day := _first_day("day", text)) is not None:
        hint = f"That day is in {period_of_date(once_per, day)}: give that instead."
    raise InvalidRequestError(
        f'The job "{job}" runs once per {once_per}, and "{text}" is no {once_per}. {hint}'
    )


def check_whom_to_reopen(tenant_id: object, everyone: object) -> None:
    """A forgotten tenant must never mean all of them."""
    if not isinstance(everyone, bool) or (tenant_id is not None) == everyone:
        raise InvalidRequestError("reopen needs either a tenant_id or everyone=True.")


def _first_day(kind: str, text: str) -> date | None:
    """None if the text is not a period of that kind."""
    plain = unicodedata.normalize("NFKC", text).lower()
    plain = re.sub(r"[\s,./_\u2010-\u2015\u2212-]+", "-", plain.strip())
    for spelling in _SPELLINGS[kind]:
        if found := re.fullmatch(spelling, plain):
            parts = found.groupdict()
            try:
                if kind == "week":
                    return date.fromisocalendar(int(parts["year"]), int(parts["week"]), 1)
                month = _month(parts.get("month", "1"))
                return date(int(parts["year"]), month, int(parts.get("day", 1)))
            except ValueError:
                return None
    return None


def _month(text: str) -> int:
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(text))
    return next(named, None) or int(text)
