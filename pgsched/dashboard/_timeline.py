"""How a job's instants went: one word for each, and the exact counts for one."""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from starlette.requests import Request

from pgsched._db.statements import Rows, Script, sql
from pgsched.dashboard._background import Reading, last_reading

LARGE_INSTANT = 20_000  # runs and occurrences; from here on, a page does not wait for the count
# The outcomes of pgsched.outcomes. The first that an instant has is its word.
_OUTCOMES = ("unfinished", "failed", "cancelled", "missed", "skipped", "succeeded")


class Cell(NamedTuple):
    word: str
    gap: int = 0  # how many missed instants end with this one

    @property
    def instants(self) -> int:
        """How many it stands for."""
        return max(1, self.gap)


Timeline = dict[datetime, Cell]  # oldest first


class Tally(NamedTuple):
    lanes: dict[str, int]  # by outcome
    gap: Any  # a row of find_gap.sql, or None

    @property
    def word(self) -> str:
        """For an instant at which some run did not succeed."""
        word = next(iter(self.lanes), "mixed")
        return "recovered" if word == "succeeded" else word


def timelines(
    request: Request,
    jobs: list[str],
    unfinished: Rows,
    *,
    before: datetime | None = None,
    most: int,
    sample: int,
) -> Script[dict[str, Timeline]]:
    """Each job's latest instants. ``unfinished`` is from count_unfinished.sql."""
    cells: defaultdict[str, Timeline] = defaultdict(dict)
    recent = sql("dashboard/list_recent_instants")
    for row in (yield recent(jobs=jobs, before=before, most=most, sample=sample)):
        cells[row["job"]][row["scheduled_at"]] = Cell(row["word"], row["gap"] or 0)
    for row in unfinished:
        of_job, at = cells[row["job"]], row["scheduled_at"]
        if before is None or at < before:
            of_job[at] = Cell("unfinished", of_job[at].gap if at in of_job else 0)
    found = {job: dict(sorted(cells[job].items())[-most:]) for job in jobs}
    for job, timeline in found.items():
        for at in reversed(timeline):
            if timeline[at].word == "mixed":
                settle_word(timeline, at, last_reading(request, _count, job, at))
    return found


def settle_word(timeline: Timeline, at: datetime, tally: Reading[Tally]) -> None:
    """Gives an instant that the sample could not judge the word of its exact count."""
    if tally.value and at in timeline and timeline[at].word == "mixed":
        timeline[at] = timeline[at]._replace(word=tally.value.word)


def tally_of(request: Request, job: str, at: datetime, unfinished: Rows) -> Script[Reading[Tally]]:
    (size,) = yield sql("dashboard/size_instant")(job=job, at=at, most=LARGE_INSTANT)
    to_come = sum(row["lanes"] for row in unfinished if row["scheduled_at"] == at)
    if size["runs"] + to_come >= LARGE_INSTANT:
        return last_reading(request, _count, job, at)
    return Reading((yield from _count(job, at)))


def _count(job: str, at: datetime) -> Script[Tally]:
    rows = yield sql("dashboard/count_outcomes")(job=job, at=at)
    lanes = {row["outcome"]: row["lanes"] for row in rows}
    gaps = yield sql("dashboard/find_gap")(job=job, at=at)
    return Tally({word: lanes[word] for word in _OUTCOMES if word in lanes}, next(iter(gaps), None))
