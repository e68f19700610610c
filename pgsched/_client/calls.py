"""The calls of a client, as an editor sees them.

What a call does is its script, in a module such as ``operations``. Here it gets its signature and
its documentation. After a change, run ``python -m tools.write_sync_calls``.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar, Unpack

from pgsched._calendar.timing_options import ScheduleOptions
from pgsched._client import dismissal, erasure, operations, periods, readings
from pgsched._client.operations import Key
from pgsched._db.statements import Script
from pgsched._model.records import JobRun, JobStatus, Request, Schedule, Submission
from pgsched._values.warnings import WarningLog

_Result = TypeVar("_Result")


class Calls:
    def __init__(self) -> None:
        self._warnings = WarningLog()

    async def _run(self, script: Script[_Result], on: Any = None) -> _Result:
        raise NotImplementedError

    async def schedule(
        self,
        job: str,
        key: str,
        *,
        tenant_id: str | None = None,
        args: Any = None,
        on: Any = None,
        **schedule_options: Unpack[ScheduleOptions],
    ) -> bool:
        """Create or update the stored schedule of a job, tenant and key.

        Args:
            job: The job's name, such as "billing.send-invoices".
            key: Your name for the schedule, such as "weekly-report".
            tenant_id: The tenant that the schedule belongs to.
            args: What the handler gets as ``execution.args``. It is stored as JSON.
            on: An open transaction of yours. The change commits or rolls back with it.
            **schedule_options: When it fires: ``cron``, ``rrule``, ``every`` or ``at``, and the
                other ``ScheduleOptions``.

        Returns:
            True if the schedule is new or has changed.
        """
        script = operations.schedule(
            job, key, tenant_id=tenant_id, args=args, on=on, **schedule_options
        )
        with self._warnings.about(f'A schedule of the job "{job}"'):
            return await self._run(script, on)

    async def schedule_many(
        self, job: str, schedules: Iterable[Mapping[str, Any]], *, on: Any = None
    ) -> int:
        """Create or update many stored schedules of one job: all of them, or none.

        Args:
            job: The job's name, such as "billing.send-invoices".
            schedules: For each schedule, a mapping of ``key``, ``tenant_id``, ``args`` and the
                schedule options, as ``schedule`` takes them.
            on: An open transaction of yours. The change commits or rolls back with it.

        Returns:
            How many schedules are new or have changed.
        """
        script = operations.schedule_many(job, schedules, on=on)
        with self._warnings.about(f'A schedule of the job "{job}"'):
            return await self._run(script, on)

    async def unschedule(
        self, job: str, key: Key = None, *, tenant_id: str | None = None, on: Any = None
    ) -> int:
        """Remove stored schedules, and cancel their occurrences that have not started.

        It needs a ``key``, a ``tenant_id`` or both.

        Args:
            job: The job's name, such as "billing.send-invoices".
            key: Only the schedules with this key.
            tenant_id: Only this tenant.
            on: An open transaction of yours. The change commits or rolls back with it.

        Returns:
            How many schedules were removed.
        """
        script = operations.unschedule(job, key, tenant_id=tenant_id, on=on)
        return await self._run(script, on)

    async def trigger(
        self,
        job: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        args: Any = None,
        scheduled_at: datetime | None = None,
        on: Any = None,
        period: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Ask the workers to run a job now.

        Args:
            job: The job's name, such as "billing.send-invoices".
            key: The schedule to run. A key that no schedule has only names a lane.
            tenant_id: Only this tenant.
            args: What the handler gets as ``execution.args``. It is stored as JSON.
            scheduled_at: The instant that the run is for. It cannot be in the future.
            on: An open transaction of yours. The change commits or rolls back with it.
            period: The ``once_per`` period that the run is for, such as "2026-09". If that has
                ended, ``scheduled_at`` defaults to its last second in each lane's own zone.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit. A trigger with neither is not recorded there.

        Returns:
            A request id, for ``get``.
        """
        script = operations.trigger(
            job,
            key,
            tenant_id=tenant_id,
            args=args,
            scheduled_at=scheduled_at,
            on=on,
            period=period,
            by=by,
            reason=reason,
        )
        return await self._run(script, on)

    async def pause(
        self,
        job: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        on: Any = None,
        hold: bool = False,
        until: datetime | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Stop planning new instants, until ``resume``.

        Args:
            job: The job's name, such as "billing.send-invoices", or a pattern: "billing.*".
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            on: An open transaction of yours. The change commits or rolls back with it.
            hold: Also start nothing that is already planned, not even a retry or a trigger.
                Attempts that are running finish.
            until: End this pause at that time. Any other pause of the same schedules stays.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            How many schedules, or tenants of a per-tenant job, were paused.
        """
        script = operations.pause(
            job, key, tenant_id=tenant_id, on=on, hold=hold, until=until, by=by, reason=reason
        )
        return await self._run(script, on)

    async def resume(
        self,
        job: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Plan instants again from now. Those that fell in the pause do not run.

        With no filter, it also resumes the tenants and schedules that were paused one by one.
        With a pattern, it lifts only the pause that was made with the same pattern and filter.

        Args:
            job: The job's name, such as "billing.send-invoices", or a pattern: "billing.*".
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            How many schedules or tenants were resumed.
        """
        script = operations.resume(job, key, tenant_id=tenant_id, on=on, by=by, reason=reason)
        return await self._run(script, on)

    async def cancel(
        self,
        job: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """End the occurrences that are waiting, and abort those that are running.

        Args:
            job: The job's name, such as "billing.send-invoices", or a pattern: "billing.*".
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            A request id, for ``get``. With a pattern, it is that of the last job.
        """
        script = operations.cancel(job, key, tenant_id=tenant_id, on=on, by=by, reason=reason)
        return await self._run(script, on)

    async def backfill(
        self,
        job: str,
        start: datetime,
        end: datetime,
        *,
        key: Key = None,
        tenant_id: str | None = None,
        force: bool = False,
        dry_run: bool = False,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Submission:
        """Run past instants, except those that have succeeded or are under way.

        Args:
            job: The job's name, such as "billing.send-invoices".
            start: The start of the period, which is included. It must have a time zone.
            end: The end of the period, which is not included. It must have a time zone.
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            force: Also run the instants that have succeeded.
            dry_run: Only count what would run.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            The request id, and how many instants and occurrences it covers.
        """
        script = operations.backfill(
            job,
            start,
            end,
            key=key,
            tenant_id=tenant_id,
            force=force,
            dry_run=dry_run,
            on=on,
            by=by,
            reason=reason,
        )
        return await self._run(script, on)

    async def rerun(
        self,
        job: str,
        since: datetime,
        until: datetime | None = None,
        *,
        tenant_id: str | None = None,
        dry_run: bool = False,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Submission:
        """Run again each instant and lane of a period whose outcome is a failure.

        Args:
            job: The job's name, such as "billing.send-invoices".
            since: The start of the period, which is included. It must have a time zone.
            until: The end of the period, which is not included. The default is now.
            tenant_id: Only this tenant.
            dry_run: Only count what would run.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            The request id, and how many instants and occurrences it covers.
        """
        script = operations.rerun(
            job, since, until, tenant_id=tenant_id, dry_run=dry_run, on=on, by=by, reason=reason
        )
        return await self._run(script, on)

    async def reopen(
        self,
        job: str,
        period: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        everyone: bool = False,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Let a ``once_per`` period that is done run again, under a new ``idempotency_key``.

        It starts nothing: call ``trigger(period=)`` next. It is refused while an occurrence of
        that period is waiting or running.

        Args:
            job: The job's name, such as "billing.send-invoices".
            period: The period, such as "2026-09".
            key: Only the lanes with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: The tenant whose period it is.
            everyone: Reopen it for all tenants, or for a job that has none.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            How many lanes were reopened. It is 0 if the period was not done.
        """
        script = periods.reopen(
            job, period, key, tenant_id=tenant_id, everyone=everyone, on=on, by=by, reason=reason
        )
        return await self._run(script, on)

    async def forget(
        self, job: str, *, on: Any = None, by: str | None = None, reason: str | None = None
    ) -> None:
        """Remove a job that no worker declares, with its schedules. Its history stays.

        Args:
            job: The job's name, such as "billing.send-invoices".
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.
        """
        script = operations.forget(job, on=on, by=by, reason=reason)
        return await self._run(script, on)

    async def dismiss(
        self,
        job: str,
        key: Key = None,
        *,
        tenant_id: str | None = None,
        on: Any = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> int:
        """Stop reporting what is failing or was missed, without running it. The history stays.

        Args:
            job: The job's name, such as "billing.send-invoices".
            key: Only this stored schedule, or with DECLARED only the schedule in the code.
            tenant_id: Only this tenant.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            How many lanes were dismissed. A lane that fails again is reported again.
        """
        script = dismissal.dismiss(job, key, tenant_id=tenant_id, on=on, by=by, reason=reason)
        return await self._run(script, on)

    async def erase_tenant(
        self, tenant_id: str, *, on: Any = None, by: str | None = None, reason: str | None = None
    ) -> int:
        """Ask the workers to erase a tenant that has left: its work, history, periods and archive.

        If a directory still lists the tenant, the request ends with an ``error``, and nothing is
        erased. It cannot be undone.

        Args:
            tenant_id: The tenant.
            on: An open transaction of yours. The change commits or rolls back with it.
            by: Who asks, for the audit. The default is the database role.
            reason: Why, for the audit.

        Returns:
            A request id, for ``get``. The id is gone once that has finished with no ``error``.
        """
        script = erasure.erase_tenant(tenant_id, on=on, by=by, reason=reason)
        return await self._run(script, on)

    async def get(self, id: int) -> Request:
        """Read how far a trigger, backfill, re-run, cancellation or erasure has come.

        Args:
            id: The request id that the call gave.

        Returns:
            The request, with its last 1,000 runs.
        """
        script = readings.get(id)
        return await self._run(script)

    async def runs(
        self,
        job: str | None = None,
        *,
        key: Key = None,
        tenant_id: str | None = None,
        outcome: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        request_id: int | None = None,
        before: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[JobRun]:
        """Read the history.

        Args:
            job: Only this job.
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            outcome: Only runs with this outcome, such as "failed".
            since: Only runs whose ``scheduled_at`` is this instant or later.
            until: Only runs whose ``scheduled_at`` is before this instant.
            request_id: Only the runs of this trigger, backfill or re-run.
            before: Only runs with a lower id. For the next page, pass the id of the last run.
            limit: The most to give, up to 100,000.
            offset: How many to pass over first.

        Returns:
            The runs, newest first.
        """
        script = readings.runs(
            job,
            key=key,
            tenant_id=tenant_id,
            outcome=outcome,
            since=since,
            until=until,
            request_id=request_id,
            before=before,
            limit=limit,
            offset=offset,
        )
        return await self._run(script)

    async def schedules(
        self,
        job: str | None = None,
        *,
        key: Key = None,
        tenant_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Schedule]:
        """List the schedules, both those declared in code and the stored ones.

        Args:
            job: Only this job.
            key: Only the schedules with this key. ``DECLARED`` is the schedule in the code.
            tenant_id: Only this tenant.
            limit: The most to give, up to 100,000.
            offset: How many to pass over first.

        Returns:
            The schedules, in order of job, tenant and key.
        """
        script = readings.schedules(job, key=key, tenant_id=tenant_id, limit=limit, offset=offset)
        return await self._run(script)

    async def describe(self) -> list[JobStatus]:
        """Read the status of every job, as ``pgsched.job_status`` has it."""
        script = readings.describe()
        return await self._run(script)
