"""Reading the directory of tenants from inside a statement."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Rows, Script, Statement, sql
from pgsched._planning.directory import (
    Directory,
    Target,
    TenantTable,
    catalog_names,
    pick,
    read_tenants,
    resolve_zone,
    select_statement,
)
from pgsched._values.errors import ConfigurationError
from pgsched._values.text import storable

MAX_ZONE_SPELLINGS = 2_000
_LONGEST_SPELLING = 100
_TENANTS_BETWEEN_PAUSES = 10_000


@dataclass(frozen=True)
class Listing:
    """A statement that gives the id and zone of each tenant, with its parameters."""

    source: Statement
    parameters: Mapping[str, Any] = field(default_factory=dict)
    table: TenantTable | None = None

    @staticmethod
    def of_table(table: TenantTable) -> "Listing":
        return Listing(Statement("{{verbatim}}", select_statement(table)), table=table)

    @staticmethod
    async def read(directory: Directory) -> "Listing":
        if isinstance(directory, TenantTable):
            return Listing.of_table(directory)
        columns = await _as_columns(await read_tenants(directory))
        return Listing(sql("directory/list_given_tenants"), columns)

    def tenants(self, through: str | None = None) -> Statement:
        """The checked tenants, perhaps of those rows that another statement selects."""
        source = self.source if through is None else sql(through).around(source=self.source)
        return sql("directory/list_tenants").around(source=source)

    def size(self, most: int) -> Script[int]:
        """How many tenants it has, counted up to ``most``."""
        statement = sql("directory/measure_directory").around(source=self.source)
        count: int = (yield statement(**self.parameters, most=most))[0]["tenants"]
        return count

    def counts(self, *, by_zone: bool) -> Script[dict[str, int]]:
        """How many tenants have each spelling of a zone. It reads the whole directory."""
        return (yield from self._count(self.tenants(), by_zone))

    def fan_outs(self, zone: str) -> Script[list[Target]]:
        """One target for everyone, or under time_zone="tenant" one for each zone. None if empty."""
        if zone != TENANT:
            return fan_outs_of([""] if (yield from self.size(1)) else [], zone)
        indexed = (yield from self._indexes())["zone_is_indexed"]
        tenants = self.tenants("directory/step_through_zones" if indexed else None)
        return fan_outs_of(list((yield from self._count(tenants, True))), zone)

    def in_zones(self, spellings: Sequence[str]) -> Script[Statement]:
        """The tenants with those spellings, which it takes as $zones."""
        as_stored = all(resolve_zone(TENANT, spelling)[1] is None for spelling in spellings)
        if as_stored and (yield from self._indexes())["unique_ids"]:
            return self.tenants("directory/select_zones")
        return sql("directory/keep_first_zone").around(directory=self.tenants())

    def find(self, ids: Sequence[str]) -> Script[dict[str, str]]:
        """Those of the ids that it lists, each with the spelling of its zone."""
        rows = yield from self._distinct(self.tenants("directory/select_ids"), ids=list(ids))
        return {row["tenant"]: row["zone"] for row in rows}

    def named(self, ids: Sequence[str], zone: str) -> Script[list[Target]]:
        return pick((yield from self.find(ids)), ids, zone)

    def each(self, zone: str) -> Script[list[Target]]:
        """Every tenant as a target of its own, for runs that this process makes itself."""
        rows = yield from self._distinct(self.tenants())
        resolved = ((row, *resolve_zone(zone, row["zone"])) for row in rows)
        return [Target(row["tenant"], None, z, row["problem"] or bad) for row, z, bad in resolved]

    def _distinct(self, tenants: Statement, **parameters: Any) -> Script[Rows]:
        statement = sql("directory/find_tenants").around(directory=tenants)
        return (yield statement(**self.parameters, **parameters, by_zone=True))

    def _count(self, tenants: Statement, by_zone: bool) -> Script[dict[str, int]]:
        statement = sql("directory/count_tenants").around(directory=tenants)
        rows = yield statement(**self.parameters, by_zone=by_zone, most=MAX_ZONE_SPELLINGS + 1)
        if len(rows) > MAX_ZONE_SPELLINGS:
            raise ConfigurationError(
                f"The directory holds more than {MAX_ZONE_SPELLINGS:,} different time zones. "
                "Check that time_zone= names the right column."
            )
        return {row["zone"]: row["tenants"] for row in rows}

    def _indexes(self) -> Script[Mapping[str, bool]]:
        if self.table is None or self.table.time_zone is None:
            return {"unique_ids": False, "zone_is_indexed": False}
        rows = yield sql("directory/inspect_directory")(**catalog_names(self.table))
        return dict(rows[0])


def fan_outs_of(spellings: Sequence[str], zone: str) -> list[Target]:
    """The targets for a directory that has those spellings of zones."""
    return [Target(None, each, *resolve_zone(zone, each), zone == TENANT) for each in spellings]


async def _as_columns(pairs: Sequence[tuple[Any, Any]]) -> dict[str, list[str | None]]:
    ids: list[str | None] = []
    zones: list[str | None] = []
    for first in range(0, len(pairs), _TENANTS_BETWEEN_PAUSES):
        part = pairs[first : first + _TENANTS_BETWEEN_PAUSES]
        spelled = {z: storable(str(z), _LONGEST_SPELLING) for z in {z for _, z in part} if z}
        ids += (_storable_or_none(tenant) for tenant, _ in part)
        zones += (spelled.get(zone) for _, zone in part)
        await asyncio.sleep(0)  # other jobs go on
    return {"tenant_ids": ids, "tenant_zones": zones}


def _storable_or_none(tenant: object) -> str | None:
    text = str(tenant)
    fits = tenant is not None and "\0" not in text and text.encode(errors="ignore").decode() == text
    return text if fits else None
