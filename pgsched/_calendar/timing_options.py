"""Readers for the options of a schedule. Each also takes text, as the environment gives it."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from pgsched._calendar.cron import parse_cron
from pgsched._calendar.instants import read_iso, require_aware
from pgsched._calendar.zones import require_zone
from pgsched._values.durations import Duration, parse_duration
from pgsched._values.errors import DeclarationError, InvalidRequestError, suggestion
from pgsched._values.quoting import quoted
from pgsched._values.readers import read_choice

_CODE = "INVALID_JOB_SCHEDULE"


class ScheduleOptions(TypedDict, total=False):
    """When a schedule fires. Every option also takes text, and None leaves it out."""

    cron: str | None
    every: Duration | None
    offset: Duration | None
    at: datetime | str | None
    time_zone: ZoneInfo | str | None
    starts_at: datetime | str | None
    ends_at: datetime | str | None
    exclude: Iterable[date | str] | date | None
    dst_gap: str | None


def invalid(field: str | None, message: str) -> DeclarationError:
    return DeclarationError(message, code=_CODE, field=field)


def read_options(options: Mapping[str, object]) -> dict[str, Any]:
    """The options that are not None, each read, and checked against the others."""
    for name in options:
        if name not in READERS:
            hint = suggestion(name[:100], READERS) or f" The options are {', '.join(READERS)}."
            raise invalid(name, f"unknown schedule option {quoted(name)}.{hint}")
    read = {
        name: READERS[name](value, name) for name, value in options.items() if value is not None
    }
    _check_together(read)
    return read


def _check_together(read: Mapping[str, Any]) -> None:
    kinds = [kind for kind in ("cron", "every", "at") if kind in read]
    if not kinds:
        raise invalid("cron", "a schedule needs one of cron=, every= and at=.")
    if len(kinds) > 1:
        raise invalid(kinds[1], f"{kinds[0]} cannot go with {kinds[1]}. Keep one of them.")
    if "every" in read and read.get("time_zone", "UTC") != "UTC":
        raise invalid(
            "time_zone",
            "every takes no time_zone: an interval is aligned on the Unix epoch. "
            "Remove time_zone, or use cron= to follow a wall clock.",
        )
    if "every" not in read and read.get("offset"):
        raise invalid("offset", f"offset goes with every, not with {kinds[0]}. Remove it.")
    if "cron" not in read and read.get("dst_gap") == "shift":
        raise invalid("dst_gap", f"dst_gap goes with cron, not with {kinds[0]}. Remove it.")
    if "starts_at" in read and "ends_at" in read and read["starts_at"] > read["ends_at"]:
        raise invalid("ends_at", "ends_at is before starts_at, so it never fires. Swap them.")


def _read_cron(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise invalid(field, f'cron must be text such as "0 7 * * *", not {quoted(value)}.')
    return parse_cron(value).text


def _read_every(value: object, field: str) -> timedelta:
    every = parse_duration(value, field, code=_CODE)
    if every < timedelta(milliseconds=1):
        raise invalid(field, f"every must be at least 1ms, not {quoted(value)}.")
    return every


def _read_instant(value: object, field: str) -> datetime:
    try:
        return require_aware(read_iso(value) if isinstance(value, str) else value, field)
    except InvalidRequestError as error:
        message = str(error) if str(error).startswith(field) else f"{field}: {error}"
        raise invalid(field, message) from None


def _read_dates(value: object, field: str) -> frozenset[date]:
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    items = value if isinstance(value, Iterable) and not isinstance(value, Mapping) else [value]
    return frozenset(_read_date(item, field) for item in items)


def _read_date(value: object, field: str) -> date:
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    message = f'{field} takes dates with no time, such as "2026-12-25", not {quoted(value)}.'
    if not isinstance(value, str) or ":" in value:
        raise invalid(field, message)
    try:
        return read_iso(value).date()
    except InvalidRequestError:
        raise invalid(field, message) from None


def _read_dst_gap(value: object, field: str) -> str:
    try:
        return read_choice(value, field, ("skip", "shift"))
    except DeclarationError as error:
        raise invalid(field, str(error)) from None


READERS: Mapping[str, Callable[[object, str], object]] = {
    "cron": _read_cron,
    "every": _read_every,
    "offset": lambda value, field: parse_duration(value, field, code=_CODE),
    "at": _read_instant,
    "time_zone": lambda value, _: require_zone(value),
    "starts_at": _read_instant,
    "ends_at": _read_instant,
    "exclude": _read_dates,
    "dst_gap": _read_dst_gap,
}
