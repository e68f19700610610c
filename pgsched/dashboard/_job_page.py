"""A job's page."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response

from pgsched._client import readings
from pgsched._client.operations import find_job
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.records import Request as Asked
from pgsched._values.errors import InvalidRequestError
from pgsched.dashboard._activity import open_alerts
from pgsched.dashboard._charts import chart
from pgsched.dashboard._failures import GROUPS_SHOWN, Selection, read_failures, shown_failures
from pgsched.dashboard._filters import end_of_list, job_in_path
from pgsched.dashboard._history import Place, find_runs, find_tenant
from pgsched.dashboard._input import instant, number, search
from pgsched.dashboard._next_instants import next_instants
from pgsched.dashboard._reading import Values, job_status, read
from pgsched.dashboard._rendering import render
from pgsched.dashboard._timeline import settle_word, tally_of, timelines
from pgsched.dashboard._waiting import pauses_and_waits

_INSTANTS = 30
_SAMPLE, _TIMED = 500, 100  # lanes of each instant: for its word, and from each end for the charts
_RUNS, _CANDIDATES, _LANES_OF_A_GROUP, _ALERTS = 20, 12, 20, 10


async def job(request: Request) -> Response:
    return render(request, "job", **await read(request, _job(request)))


def _job(request: Request) -> Script[Values]:
    name, query = (yield from job_in_path(request)), request.query_params
    at, before, text = instant(query, "at"), end_of_list(query), search(query, "tenant")
    status = yield from job_status(name)
    found = yield from find_tenant(name, text, _CANDIDATES)
    selection = Selection(name, at, found.tenant, "" if found.tenant else text)
    unfinished = yield sql("dashboard/count_unfinished")(jobs=[name])
    states = Counter[str]()
    for row in unfinished:
        states[row["state"]] += row["lanes"]
    place = Place.of_instant(at) if at else Place(before)
    runs = None if selection.text else (yield from find_runs(name, found.tenant, place, _RUNS))
    (wrong,) = yield sql("dashboard/count_wrong_schedules")(job=name)
    known = yield from find_job(name)
    names = yield sql("dashboard/list_history_names")(job=name)
    return {
        **(yield from _timeline(request, name, at, before, unfinished)),
        **(yield from _failures(request, selection)),
        **(yield from pauses_and_waits(name, known.policy, found.tenant, selection.text)),
        "job": status,
        "now": known.now,
        "earlier_names": sorted({row["name"] for row in names} - {name}),
        "at": at,
        "before": before,
        "text": text,
        "found": found,
        "states": states,
        "unlisted": {r["scheduled_at"] for r in unfinished if status.per_tenant and r["unlisted"]},
        "next_at": (yield from next_instants(request, [name])).of_jobs.get(
            name, status.next_run_at
        ),
        "wrong_schedules": wrong["schedules"],
        "runs": runs,
        "alerts": (yield from open_alerts(name, _ALERTS)),
        "asked": (yield from _asked(name, number(query, "request"))),
    }


def _timeline(
    request: Request, name: str, at: datetime | None, before: datetime | None, unfinished: Rows
) -> Script[Values]:
    found = yield from timelines(
        request, [name], unfinished, before=before, most=_INSTANTS, sample=_SAMPLE
    )
    timeline = found[name]
    instants = list(timeline)
    tally = None
    if chosen := at or (instants[-1] if instants else None):
        tally = yield from tally_of(request, name, chosen, unfinished)
        settle_word(timeline, chosen, tally)
    timings = yield sql("dashboard/time_instants")(job=name, instants=instants, sample=_TIMED)
    return {
        "timeline": timeline,
        "older": instants[0] if len(instants) == _INSTANTS else None,
        "chosen": chosen,
        "tally": tally,
        "charts": {kind: chart(instants, timings, kind) for kind in ("duration", "lag")},
    }


def _failures(request: Request, selection: Selection) -> Script[Values]:
    failures, reading = yield from shown_failures(request, selection)
    groups = failures.groups[:GROUPS_SHOWN]
    first = [group.run_ids[:_LANES_OF_A_GROUP] for group in groups]
    runs = yield from read_failures(selection.job, [id for ids in first for id in ids])
    return {
        "selection": selection,
        "shown": selection._replace(upto=failures.newest if reading.value else None),
        "failures": failures,
        "reading": reading,
        "groups": [
            (group, [runs[id] for id in ids if id in runs])
            for group, ids in zip(groups, first, strict=True)
        ],
    }


def _asked(name: str, request_id: int | None) -> Script[Asked | None]:
    """How far the request has come that a button has just made."""
    if request_id is not None:
        with suppress(InvalidRequestError):  # past its retention
            asked = yield from readings.progress_of(request_id)
            return asked if asked.job == name else None
    return None
