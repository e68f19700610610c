"""measured_from="end" for the jobs that each worker runs for itself. The ends are in memory."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from pgsched._model.from_end import DIRECTORY_PAUSE, instant_after
from pgsched._model.job import Job
from pgsched._planning.directory import Target


@dataclass
class _Lanes:
    targets: list[Target] = field(default_factory=list)
    listed_at: datetime | None = None
    ended_at: dict[str | None, datetime] = field(default_factory=dict)
    unfinished: set[str | None] = field(default_factory=set)


class LocalFromEnd:
    def __init__(
        self,
        targets_of: Callable[[Job], Awaitable[list[Target]]],
        start: Callable[[Job, Target, datetime], asyncio.Task[None]],
        clock: Callable[[], datetime],
    ) -> None:
        self._targets_of, self._start, self._clock = targets_of, start, clock
        self._lanes: dict[str, _Lanes] = {}

    def keep_only(self, jobs: Iterable[Job]) -> None:
        self._lanes = {job.name: self._lanes.get(job.name) or _Lanes() for job in jobs}

    async def step(self, job: Job, now: datetime) -> float:
        """Start the job's lanes that are due. Gives the seconds until it must look again."""
        timing, lanes = job._timing, self._lanes[job.name]
        assert timing is not None and timing.every is not None
        if lanes.listed_at is None or abs(now - lanes.listed_at) >= DIRECTORY_PAUSE:
            lanes.targets, lanes.listed_at = await self._targets_of(job), now
            listed = {target.tenant for target in lanes.targets}
            lanes.ended_at = {t: at for t, at in lanes.ended_at.items() if t in listed}
        # A lane that is unfinished now cannot be due within one interval.
        wait = min(timing.every, DIRECTORY_PAUSE)
        for target in (t for t in lanes.targets if t.tenant not in lanes.unfinished):
            ended_at = lanes.ended_at.get(target.tenant)
            if ended_at is not None and ended_at > self._clock():  # the clock has been set back
                ended_at = lanes.ended_at[target.tenant] = now
            instant = instant_after(timing, ended_at, now)
            if instant is not None and instant <= now:
                lanes.unfinished.add(target.tenant)
                task = self._start(job, target, instant)
                task.add_done_callback(partial(self._ended, lanes, target.tenant))
            elif instant is not None:
                wait = min(wait, instant - now)
        return wait.total_seconds()

    def _ended(self, lanes: _Lanes, tenant: str | None, _: asyncio.Task[None]) -> None:
        lanes.unfinished.discard(tenant)
        lanes.ended_at[tenant] = self._clock()
