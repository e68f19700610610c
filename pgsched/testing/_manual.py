"""The scheduler that a test drives."""

import asyncio
from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, Unpack

from pgsched._app.base import BaseScheduler
from pgsched._app.options import SchedulerOptions
from pgsched._app.scheduler import Scheduler
from pgsched._model.records import JobRun, JobStatus, Tenant, TenantDirectory
from pgsched._planning.directory import TenantTable
from pgsched._values.durations import Duration, parse_duration
from pgsched._values.errors import InvalidRequestError
from pgsched.testing._clock import FixedClock
from pgsched.testing._engine import MemoryEngine
from pgsched.testing._memory import InMemoryLock

Tenants = Iterable[Tenant | str] | TenantDirectory


class ManualJobScheduler(BaseScheduler):
    """A ``JobScheduler`` in memory, whose time passes only in ``advance``. ``runs`` is its history.

    Schedulers that share a ``lock`` are instances side by side. One that is given another's
    ``checkpoints`` is that instance restarted. ``patience`` is how long, in real time, a handler
    may work before the clock moves on without it.
    """

    def __init__(
        self,
        *,
        clock: FixedClock | None = None,
        lock: InMemoryLock | None = None,
        tenants: Tenants | None = None,
        checkpoints: MutableMapping[str, datetime] | None = None,
        patience: Duration = 1,
        **options: Unpack[SchedulerOptions],
    ) -> None:
        super().__init__(**options)
        self.clock = clock or FixedClock()
        self.lock = lock or InMemoryLock()
        self.tenants: Tenants = list(tenants) if isinstance(tenants, Iterator) else tenants or []
        if isinstance(tenants, list):
            self.tenants = tenants  # even an empty one, which the test may yet fill
        self.checkpoints = {} if checkpoints is None else checkpoints
        self.runs: list[JobRun] = []
        self._own_checkpoints: dict[str, datetime] = {}
        self._patience = parse_duration(patience, "patience").total_seconds()

    @classmethod
    def from_scheduler(cls, scheduler: Scheduler, **options: Any) -> Self:
        """The production scheduler's jobs, settings and hooks. ``provide`` adds to its own."""
        provide = ChainMap(options.get("provide") or {}, scheduler._registry.injector.provide)  # type: ignore[arg-type]
        if not isinstance(scheduler._directory, TenantTable):
            options.setdefault("tenants", scheduler._directory)
        manual = cls(**{**scheduler._options, "run_jobs": True, **options, "provide": provide})
        for declared in scheduler._registry.declared.values():
            manual.register(declared)
        return manual

    def _new_engine(self) -> MemoryEngine:
        return MemoryEngine(self)

    async def start(self) -> None:
        """Start, and run what is due: ``at_startup`` jobs, and what a restart has missed."""
        await super().start()
        await self.advance(0)

    async def advance(self, duration: Duration) -> None:
        """Let that much time pass, firing each instant, timeout and retry at its own moment."""
        await self.advance_to(self.clock.now() + parse_duration(duration, "duration"))

    async def advance_to(self, instant: datetime) -> None:
        if instant.tzinfo is None or instant < self.clock.now():
            raise InvalidRequestError(f"advance_to needs an aware time from {self.clock.now()} on.")
        if self._late_jobs is not None:
            await self._late_jobs.wait()
        engine = self._engine
        if not isinstance(engine, MemoryEngine):
            self.clock.set(instant)
            return
        await self._settle_services(engine)
        await engine.advance_to(instant)
        await self._settle_services(engine)

    async def jump(self, duration: Duration) -> None:
        """Move the clock at once, as if no worker had been running, and then deal with it."""
        self.clock.advance(duration)
        await self.advance(0)

    async def describe(self) -> list[JobStatus]:
        return [self._status(name) for name in sorted(self._registry.declared)]

    async def _settle_services(self, engine: MemoryEngine) -> None:
        """Let each run-once service live its life, unless its run is waiting for time."""
        for name, life in self.services._single_runs.items():
            while not life.done():
                await asyncio.sleep(0.001)
                await engine.settle()
                if any(attempt.job.name == name for attempt in engine.executor.running):
                    break

    def _status(self, name: str) -> JobStatus:
        runs = [run for run in self.runs if run.job == name]
        successes = [run.finished_at for run in runs if run.outcome == "succeeded"]
        ran = ("succeeded", "skipped-done", "failed")
        last_words = {run.tenant_id: run.outcome for run in runs if run.outcome in ran}
        status = replace(
            self._status_in_code(name),
            last_outcome=runs[-1].outcome if runs else None,
            last_success_at=successes[-1] if successes else None,
            failing=list(last_words.values()).count("failed"),
        )
        if not isinstance(engine := self._engine, MemoryEngine) or name not in engine.jobs:
            return status
        running = sum(attempt.job.name == name for attempt in engine.executor.running)
        return replace(
            status, workers=1, running=running, next_run_at=engine.next_instants.get(name)
        )
