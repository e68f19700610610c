"""A schedule as an English sentence, and why its calendar moved a date."""

from collections.abc import Iterator
from datetime import date, datetime, time

from pgsched._calendar.business_days import why_closed
from pgsched._calendar.cron import parse_cron
from pgsched._calendar.cron_words import cron_in_words
from pgsched._calendar.phrases import (
    counted,
    date_and_time,
    dates_in_words,
    interval_in_words,
    length_in_words,
    listed,
)
from pgsched._calendar.rule_text import parse_rule, recurrence_line
from pgsched._calendar.rule_words import extent_in_words, recurrence_in_words
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import LATEST_INSTANT, TICK
from pgsched._calendar.zones import TENANT, zone_info
from pgsched._values.durations import format_duration

__all__ = ["describe", "describe_day_off", "describe_move", "expression", "length_in_words"]

_ROLLED_TO = {
    "following": "the next working day",
    "preceding": "the previous working day",
    "modified-following": "the next working day (or the previous one, to stay in the month)",
}


def describe(timing: Timing) -> str:
    """For example ``At 07:00 every day, Europe/Paris time``."""
    clauses = [*_repetition(timing), *_bounds(timing), *_calendar(timing)]
    if timing.exclude:
        clauses.append(f"except on {dates_in_words(list(map(str, sorted(timing.exclude))))}")
    if timing.dst_gap == "shift" and (timing.cron is None or parse_cron(timing.cron).fixed_hour):
        clauses.append("or just after a clock change that skips that time")
    sentence = ", ".join(clauses)
    return sentence[0].upper() + sentence[1:]


def expression(timing: Timing) -> str:
    """A schedule at a glance: ``0 7 * * * Europe/Paris`` or ``every 15m``."""
    if timing.every is not None:
        text = f"every {format_duration(timing.every)}"
        text += f" offset {format_duration(timing.offset)}" if timing.offset else ""
        text += " from end" if timing.measured_from == "end" else ""
    elif timing.at is not None:
        text = f"at {timing.at.isoformat()}"
    elif timing.wall_at is not None:
        text = f"at {timing.wall_at.isoformat()} {timing.time_zone}"
    else:
        text = f"{timing.cron or recurrence_line(timing.rrule or '')} {timing.time_zone}"
    return f"{text} calendar {timing.calendar}" if timing.calendar else text


def describe_move(timing: Timing, instant: datetime) -> str | None:
    """For example ``moved from Sun 2026-05-31 (a weekend day)``. None if it was not moved."""
    calendar = timing.working_days
    own = instant.astimezone(zone_info(timing.time_zone)).date()
    dates = timing.original_dates(instant)
    if calendar is None or dates == (own,):
        return None

    def with_reason(day: date) -> str:
        reason = why_closed(calendar, day)
        return f"{day:%a %Y-%m-%d}" + (f" ({reason})" if reason else "")

    moved = listed([with_reason(day) for day in dates if day != own])
    offset = f", then {_offset(timing)}" if timing.offset_business_days else ""
    if offset and all(map(calendar.is_working_day, dates)):
        return f"{_offset(timing)} than {moved}"
    return f"{'also stands for' if own in dates else 'moved from'} {moved}{offset}"


def describe_day_off(timing: Timing, day: date) -> str | None:
    """For example ``Sun 2026-05-31 is a weekend day, so its run is moved to Fri 2026-05-29``.

    None unless the timing names that date, and its calendar skips or moves it.
    """
    if timing.working_days is None or not timing.names_date(day):
        return None
    reason, landing = why_closed(timing.working_days, day), timing.moved_to(day)
    if landing == day:
        return None
    fate = "skipped" if landing is None else f"moved to {landing:%a %Y-%m-%d}"
    if reason is None:
        return f"The run of {day:%a %Y-%m-%d} is {fate}, {_offset(timing)}"
    return f"{day:%a %Y-%m-%d} is {reason}, so its run is {fate}"


def _repetition(timing: Timing) -> Iterator[str]:
    if timing.cron is not None:
        yield from (cron_in_words(parse_cron(timing.cron)), _zone(timing.time_zone))
    if timing.rrule is not None:
        rule = parse_rule(timing.rrule)
        yield from (recurrence_in_words(rule.recurrence), _zone(timing.time_zone))
        yield from extent_in_words(rule)
    if timing.every is not None and timing.measured_from == "end":
        yield f"{length_in_words(timing.every)} after each run ends"
    elif timing.every is not None:
        yield f"every {interval_in_words(timing.every)}"
    if timing.offset:
        yield f"offset by {length_in_words(timing.offset)}"
    if timing.at is not None:
        yield f"once, at {_instant(timing.at)}"
    if timing.wall_at is not None:
        yield f"once, at {date_and_time(timing.wall_at)} {_zone(timing.time_zone)}"


def _bounds(timing: Timing) -> Iterator[str]:
    if timing.starts_at is not None:
        yield _start(timing, timing.starts_at)
    if timing.wall_starts_at is not None:
        yield f"from {date_and_time(timing.wall_starts_at)}"
    if timing.ends_at is not None:
        local = min(timing.ends_at, LATEST_INSTANT).astimezone(zone_info(timing.time_zone))
        yield _end_of_day(local) or f"until {_instant(timing.ends_at)}"
    if timing.wall_ends_at is not None:
        yield _end_of_day(timing.wall_ends_at) or f"until {date_and_time(timing.wall_ends_at)}"


def _start(timing: Timing, start: datetime) -> str:
    """An interval's start reads like its first instant. Where it is not, name that instant."""
    if timing.every is not None and timing.measured_from == "start":
        first = Timing(every=timing.every, offset=timing.offset).next_after(start - TICK)
        if first is not None and first != start:
            return (
                f"{'from' if timing.exclude or _calendar(timing) else 'first at'} {_instant(first)}"
            )
    return f"from {_instant(start)}"


def _end_of_day(local: datetime) -> str | None:
    return f"until the end of {local.date()}" if local.time() == time.max else None


def _calendar(timing: Timing) -> list[str]:
    if timing.calendar is None and timing.working_days is None:
        return []
    whose = f' in the calendar "{timing.calendar}"' if timing.calendar else ""
    if timing.calendar == TENANT:
        whose = " in each tenant's calendar"
    clauses = [f"only on working days{whose}"]
    if timing.roll != "skip":
        clauses = [f"moved to {_ROLLED_TO[timing.roll]} if that is a day off{whose}"]
    if timing.offset_business_days:
        clauses.append(f"then {_offset(timing)}")
    return clauses


def _offset(timing: Timing) -> str:
    days = timing.offset_business_days
    return f"{counted(abs(days), 'working day')} {'later' if days > 0 else 'earlier'}"


def _zone(name: str) -> str:
    return {TENANT: "in each tenant's time zone", "UTC": "UTC"}.get(name, f"{name} time")


def _instant(instant: datetime) -> str:
    return f"{date_and_time(instant)} UTC"
