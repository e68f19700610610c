"""The instants of a follower that runs once a round.

Which zone comes last may change at any time. So such a schedule keeps, beside its checkpoint, the
wall time of the last round that it has dealt with. No round is then lost or repeated.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice, takewhile
from typing import Any, NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import Script, sql
from pgsched._model.policy import Policy
from pgsched._model.rounds import LONGEST_ROUND, Round, count_rounds, rounds_after, rounds_closed_by
from pgsched._planning.calendars import for_target
from pgsched._planning.directory import Calendars, Target
from pgsched._planning.due import Gap, Span
from pgsched._planning.listing import Listing


class DueRounds(NamedTuple):
    runs: list[Round]  # oldest first
    gap: Gap | None
    closed_wall: datetime | None


def depends_on_tenants(timing: Timing) -> bool:
    return TENANT in (timing.time_zone, timing.calendar)


def timings_of_groups(
    listing: Listing, timing: Timing, calendars: Calendars
) -> Script[list[Timing]]:
    """The timing, as each zone and calendar of the directory has it. None if that is empty."""
    by_calendar = calendars if timing.calendar == TENANT else None
    targets = yield from listing.fan_outs(timing.time_zone, by_calendar)
    return list({for_target(timing, target, calendars) for target in targets})


def target_of(policy: Policy, round: Round, tenant: str | None = None) -> Target:
    """Whom a round's one instant is for."""
    return Target(tenant, "" if policy.per_tenant and tenant is None else None, round.zone)


def find_due_rounds(
    spans: Sequence[tuple[Span, Sequence[Timing]]], state: Any, checkpoint: datetime, most: int
) -> DueRounds:
    """The newest ``most`` rounds that have closed, and the gap before them.

    Each span comes with its timing as each group has it. ``state`` is from read_closed_wall.sql.
    """
    closed_wall: datetime | None = state["closed_wall"]
    runs: list[Round] = []
    gaps: list[Gap] = []
    walls = [closed_wall]
    for span, timings in reversed(spans):
        # A zone that has lost its last tenant can move the end of a round before the checkpoint.
        reaches_back = state["unbroken"] and span.after == checkpoint and closed_wall is not None
        closed = rounds_closed_by(timings, span.until)
        walls += [round.wall for round in islice(rounds_closed_by(timings, span.until), 1)]
        owed = _owed(closed, closed_wall, None if reaches_back else span.after)
        runs += islice(owed, most - len(runs))
        if (last := next(owed, None)) is not None:
            first = min(next(rounds_after(timings, span.after), last), last)
            gaps.append(Gap(first.instant, last.instant, count_rounds(timings, first, last)))
    gap = Gap(gaps[-1].first, gaps[0].last, sum(g.instants for g in gaps)) if gaps else None
    return DueRounds(runs[::-1], gap, max(filter(None, walls), default=None))


def _owed(
    newest_first: Iterator[Round], closed_wall: datetime | None, after: datetime | None
) -> Iterator[Round]:
    return takewhile(
        lambda round: (
            (closed_wall is None or round.wall > closed_wall)
            and (after is None or round.closes_at > after)
        ),
        newest_first,
    )


def next_closings(
    timings: Sequence[Timing], after: datetime, closed_wall: datetime | None
) -> list[datetime]:
    """When the next two rounds close."""
    coming = (r for r in rounds_after(timings, after) if not closed_wall or r.wall > closed_wall)
    return [round.closes_at for round in islice(coming, 2)]


def note_closed(schedule: Mapping[str, Any], due: DueRounds, checkpoint: datetime) -> Script[None]:
    yield sql("following/close_rounds")(
        id=schedule["id"],
        job=schedule["job"],
        walls=[round.wall for round in due.runs],
        instants=[round.instant for round in due.runs],
        closed_wall=due.closed_wall,
        checkpoint=checkpoint,
    )


def recorded_rounds(job: str, since: datetime, until: datetime) -> Script[dict[datetime, datetime]]:
    """The instant that a job took for each wall time, in and around a period."""
    rows = yield sql("following/read_rounds")(job=job, since=since, until=until)
    return {row["wall"]: row["scheduled_at"] for row in rows}


def rounds_to_backfill(
    job: str, timings: Sequence[Timing], after: datetime, until: datetime, now: datetime
) -> Script[Iterator[Round]]:
    """The closed rounds of a period. One that has been planned keeps the instant that it got."""
    recorded = yield from recorded_rounds(job, after, until)
    nearby = takewhile(
        lambda round: round.closes_at <= min(now, until + LONGEST_ROUND),
        rounds_after(timings, after - LONGEST_ROUND),
    )
    as_planned = (each._replace(instant=recorded.get(each.wall, each.instant)) for each in nearby)
    return (round for round in as_planned if after < round.instant <= until)
