"""A job's status in memory, by the rules of the view pgsched.job_status."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pgsched._model.job import Job
from pgsched._model.lane_outcomes import failing_tenants, state_of
from pgsched._model.records import JobRun, JobStatus
from pgsched._planning.due import next_two
from pgsched._planning.rounds import next_closings
from pgsched._values.errors import ConfigurationError
from pgsched.testing._directory import Tenants, targets_of
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._pauses import Pauses
from pgsched.testing._planner import Schedule

_SATISFYING = ("succeeded", "skipped", "skipped-done")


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
    now: datetime,
) -> JobStatus:
    """``is_declared`` says that a running scheduler schedules the job."""
    successes = [run.finished_at for run in runs if run.outcome == "succeeded"]
    overdue = _has_late_lane(job, unfinished, now) or (
        schedule is not None and _lacks_a_success(schedule, runs, unfinished, pauses, now)
    )
    paused = pauses.paused(job.name, now)
    after_failures = {tenant: reason for tenant, reason in paused.items() if reason}
    status = replace(
        in_code,
        workers=int(is_declared),
        running=sum(occurrence.attempt is not None for occurrence in unfinished),
        next_run_at=schedule.next_at if schedule and None not in paused else None,
        last_outcome=runs[-1].outcome if runs else None,
        last_success_at=successes[-1] if successes else None,
        failing=await _count_failing(job, runs, tenants),
        overdue=job.enabled and overdue and None not in paused,
        paused=None in paused,
        warning=_paused_after_failures(after_failures),
        error=schedule.error if schedule else None,
    )
    held = any(pauses.is_held(job.name, tenant, now) for tenant in paused)
    return replace(status, state=state_of(status, held=held, auto_paused=bool(after_failures)))


def _paused_after_failures(reasons: Mapping[str | None, str]) -> str | None:
    if not reasons:
        return None
    tenant = min(reasons, key=lambda tenant: tenant or "")
    others = f"{len(reasons)} lanes wait for a resume. One of them: " if len(reasons) > 1 else ""
    return others + (f'tenant "{tenant}": ' if tenant else "") + reasons[tenant]


async def _count_failing(job: Job, runs: Sequence[JobRun], tenants: Tenants) -> int:
    """A tenant that has left the directory is not failing."""
    failing = failing_tenants(runs)
    if failing and job.tenancy == "per-tenant":
        with suppress(ConfigurationError):  # nobody is known to have left
            failing &= {target.tenant for target in await targets_of(job, tenants)}
    return len(failing)


def _has_late_lane(job: Job, unfinished: Sequence[Occurrence], now: datetime) -> bool:
    limit = job.alert_after
    expected = (each for each in unfinished if each.origin not in ("backfill", "rerun"))
    return limit is not None and any(each.scheduled_at + limit <= now for each in expected)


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
