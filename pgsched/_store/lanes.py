"""Putting occurrences into their lanes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from pgsched._rules.policy import LIVE_ORIGINS, Policy
from pgsched._store.directory import Listing, Target
from pgsched._store.statements import Query, Script, Statement, sql


class Slot(NamedTuple):
    """One instant for one target, with what the job's policy makes of it."""

    job: str
    key: str
    tenant: str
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


def make_slot(
    job: str,
    key: str | None,
    policy: Policy,
    target: Target,
    instant: datetime,
    origin: str,
    now: datetime,
    args: str | None = None,
    request_id: int | None = None,
) -> Slot:
    return Slot(
        job,
        key or "",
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
    """A statement that gives the columns of a slot for each lane, oldest instant first."""

    statement: Statement
    parameters: dict[str, Any]

    def through(self, name: str, **parameters: Any) -> "Lanes":
        return Lanes(sql(name).around(lanes=self.statement), self.parameters | parameters)

    def query(self, name: str, **parameters: Any) -> Query:
        return Query(*self.through(name, **parameters))


def listed(slots: Sequence[Slot]) -> Lanes:
    columns = zip(Slot._fields, zip(*slots, strict=True), strict=True)
    return Lanes(sql("list_slots"), {f"slot_{name}": list(values) for name, values in columns})


def lanes_of(
    slots: Sequence[Slot], listing: Listing | None, local: bool = False
) -> Iterator[Lanes]:
    """The slots' lanes. Those that fan out are read from the directory by the statement itself."""
    if single := [slot for slot in slots if slot.spelling is None]:
        yield listed(single)
    if listing and (fanned := [slot for slot in slots if slot.spelling is not None]):
        statement, parameters = listed(fanned).through("fan_out_slots", local=local)
        yield Lanes(listing.inside(statement), {**parameters, **listing.parameters})


@dataclass
class Written:
    """How many occurrences were made, and the history rows for what will not run."""

    planned: int = 0
    runs: list[int] = field(default_factory=list)


def insert(lanes: Lanes, now: datetime, written: Written) -> Script[None]:
    (row,) = yield lanes.query("insert_occurrences", now=now)
    written.planned += row["planned"]
    written.runs += row["runs"]
