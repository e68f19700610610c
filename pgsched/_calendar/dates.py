"""Collections of dates, as ``exclude`` and ``holidays`` take them."""

from collections.abc import Container, Iterable, KeysView, Mapping, ValuesView
from contextlib import suppress
from datetime import date, datetime
from typing import TypeGuard

from pgsched._calendar.instants import read_iso
from pgsched._values.errors import DeclarationError, InvalidRequestError
from pgsched._values.quoting import quoted

_PLAIN_CONTAINERS = (str, bytes, list, tuple, set, frozenset, dict, range, KeysView, ValuesView)


def answers_for_itself(value: object) -> TypeGuard[Container[date]]:
    """Whether ``date in value`` may be true of dates that it does not list.

    ``holidays.US()`` is such a value. It is an empty dict until it is asked about a year.
    """
    if not isinstance(value, Container):
        return False
    if not isinstance(value, _PLAIN_CONTAINERS):
        return True
    owner = next((kind for kind in type(value).__mro__ if "__contains__" in vars(kind)), object)
    return owner.__module__ not in ("builtins", "collections.abc")


def read_dates(value: object, field: str) -> frozenset[date]:
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    if isinstance(value, Mapping):
        value = value.keys()
    items = value if isinstance(value, Iterable) else [value]
    return frozenset(_read_date(item, field) for item in items)


def _read_date(value: object, field: str) -> date:
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    if isinstance(value, str) and ":" not in value:
        with suppress(InvalidRequestError):
            return read_iso(value).date()
    raise DeclarationError(
        f'{field} takes dates with no time, such as "2026-12-25", not {quoted(value)}.',
        code="INVALID_JOB_SCHEDULE",
        field=field,
    )
