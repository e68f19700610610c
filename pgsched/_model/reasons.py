"""What a row of the history says when its occurrence did not run.

Where a statement writes one of these itself, tests/behaviour holds it to the same words.
"""

EXPIRED = "It could not start within expires_after."
REPLACED = 'A newer catch-up took its place. The policy is missed="run-once".'
NO_TENANTS = "The directory had no tenants."


def period_done(period: str | None) -> str:
    return f"It has succeeded for {period}."


def planned_too_late(missed: str, schedule_error: str | None = None) -> str:
    """For instants that the ``missed`` policy leaves out. A schedule's error is the true cause."""
    cause = schedule_error or "No worker was there to plan it in time."
    return f'{cause} The policy is missed="{missed}".'
