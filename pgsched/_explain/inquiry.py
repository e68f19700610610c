"""Gathers from the database what it takes to say what became of an instant."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._client.operations import Known, filters, find_job
from pgsched._db.failures import is_outage
from pgsched._db.statements import Script, just, sql
from pgsched._explain.explanation import Answer, Explainer
from pgsched._explain.lane_history import DAWN, DUSK, TICK, Era, LanePast, MissedRow, Pause, Word
from pgsched._explain.question import Window, read_question
from pgsched._planning.directory import Target
from pgsched._values.errors import DatabaseError, DeclarationError

_Result = TypeVar("_Result")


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
    """Text names a day or a time. Otherwise it is the latest instant up to ``at``, or up to now."""
    known = run(find_job(job))
    lane = run(_read_lane(job, known, **filters(key, tenant_id)))
    timing = lane.era_at(DUSK).timing
    own = timing.time_zone if timing else known.policy.time_zone
    zones = [own]
    if own == TENANT or (lane.fans_out and lane.tenant_id is not None):
        targets = _ask_directory(run, known, lane.tenant_id)
        if targets is not None and lane.tenant_id is not None:
            lane = replace(lane, listed=bool(targets))
        if own == TENANT:
            zones = zones_of(run, job, targets, lane.tenant_id)
    answers = []
    for each in zones:
        inquiry = _Inquiry(replace(lane, zone=each), zone or each, own == TENANT)
        answers += run(inquiry.about(at, most) if isinstance(at, str) else inquiry.latest(at))
    return answers


def tenant_zones(run: Runner, job: str) -> list[str]:
    return zones_of(run, job, _ask_directory(run, run(find_job(job)), None), None)


def zones_of(
    run: Runner, job: str, targets: list[Target] | None, tenant_id: str | None
) -> list[str]:
    if targets:
        return sorted({target.zone for target in targets})
    rows = run(just(sql("explain/list_recent_zones")(job=job, tenant_id=tenant_id)))
    return sorted(row["time_zone"] for row in rows) or ["UTC"]


def _ask_directory(run: Runner, known: Known, tenant_id: str | None) -> list[Target] | None:
    """None if it is in the workers' code, or cannot be read: which may be the very question."""
    if known.listing is None:
        return None
    try:
        if tenant_id is None:
            return run(known.listing.everyone(TENANT))
        # Asked for no tenant's zone, its only possible problem is to be absent.
        if run(known.listing.named([tenant_id], "UTC"))[0].problem:
            return []
        return run(known.listing.named([tenant_id], TENANT))
    except DatabaseError as error:
        if is_outage(error):
            raise
        return None


def _read_lane(job: str, known: Known, key: str | None, tenant_id: str | None) -> Script[LanePast]:
    (row,) = yield sql("explain/read_lane_past")(job=job, key=key or "", tenant_id=tenant_id)
    moment = datetime.fromisoformat
    eras = [
        Era(moment(at), _timing(row["timing"] if key else timing), enabled)
        for at, timing, enabled in json.loads(row["definitions"])
    ]
    pauses: list[Pause] = []
    for at, paused in json.loads(row["pauses"]):
        open = bool(pauses) and pauses[-1].end is None
        if paused and not open:
            pauses.append(Pause(moment(at), None))
        elif open and not paused:
            pauses[-1] = pauses[-1]._replace(end=moment(at))
    for start, end in json.loads(row["tenant_pauses"]):
        pauses.append(Pause(moment(start), end and moment(end), of_tenant=True))
    return LanePast(
        job=job,
        key=key or None,
        tenant_id=tenant_id,
        policy=known.policy,
        now=known.now,
        workers=row["workers"],
        eras=eras or [Era(DAWN, _timing(row["timing"]), known.policy.enabled)],
        pauses=pauses,
        born=row["born"] or (None if key else known.now),
        checkpoint=row["checkpoint"],
        error=row["error"],
        owner=row["tenant_id"],
    )


def _timing(text: str | None) -> Timing | None:
    with suppress(DeclarationError):  # none, or one that the schedule's own error describes
        return Timing.from_json(text or "null")
    return None


class _Inquiry:
    def __init__(self, lane: LanePast, zone: str, local: bool) -> None:
        self._lane, self._zone, self._local = lane, zone, local
        self._explainer = Explainer(lane, zone)
        self._where = {
            "job": lane.job,
            "key": lane.key or "",
            "tenant_id": lane.tenant_id,
            "zone": lane.zone if local and lane.tenant_id is None else None,
        }

    def latest(self, moment: datetime | None) -> Script[list[Answer]]:
        lane = self._lane
        until = (moment or lane.now) + TICK
        answers = yield from self._explain(lane.newest(DAWN, until, 1))
        if answers and (moment or answers[0].verdict != "before-schedule"):
            return answers
        instants = yield from self._recorded(Window(DAWN, until), 1)
        if not instants and (first := lane.first(until, DUSK)):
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
        return answers or [self._explainer.nothing(question.words, question.around.since)]

    def _instants(self, window: Window, most: int) -> Script[list[datetime]]:
        """The newest that have passed, and the first to come; failing those, one left out."""
        lane, (since, until) = self._lane, window
        now = min(max(lane.now, since), until)
        recorded = yield from self._recorded(window, most)
        passed = sorted({*lane.newest(since, now, most), *recorded})[-most:]
        opening = [since] * (until - since <= timedelta(minutes=1) and lane.names(since))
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
        rows = yield sql("explain/read_last_words")(
            **self._where, instants=list(instants), each_worker=not lane.policy.single_instance
        )
        words: dict[datetime, list[Word]] = {}
        for row in rows:
            words.setdefault(row["scheduled_at"], []).append(Word(**row))
        schedule = {"tenant_id": lane.owner, "zone": lane.zone if self._local else None}
        rows = yield sql("explain/find_gaps")(
            **self._where | schedule, first=instants[0], last=instants[-1]
        )
        gaps = [MissedRow(**row) for row in rows]
        return [
            self._explainer.instant(
                at,
                words.get(at, []),
                next((gap for gap in gaps if gap.missed_from <= at <= gap.scheduled_at), None),
            )
            for at in instants
        ]
