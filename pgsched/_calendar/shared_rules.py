"""Lets stored rules that differ only in how long ago they began share one timing.

Customers' rules each have a DTSTART of their own. Reading a rule and searching it costs several
times what planning it does, and the caches help only equal timings.
"""

import re
from calendar import monthrange
from datetime import date, datetime
from functools import lru_cache
from itertools import count

# The JSON of a timing that has only a rule and perhaps a zone, as a client stores it.
_PLAIN_RULE = re.compile(
    r'(\{(?:"time_zone": "[^"]*", )?"rrule": "DTSTART:)([0-9]{8})'
    r'(T[0-9]{6}\\nRRULE:[A-Z0-9=;,+-]+"(?:, "time_zone": "[^"]*")?\})'
)
_ORIGIN = date(1970, 1, 1)
_ZONE_MARGIN = 2  # days: no wall clock is this far from UTC
_MONTHS = {"MONTHLY": 1, "YEARLY": 12}


def shared_form(timing: str, after: datetime) -> str:
    """The JSON of a timing that has the same instants as this one after a moment.

    A rule with no end has its DTSTART moved back by whole intervals, as near to 1970 as it goes.
    """
    if (found := _PLAIN_RULE.fullmatch(timing)) is None or (step := _step(found[3])) is None:
        return timing
    try:
        start = date.fromisoformat(found[2])
    except ValueError:
        return timing
    if not _ORIGIN.toordinal() <= start.toordinal() < after.toordinal() - _ZONE_MARGIN:
        return timing
    days, months = step
    if days:
        moved = date.fromordinal(_ORIGIN.toordinal() + (start - _ORIGIN).days % days)
    else:
        passed = (start.year - _ORIGIN.year) * 12 + start.month - 1
        moved = _first_month_with(start.day, passed % months, months)
    return f"{found[1]}{moved.isoformat().replace('-', '')}{found[3]}"


@lru_cache(maxsize=4096)
def _step(rule: str) -> tuple[int, int] | None:
    """The days, or else the months, after which a rule's DTSTART means the same again."""
    parts = dict(re.findall(r"[:;]([A-Z]+)=([^;\"]*)", rule))
    interval = parts.get("INTERVAL", "1")
    if parts.keys() & {"COUNT", "UNTIL", "DTSTART"} or not re.fullmatch(
        "[1-9][0-9]{0,8}", interval
    ):
        return None
    if (frequency := parts.get("FREQ")) in _MONTHS:
        return 0, _MONTHS[frequency] * int(interval)
    return int(interval) * (7 if frequency == "WEEKLY" else 1), 0


def _first_month_with(day: int, first: int, step: int) -> date:
    """Months count from the origin. DTSTART's own is among them, so the search ends."""
    months = (divmod(_ORIGIN.year * 12 + month, 12) for month in count(first, step))
    return next(date(y, m + 1, day) for y, m in months if day <= monthrange(y, m + 1)[1])
