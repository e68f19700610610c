"""Lets claims pass over the dead index entries that a long transaction keeps in place."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

_BUSY_FROM = 2_000  # runs that a job must have had here before it gets a cursor
_MOST_JOBS = 64
_REST_FACTOR = 20  # a search from the beginning is repeated after this many times its own length
# The parts of a cursor, and the most seconds for which each is used. A crashed run turns up behind
# the first. It takes a clock that is set back, or a deploy, to put a run behind the second.
_PENDING, _RUNNING = ("run_at", "id"), ("started_at",)
_LONGEST_REST = {_PENDING: 1.0, _RUNNING: 10.0}


class Cursors:
    """Where the busy jobs' live rows began, as the last claims found them.

    Work can turn up behind a cursor, so the search from the beginning is only put off. While that
    is quick, as it is when vacuum keeps up, nearly every claim makes it.
    """

    def __init__(self) -> None:
        self._claimed: Counter[str] = Counter()
        self._by_job: dict[str, Any] = {}  # the job that was claimed last comes last
        self._usable_until = dict.fromkeys(_LONGEST_REST, 0.0)
        self._in_use: list[tuple[str, ...]] = []  # the parts that the last claim had

    @property
    def longest_sleep(self) -> float:
        """Until work behind the cursors of the last claim must be looked for."""
        if _PENDING not in self._in_use:
            return float("inf")
        return max(0, self._usable_until[_PENDING] - time.monotonic())

    def for_claim(self) -> str:
        """As JSON. A part that is left out stands for the beginning, and asks for a new one."""
        now = time.monotonic()
        self._in_use = [
            part for part, until in self._usable_until.items() if self._by_job and now < until
        ]
        names = [name for part in self._in_use for name in part]
        return json.dumps(
            {
                job: {name: cursor[name] for name in names if name in cursor}
                for job, cursor in self._by_job.items()
            }
        )

    def follow(self, answer: Mapping[str, Any]) -> None:
        if _RUNNING not in self._in_use:  # it is not renewed if the claim did not count the job
            for cursor in self._by_job.values():
                cursor.pop("started_at", None)
        if self._by_job:
            for job, cursor in json.loads(answer["cursors"]).items():
                self._by_job[job] |= cursor
        for part, longest in _LONGEST_REST.items():
            if part not in self._in_use:
                rest = min(answer["search_seconds"] * _REST_FACTOR, longest)
                self._usable_until[part] = time.monotonic() + rest
        for job, runs in Counter(row["job"] for row in answer["claimed"]).items():
            self._count(job, runs)

    def _count(self, job: str, runs: int) -> None:
        self._claimed[job] += runs
        if self._claimed[job] >= _BUSY_FROM:
            self._by_job[job] = self._by_job.pop(job, {})
            if len(self._by_job) > _MOST_JOBS:
                del self._by_job[next(iter(self._by_job))]
