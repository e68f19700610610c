"""Plans, in batches, what needs no directory; and sleeps until the next instant."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import datetime, timedelta

from pgsched._db.failures import is_outage
from pgsched._db.pool import Connection
from pgsched._db.statements import Rows, sql
from pgsched._model.policy import Policy
from pgsched._planning.directory import Target
from pgsched._planning.lanes import Written, insert, listed, make_entry
from pgsched._planning.plans import BATCH, Locked, Plan, lock_due
from pgsched._worker.loop import Loop, error_text

# How long before an instant its planning begins. The longest is well within the lock timeout.
_LEAD, _LEAD_EACH, _LONGEST_LEAD = 0.025, 0.0001, 1.2
_CLAIM_LEAD = 0.008


class _NotAhead(Exception):
    """Rolls back a plan that was made ahead."""


class Planner(Loop):
    name = "Planning"
    _prepared: datetime | None = None  # the last instant that was planned ahead

    async def step(self, now: datetime | None = None) -> float:
        worker = self.worker
        (due,) = await worker.pool.fetch(
            sql("planning/peek_due")(manifest=worker.manifest, now=now)
        )
        if due["fan_out"] or due["requests"]:
            self._wake_fan_outs()
        planned = due["plain"] and await self._plan_schedules(now)
        triggered = due["requests"] and await self._plan_triggers(now)
        if planned or triggered:
            return 0
        poll = worker.settings.poll_interval
        if due["wait"] is None:
            return poll
        wait: float = due["wait"]
        if due["crowd"] is None:
            return min(poll, max(wait - _LONGEST_LEAD, 0.02))
        if due["crowd"] and due["coming"] != self._prepared and now is None:
            lead = min(_LEAD + _LEAD_EACH * due["crowd"], _LONGEST_LEAD)
            if wait > lead + 0.002:
                return min(poll, wait - lead)
            self._prepared = due["coming"]
            await self._plan_ahead(due["coming"], time.monotonic() + wait)
            return 0
        # Sleeping may overshoot by a thousandth of its length, so the last stretch is a short one.
        return min(poll, wait if wait < 0.05 or wait > poll else wait - 0.02)

    async def _plan_ahead(self, instant: datetime, comes_at: float) -> None:
        """Plans and claims before an instant comes, and commits when it has.

        Whatever is not plain is left for the instant itself: only then can a skip be judged. It
        gives way to anyone who needs its locks, and loses them within a second if it stalls.
        """
        worker, claimer, planned = self.worker, self.worker.claimer, 0
        transaction = worker.pool.transaction(hot=True, idle=1)
        try:
            async with AsyncExitStack() as stack, transaction as connection:
                if not (await connection.fetch(sql("planning/share_definitions")()))[0]["locked"]:
                    raise _NotAhead
                while rows := await connection.fetch(
                    lock_due(worker.manifest, instant, ahead=True)
                ):
                    written, aside = await _plan(connection, rows)
                    if written.runs or aside:
                        raise _NotAhead
                    planned += written.planned
                    if len(rows) < BATCH or time.monotonic() > comes_at:
                        break
                if not planned:  # another worker has them, or they only move a checkpoint
                    raise _NotAhead
                await _hold(connection, instant - timedelta(seconds=_CLAIM_LEAD))
                # A busy claimer is not kept waiting. It may also be waiting for this connection.
                busy = claimer.hungry or claimer.claiming.locked() or worker.host.draining
                if not busy and time.monotonic() < comes_at:
                    claim = await stack.enter_async_context(claimer.claim())
                    claim.rows = await connection.fetch(claim.query(instant)) if claim.slots else ()
                worker.set_clock(await _hold(connection, instant))
        except Exception as error:
            if is_outage(error):
                raise
            return  # planning it when it is due will find and report any fault
        await asyncio.sleep(0)  # the runs start first
        worker.planned(Written(planned))

    async def _plan_schedules(self, now: datetime | None) -> bool:
        worker = self.worker
        ids: list[int] = []
        try:
            async with worker.pool.transaction(hot=True) as connection:
                rows = await connection.fetch(lock_due(worker.manifest, now))
                if not rows:
                    return False
                ids = [row["id"] for row in rows]
                written, aside = await _plan(connection, rows)
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            # One of them spoils the batch. Planned one by one, it will block only itself.
            worker.faults.report(self.name, error)
            await worker.pool.fetch(sql("planning/set_aside_schedules")(ids=ids))
            aside, written = ids, Written()
        if aside:
            self._wake_fan_outs()
        worker.planned(written)
        return True

    async def _plan_triggers(self, now: datetime | None) -> bool:
        worker, written = self.worker, Written()
        lock = sql("planning/lock_requests")(
            manifest=worker.manifest, plain=True, most=BATCH, now=now
        )
        ids: list[int] = []
        try:
            async with worker.pool.transaction() as connection:
                rows = await connection.fetch(lock)
                if not rows:
                    return False
                ids, moment, entries = [row["id"] for row in rows], rows[0]["now"], []
                for row in rows:
                    policy = Policy.from_json(row["policy"])
                    target = Target(row["tenant_id"] or "", None, policy.time_zone)
                    instant = row["since"] or row["created_at"]
                    details = instant, "manual", moment, row["args"], row["id"]
                    entries.append(make_entry(row["job"], None, policy, target, *details))
                await connection.run(insert(listed(entries), moment, written))
                await connection.fetch(sql("planning/close_requests")(ids=ids, planned=1))
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            await worker.pool.fetch(
                sql("planning/postpone_requests")(ids=ids, error=error_text(error), seconds=0)
            )
            return True
        worker.planned(written)
        return True

    def _wake_fan_outs(self) -> None:
        for fan_out in self.worker.fan_outs:
            fan_out.wake()


async def _plan(connection: Connection, rows: Rows) -> tuple[Written, list[int]]:
    """Also gives the ids of the schedules that it has set aside, as they need the directory."""
    plan, aside = Plan(rows[0]["now"]), []
    for row in rows:
        schedule = Locked(row, plan.now)
        if schedule.fans_out:
            aside.append(row["id"])
        elif not plan.full:
            plan.add(schedule)
    if aside:
        await connection.fetch(sql("planning/set_aside_schedules")(ids=aside))
    return await connection.run(plan.write()), aside


async def _hold(connection: Connection, moment: datetime) -> datetime:
    now: datetime | None = (await connection.fetch(sql("planning/await_instant")(moment=moment)))[
        0
    ]["now"]
    if now is None:
        raise _NotAhead
    return now
