"""Runs that a handler asks for with ``run_now``, and waits for while it holds a slot."""

from collections.abc import Container

from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import current_execution


def calling_attempt() -> Attempt | None:
    """The attempt whose handler is making this call, if any."""
    execution = current_execution()
    return None if execution is None else execution._attempt


class NestedRuns:
    """Keeps a handler from waiting for room that only its own end could free.

    A handler lends its slot to the runs that it asks for, one at a time.
    """

    def __init__(self, running: Container[Attempt]) -> None:
        self._running = running
        self._callers: dict[Attempt, Attempt] = {}  # of each nested run that is under way
        self._borrowers: dict[Attempt, Attempt] = {}  # by the caller that lent its slot

    def can_lend(self, caller: Attempt | None) -> bool:
        return caller in self._running and caller not in self._borrowers

    def is_inside(self, job: str, caller: Attempt | None) -> bool:
        """Whether the caller, or a caller of that one, counts against that job's concurrency."""
        while caller is not None and caller in self._running:
            if caller.job.name == job:
                return True
            caller = self._callers.get(caller)
        return False

    def started(self, attempt: Attempt, caller: Attempt | None) -> None:
        if caller is not None:
            self._callers[attempt] = caller
            self._borrowers.setdefault(caller, attempt)

    def ended(self, attempt: Attempt) -> None:
        caller = self._callers.pop(attempt, None)
        if caller is not None and self._borrowers.get(caller) is attempt:
            del self._borrowers[caller]
