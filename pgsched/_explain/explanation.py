"""What became of an instant, in a sentence, with the command that repairs it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from pgsched._calendar.clock_changes import ClockChange
from pgsched._calendar.zones import zone_info
from pgsched._explain.lane_history import DAWN, DUSK, TICK, LanePast, MissedRow, Word
from pgsched._model.policy import expression, period_of
from pgsched._values.durations import format_duration

# From the one that matters most to a reader: the first gives a fan-out its verdict.
_WORDS = {
    "failed": "failed",
    "retrying": "to be tried again",
    "missed": "missed",
    "cancelled": "cancelled",
    "skipped-overlap": "skipped behind an earlier run",
    "running": "running",
    "waiting": "waiting for an earlier run",
    "pending": "not started yet",
    "succeeded": "succeeded",
    "skipped-done": "skipped as already done",
}
_NEVER_RAN = ("missed", "cancelled", "skipped-overlap")
_START_A_WORKER = "pgsched worker APP"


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

    def __init__(self, lane: LanePast, zone: str) -> None:
        self._lane, self._zone = lane, zone

    def instant(self, at: datetime, words: Sequence[Word], gap: MissedRow | None) -> Answer:
        lane = self._lane
        if not words:
            return self._not_owed(at) or self._unrecorded(at, gap)
        ordered = sorted(words, key=lambda word: list(_WORDS).index(word.word))
        whole = lane.fans_out and lane.tenant_id is None
        if whole or sum(word.lanes for word in words) > 1:
            return self._summary(at, ordered, gap if whole and lane.names(at) else None)
        (word,) = words
        answer = self._say(at, word.word, self._of_lane(word), self._repair(at, [word.word]))
        return replace(answer, run_id=word.run_id)

    def clock_change(self, change: ClockChange) -> Answer:
        repair = self._trigger(change.at) if change.kind == "skipped" else None
        said = f"meets a clock change. {change.message}"
        return self._say(None, "clock-change", said, repair if change.at < self._lane.now else None)

    def nothing(self, asked: str, since: datetime) -> Answer:
        """For a time or a day that holds no instant."""
        lane = self._lane
        if stranger := self._stranger(None):
            return stranger
        if lane.born is None:
            said = "is not stored, and has no such run. A tenant's own schedule needs --tenant"
            return self._say(None, "no-schedule", said, _command("schedules", lane.job))
        if (timing := lane.timing_at(since)) is None:
            why = (
                lane.error or "It runs when triggered, or by stored schedules: name one with --key"
            )
            return self._say(None, "no-schedule", f"has no schedule and no run{asked}. {why}")
        said = f"has no instant{asked}: its schedule is {expression(timing)}"
        around = [*lane.newest(DAWN, since, 1), *filter(None, [lane.first(since, DUSK)])]
        if around:
            said += f", and the nearest {'are' if around[1:] else 'is'} "
        return self._say(None, "no-instant", said + " and ".join(map(self._time, around)))

    def _of_lane(self, word: Word) -> str:
        lane = self._lane
        run = f" (run {word.run_id})"
        origin = "" if word.origin == "schedule" else f", as a {word.origin} run"
        match word.word:
            case "succeeded":
                took = f" and took {_length(word.duration)}" if word.duration is not None else ""
                attempt = f" on attempt {word.attempt}" if (word.attempt or 1) > 1 else ""
                started = self._time(word.started_at or word.scheduled_at)
                return f"succeeded{attempt}{origin}: it started at {started}{took}{run}"
            case "failed":
                attempt = f" on attempt {word.attempt}" if word.attempt else ""
                return f"failed{attempt}{origin}{run}: {_error(word)}"
            case "retrying":
                cause = f"{run}: {_error(word)}" if word.run_id else " did not end"
                return f"starts again from {self._time(word.since)}; attempt {word.attempt}{cause}"
            case "running":
                since = self._time(word.since)
                return f"is running on {word.worker}: attempt {word.attempt}, since {since}"
            case "waiting":
                return f"is waiting for its lane, behind {self._blocker(word)}"
            case "pending" if not lane.workers:
                return "is waiting, and no live worker declares the job"
            case "pending" if word.since and word.since > lane.now:
                return f"is waiting for its jitter, until {self._time(word.since)}"
            case "pending":
                limit = lane.policy.concurrency
                room = f", or for room under concurrency={limit}" if limit else ""
                return f"is waiting for a free worker{room}"
            case "skipped-overlap":
                return f"was skipped behind {self._blocker(word)}"
            case "skipped-done":
                once_per = lane.policy.once_per
                period = once_per and period_of(once_per, word.scheduled_at, lane.zone)
                return f"was skipped: it had already succeeded for {period or 'that period'}{run}"
        return f"was {word.word}{run}" + (f": {word.error}" if word.error else "")

    def _blocker(self, word: Word) -> str:
        if word.blocker_at is None:
            return "an earlier run"
        which = f"run {word.blocker_run_id}" if word.blocker_run_id else "still under way"
        return f"the run for {self._time(word.blocker_at)} ({which})"

    def _summary(self, at: datetime, words: Sequence[Word], gap: MissedRow | None) -> Answer:
        counts = {word.word: word.lanes for word in words}
        total, worst = sum(counts.values()), words[0]
        noun = "tenant" if self._lane.fans_out and self._lane.policy.single_instance else "run"
        said = f"has {total:,} {noun}{'s' * (total != 1)}: "
        said += ", ".join(f"{lanes:,} {_WORDS[word]}" for word, lanes in counts.items())
        if gap:
            said += f"; for any other it was missed (run {gap.id})"
        if worst.error and worst.word in ("failed", "retrying"):
            who = f'tenant "{worst.tenant_id}"' if worst.tenant_id else f"run {worst.run_id}"
            said += f"; {who} got {_error(worst)}"
        repair = self._repair(at, [*counts, *["missed"] * bool(gap)])
        return replace(self._say(at, worst.word, said, repair), counts=counts)

    def _not_owed(self, at: datetime) -> Answer | None:
        lane = self._lane
        timing, did = lane.timing_at(at), "did not run" if at <= lane.now else "will not run"
        if timing and not lane.names(at):
            if timing.starts_at and at < timing.starts_at:
                cause = f"its schedule starts at {self._time(timing.starts_at)}"
            elif timing.ends_at and at > timing.ends_at:
                cause = f"its schedule ends at {self._time(timing.ends_at)}"
            else:
                day = at.astimezone(zone_info(timing.time_zone)).date()
                return self._say(at, "excluded", f"{did}: {day} is an excluded date")
            return self._say(at, "out-of-bounds", f"{did}: {cause}")
        if lane.born and at <= lane.born:
            return None
        if not (era := lane.era_at(at)).enabled:
            said = f"{did}: the job was disabled by the deploy of {self._time(era.start)}"
            return self._say(at, "disabled", said, self._fill(at) if lane.policy.enabled else None)
        if pause := lane.pause_at(at):
            what = "the tenant" if pause.of_tenant else "its schedule"
            said = f"{did}: {what} was paused at {self._time(pause.start)}"
            if pause.end:
                said += f" and resumed at {self._time(pause.end)}"
                return self._say(at, "paused", said, self._fill(at))
            tenant = lane.tenant_id if pause.of_tenant else lane.owner
            resume = _command("resume", lane.job, key=lane.key, tenant=tenant)
            return self._say(at, "paused", f"{said} and still is", resume)
        return None

    def _unrecorded(self, at: datetime, gap: MissedRow | None) -> Answer:
        lane = self._lane
        if stranger := self._stranger(at):
            return stranger
        if gap:
            others = f", one of {gap.missed_count:,} in a row" if gap.missed_count > 1 else ""
            said = f"was missed{others} (run {gap.id}): {gap.error}"
            return replace(self._say(at, "missed", said, self._fill(at)), run_id=gap.id)
        nobody = ", and no live worker declares the job"
        if at > lane.now:
            said = f"is still to come, in {_length(at - lane.now)}{nobody * (not lane.workers)}"
            return self._say(at, "upcoming", said, None if lane.workers else _START_A_WORKER)
        if lane.born and at <= lane.born:
            said = f"is from before its schedule began, at {self._time(lane.born)}"
            return self._say(at, "before-schedule", said, self._fill(at))
        shared = lane.policy.single_instance or lane.key is not None
        if shared and lane.checkpoint and at > lane.checkpoint:
            if lane.error:
                return self._say(at, "error", f"cannot be planned: {lane.error}")
            if not lane.workers:
                said = f'has not run{nobody}; missed="{lane.policy.missed}" applies when one does'
                return self._say(at, "no-worker", said, _START_A_WORKER)
            return self._say(at, "due", "is due, and no worker has planned it yet")
        if lane.forgotten(at):
            kept = format_duration(timedelta(seconds=lane.policy.retention or 0))
            return self._say(at, "past-retention", f"is older than the {kept} of history it keeps")
        if not shared:
            said = "did not run: no worker was there, and single_instance=False never catches up"
            return self._say(at, "no-worker", said, None if lane.workers else _START_A_WORKER)
        if lane.fans_out and lane.tenant_id is not None:
            said = "did not run: the directory did not list that tenant, in that zone, at the time"
            return self._say(at, "not-a-tenant", said, self._fill(at))
        said = "has no record: it was deleted, or the schedule or its tenants were different then"
        return self._say(at, "no-record", said, self._fill(at))

    def _stranger(self, at: datetime | None) -> Answer | None:
        lane = self._lane
        if lane.tenant_id is None or lane.owner is not None or lane.born is None:
            return None
        if not lane.policy.per_tenant:
            said = "has no run: the job is not per-tenant. Leave out --tenant, or add --key"
            return self._say(at, "not-a-tenant", said)
        if lane.listed is False:
            return self._say(at, "not-a-tenant", "has no run: the directory has no such tenant")
        return None

    def _repair(self, at: datetime, words: Sequence[str]) -> str | None:
        lane = self._lane
        if any(word in _NEVER_RAN for word in words):
            return self._fill(at)  # a backfill takes in the failed too
        if "failed" in words:
            since, until = self._only(at)
            return _command("rerun", lane.job, since=since, until=until, tenant=lane.tenant_id)
        stuck = not lane.workers and {"pending", "waiting", "retrying", "running"} & set(words)
        return _START_A_WORKER if stuck else None

    def _fill(self, at: datetime) -> str:
        """A backfill knows only today's timing, so any other instant needs a trigger."""
        lane = self._lane
        if not (lane.timing and lane.timing.next_after(at - TICK) == at):
            return self._trigger(at)
        start, end = self._only(at)
        given = {"start": start, "end": end, "key": lane.key, "tenant": lane.tenant_id}
        return _command("backfill", lane.job, **given) + " --declared" * (lane.key is None)

    def _trigger(self, at: datetime) -> str:
        lane = self._lane
        return _command("trigger", lane.job, at=_iso(at), key=lane.key, tenant=lane.tenant_id)

    def _only(self, at: datetime) -> tuple[str, str]:
        """A period that holds this instant and no other."""
        timing, second = self._lane.timing, timedelta(seconds=1)
        close = at.microsecond or (timing and timing.every and timing.every < second)
        return _iso(at), _iso(at + (TICK if close else second))

    def _say(
        self, at: datetime | None, verdict: str, said: str, repair: str | None = None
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
            sentence=f"{subject} {said}{'.' * (not said.endswith(('.', '?')))}",
            repair=repair,
        )

    def _time(self, moment: datetime | None) -> str:
        if moment is None:
            return "now"
        local = moment.astimezone(zone_info(self._zone))
        twice = local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()
        shown = local if twice else local.replace(tzinfo=None)
        return shown.isoformat(" ", "seconds" if local.second else "minutes")


def _error(word: Word) -> str:
    text = ": ".join(filter(None, (word.error_code, word.error)))
    return text if len(text) <= 300 else f"{text[:297]}..."


def _length(length: timedelta) -> str:
    seconds = length.total_seconds()
    return format_duration(timedelta(seconds=round(seconds, 3 if seconds < 1 else 0)))


def _iso(at: datetime) -> str:
    return at.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _command(verb: str, job: str, **options: str | None) -> str:
    given = (word for name, value in options.items() if value for word in (f"--{name}", value))
    return shlex.join(["pgsched", verb, job, *given])
