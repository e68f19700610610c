"""Lists of runs, the latest instant first, and the search for a tenant."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._calendar.units import LATEST_INSTANT, TICK
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.records import OUTCOMES
from pgsched.dashboard._filters import choice, end_of_list, job_name
from pgsched.dashboard._input import instant, number, search
from pgsched.dashboard._reading import PAGE, Values

_MOST_SKIPPED = 10_000_000
_RUNS_SEARCHED = 250_000


class Place(NamedTuple):
    """Where a list starts. ``skip`` passes over the first runs of the instant just ``before``."""

    before: datetime | None = None
    skip: int = 0
    since: datetime | None = None  # and where it ends

    @staticmethod
    def of_instant(at: datetime, skip: int = 0) -> "Place":
        return Place(min(at, LATEST_INSTANT) + TICK, skip, at)


class RunFilter(NamedTuple):
    """What a visitor has chosen above a list of runs."""

    job: str | None
    outcome: str
    date: str
    place: Place

    @staticmethod
    def read(query: Mapping[str, str]) -> Script["RunFilter"]:
        job = (yield from job_name(typed)) if (typed := search(query, "job")) else None
        at, skip = instant(query, "at"), number(query, "skip", _MOST_SKIPPED) or 0
        place = Place.of_instant(at, skip) if at else Place(end_of_list(query), skip)
        return RunFilter(job, choice(query, "outcome", OUTCOMES), search(query, "date"), place)

    @property
    def is_empty(self) -> bool:
        return not (self.job or self.outcome or self.place.before)


class Runs(NamedTuple):
    rows: Rows
    older: dict[str, Any] | None  # the query of the next page's place


def listed_runs(wanted: RunFilter, tenant: str | None) -> Script[Values]:
    """For the template history.html."""
    job, outcome, _, place = wanted
    return {
        "wanted": wanted,
        "outcomes": OUTCOMES,
        "job_names": [row["name"] for row in (yield sql("client/list_job_names")())],
        "runs": (yield from find_runs(job, tenant, place, PAGE, outcome or None)),
    }


def find_runs(
    job: str | None, tenant: str | None, place: Place, most: int, outcome: str | None = None
) -> Script[Runs]:
    names = yield sql("dashboard/list_history_names")(job=job)
    given = {**place._asdict(), "tenant_id": tenant, "outcome": outcome, "most": most + 1}
    statement = sql("dashboard/list_tenant_runs" if tenant else "dashboard/list_runs")
    fan_outs = [row["name"] for row in names if row["per_tenant"]]
    given |= {"fan_outs": fan_outs, "others_since": None}
    if tenant and 0 < len(fan_outs) < len(names):
        # Other jobs seldom have runs of a tenant. This spares reading their whole history.
        rows = yield statement(**given, jobs=fan_outs)
        if len(rows) > most:
            given["others_since"] = rows[-1]["scheduled_at"]
    yield sql("dashboard/allow_bitmap_scans")(allowed=False)
    rows = yield statement(**given, jobs=[row["name"] for row in names])
    yield sql("dashboard/allow_bitmap_scans")(allowed=True)
    if len(rows) <= most:
        return Runs(rows, None)
    rows, last = rows[:most], rows[most - 1]["scheduled_at"]
    shown = sum(row["scheduled_at"] == last for row in rows)
    # With a whole page at one instant, earlier pages may have shown some of its runs too.
    same = shown == most and place.before == last + TICK
    return Runs(rows, {"before": last + TICK, "skip": shown + (place.skip if same else 0)})


class Search(NamedTuple):
    """``tenant`` is the one that the text means, if that is clear."""

    tenant: str | None = None
    others: tuple[str, ...] = ()
    more: bool = False


def find_tenant(job: str | None, text: str, most: int) -> Script[Search]:
    """An exact id comes first, then one that differs in case, then the only one that fits."""
    if not text:
        return Search()
    rows = yield sql("dashboard/find_tenants")(
        job=job, text=text, runs=_RUNS_SEARCHED, most=most + 1
    )
    ids = [row["id"] for row in rows]
    alike = [id for id in ids if id.lower() == text.lower()]
    tenant = None
    if text in ids or (yield from find_runs(job, text, Place(), 1)).rows:
        tenant = text
    elif len(alike or ids) == 1:
        (tenant,) = alike or ids
    return Search(tenant, tuple(id for id in ids[:most] if id != tenant), len(ids) > most)
