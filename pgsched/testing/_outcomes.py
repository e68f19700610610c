"""How each instant of each lane went, or that it is unfinished. Like the view pgsched.outcomes."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime

from pgsched._model.answers import LastSuccess, last_success_before
from pgsched._model.lane_outcomes import deciding_run
from pgsched._model.records import JobRun
from pgsched.testing._occurrence import Lane, Occurrence, drop_lanes


class Outcomes:
    """Schedulers on one lock share it, and it stays whole though a test clears ``runs``."""

    def __init__(self) -> None:
        self._runs: dict[Lane, dict[datetime, list[JobRun]]] = defaultdict(dict)
        self._live: dict[tuple[str, datetime], dict[str | None, list[Occurrence]]] = {}
        self._successes: dict[Lane, list[LastSuccess]] = defaultdict(list)  # by instant
        self._args: dict[int | None, str] = {}  # by occurrence, for a re-run
        self.planned: set[tuple[str, datetime]] = set()  # jobs' instants that a planner has made

    def began(self, occurrence: Occurrence) -> None:
        lanes = self._live.setdefault((occurrence.job.name, occurrence.scheduled_at), {})
        if occurrence not in lanes.setdefault(occurrence.tenant_id, []):
            lanes[occurrence.tenant_id].append(occurrence)

    def record(self, run: JobRun, occurrence: Occurrence) -> None:
        self._runs[occurrence.lane].setdefault(run.scheduled_at, []).append(run)
        if run.outcome == "succeeded":
            success = LastSuccess(run.scheduled_at, deepcopy(run.result))
            insort(self._successes[occurrence.lane], success, key=lambda each: each.scheduled_at)
        if occurrence.args is not None:
            self._args[occurrence.id] = occurrence.args
        lanes = self._live.get((run.job, run.scheduled_at), {})
        if not run.will_retry and occurrence in lanes.get(run.tenant_id, ()):
            lanes[run.tenant_id].remove(occurrence)
            if not lanes[run.tenant_id]:
                del lanes[run.tenant_id]
            if not lanes:
                del self._live[run.job, run.scheduled_at]

    def record_gap(self, run: JobRun) -> None:
        """A row for several missed instants counts for its last one."""
        self._runs[run.job, None].setdefault(run.scheduled_at, []).append(run)

    def erase(self, tenant: str) -> None:
        for (_, owner), instants in self._runs.items():
            for runs in instants.values() if owner == tenant else ():
                for run in runs:
                    self._args.pop(run.occurrence_id, None)
        for lanes in self._live.values():
            lanes.pop(tenant, None)
        drop_lanes(tenant, self._runs, self._successes)

    def live_at(self, job: str, instant: datetime) -> dict[str | None, list[Occurrence]]:
        """By tenant. It has no local runs, and has those that wait for another job."""
        return self._live.get((job, instant), {})

    def runs_at(self, lane: Lane, instant: datetime) -> list[JobRun]:
        return self._runs[lane].get(instant, [])

    def failures(self, job: str) -> Iterator[tuple[JobRun, str | None]]:
        """The deciding run of each instant, lane and period that has failed, and its args."""
        for (name, _), instants in self._runs.items():
            for runs in instants.values() if name == job else ():
                for period in dict.fromkeys(run.period for run in runs):
                    run = deciding_run(each for each in runs if each.period == period)
                    if run is not None and run.outcome == "failed":
                        yield run, self._args.get(run.occurrence_id)

    def last_success(self, lane: Lane, before: datetime) -> LastSuccess | None:
        """Its result is a copy, as it would be from the database."""
        successes = self._successes[lane]
        if successes and successes[-1].scheduled_at < before:  # the usual case, which is quick
            successes = successes[-1:]
        return deepcopy(last_success_before(before, successes))
