"""Which failures a page shows, and their groups by error."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from starlette.requests import Request

from pgsched._db.statements import Query, Rows, Script, Statement, sql
from pgsched.dashboard._background import Reading, last_reading
from pgsched.dashboard._input import identifier, instant, number, search

MANY_FAILURES = 5_000  # from here on, they are grouped in the background
GROUPS_SHOWN = 20
_SAMPLE = 200  # failures that are shown meanwhile


class Selection(NamedTuple):
    """Some failures of a job. A page shows them, and its buttons act on the same."""

    job: str
    at: datetime | None = None  # one instant; or None, for the lanes that are failing now
    tenant: str | None = None  # an exact id
    text: str = ""  # part of a tenant's id or of a key
    error: str | None = None  # the id of a group
    upto: int | None = None  # the newest run that the page showed

    @staticmethod
    def read(job: str, given: Mapping[str, str]) -> "Selection":
        return Selection(
            job,
            instant(given, "at"),
            identifier(given, "tenant"),
            search(given, "q"),
            search(given, "error") or None,
            number(given, "upto"),
        )

    @property
    def query(self) -> dict[str, Any]:
        """For a link or a form. ``read`` takes it back."""
        fields = zip(("at", "tenant", "q", "error", "upto"), self[1:], strict=True)
        return {name: value for name, value in fields if value}


class Group(NamedTuple):
    """Failures whose errors differ only in ids and numbers."""

    id: str
    code: str | None
    run_ids: list[int]  # by tenant and key
    error: str | None  # only the first GROUPS_SHOWN have it


class Failures(NamedTuple):
    groups: list[Group]  # the largest first
    total: int
    newest: int | None

    @staticmethod
    def of(groups: list[Group]) -> "Failures":
        newest = max((max(group.run_ids) for group in groups), default=None)
        return Failures(groups, sum(len(group.run_ids) for group in groups), newest)

    def run_ids(self, start: int, count: int) -> list[int]:
        """A part of them all, group after group."""
        found: list[int] = []
        for group in self.groups:
            found += group.run_ids[start : start + count - len(found)]
            start = max(0, start - len(group.run_ids))
            if len(found) == count:
                break
        return found


class Shown(NamedTuple):
    """Until ``reading`` has its value, ``failures`` are only the first few."""

    failures: Failures
    reading: Reading[Failures]


def shown_failures(request: Request, selection: Selection) -> Script[Shown]:
    """The selection's failures of every error, as soon as a page needs them."""
    selection = selection._replace(error=None)
    counted = sql("dashboard/count_rows").around(rows=_candidates(selection))
    (size,) = yield _query(counted, selection, MANY_FAILURES)
    if size["rows"] < MANY_FAILURES:
        reading = Reading((yield from group_failures(selection)))
    else:
        reading = last_reading(request, group_failures, selection)
    return Shown(reading.value or (yield from group_failures(selection, _SAMPLE)), reading)


def group_failures(selection: Selection, most: int | None = None) -> Script[Failures]:
    statement = sql("dashboard/group_failures").around(failures=_with_errors(selection))
    return Failures.of([Group(**row) for row in (yield _query(statement, selection, most))])


def failed_lanes(selection: Selection) -> Script[Rows]:
    """All of them, each with its run_id, tenant_id, schedule_key and scheduled_at."""
    statement = _with_errors(selection) if selection.error else _standing(selection)
    return (yield _query(statement, selection, None))


def read_failures(job: str, run_ids: Sequence[int]) -> Script[dict[int, Any]]:
    """Those runs by their ids, in the order given."""
    rows = yield sql("dashboard/read_failures")(job=job, ids=list(run_ids))
    found = {row["run_id"]: row for row in rows}
    return {id: found[id] for id in run_ids if id in found}


def _candidates(selection: Selection) -> Statement:
    source = sql("dashboard/failed_runs_at" if selection.at else "dashboard/failing_lanes")
    return sql("dashboard/narrow_failures").around(failures=source)


def _standing(selection: Selection) -> Statement:
    if selection.at is None:
        return _candidates(selection)
    return sql("dashboard/standing_failures").around(failures=_candidates(selection))


def _with_errors(selection: Selection) -> Statement:
    return sql("dashboard/with_errors").around(failures=_standing(selection))


def _query(statement: Statement, selection: Selection, most: int | None) -> Query:
    given = selection._asdict()
    return statement(**given, tenant_id=selection.tenant, most=most, described=GROUPS_SHOWN)
