"""What became of an instant, in a sentence, with the command that repairs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from pgsched._calendar.clock_changes import ClockChange
from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT
from pgsched._calendar.words import describe, expression
from pgsched._calendar.zones import zone_info
from pgsched._explain.lane_history import LaneHistory, MissedRow, Pause, VerdictGroup
from pgsched._explain.limits import limit_in_words
from pgsched._explain.moves import day_off_at, earlier_instant, move_at
from pgsched._explain.pauses import end_of
from pgsched._explain.repairs import START_A_WORKER, Repairs, command, resume_command
from pgsched._model.periods import period_of
from pgsched._values.durations import format_duration

# From the one that matters most to a reader: the first gives a fan-out its verdict.
_VERDICTS = {
    "failed": "failed",
    "retrying": "to be tried again",
    "missed": "missed",
    "cancelled": "cancelled",
    "skipped-overlap": "skipped behind an earlier run",
    "skipped-upstream": "skipped because of the job that it follows",
    "held": "held",
    "running": "running",
    "deferred": "deferred",
    "following": "waiting for the job that it follows",
    "waiting": "waiting for an earlier run",
    "pending": "not started yet",
    "unplanned": "still being planned",
    "succeeded": "succeeded",
    "skipped-done": "skipped as already done",
    "skipped": "skipped by the handler",
}
_LONGEST_ERROR = 300
_MENDS_ITSELF = "It starts by itself when a re-run or a backfill has mended that"


@dataclass(frozen=True, kw_only=True)
class Answer:
    job: str
    schedule_key: str | None
    tenant_id: str | None
    scheduled_at: datetime | None
    verdict: str
    sentence: str
    repair: str | None = None
    run_id: int | None = None
    counts: dict[str, int] = field(default_factory=dict)


class Explainer:
    """Times are written in ``zone``."""

    def __init__(self, lane: LaneHistory, zone: str) -> None:
        self._lane, self._zone = lane, zone
        self._repairs = Repairs(lane)

    def instant(
        self, at: datetime, groups: Sequence[VerdictGroup], gap: MissedRow | None
    ) -> Answer:
        lane = self._lane
        if not groups:
            if gap and lane.is_one_off:  # even in a pause, a one-off counts as missed
                return self._missed(at, gap)
            return self._not_owed(at) or self._unrecorded(at, gap)
        if lane.tenant_id is not None and len(groups) > 1:  # its own record says more
            groups = [group for group in groups if not group.unlisted]
        ordered = sorted(groups, key=lambda group: _rank(group.verdict))
        whole = lane.fans_out and lane.tenant_id is None
        if whole or sum(group.lanes for group in groups) > 1:
            return self._summary(at, ordered, gap if whole and lane.has_instant(at) else None)
        (group,) = groups
        repair = self._repairs.of_instant(at, groups)
        answer = self._answer(at, group.verdict, self._of_lane(group), repair)
        return replace(answer, run_id=group.run_id)

    def with_move(self, answer: Answer, at: datetime) -> Answer:
        """Adds when and why a calendar moved the date."""
        if (move := move_at(self._lane, at)) is None:
            return answer
        whose = f' in the calendar "{self._lane.calendar}"' if self._lane.calendar else ""
        return replace(answer, sentence=f"{answer.sentence} Its date{whose}: {move}.")

    @staticmethod
    def with_worker_runs(answer: Answer, runs: Mapping[str, int]) -> Answer:
        """Adds how the workers did, for a job that each of them runs for itself."""
        if sum(runs.values()) < 2:
            return answer
        counts = {verdict: runs[verdict] for verdict in _VERDICTS if verdict in runs}
        sentence = f"{answer.sentence} Over all workers: {_in_words(counts)}."
        return replace(answer, sentence=sentence, counts=counts)

    def clock_change(self, change: ClockChange) -> Answer:
        repair = self._repairs.trigger(change.at) if change.kind == "skipped" else None
        text = f"meets a clock change. {change.message}"
        return self._answer(
            None, "clock-change", text, repair if change.at < self._lane.now else None
        )

    def nothing(self, asked: str, since: datetime) -> Answer:
        """For a time or a day that holds no instant."""
        lane = self._lane
        if unknown := self._unknown_tenant(None):
            return unknown
        if lane.began_at is None:
            text = "is not stored, and has no such run. A tenant's own schedule needs --tenant"
            return self._answer(None, "no-schedule", text, command("schedules", lane.job))
        if (timing := lane.timing_at(since)) is None and lane.policy.after and not lane.error:
            text = f"has no run{asked}. It runs after {lane.policy.after}, once for all its tenants"
            return self._answer(None, "no-instant", text, command("why", lane.policy.after))
        if timing is None:
            why = (
                lane.error or "It runs when triggered, or by stored schedules: name one with --key"
            )
            return self._answer(None, "no-schedule", f"has no schedule and no run{asked}. {why}")
        rule = f" ({describe(timing)})" if timing.rrule else ""
        text = f"has no instant{asked}: its schedule is {expression(timing)}{rule}"
        around = [
            *lane.newest(EARLIEST_INSTANT, since, 1),
            *filter(None, [lane.first(since, LATEST_INSTANT)]),
        ]
        if around:
            text += f", and the nearest {'are' if around[1:] else 'is'} "
        text += " and ".join(map(self._time, around))
        if day_off := day_off_at(lane, since):
            text += f". {day_off}"
        return self._answer(None, "no-instant", text)

    def _of_lane(self, group: VerdictGroup) -> str:
        lane = self._lane
        run = f" (run {group.run_id})"
        reopened = f"; {group.period} has been reopened since" if group.is_reopened else ""
        origin = "" if group.origin == "schedule" else f", as a {group.origin} run"
        match group.verdict:
            case "succeeded":
                took = f" and took {_length(group.duration)}" if group.duration is not None else ""
                attempt = f" on attempt {group.attempt}" if (group.attempt or 1) > 1 else ""
                started = self._time(group.started_at or group.scheduled_at)
                return f"succeeded{attempt}{origin}: it started at {started}{took}{run}{reopened}"
            case "failed":
                attempt = f" on attempt {group.attempt}" if group.attempt else ""
                return f"failed{attempt}{origin}{run}: {_error(group)}"
            case "held" | "following":
                return f"is waiting for {self._obstacle(group)}"
            case "retrying" | "deferred" if group.waits_for not in (None, "deferral"):
                number = (group.attempt or 0) + 1
                return f"is waiting for {self._obstacle(group)}, to start attempt {number}"
            case "deferred":
                reason = f": {_error(group)}" if group.error else ""
                if group.since is None:
                    return f"was deferred{origin}, and such a run does not start again{run}{reason}"
                return f"was deferred by its handler until {self._time(group.since)}{run}{reason}"
            case "skipped":
                return f"was skipped by its handler{run}" + f": {_error(group)}" * bool(group.error)
            case "skipped-upstream":
                return f"was skipped{run}: {_error(group)} {_MENDS_ITSELF}"
            case "retrying":
                cause = f"{run}: {_error(group)}" if group.run_id else " did not end"
                return (
                    f"starts again from {self._time(group.since)}; attempt {group.attempt}{cause}"
                )
            case "running":
                since = self._time(group.since)
                return f"is running on {group.worker}: attempt {group.attempt}, since {since}"
            case "waiting":
                return f"is waiting for its lane, behind {self._blocker(group)}"
            case "pending" | "unplanned" if not lane.workers:
                return "is waiting, and no live worker declares the job"
            case "pending" if group.waits_for:
                return f"is waiting for {self._obstacle(group)}"
            case "pending" if group.since and group.since > lane.now:
                return f"is waiting for its jitter, until {self._time(group.since)}"
            case "pending" if lane.shortage:
                return f"is waiting for a free slot: {lane.shortage}"
            case "pending":
                limit = lane.policy.concurrency
                room = f", or for room under concurrency={limit}" if limit else ""
                if lane.policy.once_per_scope == "tenant":
                    room += ", or for the tenant's run under another key to end"
                rate = f", or for {limit_in_words('rate', lane.policy)}"
                return f"is waiting for a free worker{room}{rate * bool(lane.policy.rate_starts)}"
            case "unplanned":
                return "is being planned"
            case "skipped-overlap":
                return f"was skipped behind {self._blocker(group)}"
            case "skipped-done":
                once_per = lane.policy.once_per
                period = group.period or (
                    once_per and period_of(once_per, group.scheduled_at, lane.zone)
                )
                done = f"it had already succeeded for {period or 'that period'}"
                return f"was skipped: {done}{run}{reopened}"
        return f"was {group.verdict}{run}" + (f": {group.error}" if group.error else "")

    def _obstacle(self, group: VerdictGroup) -> str | None:
        """What keeps it from starting, if that is a hold, a limit or another job."""
        lane = self._lane
        if group.verdict == "following":
            text = group.upstream or lane.policy.after or "another job"
            if group.upstream_at is None:
                return text
            if group.upstream_wall:
                return f"every tenant of {text} at {group.upstream_wall:%Y-%m-%d %H:%M} local time"
            text = f"every tenant of {text}" if group.upstream_tenant is None else text
            return f"{text} at {self._time(group.upstream_at)}"
        if group.verdict == "held":
            hold = lane.hold_on(group.tenant_id)
            return f"the end of {hold.in_words(self._time) if hold else 'a hold'}"
        return group.waits_for and limit_in_words(group.waits_for, lane.policy)

    def _blocker(self, group: VerdictGroup) -> str:
        if group.blocker_at is None:
            return "an earlier run"
        which = f"run {group.blocker_run_id}" if group.blocker_run_id else "still under way"
        return f"the run for {self._time(group.blocker_at)} ({which})"

    def _summary(
        self, at: datetime, groups: Sequence[VerdictGroup], gap: MissedRow | None
    ) -> Answer:
        lane, worst = self._lane, groups[0]
        counts = {group.verdict: group.lanes for group in groups}
        listed = {group.verdict: group.lanes - group.unlisted for group in groups}
        total = sum(listed.values())
        noun = "tenant" if lane.fans_out else "run"
        text = f"has {total:,} {noun}{'s' * (total != 1)}: {_in_words(listed)}"
        if listed != counts:
            more = "more are still to be read from the directory"
            text = f"{text}; {more}" if total else "is being planned"
        if gap:
            text += f"; for any other it was missed (run {gap.id})"
        if "pending" in counts and lane.shortage:
            text += f"; {lane.shortage}"
        for obstacle in dict.fromkeys(filter(None, map(self._obstacle, groups))):
            text += f"; some wait for {obstacle}"
        who = f'tenant "{worst.tenant_id}"' if worst.tenant_id else f"run {worst.run_id}"
        if worst.error and worst.verdict in ("skipped", "deferred", "skipped-upstream"):
            text += f"; for {who}: {_error(worst)}"
        if worst.error and worst.verdict in ("failed", "retrying"):
            text += f"; {who} got {_error(worst)}"
        repair = self._repairs.run(at) if gap else self._repairs.of_instant(at, groups)
        verdict = min(worst.verdict, "missed", key=_rank) if gap else worst.verdict
        return replace(self._answer(at, verdict, text, repair), counts=counts)

    def _missed(self, at: datetime, gap: MissedRow) -> Answer:
        others = f", one of {gap.missed_count:,} in a row" if gap.missed_count > 1 else ""
        text = f"was missed{others} (run {gap.id}): {gap.error}"
        return replace(self._answer(at, "missed", text, self._repairs.run(at)), run_id=gap.id)

    def _not_owed(self, at: datetime) -> Answer | None:
        lane = self._lane
        timing, did = lane.timing_at(at), "did not run" if at <= lane.now else "will not run"
        if timing and not lane.has_instant(at):
            if timing.starts_at and at < timing.starts_at:
                cause = f"its schedule starts at {self._time(timing.starts_at)}"
            elif timing.ends_at and at > timing.ends_at:
                cause = f"its schedule ends at {self._time(timing.ends_at)}"
            else:
                day = at.astimezone(zone_info(timing.time_zone)).date()
                return self._answer(at, "excluded", f"{did}: {day} is an excluded date")
            return self._answer(at, "out-of-bounds", f"{did}: {cause}")
        if lane.began_at and at <= lane.began_at:
            return None
        if not (deployment := lane.deployment_at(at)).enabled:
            text = f"{did}: the job was disabled by the deploy of {self._time(deployment.start)}"
            return self._answer(
                at, "disabled", text, self._repairs.run(at) if lane.policy.enabled else None
            )
        if pause := lane.pause_at(at):
            what = "the tenant" if pause.of_tenant else "its schedule"
            text = f"{did}: {what} was paused at {self._time(pause.start)}"
            if pause.actor:
                text += f" by {pause.actor}" + (f' ("{pause.reason}")' if pause.reason else "")
            if pause.end:
                text += f" and resumed at {self._time(pause.end)}"
                return self._answer(at, "paused", text, self._repairs.run(at))
            if lane.is_one_off and at <= lane.now:  # resuming would not bring it back
                return self._answer(at, "paused", f"{text} and still is", self._repairs.run(at))
            return self._still_paused(at, pause, f"{text} and still is")
        return None

    def _still_paused(self, at: datetime, pause: Pause, text: str) -> Answer:
        lane = self._lane
        tenant = lane.tenant_id if pause.of_tenant else lane.owner
        resume = command("resume", lane.job, key=lane.key, tenant=tenant)
        first = next(iter(lane.in_force), None)
        if first and (first.hold or first.pattern not in (None, lane.job)):
            text += f", by {first._replace(until=None).in_words(self._time)}"
            resume = resume_command(first)
        if until := end_of(lane.in_force):
            text += f", until {self._time(until)}"
        if reason := next((each.reason for each in lane.in_force if each.reason), None):
            text += f". {reason}"
        return self._answer(at, "paused", text, resume)

    def _unrecorded(self, at: datetime, gap: MissedRow | None) -> Answer:
        lane = self._lane
        if unknown := self._unknown_tenant(at):
            return unknown
        if gap:
            return self._missed(at, gap)
        if then := earlier_instant(lane, at):
            text = f"needs no run: an earlier calendar put its date at {self._time(then)}"
            return self._answer(at, "moved", text)
        nobody = ", and no live worker declares the job"
        if at > lane.now:
            text = f"is still to come, in {_length(at - lane.now)}{nobody * (not lane.workers)}"
            if (hold := lane.hold_on(lane.tenant_id)) and (hold.until is None or at < hold.until):
                text += f". It will wait for the end of {hold.in_words(self._time)}"
            return self._answer(at, "upcoming", text, None if lane.workers else START_A_WORKER)
        if lane.began_at and at <= lane.began_at:
            text = f"is from before its schedule began, at {self._time(lane.began_at)}"
            return self._answer(at, "before-schedule", text, self._repairs.run(at))
        shared = lane.policy.single_instance or lane.key is not None
        if shared and lane.checkpoint and at > lane.checkpoint:
            if lane.error:
                return self._answer(at, "error", f"cannot be planned: {lane.error}")
            if not lane.workers:
                text = f'has not run{nobody}; missed="{lane.policy.missed}" applies when one does'
                return self._answer(at, "no-worker", text, START_A_WORKER)
            return self._answer(at, "due", "is due, and no worker has planned it yet")
        if lane.is_past_retention(at):
            kept = format_duration(timedelta(seconds=lane.policy.retention or 0))
            return self._answer(
                at, "past-retention", f"is older than the {kept} of history it keeps"
            )
        if not shared:
            text = "did not run: no worker was there, and single_instance=False never catches up"
            return self._answer(at, "no-worker", text, None if lane.workers else START_A_WORKER)
        if lane.fans_out and lane.tenant_id is not None:
            text = "did not run: the directory did not list that tenant, in that zone, at the time"
            return self._answer(at, "not-a-tenant", text, self._repairs.run(at))
        text = "has no record: it was deleted, or the schedule or its tenants were different then"
        return self._answer(at, "no-record", text, self._repairs.run(at))

    def _unknown_tenant(self, at: datetime | None) -> Answer | None:
        lane = self._lane
        if lane.tenant_id is None or lane.owner is not None or lane.began_at is None:
            return None
        if not lane.policy.per_tenant:
            text = "has no run: the job is not per-tenant. Leave out --tenant, or add --key"
            return self._answer(at, "not-a-tenant", text)
        if lane.listed is False:
            return self._answer(at, "not-a-tenant", "has no run: the directory has no such tenant")
        return None

    def _answer(
        self, at: datetime | None, verdict: str, text: str, repair: str | None = None
    ) -> Answer:
        lane = self._lane
        subject = lane.job + (f', schedule "{lane.key}",' if lane.key else "")
        subject += f' for tenant "{lane.tenant_id}"' if lane.tenant_id else ""
        subject += f" at {self._time(at)} {self._zone}" if at else ""
        return Answer(
            job=lane.job,
            schedule_key=lane.key,
            tenant_id=lane.tenant_id,
            scheduled_at=at and at.astimezone(UTC),
            verdict=verdict,
            sentence=f"{subject} {text}{'.' * (not text.endswith(('.', '?')))}",
            repair=repair,
        )

    def _time(self, moment: datetime | None) -> str:
        if moment is None:
            return "now"
        local = moment.astimezone(zone_info(self._zone))
        twice = local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
        shown = local if twice else local.replace(tzinfo=None)
        return shown.isoformat(" ", "seconds" if local.second else "minutes")


def _rank(verdict: str) -> int:
    return list(_VERDICTS).index(verdict)


def _error(group: VerdictGroup) -> str:
    text = ": ".join(filter(None, (group.error_code, group.error)))
    return text if len(text) <= _LONGEST_ERROR else f"{text[: _LONGEST_ERROR - 3]}..."


def _length(length: timedelta) -> str:
    seconds = length.total_seconds()
    return format_duration(timedelta(seconds=round(seconds, 3 if seconds < 1 else 0)))


def _in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(
        f"{count:,} {_VERDICTS[verdict]}" for verdict, count in counts.items() if count
    )
