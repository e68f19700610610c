"""Pauses and holds in memory, by the rules of pgsched.pause and pgsched.resume."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from pgsched._calendar.units import END_OF_TIME, TICK
from pgsched._planning.due import Span


@dataclass
class _Pause:
    """It covers the moments after ``since`` and before ``until``."""

    made_with: str | None  # the name or pattern that was given. None for pause_after_failures
    since: datetime
    until: datetime
    hold: bool
    reason: str | None
    resumed: bool = False

    def is_on(self, now: datetime) -> bool:
        return not self.resumed and now < self.until


class Pauses:
    """Keeps those that have ended too, because their instants are never owed.

    A tenant of None stands for the whole job.
    """

    def __init__(self) -> None:
        self._of: dict[str, dict[str | None, list[_Pause]]] = defaultdict(dict)
        self._ends: set[datetime] = set()

    def add(
        self,
        job: str,
        tenant: str | None,
        made_with: str | None,
        now: datetime,
        *,
        hold: bool = False,
        until: datetime | None = None,
        reason: str | None = None,
    ) -> None:
        """Pausing again sets a new end, or none. It never turns a hold back into a plain pause."""
        if until is not None:
            self._ends.add(until)
        for pause in self._on(job, tenant, now):
            if pause.made_with == made_with:
                pause.until, pause.hold = until or END_OF_TIME, pause.hold or hold
                return
        pause = _Pause(made_with, now, until or END_OF_TIME, hold, reason)
        self._of[job].setdefault(tenant, []).append(pause)

    def lift(self, job: str, tenant: str | None, pattern: str | None, now: datetime) -> None:
        """A pattern lifts only its own pause. Without one, all within the filter are lifted."""
        for each in list(self._of[job]) if tenant is None and pattern is None else [tenant]:
            for pause in self._on(job, each, now):
                if pattern in (None, pause.made_with):
                    pause.until, pause.resumed = now + TICK, True

    def erase(self, tenant: str) -> None:
        for by_tenant in self._of.values():
            by_tenant.pop(tenant, None)

    def paused(self, job: str, now: datetime) -> dict[str | None, str | None]:
        """What is paused in its own right, and the reason if there is one."""
        return {
            tenant: next((pause.reason for pause in reversed(on) if pause.reason), None)
            for tenant in self._of[job]
            if (on := self._on(job, tenant, now))
        }

    def is_paused(self, job: str, tenant: str | None, now: datetime) -> bool:
        """Whether the whole job is, or this tenant."""
        return any(self._on(job, each, now) for each in {None, tenant})

    def excuses(
        self, job: str, tenant: str | None, now: datetime, instant: datetime | None
    ) -> bool:
        """Whether a tenant is paused, unless by pause_after_failures after the instant."""
        return tenant is not None and any(
            not (pause.reason and instant and instant <= pause.since)
            for pause in self._on(job, tenant, now)
        )

    def is_held(self, job: str, tenant: str | None, now: datetime) -> bool:
        return any(pause.hold for each in {None, tenant} for pause in self._on(job, each, now))

    def covers(self, job: str, tenant: str | None, instant: datetime) -> bool:
        """Whether an instant fell in a pause of this tenant, or with None of the whole job."""
        return any(each.since < instant < each.until for each in self._of[job].get(tenant, ()))

    def outside(self, job: str, span: Span) -> Iterator[Span]:
        """The parts of a span in which the job was not paused."""
        after = span.after
        for pause in self._of[job].get(None, ()):  # oldest first
            if after < min(pause.since, span.until):
                yield Span(span.timing, after, min(pause.since, span.until))
            after = max(after, pause.until - TICK)
        if after < span.until:
            yield Span(span.timing, after, span.until)

    def last_end(self, job: str, now: datetime) -> datetime | None:
        """The last moment of the newest pause of the whole job that has ended."""
        ended = (pause for pause in self._of[job].get(None, ()) if not pause.is_on(now))
        return max((pause.until - TICK for pause in ended), default=None)

    def ended_by_themselves(self, now: datetime) -> Iterator[tuple[str, str | None, datetime]]:
        """The job, the tenant and the end of each pause that has reached its ``until``."""
        for job, tenants in self._of.items():
            for tenant, pauses in tenants.items():
                ended = (each for each in pauses if not each.resumed and each.until <= now)
                yield from ((job, tenant, each.until) for each in ended)

    def next_end(self, after: datetime) -> datetime | None:
        return min((end for end in self._ends if end > after), default=None)

    def _on(self, job: str, tenant: str | None, now: datetime) -> list[_Pause]:
        return [pause for pause in self._of[job].get(tenant, ()) if pause.is_on(now)]
