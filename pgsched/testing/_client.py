"""The calls of ``Client`` that act on declared jobs, for the scheduler in memory."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from pgsched._calendar.instants import require_aware
from pgsched._calendar.units import TICK
from pgsched._client.erasure import read_tenant
from pgsched._client.operations import is_pattern, matching_names, require_period
from pgsched._model.arguments import checked_args
from pgsched._model.job import Job
from pgsched._model.records import Submission
from pgsched._values.attribution import attribution
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import read_id
from pgsched.testing._audit import Audit
from pgsched.testing._clock import FixedClock
from pgsched.testing._engine import MemoryEngine
from pgsched.testing._names import StoredJobs
from pgsched.testing._pauses import Pauses


class MemoryClient:
    """Each call takes effect, and what it starts has run, before it returns."""

    def __init__(
        self,
        jobs: StoredJobs,
        clock: FixedClock,
        pauses: Pauses,
        audit: Audit,
        engine: Callable[[], object],
        take_effect: Callable[[], Awaitable[None]],
    ) -> None:
        self._jobs, self._clock, self._pauses = jobs, clock, pauses
        self._audit, self._engine, self._take_effect = audit, engine, take_effect

    async def pause(
        self,
        job: str,
        *,
        tenant_id: str | None = None,
        hold: bool = False,
        until: datetime | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Stop planning new instants. With ``hold``, start nothing. ``job`` may be a pattern."""
        who = attribution(by, reason)
        names, tenant, now = self._names(job), _tenant(tenant_id), self._clock.now()
        if until is not None and require_aware(until, "until") <= now:
            raise InvalidRequestError(f"until must be in the future. It is {until}.")
        paused = 0
        for name in names:
            before = self._count_paused([name])
            self._pauses.add(name, tenant, _pattern(job) or name, now, hold=bool(hold), until=until)
            count = self._count_paused([name]) - before
            details = {"count": count, "hold": bool(hold), "until": until}
            self._record("pause", name, tenant, who, **details, pattern=_pattern(job))
            paused += count
        await self._take_effect()
        return paused

    async def resume(
        self,
        job: str,
        *,
        tenant_id: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Plan instants again from now. A pattern lifts only the pause that was made with it."""
        who = attribution(by, reason)
        names, tenant = self._names(job), _tenant(tenant_id)
        resumed = 0
        for name in names:
            before = self._count_paused([name])
            self._pauses.lift(name, tenant, _pattern(job), self._clock.now())
            count = before - self._count_paused([name])
            self._record("resume", name, tenant, who, count=count, pattern=_pattern(job))
            resumed += count
        await self._take_effect()
        return resumed

    async def cancel(
        self,
        job: str,
        *,
        tenant_id: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """End the occurrences that are waiting, and abort those that are running."""
        who = attribution(by, reason)
        names = self._names(job)
        id = self._running("cancel").requests.cancel(names, _tenant(tenant_id))
        for name in names:
            self._record("cancel", name, tenant_id, who, request_id=id, pattern=_pattern(job))
        await self._take_effect()
        return id

    async def trigger(
        self,
        job: str,
        *,
        tenant_id: str | None = None,
        args: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Run a job now. Unlike ``run_now``, it waits for its lane and is retried."""
        who = attribution(by, reason)
        engine, declared = await self._declared(job, "trigger")
        text = checked_args(args, declared._args_schema, f'Job "{job}"')
        id = await engine.requests.trigger(declared, _tenant(tenant_id), text)
        if any(who.values()):
            self._record("trigger", job, tenant_id, who, request_id=id)
        await self._take_effect()
        return id

    async def backfill(
        self,
        job: str,
        start: datetime,
        end: datetime,
        *,
        tenant_id: str | None = None,
        force: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> Submission:
        """Run the instants from ``start`` up to ``end``. ``force`` repeats the successes too."""
        who = attribution(by, reason)
        engine, declared = await self._declared(job, "backfill")
        start, end = require_period(require_aware(start, "start"), require_aware(end, "end"))
        made = await engine.requests.backfill(declared, start, end, _tenant(tenant_id), force)
        details = {"start": start, "end": end, "force": bool(force)}
        self._record("backfill", job, tenant_id, who, request_id=made.id, **details)
        await self._take_effect()
        return made

    async def rerun(
        self,
        job: str,
        since: datetime,
        until: datetime | None = None,
        *,
        tenant_id: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Submission:
        """Run again each instant and lane of a period whose outcome is a failure."""
        who = attribution(by, reason)
        engine, declared = await self._declared(job, "rerun")
        # The clock stands still, so "until now" must take in an instant at this very moment.
        end = self._clock.now() + TICK if until is None else require_aware(until, "until")
        since, end = require_period(require_aware(since, "since"), end)
        made = await engine.requests.rerun(declared, since, end, _tenant(tenant_id))
        self._record("rerun", job, tenant_id, who, request_id=made.id, since=since, until=end)
        await self._take_effect()
        return made

    def _record(
        self, action: str, job: str, tenant_id: str | None, who: dict[str, str | None], **more: Any
    ) -> None:
        name = self._jobs.outline(job)._declared_name
        self._audit.add(self._clock.now(), action, name, _tenant(tenant_id), who, **more)

    async def erase_tenant(
        self, tenant_id: str, *, by: str | None = None, reason: str | None = None
    ) -> int:
        """Cancel a tenant's work, and erase it once that has ended. It raises if still listed."""
        attribution(by, reason)
        id = await self._running("erase_tenant").requests.erase_tenant(read_tenant(tenant_id))
        await self._take_effect()
        return id

    def _names(self, job: str) -> list[str]:
        if is_pattern(job):
            return matching_names(job, self._jobs.all_names())
        return [self._jobs.outline(job).name]

    def _count_paused(self, names: list[str]) -> int:
        """Declared schedules, and tenants of those that fan out."""
        count = 0
        for job in map(self._jobs.outline, names):
            if job._timing is not None or job.after is not None:
                paused = self._pauses.paused(job.name, self._clock.now())
                count += len(paused) if job.tenancy == "per-tenant" else None in paused
        return count

    def _running(self, call: str) -> MemoryEngine:
        engine = self._engine()
        if not isinstance(engine, MemoryEngine):
            raise InvalidRequestError(f"In memory, {call} needs a running scheduler. Start it.")
        return engine

    async def _declared(self, job: str, call: str) -> tuple[MemoryEngine, Job]:
        name = self._jobs.outline(job).name
        await self._take_effect()  # it may just have been registered
        engine = self._running(call)
        if name not in engine.jobs:
            raise InvalidRequestError(f'This scheduler is not running "{job}". Start its service.')
        return engine, engine.jobs[name]


def _pattern(job: str) -> str | None:
    return job.strip().lower() if is_pattern(job) else None


def _tenant(tenant_id: str | None) -> str | None:
    return None if tenant_id is None else read_id(tenant_id, "tenant_id")
