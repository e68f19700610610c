"""Slow chores: deleting old history, and reading the gauges."""

from datetime import datetime

from pgsched._db.statements import sql
from pgsched._execution import telemetry
from pgsched._model.policy import Policy
from pgsched._worker.loop import Loop

BATCH = 10_000


class Retention(Loop):
    name = "Retention"

    async def step(self, now: datetime | None = None) -> float:
        worker = self.worker
        async with worker.pool.transaction() as connection:
            (lock,) = await connection.fetch(sql("maintenance/lock_housekeeping")())
            if lock["locked"]:
                (row,) = await connection.fetch(
                    sql("maintenance/delete_old_runs")(most=BATCH, now=now), 60
                )
                await connection.fetch(sql("maintenance/tidy_side_tables")(now=now), 60)
                if row["deleted"] == BATCH:
                    return 0.02
        return self._interval()

    def _interval(self) -> float:
        worker = self.worker
        own = (job for job in worker.jobs.values() if job.retention is not None)
        kept = [worker.settings.retention, *(Policy.of(j, worker.settings).retention for j in own)]
        return max(1, min(15, min(filter(None, kept), default=30) / 2))


class Gauges(Loop):
    name = "Metrics"

    async def step(self, now: datetime | None = None) -> float:
        if telemetry.measuring():
            async with self.worker.pool.transaction() as connection:
                rows = await connection.fetch(
                    sql("maintenance/read_gauges")(manifest=self.worker.manifest)
                )
            for job, backlog, success in rows:
                if job not in telemetry.backlogs:  # so that the first failure shows as an increase
                    telemetry.count_runs(job, "failed", 0)
                telemetry.backlogs[job] = backlog
                if success is not None:
                    telemetry.last_successes[job] = success
        return 2 if len(self.worker.jobs) < 100 else 15
