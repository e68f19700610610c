"""A job's status in memory, by the rules of the view pgsched.job_status."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from pgsched._model.job import Job
from pgsched._model.lane_outcomes import failing_tenants, state_of
from pgsched._model.records import JobRun, JobStatus
from pgsched._planning.due import next_two
from pgsched._planning.rounds import next_closings
from pgsched._values.errors import ConfigurationError
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._memory import SharedState
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._pauses import Pauses
from pgsched.testing._planner import Schedule

_SATISFYING = ("succeeded", "skipped", "skipped-done")
REPORTED_FOR = _LONGEST_DEFERRING = timedelta(days=1)


class Reopened(NamedTuple):
    """A period that has not run again."""

    period: str
    tenant_id: str | None
    is_late: bool


def reopened_of(job: Job, shared: SharedState, now: datetime) -> list[Reopened]:
    """Like the view _unrun_periods."""
    return [
        Reopened(period, lane[1], at + (job.alert_after or REPORTED_FOR) <= now)
        for (lane, period), at in sorted(shared.reopened_at.items(), key=str)
        if lane[0] == job.name and period and (lane, period) not in shared.done_periods
    ]


async def status_of(
    in_code: JobStatus,
    job: Job,
    *,
    runs: Sequence[JobRun],
    unfinished: Sequence[Occurrence],
    schedule: Schedule | None,
    is_declared: bool,
    tenants: Tenants,
    pauses: Pauses,
    reopened: Sequence[Reopened],
    now: datetime,
) -> JobStatus:
    """``is_declared`` says that a running scheduler schedules the job."""
    successes = [run.finished_at for run in runs if run.outcome == "succeeded"]
    overdue = bool(late_tenants(job, runs, unfinished, now)) or (
        schedule is not None and _lacks_a_success(schedule, runs, unfinished, pauses, now)
    )
    paused = pauses.paused(job.name, now)
    after_failures = {tenant: reason for tenant, reason in paused.items() if reason}
    warnings = _paused_after_failures(after_failures), _not_run_again(reopened)
    status = replace(
        in_code,
        workers=int(is_declared),
        running=sum(occurrence.attempt is not None for occurrence in unfinished),
        next_run_at=schedule.next_at if schedule and None not in paused else None,
        last_outcome=runs[-1].outcome if runs else None,
        last_success_at=successes[-1] if successes else None,
        failing=len(await failing_of(job, runs, tenants)),
        overdue=job.enabled and overdue and None not in paused,
        paused=None in paused,
        warning=" ".join(filter(None, warnings)) or None,
        error=schedule.error if schedule else None,
    )
    held = any(pauses.is_held(job.name, tenant, now) for tenant in paused)
    missed = any(each.is_late for each in reopened)
    state = state_of(status, missed=missed, held=held, auto_paused=bool(after_failures))
    return replace(status, state=state)


def _not_run_again(reopened: Sequence[Reopened]) -> str | None:
    if not reopened:
        return None
    first, last = min(each.period for each in reopened), max(each.period for each in reopened)
    tenants = {each.tenant_id for each in reopened}
    which = f"The period {first} was" if first == last else f"Periods from {first} to {last} were"
    where = f' for tenant "{reopened[0].tenant_id}"' if reopened[0].tenant_id else ""
    where = f" in {len(tenants)} lanes" if len(tenants) > 1 else where
    return (
        f"{which} reopened{where}, and not run since. "
        "Run it with trigger --period, or dismiss this."
    )


def _paused_after_failures(reasons: Mapping[str | None, str]) -> str | None:
    if not reasons:
        return None
    tenant = min(reasons, key=lambda tenant: tenant or "")
    others = f"{len(reasons)} lanes wait for a resume. One of them: " if len(reasons) > 1 else ""
    return others + (f'tenant "{tenant}": ' if tenant else "") + reasons[tenant]


async def failing_of(job: Job, runs: Sequence[JobRun], tenants: Tenants) -> set[str | None]:
    """A tenant that has left the directory is not failing."""
    failing = failing_tenants(runs)
    if failing and job.tenancy == "per-tenant":
        with suppress(ConfigurationError):  # nobody is known to have left
            failing &= {target.tenant for target in await targets_of(job, tenants)}
    return failing


def late_tenants(
    job: Job, runs: Sequence[JobRun], unfinished: Sequence[Occurrence], now: datetime
) -> set[str | None]:
    """Like _late_lanes.sql and _stuck_deferrals.sql."""
    if (limit := job.alert_after) is not None:
        expected = (each for each in unfinished if each.origin not in ("backfill", "rerun"))
        return {each.tenant_id for each in expected if each.scheduled_at + limit <= now}
    if not (deferred := [each for each in unfinished if each.deferred_attempt]):
        return set()
    blocking = {run.blocked_by for run in runs if run.origin in ("schedule", "catch-up")}
    began = {run.occurrence_id: run.finished_at for run in runs if run.attempt == 1}
    waiting = (each for each in unfinished if each.origin == "schedule" and not each.attempts)
    newest_waiting = {
        each.tenant_id: each.scheduled_at for each in sorted(waiting, key=lambda o: o.scheduled_at)
    }
    return {
        each.tenant_id
        for each in deferred
        if each.id in blocking
        or newest_waiting.get(each.tenant_id, each.scheduled_at) > each.scheduled_at
        or (
            each.deferred_attempt != 1
            and (began.get(each.id) or each.scheduled_at) + _LONGEST_DEFERRING <= now
        )
    }


def _lacks_a_success(
    schedule: Schedule,
    runs: Sequence[JobRun],
    unfinished: Sequence[Occurrence],
    pauses: Pauses,
    now: datetime,
) -> bool:
    """Whether two instants, or ``alert_after``, have passed since the last success."""
    job = schedule.job
    if not job.single_instance:
        return False
    satisfied = (run.finished_at for run in runs if run.outcome in _SATISFYING)
    since = max([schedule.began, *filter(None, [*satisfied, pauses.last_end(job.name, now)])])
    if schedule.from_end is not None:
        return schedule.from_end.is_overdue(schedule.policy, [*runs, *unfinished], since, now)
    pairs = [next_two(timing, since) for timing in schedule.timings]
    if schedule.chain.has_rounds:
        first, second, *_ = [*next_closings(schedule.timings, since, None), None, None]
        pairs = [(first, second)]
    if job.alert_after is None:
        return any(second is not None and second <= now for _, second in pairs)
    return any(first is not None and first + job.alert_after <= now for first, _ in pairs)
