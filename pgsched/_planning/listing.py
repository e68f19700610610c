"""Reading the directory of tenants from inside a statement."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pgsched._calendar.zones import TENANT
from pgsched._db import citus
from pgsched._db.statements import Rows, Script, Statement, sql
from pgsched._planning.directory import (
    DEFAULT_TABLE,
    Calendars,
    Directory,
    Target,
    TenantTable,
    catalog_names,
    pick,
    read_tenants_with_calendars,
    require_calendars,
    resolve,
    resolve_zone,
    select_statement,
    zone_in,
)
from pgsched._values.errors import ConfigurationError
from pgsched._values.text import storable

MAX_ZONE_SPELLINGS = 2_000
MAX_CALENDAR_SPELLINGS = 5_000  # pairs of a zone and a calendar
_LONGEST_SPELLING = 100
_TENANTS_BETWEEN_PAUSES = 10_000


@dataclass(frozen=True)
class Listing:
    """A statement that gives the id, zone and calendar of each tenant, with its parameters."""

    source: Statement
    parameters: Mapping[str, Any] = field(default_factory=dict)
    table: TenantTable | None = None
    on_citus: bool = False  # the table may be distributed, or be a view of one that is

    @staticmethod
    def of_table(table: TenantTable) -> "Listing":
        return Listing(Statement("{{verbatim}}", select_statement(table)), table=table)

    @staticmethod
    async def read(directory: Directory) -> "Listing":
        if isinstance(directory, TenantTable):
            return Listing.of_table(directory)
        columns = await _as_columns(await read_tenants_with_calendars(directory))
        return Listing(sql("directory/list_given_tenants"), columns)

    def located(self) -> Script["Listing"]:
        """The same listing, fit for the database that will read it."""
        if self.table in (None, DEFAULT_TABLE):
            return self
        return replace(self, on_citus=(yield from citus.is_installed()))

    def tenants(self, through: str | None = None, *, limited: bool = False) -> Statement:
        """The checked tenants, perhaps of those rows that another statement selects.

        ``limited`` says that the caller's statement takes only the first $most of them.
        """
        return sql("directory/list_tenants").around(source=self._rows(through, limited))

    def _rows(self, through: str | None, limited: bool) -> Statement:
        rows = self.source if through is None else sql(through).around(source=self.source)
        return citus.read_apart(rows, limited=limited) if self.on_citus else rows

    def size(self, most: int) -> Script[int]:
        """How many tenants it has, counted up to ``most``."""
        statement = sql("directory/measure_directory").around(source=self._rows(None, True))
        count: int = (yield statement(**self.parameters, most=most))[0]["tenants"]
        return count

    def counts(self, *, by_zone: bool, by_calendar: bool = False) -> Script[dict[str, int]]:
        """How many tenants have each spelling. It reads the whole directory."""
        return (yield from self._count(self.tenants(), by_zone, by_calendar))

    def fan_outs(self, zone: str, calendars: Calendars | None = None) -> Script[list[Target]]:
        """One target for everyone, or under time_zone="tenant" one for each zone. None if empty.

        With ``calendars``, for calendar="tenant", each is split by calendar.
        """
        if calendars is not None:
            require_calendars(self.table)
            tenants = self.tenants("directory/group_by_calendar")
            counts = yield from self._count(tenants, zone == TENANT, True)
            return fan_outs_of(list(counts), zone, calendars)
        if zone != TENANT:
            return fan_outs_of([""] if (yield from self.size(1)) else [], zone)
        if self.on_citus:  # it has no recursive queries, but each shard groups its own rows
            tenants = self.tenants("directory/group_by_calendar")
        else:
            indexed = (yield from self._indexes())["zone_is_indexed"]
            tenants = self.tenants("directory/step_through_zones" if indexed else None)
        return fan_outs_of(list((yield from self._count(tenants, True))), zone)

    def check_can_list(self, spellings: Iterable[str]) -> None:
        """An older deploy's table may lack the calendars. It must leave the listing to a newer."""
        if any(zone_in(each) != each for each in spellings):
            require_calendars(self.table)

    def in_zones(self, spellings: Sequence[str]) -> Script[Statement]:
        """The tenants with those spellings, which it takes as $zones, for a caller with $most."""
        as_stored = all(resolve_zone(TENANT, zone_in(each))[1] is None for each in spellings)
        if as_stored and (yield from self._indexes())["unique_ids"]:
            return self.tenants("directory/select_zones", limited=True)
        return sql("directory/keep_first_zone").around(directory=self.tenants())

    def find(self, ids: Sequence[str], *, by_calendar: bool = False) -> Script[dict[str, str]]:
        """Those of the ids that it lists, each with its spelling."""
        rows = yield from self._distinct(self.tenants("directory/select_ids"), ids=list(ids))
        return {row["tenant"]: row["zone_and_calendar" if by_calendar else "zone"] for row in rows}

    def named(
        self, ids: Sequence[str], zone: str, calendars: Calendars | None = None
    ) -> Script[list[Target]]:
        if calendars is not None:
            require_calendars(self.table)
        spellings = yield from self.find(ids, by_calendar=calendars is not None)
        return pick(spellings, ids, zone, calendars)

    def each(self, zone: str) -> Script[list[Target]]:
        """Every tenant as a target of its own, for runs that this process makes itself."""
        rows = yield from self._distinct(self.tenants())
        resolved = ((row, *resolve_zone(zone, row["zone"])) for row in rows)
        return [Target(row["tenant"], None, z, row["problem"] or bad) for row, z, bad in resolved]

    def _distinct(self, tenants: Statement, **parameters: Any) -> Script[Rows]:
        statement = sql("directory/find_tenants").around(directory=tenants)
        return (yield statement(**self.parameters, **parameters, by_zone=True))

    def _count(
        self, tenants: Statement, by_zone: bool, by_calendar: bool = False
    ) -> Script[dict[str, int]]:
        statement = sql("directory/count_tenants").around(directory=tenants)
        most = MAX_CALENDAR_SPELLINGS if by_calendar else MAX_ZONE_SPELLINGS
        rows = yield statement(
            **self.parameters, by_zone=by_zone, by_calendar=by_calendar, most=most + 1
        )
        if len(rows) > most:
            what = "pairs of a zone and a calendar" if by_calendar else "time zones"
            raise ConfigurationError(
                f"The directory holds more than {most:,} different {what}. "
                f"Check that {'calendar' if by_calendar else 'time_zone'}= names the right column."
            )
        return {row["spelling"]: row["tenants"] for row in rows}

    def _indexes(self) -> Script[Mapping[str, bool]]:
        if self.table is None or self.table.time_zone is None:
            return {"unique_ids": False, "zone_is_indexed": False}
        rows = yield sql("directory/inspect_directory")(**catalog_names(self.table))
        return dict(rows[0])


def fan_outs_of(
    spellings: Sequence[str], zone: str, calendars: Calendars | None = None
) -> list[Target]:
    """The targets for a directory that has those spellings."""
    return [
        resolve(each, zone, calendars)._replace(spelling=each, by_zone=zone == TENANT)
        for each in spellings
    ]


async def _as_columns(tenants: Sequence[tuple[Any, Any, Any]]) -> dict[str, list[str | None]]:
    ids: list[str | None] = []
    zones: list[str | None] = []
    calendars: list[str | None] = []
    for first in range(0, len(tenants), _TENANTS_BETWEEN_PAUSES):
        part = tenants[first : first + _TENANTS_BETWEEN_PAUSES]
        ids += (_storable_or_none(tenant) for tenant, _, _ in part)
        zones += _spelled([zone for _, zone, _ in part])
        # An application's own tenants may have an attribute of this name for something else.
        calendars += _spelled(
            [c if c is None or isinstance(c, str) else type(c).__name__ for _, _, c in part]
        )
        await asyncio.sleep(0)  # other jobs go on
    return {"tenant_ids": ids, "tenant_zones": zones, "tenant_calendars": calendars}


def _spelled(values: Sequence[Any]) -> list[str | None]:
    texts = {value: storable(str(value), _LONGEST_SPELLING) for value in set(values) if value}
    return [texts.get(value) for value in values]


def _storable_or_none(tenant: object) -> str | None:
    text = str(tenant)
    fits = tenant is not None and "\0" not in text and text.encode(errors="ignore").decode() == text
    return text if fits else None
