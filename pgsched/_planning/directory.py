"""The directory of tenants: a table of the user's, or their code."""

import asyncio
import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.zones import TENANT, canonical_zone, zone_hint
from pgsched._model.records import TenantDirectory
from pgsched._values.errors import ConfigurationError, DeclarationError
from pgsched._values.spelling import correction
from pgsched._values.text import storable

Calendars = Mapping[str, Calendar]

READ_TIMEOUT = 30
# Parts a spelling's zone from its calendar. The statements in sql/directory write it as chr(31).
_THEN_CALENDAR = "\x1f"
_NAMES_SHOWN = 10
_PART = r'"(?:[^"]|"")+"|[^\s".]+'


@dataclass(frozen=True)
class TenantTable:
    """A table or view of the user's that lists the tenants.

    Names are read as SQL reads them: in lower case unless in double quotes. ``where`` is SQL, and
    comes from the code, never from input.
    """

    table: str
    id: str = "id"
    time_zone: str | None = None
    where: str | None = None
    calendar: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        select_statement(self)


def _quoted(name: object, what: str, parts: int = 1) -> str:
    text = str(name).strip()
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,{parts - 1}}}", text):
        raise DeclarationError(
            f"TenantTable: {name!r} is not the name of a {what}. Put double quotes round a name "
            "with spaces or capitals; for an expression, make a view.",
            field="tenants",
        )
    return ".".join(p if p[0] == '"' else f'"{p.lower()}"' for p in re.findall(_PART, text))


def catalog_names(table: TenantTable) -> dict[str, str]:
    """The table as to_regclass reads it, and its two columns as the catalog spells them."""
    columns = {"id": table.id, "zone": table.time_zone or table.id}
    bare = {k: _quoted(name, "column")[1:-1].replace('""', '"') for k, name in columns.items()}
    return {"table": _quoted(table.table, "table", 2), **bare}


def select_statement(table: TenantTable) -> str:
    """SQL that gives each tenant's id, zone and calendar as text. Only workers may run it."""
    zone, calendar = (
        _quoted(name, "column") if name else "null" for name in (table.time_zone, table.calendar)
    )
    return (
        f"select {_quoted(table.id, 'column')}::text, {zone}::text, {calendar}::text "
        f"from {_quoted(table.table, 'table', 2)} where (\n{table.where or 'true'}\n)"
    )


DEFAULT_TABLE = TenantTable(
    "pgsched.tenants", time_zone="time_zone", where="enabled is not false", calendar="calendar"
)
Directory = TenantTable | TenantDirectory


def require_calendars(directory: Directory | None) -> None:
    """Refuse calendar="tenant" where every tenant would seem to have no calendar."""
    if isinstance(directory, TenantTable) and directory.calendar is None:
        raise DeclarationError(
            'calendar="tenant" needs the column that names each tenant\'s calendar. '
            f'Add calendar= to TenantTable("{directory.table}").',
            code="INVALID_JOB_SCHEDULE",
            field="calendar",
        )


def describe_directory(directory: Directory) -> dict[str, Any] | None:
    """As a definition stores it. A directory in code is known only to workers."""
    if not isinstance(directory, TenantTable):
        return None
    # Clients of schema 1 fail on any key that they do not know.
    return {name: value for name, value in asdict(directory).items() if name != "calendar"}


class Target(NamedTuple):
    """Whom an instant is for: one lane, or with a ``spelling`` a fan-out.

    A fan-out is for every tenant or, ``by_zone``, for those whose zone the directory spells so.
    Under calendar="tenant" a spelling also holds the calendar: see ``spell``.
    """

    tenant: str | None = None
    spelling: str | None = None
    zone: str = "UTC"
    problem: str | None = None
    by_zone: bool = False
    calendar: str = ""  # the name of the tenant's, if it has one and the schedule follows it


async def read_tenants(directory: TenantDirectory) -> list[tuple[Any, Any]]:
    return [(id, zone) for id, zone, _ in await read_tenants_with_calendars(directory)]


async def read_tenants_with_calendars(directory: TenantDirectory) -> list[tuple[Any, Any, Any]]:
    """Each tenant's id, zone and calendar, as the application gives them."""
    try:
        async with asyncio.timeout(READ_TIMEOUT):
            found: Any = directory.tenants()
            if inspect.isasyncgen(found):
                found = [tenant async for tenant in found]
            tenants: Iterable[Any] = await found if inspect.isawaitable(found) else found
            tenants = list(tenants)
    except Exception as error:
        cause = storable(f"{type(error).__name__}: {error}", 500)
        raise ConfigurationError(f"{type(directory).__name__}.tenants() raised {cause}") from error
    try:
        return [(t.id, t.time_zone, getattr(t, "calendar", None)) for t in tenants]
    except AttributeError as error:
        raise ConfigurationError(
            f"{type(directory).__name__}.tenants() must give objects with an id and a time_zone, "
            f'such as Tenant("acme"). But {error}.'
        ) from error


def spell(zone: object, calendar: object) -> str:
    """The spelling of the tenants that share a zone and a calendar."""
    return f"{zone or ''}{_THEN_CALENDAR}{calendar or ''}"


def zone_in(spelling: str) -> str:
    return spelling.partition(_THEN_CALENDAR)[0]


def pick(
    spellings: Mapping[str, str], ids: Iterable[str], zone: str, calendars: Calendars | None = None
) -> list[Target]:
    """The named tenants of a directory that maps each id to its spelling."""
    absent = Target(None, None, resolve_zone(zone, "")[0], "This tenant is not in the directory.")
    return [
        resolve(spellings[id], zone, calendars, id)
        if id in spellings
        else absent._replace(tenant=id)
        for id in ids
    ]


def resolve(
    spelling: str, zone: str, calendars: Calendars | None, tenant: str | None = None
) -> Target:
    """The zone and calendar that a spelling means. ``calendars`` is for calendar="tenant" only."""
    own_zone, _, written = spelling.partition(_THEN_CALENDAR)
    zone, problem = resolve_zone(zone, own_zone)
    name = " ".join(written.lower().split())
    if calendars is None or not name:
        return Target(tenant, None, zone, problem)
    if name not in calendars:
        return Target(
            tenant, None, zone, problem or f"Unknown {unknown_calendar(written, calendars)}"
        )
    return Target(tenant, None, zone, problem, calendar=name)


def unknown_calendar(name: str, calendars: Calendars) -> str:
    """The end of a sentence that begins with "unknown"."""
    names = sorted(calendars)
    known = ", ".join(names[:_NAMES_SHOWN]) + " and more" * (len(names) > _NAMES_SHOWN)
    hint = correction(name, names) or f" The scheduler's calendars are: {known}."
    if not names:
        hint = ' The scheduler has none: give it calendars={"name": Calendar(...)}.'
    return f'calendar "{name}".{hint}'


def resolve_zone(zone: str, spelling: str) -> tuple[str, str | None]:
    """The lane's zone, and what is wrong with the tenant's."""
    if zone != TENANT:
        return zone, None
    if known := canonical_zone(spelling.strip() or "UTC"):
        return known, None
    return "UTC", f'Unknown time zone "{spelling}".{zone_hint(spelling)}'
