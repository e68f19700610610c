"""The periods of once_per: local days, ISO weeks, months and years, written as text."""

from datetime import date, datetime
from functools import lru_cache

from pgsched._calendar.zones import zone_info

# Periods are stored for ever, and are part of idempotency keys, so these never change.
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


def period_of_date(once_per: str, day: date) -> str:
    return day.strftime(_FORMATS[once_per])


@lru_cache(maxsize=1024)
def period_of(once_per: str, instant: datetime, zone: str) -> str:
    """The period that holds an instant, on the wall clock of a zone."""
    return period_of_date(once_per, instant.astimezone(zone_info(zone)))
