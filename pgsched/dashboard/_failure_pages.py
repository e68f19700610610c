"""The whole list of a job's failures: page by page, and as CSV."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable
from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from pgsched._db.statements import Script
from pgsched.dashboard._failures import (
    Failures,
    Selection,
    group_failures,
    read_failures,
    shown_failures,
)
from pgsched.dashboard._filters import job_in_path, page_number
from pgsched.dashboard._reading import LONG_TIMEOUT, PAGE, Values, ask, read
from pgsched.dashboard._rendering import iso, render

_COLUMNS = ("tenant_id", "schedule_key", "scheduled_at", "run_id", "attempt", "error_code", "error")
_ROWS_AT_ONCE = 1_000
# What a spreadsheet would take for a formula. The last four are the same signs at full width.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_UTF8_MARK = "\ufeff"  # without it, Excel misreads all but ASCII


async def failures(request: Request) -> Response:
    return render(request, "failures", **await read(request, _failures(request)))


async def failures_as_csv(request: Request) -> Response:
    selection = await ask(request, _selection(request))
    found = await ask(request, group_failures(selection), LONG_TIMEOUT)
    run_ids = found.run_ids(0, found.total)

    async def lines() -> AsyncIterator[str]:
        yield _UTF8_MARK + _as_csv([("job", *_COLUMNS)])
        for start in range(0, len(run_ids), _ROWS_AT_ONCE):
            part = run_ids[start : start + _ROWS_AT_ONCE]
            runs = (await ask(request, read_failures(selection.job, part))).values()
            yield _as_csv((selection.job, *(run[name] for name in _COLUMNS)) for run in runs)

    saved_as = {"Content-Disposition": f'attachment; filename="{selection.job}-failures.csv"'}
    return StreamingResponse(lines(), media_type="text/csv", headers=saved_as)


def _selection(request: Request) -> Script[Selection]:
    return Selection.read((yield from job_in_path(request)), request.query_params)


def _failures(request: Request) -> Script[Values]:
    selection, page = (yield from _selection(request)), page_number(request.query_params)
    every, reading = yield from shown_failures(request, selection)
    listed = every
    if selection.error:
        listed = Failures.of([group for group in every.groups if group.id == selection.error])
    runs = yield from read_failures(selection.job, listed.run_ids((page - 1) * PAGE, PAGE))
    return {
        "selection": selection,
        "shown": selection._replace(upto=every.newest if reading.value else None),
        "reading": reading,
        "every": every,
        "listed": listed,
        "runs": list(runs.values()),
        "page": page,
        "pages": -(-listed.total // PAGE),
    }


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return iso(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
