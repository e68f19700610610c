"""The worker's counterpart in memory. It moves the clock from one event to the next."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from functools import partial

from pgsched._execution.attempt import Attempt
from pgsched._execution.signal import SHUTDOWN, TIMEOUT
from pgsched._model import reasons
from pgsched._model.job import Job
from pgsched._model.manual_runs import NOTHING_CHOSEN, Chosen
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun, Origin, sum_of
from pgsched._model.settings import Settings
from pgsched._values.errors import JobAborted
from pgsched.testing._clock import ClockTimer, FixedClock
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._followers import Followers
from pgsched.testing._lanes import Lanes
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._planner import Planner
from pgsched.testing._requests import Requests
from pgsched.testing._settling import REAL_PAUSE, Settler

# At the end of an advance, sleeps this short are ended early, so that a run which started at the
# last moment and only yields to the event loop can finish. One that polls does so this many times.
_SHORT_SLEEP, _MOST_SHORT_SLEEPS = 0.1, 100


class MemoryEngine:
    def __init__(
        self,
        clock: FixedClock,
        settings: Settings,
        tenants: Callable[[], Tenants],
        planner: Planner,
        lanes: Lanes,
        settler: Settler,
        followers: Followers,
        requests: Requests,
        stored: Callable[[Job], Job],
    ) -> None:
        self._stored = stored
        self.jobs: dict[str, Job] = {}
        self.is_advancing = False
        self.after_runs: Callable[[], Awaitable[None]] = partial(asyncio.sleep, 0)
        self.planner, self.lanes, self.requests = planner, lanes, requests
        self._followers = followers
        self._clock, self._settings, self._tenants = clock, settings, tenants
        self._executor, self._settler = lanes.executor, settler

    async def open(self) -> None:
        pass

    async def declare(self, jobs: Sequence[Job]) -> None:
        self._executor.adopt_context()
        jobs = [self._stored(job) for job in jobs]
        new = [job for job in jobs if job.name not in self.jobs]
        self.jobs = {job.name: job for job in jobs}
        self.lanes.declare(self.jobs)
        self._followers.adopt(job.name for job in new)
        self.planner.declare(self.jobs, self._clock.now())
        for job in new:
            if job.at_startup and job.enabled:
                await self._submit(job, "startup", None, answered=False)
        self.lanes.start_ready()

    async def run_here(
        self,
        job: Job,
        origin: Origin,
        tenant_id: str | None = None,
        chosen: Chosen = NOTHING_CHOSEN,
    ) -> JobRun:
        job, instant = self._stored(job), chosen.instant(self._clock.now())
        occurrences = await self._submit(job, origin, tenant_id, chosen, answered=True)
        self.lanes.start_ready()
        try:
            runs = [await self._answer(occurrence) for occurrence in occurrences]
        except asyncio.CancelledError:
            self.lanes.call_off(occurrences)
            raise
        if tenant_id or job.tenancy == "global":
            return runs[0]
        return sum_of(job._declared_name, instant, origin, runs)

    async def settled(self, name: str) -> None:
        while any(attempt.job._declared_name == name for attempt in self._executor.running):
            self._settler.wake_sleepers(math.inf)
            await asyncio.sleep(REAL_PAUSE)
            await self.settle()

    async def drain(self) -> None:
        """The clock stays where it is, so a run that only time could end is aborted at once."""
        executor, settler = self._executor, self._settler
        self.lanes.stop_starting()
        give_up = time.monotonic() + settler.patience
        while executor.running and time.monotonic() < give_up:
            await self.settle()
            if not settler.wake_sleepers(self._settings.shutdown_grace):
                if all(map(settler.waits_for_time, executor.running)):
                    break
                await asyncio.sleep(REAL_PAUSE)
        for attempt in list(executor.running):
            executor.abort(attempt, SHUTDOWN)
        while executor.running:
            await self.settle()
            for attempt in list(executor.running):
                _end_grace(attempt)

    async def close(self) -> None:
        await self.settle()
        self._executor.threads.close()

    async def settle(self) -> None:
        await self._settler.settle()
        self.requests.finish_erasures()

    async def advance_to(self, target: datetime) -> None:
        self.is_advancing = True
        try:
            await self._advance_to(target)
        finally:
            self.is_advancing = False

    async def _advance_to(self, target: datetime) -> None:
        clock = self._clock
        self.lanes.declare(self.jobs)  # a scheduler that shares the lock may have left work
        await self.planner.plan(clock.now(), only_due=False)
        while True:
            await self.settle()
            await self.after_runs()
            timer, instant = self.lanes.timers.first(), self.planner.next_instant()
            # At one moment, a run ends before the next instant asks for its lane.
            if timer is not None and timer.at <= min(target, instant or target):
                clock.set(max(timer.at, clock.now()))
                timer.fire()
            elif instant is not None and instant <= target:
                clock.set(max(instant, clock.now()))
                await self.planner.plan(clock.now(), only_due=True)
            else:
                break
        clock.set(max(target, clock.now()))
        for _ in range(_MOST_SHORT_SLEEPS):
            if not self._settler.wake_sleepers(_SHORT_SLEEP):
                break
            await self.settle()

    async def _submit(
        self,
        job: Job,
        origin: Origin,
        tenant_id: str | None,
        chosen: Chosen = NOTHING_CHOSEN,
        *,
        answered: bool,
    ) -> list[Occurrence]:
        policy, instant = Policy.of(job, self._settings), chosen.instant(self._clock.now())
        occurrences = []
        for target in await targets_of(job, self._tenants(), tenant_id):
            occurrence = self.lanes.make(job, policy, target, instant, origin, answered=answered)
            occurrence.args = chosen.args
            self.lanes.admit(occurrence, policy)
            occurrences.append(occurrence)
        return occurrences

    async def _answer(self, occurrence: Occurrence) -> JobRun:
        assert occurrence.answer is not None
        if occurrence.job.rate is not None and occurrence.caller is None:
            await self._wait_for_rate(occurrence)
        if occurrence.job.timeout is not None:
            await self._enforce_timeout(occurrence, occurrence.job.timeout.total_seconds())
        if (run := await occurrence.answer) is None:
            raise JobAborted(reasons.stopped_before_start(occurrence.job.name))
        return run

    async def _wait_for_rate(self, occurrence: Occurrence) -> None:
        """The test is awaiting run_now, so the clock must be moved for it."""
        assert occurrence.answer is not None
        while not (occurrence.attempts or occurrence.answer.done()):
            room_at = self.lanes.limits.next_room(occurrence)
            if room_at is not None and not self.is_advancing:
                await self.advance_to(room_at)
            else:
                await asyncio.sleep(REAL_PAUSE)

    async def _enforce_timeout(self, occurrence: Occurrence, seconds: float) -> None:
        """Nobody moves the clock while run_now is awaited, so its timeout counts real time too."""
        assert occurrence.answer is not None
        while not (occurrence.attempts or occurrence.answer.done()):  # it is waiting for a slot
            await asyncio.sleep(REAL_PAUSE)
        await asyncio.wait([occurrence.answer], timeout=seconds)
        while (attempt := occurrence.attempt) is not None:
            self._executor.abort(attempt, TIMEOUT)
            await self.settle()
            _end_grace(attempt)
            await asyncio.sleep(REAL_PAUSE)


def _end_grace(attempt: Attempt) -> None:
    """Skip what is left of an aborted run's grace."""
    if isinstance(attempt.timer, ClockTimer):
        attempt.timer.fire()
