"""Finding the lines of a recurrence rule in text from a calendar program."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pgsched._values.quoting import quoted
from pgsched._values.spelling import correction

_USED = ("DTSTART", "RRULE", "RDATE", "EXDATE")
# These would change the dates, so they cannot be passed over.
_UNSUPPORTED = {
    "EXRULE": "has EXRULE, which RFC 5545 has dropped. List those dates in EXDATE.",
    "RECURRENCE-ID": "has a changed occurrence (RECURRENCE-ID). Keep only the main event, and "
    "write the change as an EXDATE and an RDATE.",
}
# Outside BEGIN and END, any other name is taken for a mistake.
_IGNORED = (
    *("DTEND", "DURATION", "DTSTAMP", "UID", "SUMMARY", "DESCRIPTION", "LOCATION", "STATUS"),
    *("CREATED", "LAST-MODIFIED", "SEQUENCE", "TRANSP", "CLASS", "PRIORITY", "CATEGORIES"),
    *("ORGANIZER", "ATTENDEE", "URL"),
)
_NAME = "|".join([*_USED, *_UNSUPPORTED, *_IGNORED, "BEGIN", "END"])
_LINE = re.compile(r'([A-Za-z0-9-]+) *((?:;(?:"[^"]*"|[^":;])*)*):(.*)')
_ZONE = re.compile(r';\s*TZID\s*=\s*(?:"([^"]*)"|([^;]*))', re.I)


class Line(NamedTuple):
    name: str
    value: str
    zone: str | None = None  # its TZID


def rule_lines(text: str) -> list[Line]:
    """The DTSTART, RRULE, RDATE and EXDATE lines of the one event in the text."""
    lines, inside, events = [], list[str](), 0
    for line in map(_read_line, _unfolded(text)):
        if line.name == "BEGIN":
            inside.append(line.value.upper())
            events += inside[-1] == "VEVENT"
        elif line.name == "END":
            del inside[-1:]
        elif inside and inside[-1] not in ("VEVENT", "VTODO", "VCALENDAR"):
            continue  # a VTIMEZONE has a DTSTART and an RRULE of its own
        elif line.name in _USED:
            lines.append(line)
        elif line.name in _UNSUPPORTED:
            raise ValueError(_UNSUPPORTED[line.name])
        elif line.name not in _IGNORED and not line.name.startswith("X-"):
            hint = correction(line.name, _USED)
            if hint or not inside:
                advice = hint or f" The lines are {', '.join(_USED)}."
                raise ValueError(f"has the unknown line {quoted(line.name)}.{advice}")
    if events > 1:
        raise ValueError(f"has {events} events. Give each a schedule of its own.")
    return lines


def _unfolded(text: str) -> Iterator[str]:
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")).replace("\xa0", " ").strip()
    if "\n" not in text:  # as in an environment variable
        text = re.sub(r"(\\r)?\\n", "\n", text)
    if not re.search(r"\nEND:", text, re.I):
        # This is no calendar file. White space before a name is an indent, or stands for a new
        # line, and does not mark a folded one.
        text = re.sub(rf"(?<!\s)\s+(?=(?:{_NAME}|X-[A-Z-]+)[:;]|FREQ=)", "\n", text, flags=re.I)
        text = re.sub(r"(?<=[:;])\n(?=FREQ=)", "", text, flags=re.I)
    return filter(None, map(str.strip, re.sub(r"\n[ \t]", "", text).split("\n")))


def _read_line(text: str) -> Line:
    if re.match(r"[A-Za-z-]+ *=", text):
        return Line("RRULE", text)
    if not (parts := _LINE.fullmatch(text)):
        cron = " If it is a cron expression, give it as cron=." * (text[0] in "*@0123456789")
        raise ValueError(f'has {quoted(text)}, which is not like "FREQ=WEEKLY;BYDAY=TU".{cron}')
    zone = _ZONE.search(parts[2])
    return Line(parts[1].upper(), parts[3].strip(), zone and (zone[1] or zone[2] or "").strip())
