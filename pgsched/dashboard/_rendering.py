"""Templates, and how values are spelled in them. Everything is escaped unless marked here."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from pgsched._calendar.timing import Timing
from pgsched._calendar.words import describe
from pgsched._values.errors import DeclarationError


def prefix(request: Request) -> str:
    """Where the dashboard is mounted."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def local_path(request: Request) -> str:
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", "").rstrip("/"))


def link(request: Request, path: str, /, **query: object) -> str:
    given = {
        name: iso(value) if isinstance(value, datetime) else value
        for name, value in query.items()
        if value not in (None, "")
    }
    return prefix(request) + quote(path) + (f"?{urlencode(given, safe=':')}" if given else "")


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    page = _templates.get_template(f"{template}.html").render(
        link=lambda path, **query: link(request, path, **query),
        here=local_path(request),
        read_only=request.app.state.read_only,
        signed_in=getattr(request.state, "pgsched_signed_in", False),
        done=getattr(request.state, "pgsched_done", None),
        **values,
    )
    return HTMLResponse(page, status)


def problem(
    request: Request,
    status: int,
    message: str,
    title: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    title = title or HTTPStatus(status).phrase.capitalize()
    passing = status == 503
    response = render(request, "problem", status, title=title, message=message, passing=passing)
    response.headers.update(headers or {})
    return response


def iso(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _utc(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _duration(length: timedelta | float | None) -> str:
    if length is None:
        return ""
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    for unit, size, least in (("d", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= size * least:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _in_words(timing: Mapping[str, Any]) -> str:
    try:
        return describe(Timing.from_json(json.dumps(timing)))
    except DeclarationError:  # SQL can store what the calendar refuses
        return json.dumps(timing, ensure_ascii=False)


_templates = Environment(
    loader=PackageLoader("pgsched.dashboard", "_templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_templates.filters.update(
    iso=iso,
    utc=_utc,
    duration=_duration,
    counted=_counted,
    in_words=_in_words,
    number="{:,}".format,
    pretty=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
)
