"""The parts of an address that several pages read."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from starlette.requests import Request

from pgsched._calendar.units import LATEST_INSTANT, TICK
from pgsched._client.operations import find_job
from pgsched._db.statements import Script
from pgsched._values.readers import read_choice
from pgsched.dashboard._input import instant, number, search

_LAST_PAGE = 100_000


def job_in_path(request: Request) -> Script[str]:
    return (yield from job_name(search(request.path_params, "name")))


def job_name(typed: str) -> Script[str]:
    """The name that a job has now."""
    return (yield from find_job(typed.lower())).current_name


def page_number(query: Mapping[str, str]) -> int:
    return number(query, "page", _LAST_PAGE) or 1


def choice(query: Mapping[str, str], name: str, choices: Sequence[str]) -> str:
    """Empty if none was made."""
    typed = search(query, name).lower()
    return typed if typed in ("", *choices) else read_choice(typed, name, tuple(choices))


def end_of_list(query: Mapping[str, str]) -> datetime | None:
    """Where a list that goes back in time starts: ``before`` an instant, or after a ``date``."""
    if (date := instant(query, "date")) is None:
        return instant(query, "before")
    is_whole_day = ":" not in query["date"] and date.time() == datetime.min.time()
    return min(date, LATEST_INSTANT) + (timedelta(days=1) if is_whole_day else TICK)
