"""What a person should hear before a manual run of a once_per job."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.units import TICK
from pgsched._calendar.zones import TENANT, zone_info
from pgsched._client.operations import Known, filters, find_job
from pgsched._db.statements import Rows, Script, sql
from pgsched._model.periods import period_bounds, period_of, period_of_date, read_period
from pgsched._planning.calendars import bound, for_target, read_version
from pgsched._planning.directory import Calendars, Target, pick
from pgsched._values.errors import DeclarationError

_MOST_SCHEDULES = 1_000  # that are looked at
_MOST_INSTANTS = 500  # for each of them
_FURTHEST_MOVE = timedelta(days=45)  # by a calendar, that is looked for


def before_manual_run(
    job: str,
    key: str | None = None,
    tenant_id: str | None = None,
    scheduled_at: datetime | None = None,
    period: str | None = None,
) -> Script[list[str]]:
    """Sentences on what the run would do that may not be meant. It may commit."""
    known = yield from find_job(job)
    policy = known.policy
    if (once_per := policy.once_per) is None:
        return []
    period = None if period is None else read_period(job, once_per, period)
    lane = filters(key, tenant_id)
    key, tenant_id = lane["key"] or "", lane["tenant_id"]
    has_tenants = tenant_id is not None or policy.per_tenant
    is_shared = has_tenants and policy.once_per_scope == "tenant"
    schedules = yield sql("client/find_lane_schedules")(
        job=known.first_name,
        key=key,
        any_key=is_shared,
        tenant_id=tenant_id,
        per_tenant=policy.per_tenant,
        most=_MOST_SCHEDULES,
    )
    cautions = []
    for timing, target in (yield from _local_timings(known, schedules, tenant_id)):
        used = period or period_of(once_per, scheduled_at or known.now, target.zone)
        if period is None and scheduled_at is not None and timing.calendar:
            used = period_of_date(once_per, timing.original_dates(scheduled_at)[-1])
        if (instant := _still_to_come(timing, once_per, used, known.now)) is None:
            continue
        is_done = sql("client/is_period_done")(
            job=known.first_name, key=key, any_key=is_shared, tenant_id=target.tenant, period=used
        )
        if not (yield is_done)[0]["found"]:
            when = f"{instant.astimezone(zone_info(target.zone)):%Y-%m-%d %H:%M} {target.zone}"
            cautions.append(
                f"This run would use up {used}, because the job runs once per {once_per}. "
                f"The run that is scheduled for {when} would then be skipped."
            )
            break
    if has_tenants and not is_shared and not (key and schedules):
        beside = yield sql("client/find_keyed_lane")(
            job=known.first_name, key=key, tenant_id=tenant_id
        )
        cautions += [
            f'The tenant "{row["tenant_id"]}" runs this job under the key "{row["key"]}". This run '
            f"is in another lane, with periods of its own, so it could repeat a {once_per}. Give "
            'that key, or declare the job with once_per_scope="tenant".'
            for row in beside
        ]
    return cautions


def _local_timings(
    known: Known, schedules: Rows, tenant_id: str | None
) -> Script[list[tuple[Timing, Target]]]:
    """Each schedule's timing, in each zone and calendar of the tenants that it is for."""
    calendars = yield from read_version(known.policy.calendars)
    lanes = [
        (timing, tenant_id or row["tenant_id"]) for row, timing in _readable(schedules, calendars)
    ]
    local = [tenant for timing, tenant in lanes if TENANT in (timing.time_zone, timing.calendar)]
    spellings: dict[str, str] = {}
    everyone: Sequence[str] = ()
    if ids := [tenant for tenant in local if tenant]:
        spellings = (yield from known.directory.find(ids, by_calendar=True)) or {}
    if None in local:
        everyone = list((yield from known.directory.zones(by_calendar=True)) or ())
    found = []
    for timing, tenant in lanes:
        targets = [Target(tenant, None, timing.time_zone)]
        if TENANT in (timing.time_zone, timing.calendar):
            listed = spellings if tenant else {spelling: spelling for spelling in everyone}
            named = calendars if timing.calendar == TENANT else None
            targets = pick(listed, [tenant] if tenant else everyone, timing.time_zone, named)
        found += [
            (for_target(timing, target, calendars), target._replace(tenant=tenant))
            for target in targets
            if target.problem is None
        ]
    return found


def _readable(schedules: Rows, calendars: Calendars) -> Iterator[tuple[Any, Timing]]:
    for row in schedules:
        try:
            yield row, bound(Timing.from_json(row["timing"]), calendars)
        except DeclarationError:
            continue  # it has an error, and no instants


def _still_to_come(timing: Timing, once_per: str, period: str, now: datetime) -> datetime | None:
    """The next instant that counts for a period."""
    start, end = period_bounds(once_per, period, timing.time_zone)
    margin = _FURTHEST_MOVE if timing.calendar else timedelta()
    after, until = max(now, start - TICK - margin), end - TICK + margin
    for instant in islice(timing.between(after, until), _MOST_INSTANTS) if after < until else ():
        if any(period_of_date(once_per, day) == period for day in timing.original_dates(instant)):
            return instant
    return None
