"""What visitors send: query strings and forms."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pgsched._calendar.instants import parse_instant
from pgsched._client.operations import is_pattern
from pgsched._values.readers import read_count
from pgsched._values.text import read_id

_LARGEST_FORM = 16_384


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, f"A form holds at most {_LARGEST_FORM:,} bytes.")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def job_to_change(request: Request) -> str:
    """The job in the path of a button."""
    if request.app.state.read_only:
        raise HTTPException(403, "This dashboard is read-only, so nothing was changed.")
    if is_pattern(name := search(request.path_params, "name").lower()):
        raise HTTPException(404, "A button is for one job. For a pattern, use the command line.")
    return name


def identifier(given: Mapping[str, str], name: str) -> str | None:
    """A tenant or key, exactly as given. An empty one is refused, as it must not mean "all"."""
    return read_id(given[name], name) if name in given else None


def search(given: Mapping[str, str], name: str) -> str:
    typed = given.get(name, "").strip()
    return typed and read_id(typed, name)


def instant(given: Mapping[str, str], name: str) -> datetime | None:
    typed = search(given, name)
    return parse_instant(typed, "UTC") if typed else None


def number(given: Mapping[str, str], name: str, most: int = 10**18 - 1) -> int | None:
    typed = search(given, name)
    return read_count(typed, name, most=most) if typed else None
