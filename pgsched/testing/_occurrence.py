"""An occurrence in memory: what the database keeps in a row of pgsched.occurrences."""

import asyncio
import contextvars
import itertools
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pgsched._execution.attempt import Attempt
from pgsched._model.following import Upstream
from pgsched._model.job import Job
from pgsched._model.lane_rules import has_expired
from pgsched._model.records import JobRun, Origin
from pgsched.testing._clock import ClockTimer

Lane = tuple[str, str | None]  # a job's name, and a tenant

new_id = itertools.count(1).__next__


def drop_lanes(tenant: str, *tables: MutableMapping[Lane, Any]) -> None:
    for table in tables:
        for lane in [lane for lane in table if lane[1] == tenant]:
            del table[lane]


@dataclass(eq=False, kw_only=True)
class Occurrence:
    id: int = field(default_factory=new_id)
    job: Job
    tenant_id: str | None
    scheduled_at: datetime
    origin: Origin
    time_zone: str
    period: str | None  # of once_per
    is_local: bool
    takes_lane: bool
    was_declared: bool  # if so, it must not start once its service has stopped
    run_at: datetime  # it does not start before this; jitter and retries move it
    expires_at: datetime | None  # for its first start, and for a deferral. A retry does not expire

    problem: str | None = None  # with its tenant, which makes it fail at once
    request_id: int | None = None
    args: str | None = None
    upstream: Upstream | None = None

    attempts: int = 0
    failures: int = 0
    crashes: int = 0
    deferred_attempt: int | None = None  # the last one that raised Defer
    progress: str | None = None
    attempt: Attempt | None = None  # while it runs
    ended_at: datetime | None = None  # once its last row is in the history
    timers: list[ClockTimer] = field(default_factory=list)

    # For run_now: the run that called it, and its answer, which is None if the scheduler stopped.
    caller: Attempt | None = None
    caller_context: contextvars.Context | None = None
    answer: "asyncio.Future[JobRun | None] | None" = None

    @property
    def lane(self) -> Lane:
        return self.job.name, self.tenant_id

    @property
    def last_moment(self) -> datetime | None:
        """For its next start."""
        return (
            self.expires_at if self.deferred_attempt == self.attempts or not self.attempts else None
        )

    @property
    def is_backfill_to_start(self) -> bool:
        return self.origin == "backfill" and not self.attempts

    def has_expired(self, now: datetime) -> bool:
        return has_expired(self.last_moment, now)

    def next_attempt(self) -> Attempt:
        self.attempts += 1
        attempt = Attempt(
            id=self.id,
            token=self.attempts,
            job=self.job,
            key=None,
            tenant_id=self.tenant_id,
            scheduled_at=self.scheduled_at,
            origin=self.origin,
            number=self.attempts,
            failures=self.failures,
            time_zone=self.time_zone,
            args=self.args,
            progress=self.progress,
            period=self.period,
        )
        attempt.upstream = self.upstream
        attempt.caller_context = self.caller_context
        return attempt

    def cancel_timers(self) -> None:
        while self.timers:
            self.timers.pop().cancel()

    def give_answer(self, run: JobRun | None) -> None:
        if self.answer is not None and not self.answer.done():
            self.answer.set_result(run)
