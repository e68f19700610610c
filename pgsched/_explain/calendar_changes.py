"""What a deploy would change in the business calendars that a job follows."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.phrases import dates_in_words
from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT, zone_info
from pgsched._planning.calendars import YEARS_STORED
from pgsched._planning.directory import Calendars
from pgsched._planning.due import localised


def calendar_edits(old: Calendars, new: Calendars, names: Sequence[str], today: date) -> list[str]:
    """How the named calendars differ, from today on."""
    edits = []
    for name in names:
        if (name in old) != (name in new):
            edits.append(f'calendar "{name}" is {"added" if name in new else "removed"}')
        elif name in new:
            edits += [f'calendar "{name}" {edit}' for edit in _edits(old[name], new[name], today)]
    return edits


def _edits(old: Calendar, new: Calendar, today: date) -> Iterator[str]:
    # A calendar that was stored last year lacks this year's last stored year.
    end = date(datetime.now(UTC).year + YEARS_STORED, 1, 1)
    days = (today + timedelta(number) for number in range((end - today).days))
    changed = [day for day in days if old.is_working_day(day) != new.is_working_day(day)]
    for working, what in ((False, "closes"), (True, "opens")):
        if dates := [str(day) for day in changed if new.is_working_day(day) == working]:
            yield f"{what} on {dates_in_words(dates)}"


def moved_into_past(
    timing: Timing, old: Calendars, new: Calendars, now: datetime, zones: Sequence[str]
) -> list[str]:
    """A warning for each calendar whose change would put the next date of a timing behind now."""
    warnings = {}
    for name in sorted(n for n in new if n in old and timing.calendar in (n, TENANT)):
        for zone in zones:
            before, after = (
                localised(timing, zone).with_calendar(calendars[name]) for calendars in (old, new)
            )
            if (coming := before.next_after(now)) is None:
                continue
            local = coming.astimezone(zone_info(before.time_zone))
            day = after.moved_to(before.original_dates(coming)[0])
            if day is not None and datetime.combine(day, local.timetz()) <= now:
                warnings[name] = (
                    f'Calendar "{name}" would move the run of {local.date()} to {day}, which has '
                    "passed. It would count as late, and missed= decides whether it runs."
                )
    return list(warnings.values())
