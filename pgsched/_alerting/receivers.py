"""Handing alerts to the application's receivers, which may be slow, fail or hang."""

import asyncio
import inspect
import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

from pgsched._alerting.alert import Alert
from pgsched._alerting.http import NotDelivered
from pgsched._alerting.webhook import Webhook
from pgsched._execution.hooks import HOOK_TIMEOUT
from pgsched._execution.threads import Threads
from pgsched._values.text import storable

Receiver = Callable[[Alert], Any]

_MOST_ONE_BY_ONE = 20  # when more are due, a webhook is sent them together
_MOST_LEFT_BEHIND = 20
_MOST_REMEMBERED = 10_000
_ADDRESS = re.compile(r"\S*/\S+")  # or a part of one, as HTTP libraries quote it in their errors

logger = logging.getLogger("pgsched")


def receivers_of(in_code: Sequence[Receiver], alert_url: str | None) -> list[Receiver]:
    """The environment's address takes the place of those in the code. Functions stay."""
    if alert_url is None:
        return list(in_code)
    return [Webhook(alert_url), *(each for each in in_code if not isinstance(each, Webhook))]


class Receivers:
    def __init__(self, receivers: Sequence[Receiver]) -> None:
        self.longest_delivery = HOOK_TIMEOUT * len(receivers)
        self._receivers = receivers
        self._threads = Threads()
        # What some receivers have taken while another failed, so that they do not get it again.
        self._taken: set[tuple[int, int, bool]] = set()

    def next_batch(self, due: Sequence[Alert]) -> Sequence[Alert]:
        has_webhook = any(isinstance(each, Webhook) for each in self._receivers)
        return due if has_webhook and len(due) > _MOST_ONE_BY_ONE else due[:1]

    async def deliver(self, alerts: Sequence[Alert]) -> NotDelivered | None:
        """Try every receiver. Gives the last failure, or None if they have all taken them."""
        failure = None
        for place in range(len(self._receivers)):
            try:
                async with asyncio.timeout(HOOK_TIMEOUT) as limit:
                    await self._deliver_to(place, alerts)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if (task := asyncio.current_task()) is not None and task.cancelling():
                    raise  # the worker cancelled it
                failure = _failure(error, timed_out=limit.expired())
        if failure is None:
            places = range(len(self._receivers))
            self._taken -= {_mark(place, alert) for place in places for alert in alerts}
        elif len(self._taken) > _MOST_REMEMBERED:
            self._taken.clear()
        return failure

    def close(self) -> None:
        self._threads.close()

    async def _deliver_to(self, place: int, alerts: Sequence[Alert]) -> None:
        receiver = self._receivers[place]
        alerts = [alert for alert in alerts if _mark(place, alert) not in self._taken]
        if isinstance(receiver, Webhook) and len(alerts) > 1:
            await self._call(receiver._post_together, alerts)
            self._taken.update(_mark(place, alert) for alert in alerts)
            return
        for alert in alerts:
            await self._call(receiver, alert)
            self._taken.add(_mark(place, alert))

    async def _call(self, function: Callable[[Any], Any], argument: object) -> None:
        if inspect.iscoroutinefunction(function):
            answer = function(argument)
        elif self._threads.left_behind >= _MOST_LEFT_BEHIND:
            raise NotDelivered("Earlier calls of on_alert have not returned. Restart the worker.")
        else:
            answer = await self._threads.run(function, argument)
        if inspect.isawaitable(answer):
            await answer


def _mark(place: int, alert: Alert) -> tuple[int, int, bool]:
    return place, alert.id, alert.resolved_at is not None


def _failure(error: BaseException, *, timed_out: bool) -> NotDelivered:
    """Its text is stored, so a function's own words, which may hold anything, are only logged."""
    if isinstance(error, NotDelivered):
        return error
    if timed_out:
        return NotDelivered(f"The receiver took more than {HOOK_TIMEOUT:.0f} s.")
    words = _ADDRESS.sub("***", storable(str(error), 500))
    logger.error("on_alert raised %s: %s", type(error).__name__, words)
    return NotDelivered(f"on_alert raised {type(error).__name__}.")
