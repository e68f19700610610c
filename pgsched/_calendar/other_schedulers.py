"""Expressions in the forms of other schedulers: whose form it is, and what to write instead."""

import re
from collections.abc import Callable

from pgsched._values.durations import format_duration, parse_duration
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.warnings import collecting_warnings

_QUARTZ_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")  # numbered from 1
_SYSTEMD_WORDS = {
    "minutely": "* * * * *",
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * MON",
    "monthly": "0 0 1 * *",
    "quarterly": "0 0 1 1,4,7,10 *",
    "yearly": "0 0 1 1 *",
}
_SYSTEMD = re.compile(r"(?:([a-z,.]+) )?\*-(\S+)-(\S+) ([^\s:]+):([^\s:]+)(?::(\S+))?", re.I)

IsValid = Callable[[str], bool]


def explain_foreign_form(expression: str, is_valid: IsValid) -> str | None:
    """The end of a message about an expression that is not a valid cron, if its form is known."""
    text = " ".join(expression.split())
    lower, fields = text.lower(), text.split()
    if lower == "@reboot":
        return "is not a calendar schedule. Use at_startup=True."
    if "freq=" in lower:
        return "is a recurrence rule. Give it as rrule=."
    if length := re.fullmatch(r"@every ?(.*)", lower):
        return f"is an interval, as Go's cron writes it. {_as_interval(length[1])}"
    if length := re.fullmatch(r"rate ?\((.*)\)", lower):
        return f"is an interval, as AWS EventBridge writes it. {_as_interval(length[1])}"
    if zoned := re.fullmatch(r"(?:cron_)?tz=(\S+) ?(.*)", text, re.I):
        advice = f"Give time_zone={quoted(zoned[1])}.{_write(zoned[2], is_valid)}"
        return f"names a zone, as Go's cron and some crontabs do. {advice}"
    if lower.startswith("crontab("):
        return "is a call of Celery's. Write five fields: minute, hour, day, month and weekday."
    if wrapped := re.fullmatch(r"cron ?\((.*)\)", text, re.I):
        fields = wrapped[1].split()
    if len(fields) == 6 and (wrapped or "?" in (fields[2], fields[4])):
        return _from_quartz("AWS EventBridge", fields, is_valid)
    if len(fields) == 7 and "?" in (fields[3], fields[5]):
        return _from_quartz("Quartz", fields, is_valid)
    if len(fields) == 6 and "?" in (fields[3], fields[5]):
        translated = _write(without_quartz_weekdays(fields), is_valid)
        if translated:
            return f"is in the form of Quartz, where Sunday is 1.{translated}"
    if before_last := re.search(r"\bl-([0-9]{1,2})\b", lower):
        return (
            "counts back from the last day of the month, as Quartz does. Use rrule=, with "
            f"FREQ=MONTHLY;BYMONTHDAY=-{int(before_last[1]) + 1}."
        )
    if re.search(r"(^| )h($|[ /(])", lower):
        return "has H, as Jenkins writes it. Choose a value, and spread the load with jitter=."
    if translation := _from_systemd(text.removeprefix("OnCalendar=")):
        return f"is in the form of a systemd timer.{_write(translation, is_valid)}"
    ends_in_command = len(fields) > 5 and re.match(r"[./~]|[a-z]{2}", fields[5])
    is_weekday = ends_in_command and fields[5][:3].upper() in _QUARTZ_DAYS
    if ends_in_command and not is_weekday and (cron := _write(" ".join(fields[:5]), is_valid)):
        return f"ends with a command, as a line of a crontab does.{cron}"
    return None


def without_quartz_weekdays(fields: list[str]) -> str:
    """The expression, with the Quartz numbers of its last field as names. Empty if it has a
    number that Quartz does not have.
    """
    terms = []
    for term in fields[-1].upper().split(","):
        if span := re.fullmatch(r"([1-7])(?:-([1-7]))?(?:/([1-7]))?", term):
            first, last = int(span[1]), int(span[2] or (7 if span[3] else span[1]))
            days = range(first - 1, last + 7 * (last < first), int(span[3] or 1))
            terms += [_QUARTZ_DAYS[day % 7] for day in days]
        elif numbered := re.fullmatch(r"([1-7])(L|#[1-5])", term):
            terms.append(_QUARTZ_DAYS[int(numbered[1]) - 1] + numbered[2])
        elif re.search(r"(?<![#/])[0-9]|[A-Z]/", term):
            return ""
        else:
            terms.append("SAT" if term == "L" else term)
    return " ".join([*fields[:-1], ",".join(terms)])


def _from_quartz(scheduler: str, fields: list[str], is_valid: IsValid) -> str:
    *rest, year = fields
    years = "" if year == "*" else f" Limit it to {quoted(year)} with starts_at= and ends_at=."
    return (
        f"is in the form of {scheduler}, which ends with a year and has Sunday as 1."
        f"{_write(without_quartz_weekdays(rest), is_valid)}{years}"
    )


def _from_systemd(text: str) -> str | None:
    if not (parts := _SYSTEMD.fullmatch(text)):
        return _SYSTEMD_WORDS.get(text.lower())
    weekday, month, day, hour, minute, second = (
        part.replace("..", "-") for part in parts.groups("")
    )
    if weekday and day != "*":
        return None  # systemd needs both to match, and cron either
    seconds = f"{second} " if second.strip("0") else ""
    return f"{seconds}{minute} {hour} {day} {month} {weekday.upper() or '*'}"


def _as_interval(text: str) -> str:
    try:
        with collecting_warnings():
            return f'Use every="{format_duration(parse_duration(text, "every"))}".'
    except DeclarationError:
        return "Use every=."


def _write(translation: str, is_valid: IsValid) -> str:
    return f' Write cron="{translation}".' if is_valid(translation) else ""
