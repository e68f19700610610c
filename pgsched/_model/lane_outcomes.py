"""How a lane and a job are doing, for the scheduler in memory.

The views pgsched.outcomes, failing and job_status hold the same rules, and tests/behaviour
compares their answers.
"""

from collections.abc import Iterable, Sequence

from pgsched._model.records import JobRun, JobState, JobStatus

# The outcomes of a run that decide an instant. Any other row only says why nothing ran.
_DECIDING = ("succeeded", "failed", "skipped", "skipped-done")


def deciding_run(runs: Iterable[JobRun]) -> JobRun | None:
    """The run that gives a lane's outcome at an instant, from its rows, oldest first.

    With none that decides, it is the last row.
    """
    chosen: JobRun | None = None
    last = None
    for last in runs:
        # A run that found nothing to do never replaces a success.
        has_succeeded = chosen is not None and chosen.outcome == "succeeded"
        if decides(last) and not (has_succeeded and last.outcome.startswith("skipped")):
            chosen = last
    return chosen or last


def failing_tenants(runs: Sequence[JobRun]) -> set[str | None]:
    """The lanes whose newest decided instant has failed. None stands for a global job's lane.

    ``runs`` are those of one schedule, oldest first. The last deciding run of an instant counts.
    A failure that was to be tried again counts only if that next attempt is called off.
    """
    ended = {run.occurrence_id for run in runs if not run.will_retry}
    final = (run for run in runs if decides(run) and run.occurrence_id in ended)
    newest = {run.tenant_id: run.outcome for run in sorted(final, key=lambda run: run.scheduled_at)}
    return {tenant for tenant, outcome in newest.items() if outcome == "failed"}


def decides(run: JobRun) -> bool:
    # A mistyped tenant in a manual run is no lane, and could never recover.
    mistyped = (run.error_code, run.origin) == ("INVALID_TENANT", "manual")
    return run.outcome in _DECIDING and not mistyped


def state_of(status: JobStatus, *, missed: bool, held: bool, auto_paused: bool) -> JobState:
    """The one word for a job that has no one-off: the first that holds."""
    states: dict[JobState, object] = {
        "disabled": not status.enabled,
        "error": status.error is not None,
        "failing": status.failing,
        "overdue": status.overdue,
        "missed": missed,
        "held": held,
        "paused": status.paused,
        "no worker": not status.workers,
        "auto-paused": auto_paused,
    }
    return next((state for state, holds in states.items() if holds), "healthy")
