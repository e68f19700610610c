"""The client's writes, as scripts for any driver. ``on`` is used by whoever runs the script."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pgsched._calendar.instants import require_aware
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import EARLIEST_INSTANT, LATEST_INSTANT
from pgsched._calendar.zones import TENANT
from pgsched._client.directory import ClientDirectory
from pgsched._db.statements import Json, Query, Script, call, sql
from pgsched._model.arguments import checked_args
from pgsched._model.periods import period_of, period_of_date, read_period
from pgsched._model.policy import Policy, check_allowed
from pgsched._model.records import Submission
from pgsched._planning.calendars import checked, read_version
from pgsched._planning.directory import Calendars
from pgsched._planning.due import next_two
from pgsched._planning.requests import Asked, RequestScope
from pgsched._values.attribution import attribution
from pgsched._values.errors import (
    DeclarationError,
    InvalidRequestError,
    UnknownJobError,
    suggestion,
)
from pgsched._values.quoting import quoted
from pgsched._values.text import read_id, storable
from pgsched._values.warnings import warn

_SCHEDULES_AT_ONCE = 5_000


class Declared(Enum):
    """As a ``key``, selects the schedule that is declared in code."""

    DECLARED = ""

    def __repr__(self) -> str:
        return "DECLARED"


DECLARED = Declared.DECLARED
Key = str | Declared | None


class Known(NamedTuple):
    policy: Policy
    directory: ClientDirectory
    now: datetime
    args_schema: str | None
    first_name: str  # which the private tables and statements take
    current_name: str


def find_job(job: str) -> Script[Known]:
    name = storable(str(job), 200)
    rows = yield sql("client/find_job")(job=name)
    if not rows:
        names = [row["name"] for row in (yield sql("client/list_job_names")())]
        hint = suggestion(name, names) or (
            " Start a worker that declares it, or run: pgsched migrate --declare APP. "
            "To list the known jobs, run: pgsched jobs"
        )
        raise UnknownJobError(f'No worker has declared the job "{name}".{hint}')
    policy, now = Policy.from_json(rows[0]["policy"]), datetime.fromtimestamp(rows[0]["now"], UTC)
    return Known(
        policy,
        ClientDirectory(rows[0]["first_name"], policy, now, rows[0]["directory"]),
        now,
        rows[0]["args_schema"],
        rows[0]["first_name"],
        rows[0]["current_name"],
    )


def is_pattern(job: object) -> bool:
    return isinstance(job, str) and ("*" in job or "?" in job)


def jobs_matching(pattern: str) -> Script[list[str]]:
    rows = yield sql("client/list_job_names")()
    return matching_names(pattern, {row["name"]: row["names"] for row in rows})


def matching_names(pattern: str, names: Mapping[str, Sequence[str]]) -> list[str]:
    """The jobs that it matches by any of their names. * stands for any text, ? for a character."""
    wanted = pattern.strip().lower().replace("[", "[[]")
    matching = [job for job in names if any(fnmatchcase(name, wanted) for name in names[job])]
    if matching:
        return sorted(matching)
    hint = suggestion(wanted, {f"{name.partition('.')[0]}.*" for name in names})
    raise UnknownJobError(
        f"The pattern {quoted(pattern)} matches no job.{hint or ' See them with: pgsched jobs'}"
    )


def filters(key: Key, tenant_id: object) -> dict[str, str | None]:
    return {
        "key": None if key is None else "" if key is DECLARED else read_id(key, "key"),
        "tenant_id": None if tenant_id is None else read_id(tenant_id, "tenant_id"),
    }


def schedule(
    job: str,
    key: str,
    *,
    tenant_id: str | None = None,
    args: Any = None,
    on: Any = None,
    **schedule_options: Any,
) -> Script[bool]:
    """Create or update the stored schedule of a job, tenant and key. True if it changed."""
    given = {"key": key, "tenant_id": tenant_id, "args": args, **schedule_options}
    return bool((yield from schedule_many(job, [given])))


def schedule_many(
    job: str, schedules: Iterable[Mapping[str, Any]], *, on: Any = None
) -> Script[int]:
    """``schedule`` for each mapping of its arguments, all or none. Gives how many changed."""
    known = yield from find_job(job)
    asked = [dict(given) for given in schedules]
    uses_calendars = any(given.get("calendar") is not None for given in asked)
    calendars = yield from read_version(known.policy.calendars if uses_calendars else None)
    items = list(dict(_checked(job, known, calendars, given) for given in asked).values())
    changed = 0
    for first in range(0, len(items), _SCHEDULES_AT_ONCE):
        page = ",".join(items[first : first + _SCHEDULES_AT_ONCE])
        (row,) = yield call("_put_schedules", p_job=job, items=Json(f"[{page}]"))
        changed += row["answer"]
    return changed


def _checked(
    job: str, known: Known, calendars: Calendars, given: dict[str, Any]
) -> tuple[tuple[Any, ...], str]:
    """A schedule's identity, and its JSON for the function _put_schedules."""
    key, args = given.pop("key", None), given.pop("args", None)
    subject = f'Job "{job}", schedule "{storable(str(key), 100)}"'
    try:
        if key in (None, "", DECLARED):
            raise DeclarationError(
                'a stored schedule needs a key of its own, such as "weekly-report".',
                code="INVALID_JOB_SCHEDULE",
                field="key",
            )
        lane = filters(key, given.pop("tenant_id", None))
        timing = checked(Timing.parse(**given), calendars)
        check_allowed(timing, known.policy, lane["tenant_id"] is not None)
    except DeclarationError as error:
        raise error.about(subject) from None
    stored_args = checked_args(args, known.args_schema, subject)
    _warn_of_other_period(given.get("at"), timing, known.policy.once_per)
    upcoming = (timing.at, None)
    if timing.at is None and TENANT not in (timing.time_zone, timing.calendar):
        upcoming = next_two(timing, known.now)  # type: ignore[assignment]
    first, second = (instant and instant.isoformat() for instant in upcoming)
    head = json.dumps(lane | {"next_due_at": first, "following_at": second}, ensure_ascii=False)
    text = f'{head[:-1]}, "timing": {timing.to_json()}, "args": {stored_args or "null"}}}'
    return tuple(lane.values()), text


def _warn_of_other_period(given_at: object, timing: Timing, once_per: str | None) -> None:
    """A one-off counts in the zone of its schedule, and not in that of its datetime."""
    if once_per is None or timing.at is None or timing.time_zone == TENANT:
        return
    if isinstance(given_at, str):
        with suppress(ValueError):
            given_at = datetime.fromisoformat(given_at.strip())
    if not isinstance(given_at, datetime) or given_at.tzinfo is None:
        return
    counted = period_of(once_per, timing.at, timing.time_zone)
    if counted != (meant := period_of_date(once_per, given_at)):
        zone = getattr(given_at.tzinfo, "key", None)
        fix = f'time_zone="{zone}"' if zone else "its zone as time_zone="
        warn(
            "PERIOD_IN_ANOTHER_ZONE",
            f"at={given_at.isoformat()} counts for the period {counted}, because the schedule's "
            f"time_zone is {timing.time_zone}. To count it for {meant}, give {fix}.",
        )


def unschedule(
    job: str, key: Key = None, *, tenant_id: str | None = None, on: Any = None
) -> Script[int]:
    """Remove stored schedules, and cancel their occurrences that have not started."""
    if key is DECLARED:
        raise InvalidRequestError(
            "The declared schedule lives in the code. Remove it there, or use pause."
        )
    if key is None and tenant_id is None:
        raise InvalidRequestError(
            "unschedule needs a key or a tenant_id. To stop the whole job, use pause."
        )
    removed = yield from _call("unschedule", job, **filters(key, tenant_id))
    yield from _apply_stops(on)
    return removed


def trigger(
    job: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    args: Any = None,
    scheduled_at: datetime | None = None,
    on: Any = None,
    period: str | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    """Ask the workers for a run now. Gives an id for ``get``."""
    instant = None if scheduled_at is None else _instant(scheduled_at, "scheduled_at")
    known, lane = (yield from find_job(job)), filters(key, tenant_id)
    text = None
    if args is not None or (known.args_schema and not (yield from has_schedule(known, lane))):
        text = checked_args(args, known.args_schema, f'Job "{job}"')
    given = {**lane, "args": Json(text), "scheduled_at": instant}
    if period is not None:
        given["period"] = read_period(job, known.policy.once_per, period)
    return (yield from _call("trigger", job, **given, **attribution(by, reason)))


def pause(
    job: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    on: Any = None,
    hold: bool = False,
    until: datetime | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    """Stop planning instants. Gives how many schedules, or tenants of a fan-out, it paused."""
    end = None if until is None else _instant(until, "until")
    given = filters(key, tenant_id) | attribution(by, reason)
    return (yield from _call_for_each("pause", job, **given, hold=bool(hold), until=end))


def resume(
    job: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    """Plan instants again from now, without catching up. Gives how many it resumed."""
    given = filters(key, tenant_id) | attribution(by, reason)
    return (yield from _call_for_each("resume", job, **given))


def cancel(
    job: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    """End what is waiting, and abort what is running. Gives an id for ``get``."""
    given = filters(key, tenant_id) | attribution(by, reason)
    request = yield from _call_for_each("cancel", job, **given)
    yield from _apply_stops(on)
    return request


def forget(
    job: str, *, on: Any = None, by: str | None = None, reason: str | None = None
) -> Script[None]:
    """Remove a job that no worker declares, with its schedules. Its history stays."""
    yield from _call("forget", job, **attribution(by, reason))
    yield from _apply_stops(on)


def backfill(
    job: str,
    start: datetime,
    end: datetime,
    *,
    key: Key = None,
    tenant_id: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[Submission]:
    """Run the instants from ``start`` up to ``end``. ``force`` repeats the successes too."""
    known = yield from find_job(job)
    since, until = require_period(_instant(start, "start"), _instant(end, "end"))
    chosen: dict[str, Any] = {**filters(key, tenant_id), "force": bool(force)}
    asked = Asked("backfill", known.first_name, since=since, until=until, **chosen)
    request = call("backfill", job=job, start=since, end=until, **chosen, **attribution(by, reason))
    return (yield from _submit(known, asked, None if dry_run else request, on))


def rerun(
    job: str,
    since: datetime,
    until: datetime | None = None,
    *,
    tenant_id: str | None = None,
    dry_run: bool = False,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[Submission]:
    """Run again each instant and lane of the period whose last word is a failure."""
    known = yield from find_job(job)
    end = known.now if until is None else _instant(until, "until")
    since, until = require_period(_instant(since, "since"), end)
    tenant = filters(None, tenant_id)["tenant_id"]
    asked = Asked("rerun", known.first_name, None, tenant, since, until)
    who = attribution(by, reason)
    request = call("rerun", job=job, since=since, until=until, tenant_id=tenant, **who)
    return (yield from _submit(known, asked, None if dry_run else request, on))


def _submit(known: Known, asked: Asked, request: Query | None, on: Any) -> Script[Submission]:
    scope = RequestScope(asked, known.policy, known.directory.own_listing, known.now)
    count, exact = (yield from scope.count()), not scope.lacked_directory
    # Asking a worker takes a commit, which a caller's transaction is not ours to make.
    if not exact and on is None and (answer := (yield from known.directory.count(asked))):
        count, exact = answer, True
    id = None if request is None else (yield request)[0]["answer"]
    return Submission(
        id=id, instants=count.instants, occurrences=count.occurrences if exact else None
    )


def _call(function: str, job: str, **arguments: Any) -> Script[int]:
    yield from find_job(job)  # refused here, it does not spoil the caller's transaction
    (row,) = yield call(function, job=job, **arguments)
    answer: int = row["answer"]
    return answer


def _call_for_each(function: str, jobs: str, **arguments: Any) -> Script[int]:
    """Call a function that takes a job's name, or a pattern of names."""
    if not is_pattern(jobs):
        return (yield from _call(function, jobs, **arguments))
    pattern = storable(jobs.strip().lower(), 200)
    yield from jobs_matching(pattern)
    answer: int = (yield call(function, job=pattern, **arguments))[0]["answer"]
    return answer


def _apply_stops(on: Any) -> Script[None]:
    """A caller's transaction never writes a lane: a worker does, once it has committed."""
    if on is None:
        yield call("_apply_stops")


def has_schedule(known: Known, lane: Mapping[str, str | None]) -> Script[bool]:
    """Whether a trigger that has no arguments of its own takes those of a stored schedule."""
    if not lane["key"]:
        return False
    find = sql("planning/find_schedules")
    return bool(
        (yield find(job=known.first_name, **lane, per_tenant=known.policy.per_tenant, most=1))
    )


def _instant(value: object, field: str) -> datetime:
    instant = require_aware(value, field)
    if not EARLIEST_INSTANT <= instant < LATEST_INSTANT:
        raise InvalidRequestError(f"{field} must lie between the years 1970 and 9000.")
    return instant


def require_period(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    if start >= end:
        raise InvalidRequestError(
            f"The period from {start.isoformat()} to {end.isoformat()} is empty. "
            "Its start must come before its end."
        )
    return start, end
