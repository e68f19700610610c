"""The local runs of one worker that wait for a lane or a slot. It asks nothing of the database."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pgsched._execution.attempt import Attempt
from pgsched._execution.nested_runs import NestedRuns
from pgsched._model.job import Job
from pgsched._model.lane_rules import has_expired, has_free_slot, on_busy_lane
from pgsched._model.policy import Policy
from pgsched._model.records import Origin
from pgsched._planning.directory import Target

_CLAIMERS_HEAD_START = 0.002  # seconds; enough for the event loop to turn once

_Lane = tuple[str, str | None]


@dataclass(eq=False, slots=True)
class LocalRun:
    """One lane's part in a run_now, an at_startup or an instant of single_instance=False."""

    job: Job
    policy: Policy
    target: Target
    origin: Origin
    instant: datetime
    run_at: datetime
    expires_at: datetime | None
    caller: Attempt | None  # the run whose handler called run_now
    was_declared: bool  # if so, it must not start once its service has stopped
    args: str | None = None
    occurrence_id: int | None = None  # once it has started

    @property
    def lane(self) -> _Lane:
        return self.job.name, self.target.tenant


class LocalQueue:
    def __init__(
        self, concurrency: int, running: Collection[Attempt], declared_jobs: Callable[[], int]
    ) -> None:
        # How many instants in a row have expired in each lane.
        self.times_left_out: Counter[_Lane] = Counter()
        self._concurrency, self._running, self._declared_jobs = concurrency, running, declared_jobs
        self._nested = NestedRuns(running)
        self._lanes: dict[_Lane, list[LocalRun]] = {}  # the head, and then those that wait
        self._started: dict[Attempt, LocalRun] = {}
        self._changed = asyncio.Event()
        self._waiting = 0
        self._took_last_slot = False

    @property
    def any_waits(self) -> bool:
        return self._waiting > 0

    def enter(self, run: LocalRun, now: datetime) -> LocalRun | None:
        """Put it in its lane. If it must be skipped instead, give the run that is in its way."""
        if not run.policy.takes_lane(run.origin):
            return None
        lane = self._lanes.setdefault(run.lane, [])
        # One that has expired records that itself, when its turn comes.
        lane[:] = [e for e in lane if e.occurrence_id or not has_expired(e.expires_at, now)]
        if lane and on_busy_lane(run.policy, run.origin, has_waiter=len(lane) > 1) == "skip":
            return lane[0]
        lane.append(run)
        return None

    def leave(self, run: LocalRun) -> None:
        if run in (lane := self._lanes.get(run.lane, [])):
            lane.remove(run)
            if lane:
                self._wake()
            else:
                del self._lanes[run.lane]

    def is_first_in_lane(self, run: LocalRun) -> bool:
        return self._lanes.get(run.lane, [run])[0] is run

    def has_slot(self, run: LocalRun) -> bool:
        return self._nested.can_lend(run.caller) or has_free_slot(
            self._concurrency,
            self._declared_jobs(),
            len(self._running),
            job_is_running=any(attempt.job.name == run.job.name for attempt in self._running),
        )

    def counts_against_its_caller(self, run: LocalRun) -> bool:
        """Whether a run of the same job is waiting for this one, and so will not make room."""
        return self._nested.is_inside(run.job.name, run.caller)

    def started(self, run: LocalRun, attempt: Attempt) -> None:
        run.occurrence_id = attempt.id
        del self.times_left_out[run.lane]
        if run.job.single_instance:  # from now on the database keeps its lane
            self.leave(run)
        if attempt in self._running:
            self._started[attempt] = run
            self._nested.started(attempt, run.caller)
            self._took_last_slot = True

    def ended(self, attempt: Attempt) -> None:
        """Any attempt of this worker has ended, and its slot is free."""
        if (run := self._started.pop(attempt, None)) is not None:
            self._nested.ended(attempt)
            self.leave(run)
        if not self._waiting:
            return
        # Local runs and the claimer take turns, so that neither can keep the other from a slot.
        if self._took_last_slot:
            self._took_last_slot = False
            asyncio.get_running_loop().call_later(_CLAIMERS_HEAD_START, self._wake)
        else:
            self._wake()

    async def wait_for_change(self, at_most: float) -> None:
        """Return when a slot or a lane may have become free, or after that many seconds."""
        self._waiting += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(at_most):
                    await self._changed.wait()
        finally:
            self._waiting -= 1

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
