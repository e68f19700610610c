"""How long a problem must last to open an alert, and be gone to resolve it."""

from datetime import timedelta

from pgsched._alerting.problems import Problem

FLAPS_COUNT_FOR = timedelta(days=1)
_LONGEST_GROWTH = timedelta(seconds=30)
_FIRST_HOLD, _HOLD_FACTOR, _LONGEST_HOLD = 5, 4, 3_600  # seconds


def may_open(problem: Problem, lanes_before: int | None, age: timedelta, late_after: float) -> bool:
    """For a problem that the look before this one saw too, in ``lanes_before`` lanes.

    It waits for a fan-out to end, so that the alert has the whole sum, and for a deploy to bring
    its workers.
    """
    if problem.is_explained:
        return False
    if problem.kind == "no-worker":
        return age.total_seconds() >= late_after
    is_growing = problem.is_growing or (problem.lanes or 0) > (lanes_before or 0)
    return not is_growing or age >= _LONGEST_GROWTH


def may_resolve(gone_for: timedelta, flaps: int) -> bool:
    """``flaps`` counts the job's alerts of this kind that resolved within FLAPS_COUNT_FOR.

    Each makes the next stay open longer, so a job that keeps failing now and then has one alert.
    """
    hold = min(_FIRST_HOLD * _HOLD_FACTOR ** (flaps - 1), _LONGEST_HOLD) if flaps else 0
    return gone_for.total_seconds() >= hold
