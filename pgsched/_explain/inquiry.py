"""Gathers from the database what it takes to say what became of an instant."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from pgsched._calendar.timing import Timing
from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT, TICK
from pgsched._calendar.zones import TENANT
from pgsched._client.operations import Known, filters, find_job
from pgsched._db.failures import is_outage
from pgsched._db.statements import Rows, Script, just, sql
from pgsched._explain.explanation import Answer, Explainer
from pgsched._explain.from_end import with_next_instant
from pgsched._explain.lane_history import Deployment, LaneHistory, MissedRow, Pause, VerdictGroup
from pgsched._explain.moves import agreed_move_at, move_at
from pgsched._explain.pauses import find_lane_pauses, find_pauses
from pgsched._explain.question import Window, read_question
from pgsched._explain.slot_shortage import find_shortages
from pgsched._model.policy import Policy
from pgsched._model.records import JobRun
from pgsched._planning.calendars import bound, read_versions
from pgsched._planning.directory import Calendars, Target, pick
from pgsched._planning.listing import fan_outs_of
from pgsched._values.errors import DatabaseError, DeclarationError, UnknownJobError

_Result = TypeVar("_Result")
# The verdicts which say that the lane has nothing at the time that was asked for.
_NOTHING = ("no-schedule", "no-instant", "not-a-tenant")
# No schedule's day begins further than this from the same day in another zone.
_ZONE_MARGIN = timedelta(hours=26)
_HOLDS_READ = 100


class Runner(Protocol):
    def __call__(self, script: Script[_Result], /) -> _Result: ...


def explain(
    run: Runner,
    job: str,
    at: str | datetime | None,
    *,
    key: str | None,
    tenant_id: str | None,
    zone: str | None,
    most: int,
) -> list[Answer]:
    """Text names a day or a time. Otherwise it is the latest instant up to ``at``, or up to now.

    With no ``key``, it covers the declared schedule and up to ``most`` stored ones that ran then.
    """
    known = run(find_job(job))

    def explain_lane(key: str | None, tenant_id: str | None) -> list[Answer]:
        return _explain_lane(run, known, run(_read_lane(known, key, tenant_id)), at, zone, most)

    given = filters(key, tenant_id)
    answers = explain_lane(**given)
    if key is not None:
        return answers
    found = _real(answers)
    for row in run(_find_keyed_lanes(known.first_name, known, given["tenant_id"], at, found, most)):
        found += _real(explain_lane(row["key"], row["tenant_id"]))
    return found if len(found) > len(_real(answers)) else answers


def _real(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.verdict not in _NOTHING]


def _find_keyed_lanes(
    job: str,
    known: Known,
    tenant_id: str | None,
    at: str | datetime | None,
    declared: Sequence[Answer],
    most: int,
) -> Script[Rows]:
    """Lanes with a key that may have run at the time asked for. ``declared`` has no key."""
    if isinstance(at, str):
        # Each schedule reads the text in its own zone, which is not known yet.
        around = read_question(at, "UTC", known.now).around
        since, until = around.since - _ZONE_MARGIN, around.until + _ZONE_MARGIN
    else:
        until = (at or known.now) + TICK
        passed = (a.scheduled_at for a in declared if a.scheduled_at and a.scheduled_at < until)
        since = max(passed, default=EARLIEST_INSTANT)
    return (
        yield sql("explain/find_keyed_lanes")(
            job=job,
            tenant_id=tenant_id,
            since=since,
            until=until,
            only_newest=not isinstance(at, str),
            per_tenant=known.policy.per_tenant,
            most=most,
        )
    )


def _explain_lane(
    run: Runner,
    known: Known,
    lane: LaneHistory,
    at: str | datetime | None,
    zone: str | None,
    most: int,
) -> list[Answer]:
    _, timing, _, calendars = lane.deployment_at(LATEST_INSTANT)
    by_calendar = timing is not None and timing.calendar == TENANT
    own = timing.time_zone if timing else known.policy.time_zone
    zones, targets, directory_unknown = [own], None, False
    if own == TENANT or by_calendar or (lane.fans_out and lane.tenant_id is not None):
        targets = _ask_directory(run, known, lane.tenant_id, calendars if by_calendar else None)
        directory_unknown = targets is None
        if targets is not None and lane.tenant_id is not None:
            lane = replace(lane, listed=bool(targets))
        if own == TENANT:
            zones = zones_of(run, lane.job, targets, lane.tenant_id)
    answers = []
    for each in zones:
        names = {t.calendar for t in targets or () if own != TENANT or t.zone == each}
        lanes = [
            replace(lane, zone=each, calendar=name)
            for name in sorted(names or (calendars if by_calendar else [""]))
        ]
        found = []
        for one in lanes:
            inquiry = _Inquiry(one, zone or each, own == TENANT)
            script = inquiry.about(at, most) if isinstance(at, str) else inquiry.latest(at)
            found += [(one, answer) for answer in run(script)]
        answers += _each_instant_once(found) if lanes[1:] else [answer for _, answer in found]
    answers = run(with_next_instant(answers, lane, zone or zones[0]))
    if directory_unknown:
        return [_without_directory(answer, own == TENANT) for answer in answers]
    return answers


def _each_instant_once(found: Sequence[tuple[LaneHistory, Answer]]) -> list[Answer]:
    """For the calendars of one zone. An answer counts all the zone's tenants, so one is enough."""
    real = [pair for pair in found if pair[1].verdict not in _NOTHING]
    kept: dict[object, Answer] = {}
    for lane, answer in real or found:
        at = answer.scheduled_at
        if (at or answer.sentence) not in kept or (at and move_at(lane, at)):
            kept[at or answer.sentence] = answer
    return list(kept.values())


def move_of_run(run: JobRun) -> Script[str | None]:
    """When and why a calendar moved a run's date. It does not wait for a worker."""
    try:
        known = yield from find_job(run.job)
    except UnknownJobError:  # it has been forgotten
        return None
    if known.policy.calendars is None or run.origin in ("manual", "startup"):
        return None
    lane = yield from _read_lane(known, run.schedule_key, run.tenant_id)
    lane = replace(lane, zone=run.time_zone or "UTC")
    _, timing, _, calendars = lane.deployment_at(run.scheduled_at)
    if timing is None or timing.calendar != TENANT:
        return move_at(lane, run.scheduled_at)
    names = ["", *calendars]
    if run.tenant_id and (listing := known.directory.own_listing):
        names = [t.calendar for t in (yield from listing.named([run.tenant_id], "UTC", calendars))]
    return agreed_move_at(lane, run.scheduled_at, names)


def _without_directory(answer: Answer, in_tenants_zones: bool) -> Answer:
    """Says what could not be checked. A run that was found needs no such note."""
    if answer.run_id is not None or answer.counts:
        return answer
    unchecked = "time zones are taken from past runs" if in_tenants_zones else "the id is unchecked"
    note = f"No worker could read the directory of tenants, so {unchecked}."
    return replace(answer, sentence=f"{answer.sentence} {note}")


def tenant_zones(run: Runner, job: str) -> list[str]:
    return zones_of(run, job, _ask_directory(run, run(find_job(job)), None), None)


def is_listed(run: Runner, known: Known, tenant_id: str) -> bool | None:
    """Whether the directory has the tenant. None if that cannot be known."""
    targets = _ask_directory(run, known, filters(None, tenant_id)["tenant_id"])
    return None if targets is None else bool(targets)


def zones_of(
    run: Runner, job: str, targets: list[Target] | None, tenant_id: str | None
) -> list[str]:
    if targets:
        return sorted({target.zone for target in targets})
    rows = run(just(sql("explain/list_recent_zones")(job=job, tenant_id=tenant_id)))
    return sorted(row["time_zone"] for row in rows) or ["UTC"]


def _ask_directory(
    run: Runner, known: Known, tenant_id: str | None, calendars: Calendars | None = None
) -> list[Target] | None:
    """None if no worker answers, or it cannot be read: which may be the very question."""
    try:
        if tenant_id is None:
            zones = run(known.directory.zones(by_calendar=calendars is not None))
            return None if zones is None else fan_outs_of(list(zones), TENANT, calendars)
        found = run(known.directory.find([tenant_id], by_calendar=calendars is not None))
        return None if found is None else pick(found, found, TENANT, calendars)
    except DatabaseError as error:
        if is_outage(error):
            raise
        return None


def _with_actors(
    pauses: list[Pause], job: str, key: str, tenant_id: str | None
) -> Script[list[Pause]]:
    if not pauses:
        return pauses
    rows = yield sql("explain/find_who_paused")(
        starts=[pause.start for pause in pauses], job=job, key=key, tenant_id=tenant_id
    )
    found = {row["start"]: {"actor": row["actor"], "reason": row["reason"]} for row in rows}
    return [pause._replace(**found.get(pause.start, {})) for pause in pauses]


def _read_lane(known: Known, key: str | None, tenant_id: str | None) -> Script[LaneHistory]:
    job = known.first_name
    (row,) = yield sql("explain/read_lane_history")(job=job, key=key or "", tenant_id=tenant_id)
    moment = datetime.fromisoformat
    definitions = json.loads(row["definitions"]) or [
        (EARLIEST_INSTANT.isoformat(), row["timing"], known.policy.enabled, known.policy.calendars)
    ]
    versions = yield from read_versions(version for *_, version in definitions)
    deployments = [
        Deployment(
            moment(at),
            _timing(row["timing"], versions[version])
            if key
            else _timing(timing, versions[version])
            or _upstreams_timing(row["timing"], known.policy, versions[version]),
            enabled,
            versions[version],
        )
        for at, timing, enabled, version in definitions
    ]
    pauses: list[Pause] = []
    for at, paused, of_this_lane in json.loads(row["pauses"]):
        still_paused = bool(pauses) and pauses[-1].end is None
        if paused and not still_paused:
            pauses.append(Pause(moment(at), None))
        elif pauses and not paused and (still_paused or of_this_lane):
            pauses[-1] = pauses[-1]._replace(end=moment(at))
    in_force = yield from find_lane_pauses(job, key or "", tenant_id)
    if pauses and any(not pause.of_tenant for pause in in_force):
        pauses[-1] = pauses[-1]._replace(end=None)  # the last resume lifted only another pause
    reaching = yield from find_pauses([job], key or "", tenant_id, most=_HOLDS_READ)
    for start, end in json.loads(row["tenant_pauses"]):
        pauses.append(Pause(moment(start), end and moment(end), of_tenant=True))
    return LaneHistory(
        job=known.current_name,
        first_name=job,
        key=key or None,
        tenant_id=tenant_id,
        policy=known.policy,
        now=known.now,
        workers=row["workers"],
        deployments=deployments,
        pauses=(yield from _with_actors(pauses, job, key or "", tenant_id)),
        in_force=in_force,
        holds=[pause for pause in reaching if pause.hold],
        began_at=row["began_at"] or (None if key else known.now),
        checkpoint=row["checkpoint"],
        error=row["error"],
        owner=row["tenant_id"],
        tenants_have_key=row["tenants_have_key"],
        shortage=(yield from find_shortages(job)).get(known.current_name),
    )


def _timing(text: str | None, calendars: Calendars) -> Timing | None:
    with suppress(DeclarationError):  # none, or one that the schedule's own error describes
        return bound(Timing.from_json(text or "null"), calendars)
    return None


def _upstreams_timing(text: str | None, policy: Policy, calendars: Calendars) -> Timing | None:
    """What a follower with no timing of its own goes by. Rounds are known only from its history."""
    timing = _timing(text, calendars) if policy.after else None
    in_rounds = timing and not policy.per_tenant and TENANT in (timing.time_zone, timing.calendar)
    return None if in_rounds else timing


class _Inquiry:
    def __init__(self, lane: LaneHistory, zone: str, local: bool) -> None:
        self._lane, self._zone, self._local = lane, zone, local
        self._explainer = Explainer(lane, zone)
        self._where = {
            "job": lane.first_name,
            "key": lane.key or "",
            "tenant_id": lane.tenant_id,
            "zone": lane.zone if local and lane.tenant_id is None else None,
        }

    def latest(self, moment: datetime | None) -> Script[list[Answer]]:
        lane = self._lane
        until = (moment or lane.now) + TICK
        answers = yield from self._explain(lane.newest(EARLIEST_INSTANT, until, 1))
        verdict = answers[0].verdict if answers else None
        if verdict not in (None, "not-a-tenant") and (moment or verdict != "before-schedule"):
            return answers
        instants = yield from self._recorded(Window(EARLIEST_INSTANT, until), 1)
        if not instants and verdict == "not-a-tenant":
            return answers
        if not instants and (first := lane.first(until, LATEST_INSTANT)):
            instants = [first]
        return (yield from self._explain(instants)) or [self._explainer.nothing("", until)]

    def about(self, text: str, most: int) -> Script[list[Answer]]:
        lane = self._lane
        question = read_question(text, self._zone, lane.now)
        changes = lane.clock_changes(*question.around)
        instants = {change.at for change in changes if change.kind == "shifted"}
        for window in question.windows:
            found = yield from self._instants(window, most)
            exact = not question.whole_day and window.since in found
            instants.update([window.since] if exact else found)
        answers = yield from self._explain(sorted(instants))
        answers[:0] = map(self._explainer.clock_change, changes)
        return answers or [self._explainer.nothing(question.phrase, question.around.since)]

    def _instants(self, window: Window, most: int) -> Script[list[datetime]]:
        """The newest that have passed, and the first to come; failing those, one left out."""
        lane, (since, until) = self._lane, window
        now = min(max(lane.now, since), until)
        recorded = yield from self._recorded(window, most)
        passed = sorted({*lane.newest(since, now, most), *recorded})[-most:]
        opening = [since] * (until - since <= timedelta(minutes=1) and lane.has_instant(since))
        found = [*opening, *passed, *filter(None, [lane.first(now, until)])]
        return found or list(filter(None, [lane.first(since, until, bounded=False)]))

    def _recorded(self, window: Window, most: int) -> Script[list[datetime]]:
        rows = yield sql("explain/list_recorded_instants")(
            **self._where, **window._asdict(), most=most
        )
        return [row["at"] for row in rows]

    def _explain(self, instants: Sequence[datetime]) -> Script[list[Answer]]:
        if not instants:
            return []
        lane = self._lane
        groups = defaultdict(list)
        count = sql("explain/count_outcomes")
        for row in (yield count(**self._where, instants=list(instants), fans_out=lane.fans_out)):
            groups[row["scheduled_at"]].append(VerdictGroup(**row))
        worker_runs: defaultdict[datetime, dict[str, int]] = defaultdict(dict)
        if not lane.policy.single_instance and lane.key is None:
            count_runs = sql("explain/count_worker_runs")
            for row in (yield count_runs(**self._where, instants=list(instants))):
                worker_runs[row["scheduled_at"]][row["outcome"]] = row["runs"]
        schedule = {"tenant_id": lane.owner, "zone": lane.zone if self._local else None}
        rows = yield sql("explain/find_gaps")(
            **self._where | schedule, first=instants[0], last=instants[-1], instants=list(instants)
        )
        gaps = [MissedRow(**row) for row in rows]
        answers = []
        for at in instants:
            gap = next((gap for gap in gaps if gap.covers(at)), None)
            answer = self._explainer.instant(at, groups[at], gap)
            answer = self._explainer.with_move(answer, at)
            answers.append(self._explainer.with_worker_runs(answer, worker_runs[at]))
        return answers
