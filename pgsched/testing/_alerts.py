"""Alerts in memory. They open at once, and nothing is posted to a Webhook."""

import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pgsched._alerting.alert import Alert, opening_text, page_of, resolving_text
from pgsched._alerting.damping import FLAPS_COUNT_FOR, may_resolve
from pgsched._alerting.problems import Problem
from pgsched._alerting.receivers import Receiver, Receivers
from pgsched._alerting.webhook import Webhook
from pgsched._model.records import JobRun
from pgsched.testing._clock import FixedClock


@dataclass
class _Topic:
    """One kind of alert of one job."""

    open: Alert | None = None
    clear_since: datetime | None = None
    resolved_at: list[datetime] = field(default_factory=list)
    unsent: list[Alert] = field(default_factory=list)


class MemoryAlerts:
    def __init__(
        self,
        on_alert: Sequence[Receiver],
        clock: FixedClock,
        dashboard_url: str | None,
        runs: Callable[[], Sequence[JobRun]],
        find_problems: Callable[[], Awaitable[list[Problem]]],
    ) -> None:
        self._functions = [each for each in on_alert if not isinstance(each, Webhook)]
        self._receivers = Receivers(self._functions)
        self._clock, self._dashboard_url = clock, dashboard_url
        self._runs, self._find_problems = runs, find_problems
        self._topics: dict[tuple[str, str], _Topic] = defaultdict(_Topic)
        self._ids = itertools.count(1)
        self._runs_seen = 0
        self._last_outcomes: dict[str, set[str]] = {}
        self._is_looking = False

    async def look_if_changed(self) -> None:
        """A look reads the whole history, so it is made only when a job starts to end otherwise."""
        if not self._functions:
            return
        outcomes: dict[str, set[str]] = defaultdict(set)
        for run in self._runs()[self._runs_seen :]:
            outcomes[run.job].add(f"{run.outcome} {run.will_retry}")
        self._runs_seen = len(self._runs())
        changed = any(self._last_outcomes.get(job) != each for job, each in outcomes.items())
        self._last_outcomes |= outcomes
        if changed:
            await self.look()

    async def look(self) -> None:
        if not self._functions or self._is_looking:  # a receiver may call the client
            return
        self._is_looking = True
        try:
            self._judge(await self._find_problems())
            for topic in self._topics.values():
                while topic.unsent and not await self._receivers.deliver(topic.unsent[:1]):
                    del topic.unsent[0]
        finally:
            self._is_looking = False
            self._receivers.close()

    def _judge(self, problems: Sequence[Problem]) -> None:
        now = self._clock.now()
        for problem in problems:
            topic = self._topics[problem.job, problem.kind]
            topic.clear_since = None
            if topic.open is None and not problem.is_explained:
                topic.open = self._opened(problem, now)
                topic.unsent.append(topic.open)
        seen = {(problem.job, problem.kind) for problem in problems}
        for name, topic in self._topics.items():
            if (alert := topic.open) is None or name in seen:
                continue
            topic.clear_since = topic.clear_since or now
            topic.resolved_at = [at for at in topic.resolved_at if now - at < FLAPS_COUNT_FOR]
            if may_resolve(now - topic.clear_since, len(topic.resolved_at)):
                text = resolving_text(alert.job, alert.kind, alert.url)
                topic.unsent.append(replace(alert, text=text, resolved_at=now, command=None))
                topic.resolved_at.append(now)
                topic.open = None

    def _opened(self, problem: Problem, now: datetime) -> Alert:
        url = page_of(problem.job, self._dashboard_url)
        return Alert(
            id=next(self._ids),
            job=problem.job,
            kind=problem.kind,
            text=opening_text(problem.summary, problem.detail, problem.command, url),
            opened_at=now,
            lanes=problem.lanes,
            command=problem.command,
            url=url,
        )
