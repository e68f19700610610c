"""The directory of tenants: a table of the user's, or their code."""

import asyncio
import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from pgsched._calendar.zones import TENANT, canonical_zone, zone_hint
from pgsched._model.records import TenantDirectory
from pgsched._values.errors import ConfigurationError, DeclarationError
from pgsched._values.text import storable

READ_TIMEOUT = 30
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
    """SQL that gives each tenant's id and zone as text. Only workers may run it."""
    zone = _quoted(table.time_zone, "column") if table.time_zone else "null"
    return (
        f"select {_quoted(table.id, 'column')}::text, {zone}::text "
        f"from {_quoted(table.table, 'table', 2)} where (\n{table.where or 'true'}\n)"
    )


DEFAULT_TABLE = TenantTable("pgsched.tenants", time_zone="time_zone", where="enabled is not false")
Directory = TenantTable | TenantDirectory


def describe_directory(directory: Directory) -> dict[str, Any] | None:
    """As a definition stores it. A directory in code is known only to workers."""
    return asdict(directory) if isinstance(directory, TenantTable) else None


class Target(NamedTuple):
    """Whom an instant is for: one lane, or with a ``spelling`` a fan-out.

    A fan-out is for every tenant or, ``by_zone``, for those whose zone the directory spells so.
    """

    tenant: str | None = None
    spelling: str | None = None
    zone: str = "UTC"
    problem: str | None = None
    by_zone: bool = False


async def read_tenants(directory: TenantDirectory) -> list[tuple[Any, Any]]:
    """Each tenant's id and zone, as the application gives them."""
    try:
        async with asyncio.timeout(READ_TIMEOUT):
            found: Any = directory.tenants()
            if inspect.isasyncgen(found):
                found = [tenant async for tenant in found]
            tenants: Iterable[Any] = await found if inspect.isawaitable(found) else found
        return [(t.id, t.time_zone) for t in tenants]
    except Exception as error:
        said = storable(f"{type(error).__name__}: {error}", 500)
        raise ConfigurationError(f"{type(directory).__name__}.tenants() raised {said}") from error


def pick(spellings: Mapping[str, str], ids: Iterable[str], zone: str) -> list[Target]:
    """The named tenants of a directory that maps each id to its zone."""
    absent = resolve_zone(zone, "")[0], "This tenant is not in the directory."
    return [
        Target(id, None, *(resolve_zone(zone, spellings[id]) if id in spellings else absent))
        for id in ids
    ]


def resolve_zone(zone: str, spelling: str) -> tuple[str, str | None]:
    """The lane's zone, and what is wrong with the tenant's."""
    if zone != TENANT:
        return zone, None
    if known := canonical_zone(spelling.strip() or "UTC"):
        return known, None
    return "UTC", f'Unknown time zone "{spelling}".{zone_hint(spelling)}'
