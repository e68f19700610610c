"""The port that applications depend on, and the engine that a scheduler drives."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pgsched._model.job import Job
from pgsched._model.manual_runs import NOTHING_CHOSEN, Chosen
from pgsched._model.records import JobRun, JobStatus, Origin


@runtime_checkable
class JobScheduler(Protocol):
    """``pgsched.testing.contract`` holds the behaviour that goes with these signatures."""

    def register(self, job: Job) -> None: ...

    async def start(self) -> None: ...

    async def stop(self) -> None: ...

    async def run_now(self, name: str, *, tenant_id: str | None = None) -> JobRun: ...

    async def describe(self) -> list[JobStatus]: ...


class Engine(Protocol):
    """A worker on PostgreSQL, or its counterpart in memory. Each is opened once."""

    async def open(self) -> None: ...

    async def declare(self, jobs: Sequence[Job]) -> None:
        """Schedule these jobs, and no others."""

    async def run_here(
        self,
        job: Job,
        origin: Origin,
        tenant_id: str | None = None,
        chosen: Chosen = NOTHING_CHOSEN,
    ) -> JobRun:
        """Run a job once in this process, whether it is declared or not."""

    async def settled(self, name: str) -> None:
        """Return when this process runs nothing of a job that it no longer declares."""

    async def drain(self) -> None:
        """Take no more work, let the runs end, and abort those that outlast the grace."""

    async def close(self) -> None: ...
