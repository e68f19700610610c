"""Calling an address that is a secret. No error, log record or span made here holds it."""

import base64
import urllib.request
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from opentelemetry import context

from pgsched._values.errors import PgschedError

TIMEOUT = 10.0
_LONGEST_RETRY_AFTER = 3_600.0


class NotDelivered(PgschedError):
    """``retry_after`` is how many seconds the receiver has asked to be left alone."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would drop the body, and a sign-in page would then pass for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def call(url: str, json_body: bytes | None = None) -> None:
    """POST the body, or GET. It blocks, and raises NotDelivered unless the answer is a 2xx."""
    # OpenTelemetry's own exporters keep their requests out of traces in this way.
    token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    try:
        opener = urllib.request.build_opener(_NoRedirects)
        opener.open(_request(url, json_body), timeout=TIMEOUT).close()
        return
    except HTTPError as answer:
        answer.close()
        advice = " Redirects are not followed: give the final address." * (answer.code < 400)
        failure = NotDelivered(
            f"The receiver answered {answer.code}.{advice}",
            _seconds(answer.headers.get("Retry-After", "")),
        )
    except Exception as error:  # its text may quote the address
        cause = error.reason if isinstance(error, URLError) else error
        failure = NotDelivered(f"The receiver gave no answer: {type(cause).__name__}.")
    finally:
        context.detach(token)
    raise failure  # out here, so that it has no context


def _request(url: str, json_body: bytes | None) -> urllib.request.Request:
    parts, headers = urlsplit(url), {"User-Agent": "pgsched"}
    if json_body is not None:
        headers["Content-Type"] = "application/json"
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    without_login = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    return urllib.request.Request(without_login.geturl(), json_body, headers)


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds or a date. Anything else counts as none."""
    try:
        if ":" in retry_after:
            date = parsedate_to_datetime(retry_after)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
        else:
            seconds = float(retry_after)
    except ValueError:
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0
