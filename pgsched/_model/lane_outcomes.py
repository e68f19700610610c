"""How a lane and a job are doing, for the scheduler in memory.

The views pgsched.outcomes, failing and job_status hold the same rules, and tests/behaviour
compares their answers.
"""

from collections.abc import Iterable

from pgsched._model.records import JobRun, JobState, JobStatus

# The outcomes of a run that decide an instant. Any other row only says why nothing ran.
_DECIDING = ("succeeded", "failed", "skipped", "skipped-done")


def failing_tenants(runs: Iterable[JobRun]) -> set[str | None]:
    """The lanes whose newest decided instant has failed. None stands for a global job's lane.

    ``runs`` are those of one schedule, oldest first. The last deciding run of an instant counts.
    """
    by_instant = sorted(filter(_decides, runs), key=lambda run: run.scheduled_at)
    newest = {run.tenant_id: run.outcome for run in by_instant}
    return {tenant for tenant, outcome in newest.items() if outcome == "failed"}


def _decides(run: JobRun) -> bool:
    # A mistyped tenant in a manual run is no lane, and could never recover.
    mistyped = (run.error_code, run.origin) == ("INVALID_TENANT", "manual")
    return run.outcome in _DECIDING and not (mistyped or run.will_retry)


def state_of(status: JobStatus) -> JobState:
    """The one word for a job that has neither a pause nor a one-off: the first that holds."""
    if not status.enabled:
        return "disabled"
    if status.error is not None:
        return "error"
    if status.failing:
        return "failing"
    if status.overdue:
        return "overdue"
    return "healthy" if status.workers else "no worker"
