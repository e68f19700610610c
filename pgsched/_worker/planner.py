"""Plans, in batches, what needs no directory; and sleeps until the next instant."""

from datetime import datetime

from pgsched._rules.policy import Policy
from pgsched._store.directory import Target
from pgsched._store.failures import is_outage
from pgsched._store.lanes import Written, insert, listed, make_slot
from pgsched._store.plans import Locked, Plan
from pgsched._store.statements import sql
from pgsched._worker.loop import Loop, said

BATCH = 2_000


class Planner(Loop):
    name = "Planning"

    async def step(self, now: datetime | None = None) -> float:
        worker = self.worker
        (due,) = await worker.pool.fetch(sql("peek_due")(manifest=worker.manifest, now=now))
        if due["fan_out"] or due["requests"]:
            self._wake_fan_outs()
        planned = due["plain"] and await self._plan_schedules(now)
        triggered = due["requests"] and await self._plan_triggers(now)
        if planned or triggered:
            return 0
        poll = worker.settings.poll_interval
        if due["wait"] is None:
            return poll
        # Sleeping may overshoot by a thousandth of its length, so the last stretch is a short one.
        wait: float = due["wait"]
        return min(poll, wait if wait < 0.05 or wait > poll else wait - 0.02)

    async def _plan_schedules(self, now: datetime | None) -> bool:
        worker = self.worker
        lock = sql("lock_due_schedules")(
            manifest=worker.manifest, fans_out=False, most=BATCH, now=now
        )
        ids: list[int] = []
        try:
            async with worker.pool.transaction(hot=True) as connection:
                rows = await connection.fetch(lock)
                if not rows:
                    return False
                ids = [row["id"] for row in rows]
                plan, aside = Plan(rows[0]["now"]), []
                for row in rows:
                    schedule = Locked(row, plan.now)
                    if schedule.fans_out:
                        aside.append(row["id"])
                    elif plan.lanes < 10 * BATCH:  # long catch-ups wait for the next batch
                        plan.add(schedule)
                if aside:
                    await connection.fetch(sql("set_aside_schedules")(ids=aside))
                written = await connection.run(plan.write())
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            # One of them spoils the batch. Planned one by one, it will block only itself.
            worker.trouble.report(self.name, error)
            await worker.pool.fetch(sql("set_aside_schedules")(ids=ids))
            aside, written = ids, Written()
        if aside:
            self._wake_fan_outs()
        worker.planned(written)
        return True

    async def _plan_triggers(self, now: datetime | None) -> bool:
        worker, written = self.worker, Written()
        lock = sql("lock_requests")(manifest=worker.manifest, plain=True, most=BATCH, now=now)
        ids: list[int] = []
        try:
            async with worker.pool.transaction() as connection:
                rows = await connection.fetch(lock)
                if not rows:
                    return False
                ids, moment, slots = [row["id"] for row in rows], rows[0]["now"], []
                for row in rows:
                    policy = Policy.from_json(row["policy"])
                    target = Target(row["tenant_id"] or "", None, policy.time_zone)
                    instant = row["since"] or row["created_at"]
                    details = instant, "manual", moment, row["args"], row["id"]
                    slots.append(make_slot(row["job"], None, policy, target, *details))
                await connection.run(insert(listed(slots), moment, written))
                await connection.fetch(sql("close_requests")(ids=ids, planned=1))
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            await worker.pool.fetch(sql("postpone_requests")(ids=ids, error=said(error), seconds=0))
            return True
        worker.planned(written)
        return True

    def _wake_fan_outs(self) -> None:
        for fan_out in self.worker.fan_outs:
            fan_out.wake()
