"""The next instant of schedules that follow the tenants' zones or calendars.

What is stored holds for the directory as a worker last read it, and tenants may have come since.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from starlette.requests import Request

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._client.operations import Known, find_job
from pgsched._db.statements import Script, sql
from pgsched._planning.calendars import bound, for_target, read_version
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import localised
from pgsched._planning.listing import fan_outs_of
from pgsched._values.errors import ConfigurationError, DeclarationError
from pgsched.dashboard._background import last_reading

_SCHEDULES = 20  # of each job
_ASK_EVERY = 30  # seconds between two questions to a worker


class NextInstants(NamedTuple):
    """Only for what follows tenants. None means that no instant is to come."""

    of_jobs: dict[str, datetime | None]
    of_schedules: dict[tuple[str, str | None], datetime | None]  # by job and key


def next_instants(request: Request, jobs: Sequence[str]) -> Script[NextInstants]:
    found = NextInstants({}, {})
    for row in (yield sql("dashboard/list_following_schedules")(jobs=list(jobs), most=_SCHEDULES)):
        job = row["job"]
        try:
            instant = yield from _next_of(request, row)
        except (ConfigurationError, DeclarationError):  # the worker reports these
            instant = row["next_due_at"]
        found.of_schedules[job, row["key"]] = instant
        others = found.of_jobs.get(job, row["other_next_at"])
        found.of_jobs[job] = min(filter(None, (instant, others)), default=None)
    return found


def _next_of(request: Request, row: Any) -> Script[datetime | None]:
    known = yield from find_job(row["job"])
    stored: datetime | None = row["next_due_at"]
    if stored and stored <= known.now:
        return stored
    calendars = yield from read_version(known.policy.calendars)
    timing = Timing.from_json(row["timing"])
    assert timing is not None
    timing = bound(timing, calendars)
    targets = yield from _targets(request, known, timing, calendars)
    if targets is None:
        return stored
    zones = defaultdict(list)
    for target in targets:
        zones[target.calendar].append(target.zone)
    instants = (
        _earliest(
            for_target(timing, Target(zone=TENANT, calendar=calendar), calendars),
            tuple(sorted(of_calendar)),
            row["checkpoint"],
        )
        for calendar, of_calendar in zones.items()
    )
    return min(filter(None, instants), default=None)


def _targets(
    request: Request, known: Known, timing: Timing, calendars: Calendars
) -> Script[list[Target] | None]:
    """One for each zone and calendar. None until a worker has said what the directory holds."""
    named = calendars if timing.calendar == TENANT else None
    if (listing := known.directory.own_listing) is not None:
        return (yield from listing.fan_outs(timing.time_zone, named))
    answer = last_reading(request, _ask, known.directory.job, named is not None, rest=_ASK_EVERY)
    if answer.value is None:
        return None
    return fan_outs_of(list(answer.value), timing.time_zone, named)


def _ask(job: str, by_calendar: bool) -> Script[dict[str, int] | None]:
    return (yield from (yield from find_job(job)).directory.zones(by_calendar=by_calendar))


@lru_cache(maxsize=1_024)
def _earliest(timing: Timing, zones: tuple[str, ...], after: datetime) -> datetime | None:
    instants = (localised(timing, zone).next_after(after) for zone in zones)
    return min(filter(None, instants), default=None)
