"""What opens an alert in memory, by the rules of sql/alerts/find_problems.sql."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from pgsched._alerting.problems import Problem
from pgsched._model.lane_outcomes import decides
from pgsched._model.records import JobRun, JobStatus
from pgsched.testing._status import REPORTED_FOR, Reopened


def problems_of(
    status: JobStatus,
    *,
    runs: Sequence[JobRun],
    failing: Collection[str | None],
    late: Collection[str | None],
    paused: Mapping[str | None, str | None],
    reopened: Sequence[Reopened],
    now: datetime,
) -> Iterator[Problem]:
    """``failing`` and ``late`` are tenants. ``paused`` gives the reasons of those that are."""
    job, succeeded_at = status.job, status.last_success_at
    by_instant = sorted(runs, key=lambda run: run.scheduled_at)
    newest = {run.tenant_id: run for run in by_instant if run.outcome == "failed"}
    failed = [run for tenant, run in newest.items() if tenant in failing]
    if failed:
        yield Problem(
            job=job,
            kind="failing",
            lanes=len(failed),
            first_at=min(run.scheduled_at for run in failed),
            last_at=max(run.scheduled_at for run in failed),
            tenant_id=failed[0].tenant_id,
            message=": ".join(filter(None, (failed[0].error_code, failed[0].error))),
        )
    if not status.paused and (gaps := _gaps(runs, now)):
        yield Problem(
            job=job,
            kind="missed",
            lanes=1,
            first_at=min(run.missed_from or run.scheduled_at for run in gaps),
            last_at=max(run.scheduled_at for run in gaps),
            message=gaps[0].error,
        )
    elif unrun := [each for each in reopened if each.is_late]:
        first = unrun[0]
        yield Problem(
            job=job,
            kind="missed",
            lanes=len({each.tenant_id for each in unrun}),
            tenant_id=first.tenant_id,
            message=f"The period is {first.period}.",
            period=first.period,
        )
    if status.overdue:
        only_fails = not succeeded_at or all(succeeded_at < run.scheduled_at for run in failed)
        yield Problem(
            job=job,
            kind="overdue",
            lanes=len(late) or None,
            tenant_id=min(late, key=str, default=None),
            message="It is still unfinished." if late else None,
            last_success_at=succeeded_at,
            is_explained=bool(failed) and only_fails,
        )
    if status.error:
        yield Problem(job=job, kind="schedule-error", lanes=1, message=status.error)
    if reasons := {tenant: reason for tenant, reason in paused.items() if reason}:
        tenant = min(reasons, key=str)
        yield Problem(
            job=job,
            kind="auto-paused",
            lanes=len(reasons),
            tenant_id=tenant,
            message=reasons[tenant],
        )


def _gaps(runs: Sequence[JobRun], now: datetime) -> list[JobRun]:
    """Like the view _reported_gaps."""
    on_time = (r.scheduled_at for r in runs if r.origin == "schedule" and r.outcome != "missed")
    newest_on_time = max(on_time, default=None)
    decided = {
        (tenant, r.scheduled_at) for r in runs if decides(r) for tenant in (None, r.tenant_id)
    }
    return [
        run
        for run in runs
        if run.outcome == "missed"
        and run.origin in ("schedule", "catch-up")
        and now - (run.finished_at or now) < REPORTED_FOR
        and (newest_on_time is None or newest_on_time <= run.scheduled_at)
        and (run.tenant_id, run.scheduled_at) not in decided
    ]
