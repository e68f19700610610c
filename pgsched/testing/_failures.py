"""pause_after_failures in memory."""

from datetime import datetime

from pgsched._model import reasons
from pgsched._model.audit import AUTOMATIC
from pgsched._model.job import Job
from pgsched._model.lane_outcomes import decides
from pgsched._model.records import JobRun
from pgsched.testing._audit import Audit
from pgsched.testing._occurrence import Lane, drop_lanes
from pgsched.testing._pauses import Pauses


class FailuresInARow:
    def __init__(self, pauses: Pauses, audit: Audit) -> None:
        self._pauses, self._audit = pauses, audit
        self._newest: dict[Lane, JobRun] = {}  # the deciding run of the newest decided instant
        self._count: dict[Lane, int] = {}

    def erase(self, tenant: str) -> None:
        drop_lanes(tenant, self._newest, self._count)

    def record(self, job: Job, run: JobRun, now: datetime) -> None:
        """Pause the run's lane if this is one failure too many. Its count then starts again."""
        if job.pause_after_failures is None or not decides(run):
            return
        lane = run.job, run.tenant_id
        newest = self._newest.get(lane)
        if newest is not None and run.scheduled_at < newest.scheduled_at:
            return
        self._newest[lane] = run
        if run.outcome != "failed":
            self._count[lane] = 0
        elif not newest or (newest.scheduled_at, newest.outcome) != (run.scheduled_at, "failed"):
            self._count[lane] = self._count.get(lane, 0) + 1
        # A row of a fan-out that has no tenant must not pause all the others.
        is_a_lane = (run.tenant_id is not None) == (job.tenancy == "per-tenant")
        if is_a_lane and self._count[lane] >= job.pause_after_failures:
            reason = reasons.paused_after_failures(self._count[lane], run.error or "")
            self._pauses.add(job.name, run.tenant_id, None, now, reason=reason)
            who: dict[str, str | None] = {"by": AUTOMATIC, "reason": reason}
            self._audit.add(now, "pause", run.job, run.tenant_id, who, automatic=True)
            self._count[lane] = 0
