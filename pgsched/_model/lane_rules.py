"""When an occurrence waits for its lane or a slot, expires, or starts again.

The scheduler in memory and a worker's local runs call these rules. For planned occurrences the
database applies the same rules in SQL, and tests/behaviour runs each case on both.
"""

from datetime import datetime
from typing import Literal

from pgsched._model.job import Job
from pgsched._model.policy import LIVE_ORIGINS, Policy, jitter_share
from pgsched._model.slots import reserved_slots

# An occurrence starts again after this many lost runs. If that last start is lost too, it fails.
MAX_CRASHES = 3


def is_local(policy: Policy, origin: str) -> bool:
    """Whether one process makes the run for itself: run_now, at_startup, single_instance=False.

    Such a run is never retried, and no other worker takes it over.
    """
    return origin not in LIVE_ORIGINS or not policy.single_instance


def on_busy_lane(
    policy: Policy,
    origin: str,
    *,
    has_waiter: bool,
    head_was_lost: bool = False,
    head_was_deferred_for_other_period: bool = False,
) -> Literal["skip", "wait", "replace"]:
    """What becomes of an occurrence that finds another at the head of its lane.

    "replace" means that it waits, and that a catch-up which was waiting is missed.
    ``head_was_lost`` says that the head is waiting to start again after a lost run.
    A new once_per period is never skipped behind a run that has been deferred.
    """
    if origin == "manual":
        return "skip"
    rule = policy.when_busy(origin)
    if rule == "replace":
        return "replace"
    excused = head_was_lost or head_was_deferred_for_other_period
    if rule == "wait" or excused or (rule == "queue" and not has_waiter):
        return "wait"
    return "skip"


def has_free_slot(concurrency: int, jobs: int, running: int, *, job_is_running: bool) -> bool:
    """Whether a worker that declares ``jobs`` jobs, and has ``running`` runs, may start another."""
    kept_for_others = reserved_slots(concurrency, jobs) if job_is_running else 0
    return running < concurrency - kept_for_others


def first_moment_to_start(job: Job, tenant: str | None, origin: str, instant: datetime) -> datetime:
    """Jitter delays only a schedule's instants."""
    if job.jitter and origin in LIVE_ORIGINS:
        return instant + job.jitter * jitter_share(job.name, None, tenant)
    return instant


def last_moment_to_start(policy: Policy, origin: str, instant: datetime) -> datetime | None:
    """Only a schedule's instants expire. Somebody is waiting for run_now and at_startup."""
    return policy.expiry(origin, instant, instant) if origin in LIVE_ORIGINS else None


def has_expired(last_moment: datetime | None, now: datetime) -> bool:
    """That moment itself is too late: on a real clock, it has passed before a run can start."""
    return last_moment is not None and now >= last_moment


def starts_again(retry_in: float | None, charge: str | None, crashes: int) -> bool:
    """Whether a planned occurrence gets another attempt, after ``crashes`` earlier lost runs."""
    return retry_in is not None and (charge != "crash" or crashes < MAX_CRASHES)
