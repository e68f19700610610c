"""Plans, in batches, what needs no directory; and sleeps until the next instant."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from typing import Any

from pgsched._db.failures import is_outage
from pgsched._db.pool import Connection, Pool
from pgsched._db.schema import SCHEMA_VERSION
from pgsched._db.statements import Rows, call, sql
from pgsched._model.policy import Policy
from pgsched._model.settings import Settings
from pgsched._planning.directory import Target
from pgsched._planning.lanes import Written, insert, listed, make_entry
from pgsched._planning.locked import BATCH, lock_due, read_locked
from pgsched._planning.order import LONGEST_DUE, PlanningOrder
from pgsched._planning.plans import Plan
from pgsched._worker.claimer import Claimer
from pgsched._worker.faults import FaultLog, error_text
from pgsched._worker.loop import Loop, Wakeups
from pgsched._worker.membership import Membership
from pgsched._worker.watch import Watch

# How long before an instant its planning begins. The longest is within the lock timeout.
_LEAD, _LEAD_EACH, _LONGEST_LEAD = 0.025, 0.00016, 1.7
_CLAIM_LEAD = 0.008
_NEAR_ENOUGH = 0.002  # to the start of the lead, not to sleep again
# A sleep may overshoot by a thousandth of its length, so a long one ends with a short one.
_LONG_SLEEP, _LAST_SLEEP = 0.05, 0.02


class _NotAhead(Exception):
    """Rolls back a plan that was made ahead."""


class Planner(Loop):
    name = "Planning"

    def __init__(
        self,
        pool: Pool,
        settings: Settings,
        membership: Membership,
        claimer: Claimer,
        watch: Watch,
        planned: Callable[[Written], None],
        faults: FaultLog,
        wakeups: Wakeups,
    ) -> None:
        super().__init__(faults, wakeups.planner)
        self._pool, self._settings, self._membership = pool, settings, membership
        self._claimer, self._planned, self._wakeups = claimer, planned, wakeups
        self._watch, self._order = watch, PlanningOrder(BATCH)
        self._prepared: datetime | None = None  # the last instant that was planned ahead

    async def step(self, now: datetime | None = None) -> float:
        with self._watch.noting_failure():
            return await self._plan_what_is_due(now)

    async def _plan_what_is_due(self, now: datetime | None) -> float:
        peek = call(
            "_peek_v2",
            p_manifest=self._membership.manifest,
            p_code_version=SCHEMA_VERSION,
            p_now=now,
        )
        (due,) = await self._pool.fetch(peek)
        self._watch.looked(due["clock"], found_work=due["plain"] or due["fan_out"])
        self._wake_others(due)
        planned = due["plain"] and await self._plan_schedules(now)
        triggered = due["triggers"] and await self._plan_triggers(now)
        if planned or triggered:
            return 0
        poll = self._settings.poll_interval
        if due["wait"] is None:
            return poll
        wait: float = due["wait"]
        if due["due_then"] is None:
            return min(poll, max(wait - _LONGEST_LEAD, _LAST_SLEEP))
        if due["due_then"] and due["coming"] != self._prepared and now is None:
            lead = min(_LEAD + _LEAD_EACH * due["due_then"], _LONGEST_LEAD)
            if wait > lead + _NEAR_ENOUGH:
                return min(poll, wait - lead)
            self._prepared = due["coming"]
            await self._plan_ahead(due["coming"], time.monotonic() + wait)
            return 0
        return min(poll, wait if wait < _LONG_SLEEP or wait > poll else wait - _LAST_SLEEP)

    async def _plan_ahead(self, instant: datetime, comes_at: float) -> None:
        """Plans and claims before an instant comes, and commits when it has.

        Whatever is not plain is left for the instant itself: only then can a skip be judged. It
        gives way to anyone who needs its locks, and loses them within a second if it stalls.
        """
        claimer, planned = self._claimer, 0
        transaction = self._pool.transaction(hot=True, idle=1)
        try:
            async with AsyncExitStack() as stack, transaction as connection:
                (may,) = await connection.fetch(sql("planning/may_plan_ahead")(instant=instant))
                if not may["answer"]:
                    raise _NotAhead
                while rows := await connection.fetch(
                    lock_due(self._membership.manifest, instant, ahead=True)
                ):
                    written, aside = await self._plan(connection, rows)
                    if written.runs or aside:
                        raise _NotAhead
                    planned += written.planned
                    if len(rows) < BATCH or time.monotonic() > comes_at:
                        break
                if not planned:  # another worker has them, or they only move a checkpoint
                    raise _NotAhead
                await _hold(connection, instant - timedelta(seconds=_CLAIM_LEAD))
                # A busy claimer is not kept waiting. It may also be waiting for this connection.
                if claimer.is_free and time.monotonic() < comes_at:
                    claim = await stack.enter_async_context(claimer.claim())
                    if claim.has_room:
                        (claim.answer,) = await connection.fetch(claim.query(instant))
                claimer.set_clock(await _hold(connection, instant))
        except Exception as error:
            if is_outage(error):
                raise
            return  # planning it when it is due will find and report any fault
        await asyncio.sleep(0)  # the runs start first
        self._planned(Written(planned))

    async def _plan_schedules(self, now: datetime | None) -> bool:
        ids: list[int] = []
        try:
            async with self._pool.transaction(hot=True) as connection:
                among, began = self._order.next, time.monotonic()
                rows = await connection.fetch(lock_due(self._membership.manifest, now, among=among))
                self._order.took(rows, time.monotonic() - began)
                if not rows:
                    return among != LONGEST_DUE
                ids = [row["id"] for row in rows]
                written, aside = await self._plan(connection, rows)
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            # One of them spoils the batch. Planned one by one, it will block only itself.
            self._faults.report(self.name, error)
            await self._pool.fetch(sql("planning/set_aside_schedules")(ids=ids))
            aside, written = ids, Written()
        if aside:
            self._wakeups.fan_out()
        self._planned(written)
        return True

    async def _plan_triggers(self, now: datetime | None) -> bool:
        written = Written()
        lock = sql("planning/lock_requests")(
            manifest=self._membership.manifest, group="plain", most=BATCH, now=now
        )
        ids: list[int] = []
        try:
            async with self._pool.transaction() as connection:
                rows = await connection.fetch(lock)
                if not rows:
                    return False
                ids, moment, entries = [row["id"] for row in rows], rows[0]["now"], []
                for row in rows:
                    policy = Policy.from_json(row["policy"])
                    target = Target(row["tenant_id"], None, policy.time_zone)
                    instant = row["since"] or row["created_at"]
                    details = instant, "manual", moment, row["args"], row["id"]
                    entries.append(make_entry(row["job"], None, policy, target, *details))
                expires = any(entry.expires_at is not None for entry in entries)
                await connection.run(insert(listed(entries), moment, written, expires=expires))
                await connection.fetch(sql("planning/close_requests")(ids=ids))
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            await self._pool.fetch(
                sql("planning/postpone_requests")(ids=ids, error=error_text(error), seconds=0)
            )
            return True
        self._planned(written)
        return True

    async def _plan(self, connection: Connection, rows: Rows) -> tuple[Written, list[int]]:
        """Also gives the ids of the schedules that it has set aside, as they need the directory."""
        now = rows[0]["now"]
        plan, aside = Plan(now, self._watch.sighting(now)), []
        for schedule in await connection.run(read_locked(rows, now)):
            if schedule.fans_out:
                aside.append(schedule.row["id"])
            elif not plan.full:
                plan.add(schedule)
        if aside:
            await connection.fetch(sql("planning/set_aside_schedules")(ids=aside))
        return await connection.run(plan.write()), aside

    def _wake_others(self, due: Mapping[str, Any]) -> None:
        """Only this loop polls. It wakes the other planning loops when there is work for them."""
        if due["fan_out"] or due["triggers"]:
            self._wakeups.fan_out()
        if due["repairs"] or due["pages"]:
            self._wakeups.lister()
        if due["pages"]:
            self._wakeups.pager()
        if due["questions"]:
            self._wakeups.answerer()


async def _hold(connection: Connection, moment: datetime) -> datetime:
    (row,) = await connection.fetch(call("_await", moment=moment))
    now: datetime | None = row["answer"]
    if now is None:
        raise _NotAhead
    return now
