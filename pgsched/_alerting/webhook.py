"""The receiver that posts alerts as JSON."""

import html
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pgsched._alerting import http
from pgsched._alerting.alert import Alert
from pgsched._values.addresses import read_http_url
from pgsched._values.errors import DeclarationError

_JOBS_LISTED = 10
_NO_WIDTH = "\N{ZERO WIDTH SPACE}"
_AS_PLAIN_TEXT = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}  # for Slack


class Webhook:
    """Posts each alert to a URL, as JSON whose ``text`` Slack and its like show.

    The URL is a secret: it is never logged, stored or shown.
    """

    def __init__(self, url: str) -> None:
        try:
            self._url = read_http_url(url, "url")
        except DeclarationError as error:
            raise error.about("Webhook") from None

    def __repr__(self) -> str:
        return "Webhook(***)"

    def __call__(self, alert: Alert) -> None:
        """Post one alert. It blocks, and raises unless the answer is a 2xx."""
        self._post(_as_json(alert))

    def _post_together(self, alerts: Sequence[Alert]) -> None:
        opened = sum(alert.resolved_at is None for alert in alerts)
        lines = [f"Alerts of many jobs: {opened} opened, and {len(alerts) - opened} resolved."]
        lines += [alert.text.partition("\n")[0] for alert in alerts[:_JOBS_LISTED]]
        lines.append("To see them all, with their commands, run: pgsched alerts")
        self._post({"text": _inert("\n".join(lines)), "alerts": list(map(_as_json, alerts))})

    def _post(self, message: dict[str, Any]) -> None:
        body = json.dumps(message | _AS_PLAIN_TEXT, default=datetime.isoformat)
        http.call(self._url, body.encode())


def _as_json(alert: Alert) -> dict[str, Any]:
    status = "open" if alert.resolved_at is None else "resolved"
    return {**vars(alert), "text": _inert(alert.text), "status": status}


def _inert(text: str) -> str:
    """Text in which a chat finds no mention, markup or disguised link.

    Slack reads <!channel>. Discord and Mattermost read @everyone and [words](address).
    """
    text = html.escape(text, quote=False)
    return text.replace("@", f"@{_NO_WIDTH}").replace("](", f"]{_NO_WIDTH}(")
