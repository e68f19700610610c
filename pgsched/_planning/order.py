"""Which due schedules are planned next, when more are due than one batch holds."""

import time
from datetime import datetime
from typing import NamedTuple

from pgsched._db.statements import Rows

# Passing over a tenant reads all its due schedules, so it gets at most this share of the time.
_SHARE_FOR_PASSING_OVER = 0.1


class Selection(NamedTuple):
    due_after: datetime | None = None
    not_job: str | None = None
    not_tenant: str | None = None  # of that job


LONGEST_DUE = Selection()


class PlanningOrder:
    """A great many schedules that are due together must not keep the few others waiting.

    So a full batch is followed by one from later instants, or by one without the tenant that
    filled it. The longest due come next again as soon as a batch is not full.
    """

    def __init__(self, batch: int) -> None:
        self.next = LONGEST_DUE
        self._batch = batch
        self._pass_over_at = 0.0

    def took(self, rows: Rows, seconds: float) -> None:
        """Give it what ``next`` selected, in the order of wake_at, and how long that took."""
        now, passed_over = time.monotonic(), self.next.not_job is not None
        if passed_over:
            self._pass_over_at = now + seconds / _SHARE_FOR_PASSING_OVER
        if passed_over or len(rows) < self._batch:
            self.next = LONGEST_DUE
            return
        owners = {(row["job"], row["tenant_id"]) for row in rows}
        if len(owners) == 1 and now >= self._pass_over_at:
            self.next = Selection(None, *owners.pop())
        else:
            self.next = Selection(due_after=rows[-1]["wake_at"])
