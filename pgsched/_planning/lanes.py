"""Putting occurrences into their lanes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._db.statements import Query, Script, Statement, sql
from pgsched._model.policy import LIVE_ORIGINS, Policy
from pgsched._planning.directory import Listing, Target


class Entry(NamedTuple):
    """One instant for one target, with what the job's policy makes of it."""

    job: str
    key: str | None
    tenant: str | None
    spelling: str | None
    scheduled_at: datetime
    origin: str
    time_zone: str
    args: str | None
    request_id: int | None
    problem: str | None
    exclusive: bool
    when_busy: str
    jitter: float
    expires_at: datetime | None


def make_entry(
    job: str,
    key: str | None,
    policy: Policy,
    target: Target,
    instant: datetime,
    origin: str,
    now: datetime,
    args: str | None = None,
    request_id: int | None = None,
) -> Entry:
    return Entry(
        job,
        key,
        target.tenant,
        target.spelling,
        instant,
        origin,
        target.zone,
        args,
        request_id,
        target.problem,
        policy.takes_lane(origin),
        policy.when_busy(origin),
        policy.jitter if origin in LIVE_ORIGINS else 0.0,
        policy.expiry(origin, instant, now),
    )


class Lanes(NamedTuple):
    """A statement that gives the columns of an entry for each lane, oldest instant first."""

    statement: Statement
    parameters: dict[str, Any]

    def through(self, name: str, **parameters: Any) -> "Lanes":
        return Lanes(sql(name).around(lanes=self.statement), self.parameters | parameters)

    def query(self, name: str, **parameters: Any) -> Query:
        return Query(*self.through(name, **parameters))


def listed(entries: Sequence[Entry]) -> Lanes:
    columns = zip(Entry._fields, zip(*entries, strict=True), strict=True)
    return Lanes(
        sql("planning/list_entries"), {f"entry_{name}": list(values) for name, values in columns}
    )


def lanes_of(
    entries: Sequence[Entry], listing: Listing | None, local: bool = False
) -> Iterator[Lanes]:
    """The entries' lanes. The statement itself reads the directory for those that fan out."""
    if single := [entry for entry in entries if entry.spelling is None]:
        yield listed(single)
    if listing and (fanned := [entry for entry in entries if entry.spelling is not None]):
        statement, parameters = listed(fanned).through("planning/fan_out_entries", local=local)
        yield Lanes(listing.inside(statement), {**parameters, **listing.parameters})


@dataclass
class Written:
    """How many occurrences were made, and the history rows for what will not run."""

    planned: int = 0
    runs: list[int] = field(default_factory=list)


def insert(lanes: Lanes, now: datetime, written: Written) -> Script[None]:
    (row,) = yield lanes.query("planning/insert_occurrences", now=now)
    written.planned += row["planned"]
    written.runs += row["runs"]
