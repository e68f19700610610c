"""Following the history as it grows, without skipping a row that commits late."""

from typing import Any

from pgsched._client import readings
from pgsched._db.statements import Script, sql
from pgsched._model.records import JobRun

_PAGE = 5_000
_LOOK_BACK = 10_000


class Tail:
    """Ids are drawn before their transactions commit, so a gap in them may be filled later. The
    newest gaps are asked for again at each read.
    """

    def __init__(self, job: str | None, limit: int, **filters: Any) -> None:
        self._filters = {"job": job, **filters}
        self._limit = limit
        self._last: int | None = None
        self._gaps: list[int] = []

    def read(self) -> Script[list[JobRun]]:
        """At first the newest runs, and after that what is new; oldest first."""
        opening = self._last is None
        (row,) = yield sql("client/find_new_runs")(after=self._last, gaps=self._gaps, most=_PAGE)
        present = set(row["ids"])
        if opening:
            last = max(present, default=0)
            after = min(present) if len(present) == _PAGE else 0  # below a short page, all is gap
            found = yield from readings.runs(**self._filters, before=last + 1, limit=self._limit)
            present.update(run.id for run in found)
        else:
            after = self._last or 0
            last = max([after, *present])
            found = yield from readings.page_of_runs(
                list(present), **self._filters, limit=len(present)
            )
        ids = [*self._gaps, *range(max(after, last - _LOOK_BACK) + 1, last)]
        self._last, self._gaps = last, [id for id in ids if id not in present][-_LOOK_BACK:]
        return found[::-1]
