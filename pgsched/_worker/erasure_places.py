"""The tables that may hold a tenant's id, and what an erasure does in each.

A tenant's own rows are deleted. In the rows of others, its id is blanked where that cannot change
what runs. Anywhere else the match may be chance, as for a tenant called "weekly", so the id is
left and reported.

The statements use only built-in functions and one table, so that they also suit an archive that
Citus distributes.
"""

from dataclasses import dataclass, replace
from functools import cache

from pgsched._db.statements import Statement, sql

_JSON_COLUMNS = {"args", "result", "details", "lines", "value"}


@dataclass(frozen=True)
class Place:
    table: str
    tenant: str | None = "tenant"  # the expression that says whose a row is
    notes: tuple[str, ...] = ()  # text for people: blanked in every row
    data: tuple[str, ...] = ()  # keys, arguments and results: blanked only in rows of the past
    key: str | None = None  # a row of the past goes if this names the tenant
    # The condition for a row of the past, which nothing will read to decide what to run. Such a
    # row must also have no tenant of its own.
    is_past: str = "false"
    called: str = ""  # in a report of what is left
    job: str = "job"
    within: str = "true"  # narrows the search, to let it use an index
    id: str | None = None  # a table that grows with the history is read in windows of this column
    holds_runs: bool = False  # its ids are those of the history, and its rows do not change
    is_one_window: bool = False  # it has no index on its id


_LANE = Place("", key="key", is_past="true")
_RUNS = Place(
    "pgsched.runs",
    "tenant_id",
    notes=("error", "traceback", "error_code", "correlation_id"),
    data=("schedule_key", "args", "result"),
    is_past="true",
    called="the history",
    id="id",
    holds_runs=True,
)

# These go first, so that the tenant gets no more work.
SCHEDULES = Place(
    "pgsched._schedules",
    "tenant_id",
    notes=("error", "pause_reason"),
    data=("key", "args"),
    key="key",
    is_past="removed is not null",
    called="a stored schedule",
)

# _stop_tenant has taken the tenant's own rows out of the first four.
PLACES = (
    Place("pgsched._pages", None, ("error", "problem"), ("key", "args"), called="unfinished work"),
    Place("pgsched._waits", None, ("error",), ("key", "args"), called="unfinished work"),
    Place("pgsched._occurrences", None, data=("key", "args"), called="unfinished work"),
    Place("pgsched._progress", None, data=("value",), called="saved progress", job="''"),
    Place(
        "pgsched._requests",
        "tenant_id",
        notes=("error",),
        data=("key", "args"),
        is_past="done_at is not null",
        called="a request",
        id="id",
    ),
    replace(_LANE, table="pgsched._failing"),
    replace(_LANE, table="pgsched._unrun_one_offs"),
    replace(_LANE, table="pgsched._unserved"),
    replace(_LANE, table="pgsched._from_end_lanes"),
    replace(_LANE, table="pgsched._changes", tenant="tenant_id"),
    replace(_LANE, table="pgsched._pauses", tenant="tenant_id"),
    Place("pgsched._paused_tenants", notes=("reason",)),
    Place("pgsched._rate_starts", "substr(scope, length('tenant ') + 1)"),
    Place("pgsched._tenant_locks"),
    Place("pgsched._remembered", data=("key", "result"), called="a remembered result"),
    _RUNS,
    Place("pgsched._run_logs", "tenant_id", notes=("lines",), id="occurrence_id"),
    Place(
        "pgsched.audit",
        "tenant_id",
        notes=("actor", "reason", "details", "schedule_key"),
        id="id",
    ),
    Place("pgsched._confirmations", None, notes=("basis", "answer")),
    Place("pgsched._refused_endings", None, notes=("error",)),
    Place("pgsched._archives", None, notes=("problem",)),
)

# The alerts follow _erase_from_lists. The periods go last, so that a tenant who comes back in the
# middle is not billed twice.
LAST_PLACES = (
    Place("pgsched._alerts", None, notes=("detail", "command", "delivery_error")),
    Place(
        "pgsched._periods",
        data=("key",),
        called="the key of a period",
        within=f"job = any (array({sql('erasure/jobs_with_periods').text})) "
        "and tenant in ($tenant::text, '')",
    ),
    Place("pgsched.tenants", "id", within="id = $tenant::text and enabled is false"),
)


def archive(name: str, *, id_is_indexed: bool) -> Place:
    return replace(_RUNS, table=name, called="the archive", is_one_window=not id_is_indexed)


@cache
def statement(name: str, place: Place) -> Statement:
    """A statement in sql/erasure, for one place."""
    within = place.within
    if place.id is not None:
        within = f"{place.id} > $after::bigint and {place.id} <= $until::bigint"
    blanked = _blanked_columns(place)
    parts = {
        "id": place.id or "",
        "job": place.job if place.data else "''",
        "within": within,
        "owned": _owned(place),
        "lookalike": _lookalike(place),
        "to_blank": _of_others(place, [_changes(*each) for each in blanked.items()]),
        "to_leave": _of_others(
            place, [_changes(c, f"not {blanked.get(c, 'false')}") for c in place.data]
        ),
        "blanking": ", ".join(
            f"{column} = case when {when} then {_without_id(column)} else {column} end"
            for column, when in blanked.items()
        ),
    }
    table = Statement("{{verbatim}}", place.table)  # an archive's name is the user's text
    inner = {part: Statement(text) for part, text in parts.items()}
    return sql(f"erasure/{name}").around(table=table, **inner)


def _owned(place: Place) -> str:
    if place.tenant is None:
        return "false"
    keyed = f" or {_changes(place.key, _may_change(place, place.key))}" if place.key else ""
    return f"({place.tenant} = $tenant::text{keyed})"


def _lookalike(place: Place) -> str:
    """The rows of an id that differs from the tenant's only in capitals, or in space around it."""
    if place.tenant is None:
        return "false"
    theirs, ours = (
        f"""lower(btrim({id} collate "C", E' \\t\\r\\n'))"""
        for id in (place.tenant, "$tenant::text")
    )
    return f"({place.tenant} <> $tenant::text and {theirs} = {ours})"


def _of_others(place: Place, conditions: list[str]) -> str:
    """Not the rows of a tenant whose own id holds this one, as shop-50-eu holds shop-50."""
    if not conditions:
        return "false"
    other = f" and coalesce({place.tenant}, '') !~ $pattern::text" if place.tenant else ""
    return f"(({' or '.join(conditions)}) and {_owned(place)} is not true{other})"


def _blanked_columns(place: Place) -> dict[str, str]:
    """Each column in which the id may be blanked, and the condition for that."""
    data = {column: _may_change(place, column) for column in place.data}
    return dict.fromkeys(place.notes, "true") | (data if place.is_past != "false" else {})


def _may_change(place: Place, column: str) -> str:
    past = f"coalesce({place.tenant}, '') = '' and {place.is_past}"
    if column in _JSON_COLUMNS:
        return f"({past})"
    return f"({past} and job <> all ($jobs_with_live_keys::text[]))"


def _changes(column: str, when: str) -> str:
    """Whether blanking would change a column. The plain search spares most rows the pattern."""
    text, sign = (f"{column}::text", "$json_sign") if column in _JSON_COLUMNS else (column, "$sign")
    return f"(strpos({text}, {sign}::text) > 0 and {when} and {_without_id(column)} <> {column})"


def _without_id(column: str) -> str:
    if column in _JSON_COLUMNS:
        replaced = f"{column}::text, $json_pattern::text, $json_replacement::text"
        return f"regexp_replace({replaced}, 'g')::jsonb"
    return f"regexp_replace({column}, $pattern::text, $replacement::text, 'g')"
