"""Lets claims pass over the dead index entries that a long transaction keeps in place."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

_BUSY_FROM = 2_000  # runs that a job must have had here before it gets a cursor
_MOST_JOBS = 64
# A search from the beginning is repeated after this many times its own length, or so many seconds.
_REST_FACTOR, _LONGEST_REST = 20, 1.0


class Cursors:
    """Where the busy jobs' live rows began, as the last claims found them.

    Work can turn up behind a cursor, so the search from the beginning is only put off. While that
    is quick, as it is when vacuum keeps up, nearly every claim makes it.
    """

    def __init__(self) -> None:
        self._claimed: Counter[str] = Counter()
        self._by_job: dict[str, Any] = {}  # the job that was claimed last comes last
        self._usable_until = 0.0
        self._are_in_use = False

    @property
    def longest_sleep(self) -> float:
        """Until work behind the cursors of the last claim must be looked for."""
        return max(0, self._usable_until - time.monotonic()) if self._are_in_use else float("inf")

    def for_claim(self) -> str:
        """As JSON. An empty cursor stands for the beginning, and asks for a new one."""
        self._are_in_use = bool(self._by_job) and time.monotonic() < self._usable_until
        return json.dumps(self._by_job if self._are_in_use else {job: {} for job in self._by_job})

    def follow(self, answer: Mapping[str, Any]) -> None:
        if self._by_job:
            for job, cursor in json.loads(answer["cursors"]).items():
                self._by_job[job] |= cursor
        if not self._are_in_use:
            rest = min(answer["search_seconds"] * _REST_FACTOR, _LONGEST_REST)
            self._usable_until = time.monotonic() + rest
        for job, runs in Counter(row["job"] for row in answer["claimed"]).items():
            self._count(job, runs)

    def _count(self, job: str, runs: int) -> None:
        self._claimed[job] += runs
        if self._claimed[job] >= _BUSY_FROM:
            self._by_job[job] = self._by_job.pop(job, {})
            if len(self._by_job) > _MOST_JOBS:
                del self._by_job[next(iter(self._by_job))]
