"""Putting occurrences into their lanes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import islice
from typing import Any, NamedTuple

from pgsched._db.statements import Query, Script, Statement, sql
from pgsched._model.periods import period_of, period_of_date
from pgsched._model.policy import LIVE_ORIGINS, Policy
from pgsched._planning.directory import Target

_ENTRIES_AT_ONCE = 2_000


class Entry(NamedTuple):
    """One instant for one target, with what the job's policy makes of it."""

    job: str
    key: str | None
    tenant: str | None
    spelling: str | None
    by_zone: bool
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
    period: str | None  # of once_per
    for_other_period: bool | None = None  # True if the instant lies outside that period
    upstream: str | None = None  # for a follower that has been released: the JSON of an Upstream

    @property
    def fans_out(self) -> bool:
        return self.spelling is not None

    def for_period(self, period: str) -> "Entry":
        """This entry from ``make_entry``, counted for a period that may not be its instant's."""
        if period == self.period:
            return self
        return self._replace(period=period, for_other_period=True)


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
        target.by_zone,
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
        policy.once_per and period_of(policy.once_per, instant, target.zone),
    )


def for_original_dates(entry: Entry, policy: Policy, dates: Sequence[date]) -> list[Entry]:
    """An entry for each once_per period among the dates that a calendar moved to one instant.

    Several entries wait for each other whatever ``overlap`` says, so that no period is lost.
    """
    if policy.once_per is None:
        return [entry]
    periods = dict.fromkeys(period_of_date(policy.once_per, day) for day in dates)
    if len(periods) > 1:
        entry = entry._replace(when_busy="wait")
    return [entry.for_period(period) for period in periods]


class Lanes(NamedTuple):
    """A statement that gives the columns of an entry for each lane, oldest instant first."""

    statement: Statement
    parameters: dict[str, Any]

    def through(self, name: str, **parameters: Any) -> "Lanes":
        """These lanes, as the source of the statement in another file."""
        return Lanes(sql(name).around(lanes=self.statement), self.parameters | parameters)

    def query(self, name: str, **parameters: Any) -> Query:
        return Query(*self.through(name, **parameters))


def in_batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """As many entries at a time as one statement should carry."""
    remaining = iter(entries)
    while batch := list(islice(remaining, _ENTRIES_AT_ONCE)):
        yield batch


def listed(entries: Sequence[Entry]) -> Lanes:
    columns = zip(Entry._fields, zip(*entries, strict=True), strict=True)
    parameters = {f"entry_{name}": list(values) for name, values in columns}
    return Lanes(sql("planning/list_entries"), parameters)


@dataclass
class Written:
    """What a transaction has done, for the worker to act on once it has committed."""

    planned: int = 0  # occurrences
    runs: list[int] = field(default_factory=list)  # rows of the history, for what will not run
    pages: bool = False  # it has left lanes in pages
    waits: bool = False  # it has left lanes waiting for the job that they follow


def insert(
    lanes: Lanes,
    now: datetime,
    written: Written,
    *,
    expires: bool,
    backfilling: bool = False,
    follows: bool = False,
) -> Script[int]:
    """Give each lane an occurrence, or a row that says why not. Gives how many lanes there were.

    ``expires`` says that some have an expires_after, and ``backfilling`` that some may be busy
    with a backfill. ``follows`` says that some may follow another job: those get a wait instead.
    Other lanes are spared the statements for those cases.
    """
    waiting = 0
    if follows:
        (row,) = yield lanes.query("following/insert_waits", now=now)
        lanes = lanes.through("following/omit_waits", followers=row["followers"])
        waiting = row["lanes"]
        written.waits |= waiting > 0
    if backfilling:
        yield lanes.query("planning/demote_backfills")
    if expires:
        written.runs += [row["id"] for row in (yield lanes.query("planning/expire_heads", now=now))]
    (row,) = yield lanes.query("planning/insert_occurrences", now=now)
    if expires:
        yield lanes.query("planning/favour_unserved")
    written.planned += row["planned"]
    written.runs += row["runs"]
    count: int = row["lanes"] + waiting
    return count
