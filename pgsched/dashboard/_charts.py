"""The geometry of a bar chart. The template draws it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pgsched._db.statements import Rows

# Round lengths of time, in seconds, whose halves are round too.
_TOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 10, 20, 40, 60, 120, 240, 600, 1200, 3600)


class Bar(NamedTuple):
    place: int
    at: datetime
    median: float
    most: float


class Chart(NamedTuple):
    instants: Sequence[datetime]
    bars: list[Bar]
    top: float


def chart(instants: Sequence[datetime], timings: Rows, kind: str) -> Chart | None:
    """``kind`` is duration or lag. None if no run has one."""
    bars = sorted(
        Bar(instants.index(at := row["scheduled_at"]), at, row[f"median_{kind}"], most)
        for row in timings
        if (most := row[f"most_{kind}"]) is not None
    )
    if not bars:
        return None
    highest = max(bar.most for bar in bars)
    top = next((top for top in _TOPS if top >= highest), (highest // 7200 + 1) * 7200)
    return Chart(instants, bars, top)
