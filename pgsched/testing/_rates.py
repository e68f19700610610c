"""Rates in memory: the starts that count against each, and when there is room for another."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from pgsched._model.job import Job
from pgsched._model.rate import LONGEST_WINDOW, Rate

_Ledger = tuple[bool, str, str | None]  # whether the rate has a name, that or the job's, a tenant


class Rates:
    def __init__(self) -> None:
        self._starts: dict[_Ledger, list[datetime]] = defaultdict(list)

    def full_until(
        self, job: Job, declared: Iterable[Job], now: datetime, *, lane: str | None = None
    ) -> datetime | None:
        """None if the job may start now. Without a ``lane``, for the rates over all tenants."""
        if job.rate is None:
            return None
        ends = [
            starts[-rate.starts] + rate.per
            for rate in _rates_of(job, declared)
            if rate.per_tenant == (lane is not None)
            and len(starts := self._starts[_ledger(job, lane)]) >= rate.starts
        ]
        return max((end for end in ends if end > now), default=None)

    def erase(self, tenant: str) -> None:
        for ledger in [ledger for ledger in self._starts if ledger[2] == tenant]:
            del self._starts[ledger]

    def count_start(self, job: Job, lane: str, now: datetime) -> None:
        if job.rate is not None:
            for starts in (self._starts[_ledger(job, None)], self._starts[_ledger(job, lane)]):
                del starts[: bisect_right(starts, now - LONGEST_WINDOW)]
                starts.append(now)


def _ledger(job: Job, lane: str | None) -> _Ledger:
    name = job.rate.name if job.rate else None
    return name is not None, name or job.name, lane


def _rates_of(job: Job, declared: Iterable[Job]) -> Iterator[Rate]:
    """Its own, and those of the jobs that give the same name."""
    assert job.rate is not None
    yield job.rate
    if job.rate.name is not None:
        yield from (each.rate for each in declared if each.rate and each.rate.name == job.rate.name)
