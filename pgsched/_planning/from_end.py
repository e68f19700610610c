"""Planning the schedules with measured_from="end".

Such a timing has no instants of its own. The table _from_end_lanes says when each lane's last
occurrence ended, and a trigger keeps that true. Nothing has to wake the planner: a lane that is
unfinished now cannot be due within one interval, and the planner always looks again by then.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from pgsched._calendar.units import TICK
from pgsched._db.statements import Script, sql
from pgsched._model.from_end import (
    DIRECTORY_PAUSE,
    instant_after,
    is_from_end,
    never_skipping,
    overdue_at,
)
from pgsched._planning.directory import Target
from pgsched._planning.lanes import Entry, Written, insert, listed, make_entry
from pgsched._planning.listing import Listing
from pgsched._planning.locked import Locked

_LANES_AT_ONCE = 5_000
# Each look at a fan-out reads the whole directory, so a large one is looked at less often.
_PAUSE_FOR_EACH_TENANT = timedelta(microseconds=100)
# Nothing wakes a schedule when its job is enabled again. Stored ones may be many.
_WHILE_DISABLED, _STORED_WHILE_DISABLED = timedelta(seconds=1), timedelta(minutes=1)


class _IdleLane(NamedTuple):
    """A lane with no unfinished instant. A new one has neither of the times."""

    target: Target
    last_instant: datetime | None = None
    ended_at: datetime | None = None


class _Begun(NamedTuple):
    schedule_id: int
    job: str
    key: str
    tenant: str
    scheduled_at: datetime
    overdue_at: datetime | None


def is_planned_from_end(schedule: Locked) -> bool:
    """Each worker runs the declared schedule of a single_instance=False job for itself."""
    shared = schedule.policy.single_instance or schedule.row["key"] is not None
    return is_from_end(schedule.timing) and shared


def plan_from_end(
    schedules: Sequence[Locked], listing: Listing | None, now: datetime, written: Written
) -> Script[dict[int, dict[str, Any]]]:
    """Plan the lanes that are due. Gives, by schedule id, the fields of its Advance to replace."""
    looks = [_Look(schedule, now) for schedule in schedules]
    active = [look for look in looks if look.is_active]
    if active:
        yield sql("from_end/mend_lanes")(ids=[look.id for look in active], now=now)
    if single := [look for look in active if not look.fans_out]:
        yield from _read_single_lanes(single)
    for look in (look for look in active if look.fans_out):
        assert listing is not None
        yield from look.read_tenant_lanes(listing)
    entries = sorted((e for look in active for e in look.entries), key=lambda e: e.scheduled_at)
    if entries:
        expires = any(entry.expires_at is not None for entry in entries)
        backfilling = schedules[0].row["backfilling"]
        yield from insert(listed(entries), now, written, expires=expires, backfilling=backfilling)
        begun = zip(*(lane for look in active for lane in look.begun), strict=True)
        columns = dict(zip(_Begun._fields, map(list, begun), strict=True))
        yield sql("from_end/begin_lanes")(**columns, now=now)
    return {look.id: look.advance() for look in looks}


def _read_single_lanes(looks: Sequence["_Look"]) -> Script[None]:
    tenants = [look.schedule.row["tenant_id"] for look in looks]
    rows = yield sql("from_end/read_single_lanes")(
        ids=[look.id for look in looks], tenants=[tenant or "" for tenant in tenants]
    )
    by_id = {row["schedule_id"]: row for row in rows}
    for look, tenant in zip(looks, tenants, strict=True):
        if (row := by_id.get(look.id)) is None:
            look.take(_IdleLane(Target(tenant)))
        elif row["ended_at"] is not None:
            look.take(_IdleLane(Target(tenant), row["scheduled_at"], row["ended_at"]))


class _Look:
    """What one look at a schedule finds to do."""

    def __init__(self, schedule: Locked, now: datetime) -> None:
        assert schedule.timing is not None and schedule.timing.every is not None
        row = schedule.row
        self.schedule, self.id, self._now = schedule, row["id"], now
        self._timing, self._every = schedule.timing, schedule.timing.every
        self._policy = never_skipping(schedule.policy)
        self.fans_out = schedule.policy.per_tenant and row["tenant_id"] is None
        self._has_started = self._timing.starts_at is None or self._timing.starts_at <= now
        self.is_active = schedule.policy.enabled and self._has_started
        # No instant lies in a pause, nor before a change of the timing.
        changes = (datetime.fromisoformat(old["until"]) for old in schedule.earlier)
        self._settled = max(filter(None, (row["checkpoint"], row["disabled_until"], *changes)))
        self.entries: list[Entry] = []
        self.begun: list[_Begun] = []
        self._repeated: list[tuple[datetime, datetime]] = []  # lanes' last instants, and their new
        self._next_due: datetime | None = None
        self._least_pause = timedelta()

    def read_tenant_lanes(self, listing: Listing) -> Script[None]:
        statement = sql("from_end/read_tenant_lanes").around(
            chosen=sql("planning/tenants_of_entry"), directory=listing.tenants()
        )
        rows = yield statement(
            **listing.parameters,
            by_zone=False,
            id=self.id,
            job=self.schedule.row["job"],
            key=self.schedule.row["key"] or "",
            now=self._now,
            ended_by=self._now - self._every,
            most=_LANES_AT_ONCE,
        )
        self._least_pause = rows[0]["tenants"] * _PAUSE_FOR_EACH_TENANT
        for row in (row for row in rows if row["tenant"] is not None):
            target = Target(row["tenant"], problem=row["problem"])
            self.take(_IdleLane(target, row["scheduled_at"], row["ended_at"]))

    def take(self, lane: _IdleLane) -> None:
        """Give the lane an occurrence if it is due, however late. Else note when it will be."""
        row, policy, now = self.schedule.row, self._policy, self._now
        instant = instant_after(self._timing, lane.ended_at, now, self._settled + TICK)
        if instant is None:
            return
        if instant > now:
            self._next_due = min(instant, self._next_due or instant)
            return
        job, key, args = row["job"], row["key"], row["args"]
        entry = make_entry(job, key, policy, lane.target, instant, "schedule", now, args)
        self.entries.append(entry)
        limit = overdue_at(self._timing, policy, now)
        self.begun.append(_Begun(self.id, job, key or "", entry.tenant or "", instant, limit))
        if lane.last_instant is not None and lane.last_instant < instant:
            self._repeated.append((lane.last_instant, instant))

    def advance(self) -> dict[str, Any]:
        if len(self.entries) >= _LANES_AT_ONCE:  # more may be due
            return {"wake_at": self._now, "next_due_at": self._now, **self._owed()}
        due = self._next_due if self._has_started else self._timing.starts_at
        return {
            "checkpoint": max(self._now, self._settled),
            "wake_at": self._wake_at(due),
            "next_due_at": due,
            "following_at": due and due + self._every + self._least_pause,
            **self._owed(),
        }

    def _wake_at(self, due: datetime | None) -> datetime | None:
        now, ends_at = self._now, self._timing.ends_at
        if not self._has_started:
            return due
        if ends_at is not None and ends_at < now:
            return None
        pause = self._every
        if not self.schedule.policy.enabled:
            pause = _WHILE_DISABLED if self.schedule.row["key"] is None else _STORED_WHILE_DISABLED
        elif self.fans_out:
            pause = min(pause, DIRECTORY_PAUSE)
        return max(min(now + pause, due or now + pause), now + self._least_pause)

    def _owed(self) -> dict[str, datetime | None]:
        """The instants by which job_status judges "overdue". Two in a row must be of one lane."""
        if self.schedule.policy.alert_after is not None:
            return {"first_due": min((e.scheduled_at for e in self.entries), default=None)}
        first, second = min(self._repeated, default=(None, None))
        return {"first_due": first, "second_due": second}
