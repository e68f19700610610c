"""The rules for a job that follows another. The other job is its *upstream*."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pgsched._calendar.timing import Timing
from pgsched._model.rounds import LOOK_BACK
from pgsched._values.errors import DeclarationError, UnknownJobError, suggestion

# A follower with no timing of its own is never too late: its upstream's outcome decides. After an
# outage it takes this many of the newest instants. Older ones are missed.
LATE_INSTANTS_FOLLOWED = 50
TOO_MANY_LATE = (
    "No worker was there to plan it in time. A follower catches up with its "
    f"{LATE_INSTANTS_FOLLOWED} newest instants."
)


@dataclass(frozen=True)
class Upstream:
    """How the job that is followed did, counted in lanes: one, or one for each tenant."""

    scheduled_at: datetime | None  # None if that job has had no instant yet
    succeeded: int
    failed: int
    skipped: int

    def to_json(self) -> str:
        return json.dumps(vars(self), default=datetime.isoformat)

    @staticmethod
    def from_json(text: str) -> "Upstream":
        stored = json.loads(text)
        at = stored["scheduled_at"] and datetime.fromisoformat(stored["scheduled_at"])
        return Upstream(at, stored["succeeded"], stored["failed"], stored["skipped"])


def newest_instant(timing: Timing, at: datetime) -> datetime | None:
    """Which instant of the upstream's timing a follower's instant waits for.

    If the upstream is in tenants' zones or calendars, this is for one tenant. A follower that
    waits for all of them takes ``newest_round``.
    """
    return next(iter(timing.last(at - LOOK_BACK, at, 1)), None)


def releases(outcome: str | None, *, in_round: bool) -> bool:
    """Whether a lane's deciding run lets the follower start. None stands for no run at all.

    ``in_round`` is for a follower that waits for every tenant.
    """
    return outcome in ("succeeded", "skipped-done") or (in_round and outcome == "skipped")


def round_releases(outcomes: Iterable[str | None], blocking: Collection[str]) -> bool:
    """Paused tenants block nothing, but a round in which nobody got through is no success."""
    return not blocking and any(releases(outcome, in_round=True) for outcome in outcomes)


def count_lanes(at: datetime | None, outcomes: Mapping[str | None, int]) -> Upstream:
    """From how many lanes ended with each outcome of a run."""
    succeeded, failed = outcomes.get("succeeded", 0), outcomes.get("failed", 0)
    return Upstream(at, succeeded, failed, sum(outcomes.values()) - succeeded - failed)


class Link(NamedTuple):
    """What it takes to check a chain of jobs."""

    after: str | None
    has_timing: bool
    measured_from_end: bool
    single_instance: bool


def check_chain(name: str, links: Mapping[str, Link]) -> None:
    """Refuse a job that could never start after the job that it follows."""
    chain = [name]
    while (after := links[chain[-1]].after) is not None:
        if after in chain:
            cycle = " after ".join(f'"{job}"' for job in [*chain[chain.index(after) :], after])
            raise _refusal(name, f"jobs cannot follow each other in a cycle: {cycle}. Remove one.")
        if after not in links:
            if chain == [name]:
                hint = suggestion(after, links.keys() - {name}) or " Declare that job first."
                raise DeclarationError(
                    f'Job "{name}": after names "{after}", and there is no such job.{hint}',
                    code=UnknownJobError.code,
                    field="after",
                )
            break  # the job that follows it is told
        chain.append(after)
    if len(chain) == 1:
        return
    own, upstream = links[name], links[chain[1]]
    for job, link in ((name, own), (chain[1], upstream)):
        if link.measured_from_end:
            raise _refusal(
                name,
                f'after needs fixed instants, and "{job}" has measured_from="end". Remove one.',
            )
        if not link.single_instance:
            raise _refusal(
                name,
                f'after needs runs that all workers share, and "{job}" has '
                "single_instance=False. Remove one.",
            )
    if not upstream.has_timing and upstream.after is None:
        raise _refusal(
            name,
            f'"{chain[1]}" declares no schedule, and triggers and stored schedules are not '
            "followed. Give it cron=, rrule= or every=.",
        )


def _refusal(name: str, message: str) -> DeclarationError:
    return DeclarationError(f'Job "{name}": {message}', field="after")


# What a skipped-upstream row says.


def had_no_instant(upstream: str) -> str:
    return f'"{upstream}" had no instant at or before this one.'


def lane_did_not_succeed(upstream: str, at: datetime, outcome: str | None) -> str:
    """``outcome`` is that of the lane's deciding run."""
    if outcome is None:
        return f'"{upstream}" did not run for {_text(at)}: it was paused, disabled or missed.'
    return f'"{upstream}" ended as {outcome} for {_text(at)}.'


def tenants_did_not_succeed(upstream: str, at: datetime, tenants: list[str]) -> str:
    if not tenants:
        return lane_did_not_succeed(upstream, at, None)
    others = f" and {len(tenants) - 1:,} more" if len(tenants) > 1 else ""
    return f'"{upstream}" did not succeed for {_text(at)}: tenant "{min(tenants)}"{others}.'


def _text(at: datetime) -> str:
    return at.isoformat().replace("+00:00", "Z")
