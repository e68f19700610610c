"""Instants, as code passes them and as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pgsched._calendar.zones import zone_info
from pgsched._values.durations import parse_duration
from pgsched._values.errors import DeclarationError, InvalidRequestError
from pgsched._values.quoting import quoted

_ISO = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|UTC|[+-]\d\d(?::?[0-5]\d){0,2})?)?",
    re.ASCII,
)
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?", re.ASCII)
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NAMED_MONTH = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_FORMS = "Write 2026-03-02, 2026-03-02 07:00 or 2026-03-02T07:00:00Z."


def require_aware(value: object, field: str) -> datetime:
    """The same instant in UTC."""
    if not isinstance(value, datetime):
        raise InvalidRequestError(f"{field} must be an aware datetime, not {quoted(value)}.")
    if value.utcoffset() is None:
        raise InvalidRequestError(
            f"{field} is naive: {value.isoformat()} has no time zone, so it names no one instant. "
            "Add tzinfo=UTC to a datetime, or Z or an offset to text."
        )
    try:
        return value.astimezone(UTC)
    except OverflowError:
        raise InvalidRequestError(f"{field} must be in the years 1 to 9999 in UTC.") from None


def read_iso(text: str) -> datetime:
    """A date and time written year first. It is naive if the text has no offset."""
    clean = " ".join(text.upper().split())
    if _DAY_OR_MONTH_FIRST.match(clean):
        raise InvalidRequestError(
            f"{quoted(text)} is ambiguous: the day or the month may come first. {_FORMS}"
        )
    if not (parts := _ISO.fullmatch(clean)):
        raise InvalidRequestError(f"{quoted(text)} is not a date or an instant. {_FORMS}")
    year, month, day, hour, rest, offset = parts.groups("")
    try:
        return datetime.fromisoformat(
            f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest or ':00'}{offset.replace('UTC', 'Z')}"
        )
    except ValueError as cause:
        raise InvalidRequestError(f"{quoted(text)} is not a real date or time: {cause}.") from None


def spell_date(text: str, zone: str, now: datetime) -> str:
    """The text, with an opening ``yesterday`` or ``2 March 2026`` written year first."""
    words = text.lower().replace(", ", " ").split()
    if words and words[0] in _DAYS:
        day = now.astimezone(zone_info(zone)).date() + timedelta(_DAYS[words[0]])
        return " ".join([str(day), *words[1:]])
    for form in _NAMED_MONTH:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(words[:3]), form).replace(tzinfo=UTC).date()
            return " ".join([str(day), *words[3:]])
    return text


def is_wall_time(text: str) -> bool:
    """Whether it is a date, or a date and time with no offset, whose instant depends on a zone."""
    try:
        return read_iso(spell_date(text, "UTC", datetime.now(UTC))).tzinfo is None
    except InvalidRequestError:
        return False


def parse_instant(text: str, zone: str) -> datetime:
    """An instant typed on the command line, in UTC. Without an offset it is read in ``zone``."""
    if text.strip().lower() == "now":
        return datetime.now(UTC)
    moment = read_iso(spell_date(text, zone, datetime.now(UTC)))
    if moment.tzinfo is not None:
        return require_aware(moment, quoted(text))
    old, new = (moment.replace(tzinfo=zone_info(zone), fold=fold) for fold in (0, 1))
    by_old_offset, by_new_offset = (require_aware(each, quoted(text)) for each in (old, new))
    if by_old_offset > by_new_offset:
        raise InvalidRequestError(
            f"{quoted(text)} does not exist in {zone}: the clocks go forward over it. "
            f"Choose another time, or give an offset, as in {old.isoformat()}."
        )
    if by_old_offset < by_new_offset:
        raise InvalidRequestError(
            f"{quoted(text)} happens twice in {zone}: the clocks go back over it. "
            f"Write {old.isoformat()} for the first time or {new.isoformat()} for the second."
        )
    return by_old_offset


def parse_until(text: str, zone: str, now: datetime) -> datetime:
    """The end of a pause, as typed: an instant, the next such time of day, or a length of time."""
    clean = text.strip().lower()
    if _TIME_OF_DAY.fullmatch(clean):
        today = now.astimezone(zone_info(zone)).replace(tzinfo=None)
        has_passed = read_iso(f"{today.date()} {clean}") <= today
        return parse_instant(f"{today.date() + timedelta(has_passed)} {clean}", zone)
    length = re.sub(r"^(in |for |\+)| from now$", "", clean)
    if length[-1:].isalpha():  # a bare number has no unit, and 17 may mean an hour of the day
        with suppress(DeclarationError):
            return now + parse_duration(length, "until")
    try:
        return parse_instant(text, zone)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{error} Or give a length of time, such as 2h.") from None
