"""The commands that ``why`` suggests. None of them repeats a run that has succeeded."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pgsched._calendar.units import TICK
from pgsched._explain.lane_history import LaneHistory, VerdictGroup
from pgsched._explain.pauses import PauseInForce
from pgsched._model.arguments import INVALID_ARGS

START_A_WORKER = "pgsched worker APP"
_NEVER_RAN = ("missed", "cancelled", "skipped-overlap")
_NEED_A_WORKER = ("pending", "waiting", "retrying", "running", "unplanned", "following")


class Repairs:
    def __init__(self, lane: LaneHistory) -> None:
        self._lane = lane

    def of_instant(self, at: datetime, groups: Sequence[VerdictGroup]) -> str | None:
        """For an instant that has runs or occurrences. None if it needs no repair."""
        lane = self._lane
        never_ran = [group for group in groups if group.verdict in _NEVER_RAN]
        if never_ran and self._can_backfill(at, never_ran[0].origin):
            return self._backfill(at)  # it takes in the failed too
        misfits = [group for group in groups if group.error_code == INVALID_ARGS]
        if misfits and self._can_backfill(at, misfits[0].origin):
            return self._backfill(at)  # a re-run would have the same arguments, and not mended ones
        if any(group.verdict == "failed" for group in groups):
            since, until = self._period_of_only(at)
            return command("rerun", lane.job, since=since, until=until, tenant=lane.tenant_id)
        if never_ran:
            # A trigger for all tenants would also repeat the ones that ran.
            for_all = lane.fans_out and len(never_ran) == len(groups)
            period = never_ran[0].period if never_ran[0].for_other_period else None
            return self.trigger(at, None if for_all else never_ran[0].tenant_id, period)
        for group in groups:
            if group.verdict == "held" and (hold := lane.hold_on(group.tenant_id)):
                return resume_command(hold)
            if group.verdict == "skipped-upstream" and group.upstream and group.upstream_at:
                wall = group.upstream_wall
                when = wall.isoformat(" ") if wall else _iso(group.upstream_at)
                return command("why", group.upstream, at=when, tenant=group.upstream_tenant)
        if not lane.workers and any(group.verdict in _NEED_A_WORKER for group in groups):
            return START_A_WORKER
        return None

    def run(self, at: datetime) -> str:
        """For an instant that never got an occurrence."""
        return self._backfill(at) if self._can_backfill(at) else self.trigger(at)

    def trigger(self, at: datetime, tenant_id: str | None = None, period: str | None = None) -> str:
        lane = self._lane
        tenant = tenant_id or lane.tenant_id
        return command("trigger", lane.job, at=_iso(at), key=lane.key, tenant=tenant, period=period)

    def _can_backfill(self, at: datetime, origin: str | None = None) -> bool:
        """A backfill knows only today's timing, so any other instant needs a trigger."""
        lane = self._lane
        if lane.tenants_have_key:  # each has a timing of its own
            return origin != "manual"
        return lane.timing is not None and lane.timing.next_after(at - TICK) == at

    def _backfill(self, at: datetime) -> str:
        lane = self._lane
        start, end = self._period_of_only(at)
        given = {"start": start, "end": end, "key": lane.key, "tenant": lane.tenant_id}
        return command("backfill", lane.job, **given) + " --declared" * (lane.key is None)

    def _period_of_only(self, at: datetime) -> tuple[str, str]:
        """A period that holds this instant and no other."""
        timing, second = self._lane.timing, timedelta(seconds=1)
        close = at.microsecond or (timing and timing.every and timing.every < second)
        return _iso(at), _iso(at + (TICK if close else second))


def command(verb: str, job: str, **options: str | None) -> str:
    given = (word for name, value in options.items() if value for word in (f"--{name}", value))
    return shlex.join(["pgsched", verb, job, *given])


def resume_command(pause: PauseInForce) -> str:
    """It repeats the pause's own filter, so that a pattern leaves the other pauses alone."""
    text = command("resume", pause.pattern or pause.job, key=pause.key, tenant=pause.tenant_id)
    return text + " --declared" * (pause.key == "")


def _iso(at: datetime) -> str:
    return at.astimezone(UTC).isoformat().replace("+00:00", "Z")
