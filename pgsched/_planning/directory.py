"""The directory of tenants, as something that a statement can select from."""

import asyncio
import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from pgsched._calendar.zones import TENANT, canonical_zone, zone_hint
from pgsched._db.statements import Script, Statement, sql
from pgsched._model.records import TenantDirectory
from pgsched._values.errors import ConfigurationError, DeclarationError
from pgsched._values.text import storable

READ_TIMEOUT = 30
MAX_ZONE_SPELLINGS = 2_000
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
        _select(self)


def _quoted(name: object, what: str, parts: int = 1) -> str:
    text = str(name).strip()
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,{parts - 1}}}", text):
        raise DeclarationError(
            f"TenantTable: {name!r} is not the name of a {what}. Put double quotes round a name "
            "with spaces or capitals; for an expression, make a view.",
            field="tenants",
        )
    return ".".join(p if p[0] == '"' else f'"{p.lower()}"' for p in re.findall(_PART, text))


def _select(table: TenantTable) -> str:
    zone = _quoted(table.time_zone, "column") if table.time_zone else "null"
    return (
        f"select {_quoted(table.id, 'column')}::text, {zone}::text "
        f"from {_quoted(table.table, 'table', 2)} where (\n{table.where or 'true'}\n)"
    )


DEFAULT_TABLE = TenantTable("pgsched.tenants", time_zone="time_zone", where="enabled is not false")
Directory = TenantTable | TenantDirectory


def describe_directory(directory: Directory) -> dict[str, Any] | None:
    """What a client needs to count a backfill. A directory in code is known only to workers."""
    return asdict(directory) if isinstance(directory, TenantTable) else None


class Target(NamedTuple):
    """Whom an instant is for: one lane, or every tenant whose zone is spelled ``spelling``."""

    tenant: str | None = None
    spelling: str | None = None
    zone: str = "UTC"
    problem: str | None = None
    lanes: int = 1


@dataclass(frozen=True)
class Listing:
    """A statement that gives (id, zone), with its parameters."""

    statement: Statement
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def of_table(table: TenantTable) -> "Listing":
        return Listing(Statement("{{verbatim}}", _select(table)))

    @staticmethod
    async def read(directory: Directory) -> "Listing":
        if isinstance(directory, TenantTable):
            return Listing.of_table(directory)
        pairs = await read_tenants(directory)
        ids = [_storable_or_none(tenant) for tenant, _ in pairs]
        zones = [None if zone is None else storable(str(zone), 100) for _, zone in pairs]
        return Listing(
            sql("directory/list_given_tenants"), {"tenant_ids": ids, "tenant_zones": zones}
        )

    def inside(self, statement: Statement) -> Statement:
        return statement.around(
            directory=sql("directory/list_tenants").around(source=self.statement)
        )

    def everyone(self, zone: str) -> Script[list[Target]]:
        """The whole directory: one target, or under time_zone="tenant" one for each zone."""
        rows = yield self.inside(sql("directory/count_tenants"))(
            **self.parameters, local=zone == TENANT
        )
        if len(rows) > MAX_ZONE_SPELLINGS:
            raise ConfigurationError(
                f"The directory holds more than {MAX_ZONE_SPELLINGS:,} different time zones. "
                "Check that time_zone= names the right column."
            )
        return [
            Target(None, row["zone"], *_resolve(zone, row["zone"]), row["tenants"]) for row in rows
        ]

    def named(self, ids: Sequence[str], zone: str) -> Script[list[Target]]:
        rows = yield self.inside(sql("directory/find_tenants"))(
            **self.parameters, ids=list(ids), local=True
        )
        return pick({row["tenant"]: row["zone"] for row in rows}, ids, zone)

    def each(self, zone: str) -> Script[list[Target]]:
        """Every tenant as a target of its own, for runs that this process makes itself."""
        rows = yield self.inside(sql("directory/find_tenants"))(
            **self.parameters, ids=None, local=True
        )
        resolved = ((row, *_resolve(zone, row["zone"])) for row in rows)
        return [Target(row["tenant"], None, z, row["problem"] or bad) for row, z, bad in resolved]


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
    absent = _resolve(zone, "")[0], "This tenant is not in the directory."
    return [
        Target(id, None, *(_resolve(zone, spellings[id]) if id in spellings else absent))
        for id in ids
    ]


def _resolve(zone: str, spelling: str) -> tuple[str, str | None]:
    """The lane's zone, and what is wrong with the tenant's."""
    if zone != TENANT:
        return zone, None
    if known := canonical_zone(spelling.strip() or "UTC"):
        return known, None
    return "UTC", f'Unknown time zone "{spelling}".{zone_hint(spelling)}'


def _storable_or_none(tenant: object) -> str | None:
    text = str(tenant)
    fits = tenant is not None and "\0" not in text and text.encode(errors="ignore").decode() == text
    return text if fits else None
