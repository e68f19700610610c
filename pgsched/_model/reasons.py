"""What a row of the history says when its occurrence did not run.

Where a statement writes one of these itself, tests/behaviour holds it to the same words.
"""

EXPIRED = "It could not start within expires_after."
REPLACED = 'A newer catch-up took its place. The policy is missed="run-once".'
CANCELLED = "Cancelled on request."
NO_TENANTS = "The directory had no tenants."
DUE_IN_PAUSE = "It fell due while it was paused."  # as in pgsched._miss_one_off
STOPPED_FIRST = "Not planned before the schedule was paused or removed, or the job disabled."
MOVED_INTO_THE_PAST = "A change of its calendar moved it into the past."
WORKER_WAS_BUSY = "A worker was there, but was too busy to plan it in time."
HELD = "It did not start, because of a hold. Lift that with resume, and run it again."


def period_done(period: str | None) -> str:
    return f"It has succeeded for {period}."


def planned_too_late(missed: str, cause: str | None = None) -> str:
    """For instants that the ``missed`` policy leaves out. With no cause, no worker was there."""
    cause = cause or "No worker was there to plan it in time."
    return f'{cause} The policy is missed="{missed}".'


def could_not_plan(error: str) -> str:
    return f"A worker was there, but could not plan it. {error.rstrip('.')}."


def paused_after_failures(failures: int, last_error: str) -> str:
    count = f"{failures} failure{'s' if failures > 1 else ''}"
    return f"Paused after {count} in a row. The last: {last_error[:300]}"


def stopped_before_start(job: str) -> str:
    """For the caller of a local run, which leaves no row."""
    return f'The scheduler or the service is stopping, so "{job}" did not start.'
