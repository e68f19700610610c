"""Lifting the pauses that ``pause_after_failures`` has made."""

from collections.abc import Mapping

from pgsched._client.operations import find_job
from pgsched._db.statements import Script, sql
from pgsched._values.attribution import attribution


def resume_auto_paused(
    job: str, lane: Mapping[str, str | None], by: str | None, reason: str | None
) -> Script[int]:
    """Gives how many lanes have resumed. A pause that a person made stays."""
    yield from find_job(job)
    (row,) = yield sql("client/resume_auto_paused")(job=job, **lane, **attribution(by, reason))
    lanes: int = row["lanes"]
    return lanes
