"""Lanes in memory: the way of an occurrence from its instant to its rows in the history."""

import asyncio
import contextvars
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import Host
from pgsched._execution.executor import Executor
from pgsched._execution.hooks import Hooks
from pgsched._execution.nested_runs import calling_attempt
from pgsched._execution.signal import CANCELLED
from pgsched._model import reasons
from pgsched._model.answers import deferral_expires, deferred_too_long
from pgsched._model.job import Job
from pgsched._model.lane_rules import (
    first_moment_to_start,
    is_local,
    last_moment_to_start,
    on_busy_lane,
    starts_again,
)
from pgsched._model.periods import period_of
from pgsched._model.policy import LIVE_ORIGINS, Policy
from pgsched._model.records import JobRun, Origin
from pgsched._model.settings import Settings
from pgsched._planning.directory import Target
from pgsched.testing._clock import ClockTimers, FixedClock
from pgsched.testing._history import History
from pgsched.testing._limits import Limits
from pgsched.testing._memory import MemoryFence, SharedState
from pgsched.testing._occurrence import Lane, Occurrence
from pgsched.testing._slots import Slots


class Lanes:
    """``submit`` and ``admit`` only queue, so that all the jobs of an instant share the slots.

    Call ``start_ready`` after them.
    """

    def __init__(
        self,
        clock: FixedClock,
        settings: Settings,
        hooks: Hooks,
        runs: Callable[[], list[JobRun]],
        shared: SharedState,
    ) -> None:
        self._clock, self._shared = clock, shared
        self._fence = MemoryFence()
        self.timers = ClockTimers(clock)
        host = Host(self._fence, self.timers, simulated=True)
        self.executor = Executor(
            host,
            self.timers,
            settings.abort_grace,
            hooks.around_run,
            self._ended,
            settings.keep_logs,
        )
        self.executor.clock_offset = self.timers.origin.timestamp()
        self.history = History(runs, clock, hooks, self.executor.context_for, shared)
        self.limits = Limits(clock, self.timers, shared, self._rate_has_room)
        self._slots = Slots(settings.concurrency, self.limits)
        self.declared: Mapping[str, Job] = {}
        self.before_starting: Callable[[], None] = lambda: None  # lets followers in
        self._live: dict[Occurrence, None] = {}  # oldest first
        self._lanes: dict[Lane, list[Occurrence]] = {}  # the head, and then those that wait

    def unfinished(self, job: str) -> Iterator[Occurrence]:
        return (occurrence for occurrence in self._live if occurrence.job.name == job)

    def declare(self, jobs: Mapping[str, Job]) -> None:
        """Give up the work of other jobs, and take what schedulers have left of these."""
        self.declared = self.limits.declared = jobs
        self._slots.declared_jobs = len(jobs)
        self._give_up_unwanted()
        for occurrence in self._shared.take_unfinished(jobs):
            occurrence.job = jobs[occurrence.job.name]
            self._enter(occurrence)

    def stop_starting(self) -> None:
        self.executor.host.draining = True
        self._give_up_unwanted()

    def submit(
        self,
        job: Job,
        policy: Policy,
        target: Target,
        instant: datetime,
        origin: Origin,
        *,
        answered: bool = False,
    ) -> Occurrence:
        occurrence = self.make(job, policy, target, instant, origin, answered=answered)
        self.admit(occurrence, policy)
        return occurrence

    def make(
        self,
        job: Job,
        policy: Policy,
        target: Target,
        instant: datetime,
        origin: Origin,
        *,
        answered: bool = False,
        period: str | None = None,
        request_id: int | None = None,
    ) -> Occurrence:
        """With ``answered``, the occurrence's ``answer`` will give its run.

        ``period`` is for an instant that does not count for the once_per period that holds it.
        """
        if period is None and job.once_per is not None:
            period = period_of(job.once_per, instant, target.zone)
        if request_id is None:
            run_at = first_moment_to_start(job, target.tenant, origin, instant)
            expires_at = last_moment_to_start(policy, origin, instant)
        else:
            run_at = self._clock.now()
            expires_at = policy.expiry(origin, instant, run_at)
        local = request_id is None and is_local(policy, origin)
        return Occurrence(
            job=job,
            tenant_id=target.tenant,
            scheduled_at=instant,
            origin=origin,
            time_zone=target.zone,
            period=period,
            is_local=local,
            takes_lane=policy.takes_lane(origin),
            was_declared=not (local and origin == "manual") or job.name in self.declared,
            run_at=run_at,
            expires_at=expires_at,
            problem=target.problem,
            request_id=request_id,
            caller=calling_attempt() if local and origin == "manual" else None,
            caller_context=contextvars.copy_context() if answered else None,
            answer=asyncio.get_running_loop().create_future() if answered else None,
        )

    def admit(self, occurrence: Occurrence, policy: Policy) -> None:
        if not occurrence.is_local:
            self._shared.outcomes.began(occurrence)
        if occurrence.problem is not None:
            self.history.refused(
                occurrence, "failed", error_code="INVALID_TENANT", error=occurrence.problem
            )
        elif not self._is_wanted(occurrence):
            self._give_up(occurrence)
        elif self._is_held_run_now(occurrence):
            self.history.cancelled(occurrence, reasons.HELD)
        elif self._may_enter(occurrence, policy):
            self._enter(occurrence)

    def cancel(self, job: str, tenant_id: str | None) -> None:
        for occurrence in list(self.unfinished(job)):
            if tenant_id not in (None, occurrence.tenant_id):
                continue
            if occurrence.attempt is None:
                self.history.cancelled(occurrence)
                self._leave(occurrence)
            else:
                self.executor.abort(occurrence.attempt, CANCELLED)

    def look_again(self) -> None:
        """After a change of pauses, or of the jobs' limits."""
        for occurrence in list(self._live):
            if occurrence.attempt is None and self._is_held_run_now(occurrence):
                self.history.cancelled(occurrence, reasons.HELD)
                self._leave(occurrence)
        self._unpark(None)
        self.start_ready()

    def call_off(self, occurrences: Iterable[Occurrence]) -> None:
        """Drop those that have not started, because nobody waits for them any more."""
        for occurrence in occurrences:
            if occurrence in self._live and occurrence.attempt is None:
                self._leave(occurrence)
        self.start_ready()

    def start_ready(self) -> None:
        while True:
            self.before_starting()
            if (occurrence := self._slots.next_to_start()) is None:
                return
            if occurrence.has_expired(self._clock.now()):
                self._expire(occurrence)
            elif self.limits.allow_lane(occurrence):
                self._start(occurrence)
            else:
                self.limits.park(occurrence)

    def is_reopened(self, lane: Lane, period: str | None) -> bool:
        shared, key = self._shared, (lane, period)
        return key in shared.times_reopened and key not in shared.done_periods

    def _is_held_run_now(self, occurrence: Occurrence) -> bool:
        is_run_now = occurrence.is_local and occurrence.origin == "manual"
        return is_run_now and self._shared.pauses.is_held(*occurrence.lane, self._clock.now())

    def _rate_has_room(self, lane: Lane | None) -> None:
        if lane is not None:
            self._unpark(lane)
        self.start_ready()

    def _unpark(self, lane: Lane | None) -> None:
        for occurrence in self.limits.unpark(lane):
            if occurrence in self._live:
                self._ask_for_slot(occurrence)

    def _may_enter(self, occurrence: Occurrence, policy: Policy) -> bool:
        """Apply the rule for a busy lane. One that may not enter gets its row."""
        now = self._clock.now()
        for earlier in list(self._lanes.get(occurrence.lane, ())):
            if earlier.has_expired(now):  # after a jump, its timer has yet to fire
                self._expire(earlier)
        if not occurrence.takes_lane or occurrence.lane not in self._lanes:
            if blocked := self._slots.is_blocked_by_its_caller(occurrence):
                self.history.refused(occurrence, "skipped-overlap")
            return not blocked
        head, *waiters = self._lanes[occurrence.lane]
        if not occurrence.is_local:
            if occurrence.origin not in LIVE_ORIGINS or head.origin == "backfill":
                return True
            waiters = [each for each in waiters if each.origin != "backfill"]
        verdict = on_busy_lane(
            policy,
            occurrence.origin,
            has_waiter=bool(waiters),
            head_was_lost=head.crashes > 0 and head.attempt is None,
            head_was_deferred_for_other_period=head.deferred_attempt is not None
            and head.period != occurrence.period,
        )
        if verdict == "skip":
            self.history.refused(occurrence, "skipped-overlap", blocked_by=head.id)
        elif verdict == "replace":
            for waiter in (each for each in waiters if each.origin == "catch-up"):
                self.history.missed(waiter, reasons.REPLACED)
                self._leave(waiter)
        return verdict != "skip"

    def _enter(self, occurrence: Occurrence) -> None:
        self._live[occurrence] = None
        lane = self._lanes.setdefault(occurrence.lane, []) if occurrence.takes_lane else []
        place = len(lane)
        while place and lane[place - 1].is_backfill_to_start and occurrence.origin != "backfill":
            place -= 1  # backfills give way
        if place == 0 and lane:
            self._slots.withdraw(lane[0])
            self.limits.unpark(occurrence.lane)
        lane.insert(place, occurrence)
        self._watch_expiry(occurrence)
        if lane[0] is occurrence:
            self._ask_for_slot(occurrence)

    def _watch_expiry(self, occurrence: Occurrence) -> None:
        if (last_moment := occurrence.last_moment) is not None:
            occurrence.timers.append(self.timers.call_at(last_moment, self._expire_now, occurrence))

    def _leave(self, occurrence: Occurrence) -> None:
        del self._live[occurrence]
        occurrence.cancel_timers()
        self._slots.withdraw(occurrence)
        if not occurrence.takes_lane:
            return
        lane = self._lanes[occurrence.lane]
        was_head = lane[0] is occurrence
        lane.remove(occurrence)
        if not lane:
            del self._lanes[occurrence.lane]
        elif was_head:
            self._ask_for_slot(lane[0])

    def _ask_for_slot(self, occurrence: Occurrence) -> None:
        if occurrence.run_at > self._clock.now():
            occurrence.timers.append(self.timers.call_at(occurrence.run_at, self._due, occurrence))
        else:
            self._slots.ask(occurrence, self._shared.times_left_out[occurrence.lane])

    def _due(self, occurrence: Occurrence) -> None:
        self._ask_for_slot(occurrence)
        self.start_ready()

    def _expire(self, occurrence: Occurrence) -> None:
        self._shared.times_left_out[occurrence.lane] += 1
        self.history.missed(occurrence, reasons.EXPIRED)
        self._leave(occurrence)

    def _expire_now(self, occurrence: Occurrence) -> None:
        self._expire(occurrence)
        self.start_ready()

    def _start(self, occurrence: Occurrence) -> None:
        occurrence.cancel_timers()
        del self._shared.times_left_out[occurrence.lane]
        attempt = occurrence.next_attempt()
        attempt.times_reopened = self._shared.times_reopened[occurrence.lane, attempt.period]
        if (occurrence.lane, attempt.period) in self._shared.done_periods:
            attempt.outcome, attempt.error = "skipped-done", reasons.period_done(attempt.period)
            self.history.ended(occurrence, attempt, will_retry=False)
            self._leave(occurrence)
            return
        if occurrence.job.remember:
            outcomes = self._shared.outcomes
            attempt.last_success = outcomes.last_success(occurrence.lane, occurrence.scheduled_at)
        occurrence.attempt = attempt
        self._slots.occupy(attempt, occurrence)
        self.limits.started(occurrence)
        self.executor.start([attempt])

    def _ended(self, attempt: Attempt) -> None:
        occurrence = self._slots.release(attempt)
        self.limits.ended(occurrence)
        self._unpark(occurrence.lane)
        occurrence.attempt = None
        occurrence.progress = self._fence.progress.pop(attempt.id, occurrence.progress)
        committed = attempt in self._fence.completed
        if committed:
            attempt.result = self._fence.completed[attempt] or attempt.result
        elif attempt.outcome == "deferred" and not occurrence.is_local:
            self._defer(occurrence, attempt)
        again = not (committed or occurrence.is_local) and starts_again(
            attempt.retry_in, attempt.charge, occurrence.crashes
        )
        if attempt.period is not None and (committed or attempt.outcome == "succeeded"):
            self._shared.done_periods.add((occurrence.lane, attempt.period))
        if committed:
            self.history.committed(occurrence, attempt)
        else:
            self.history.ended(occurrence, attempt, will_retry=again)
        if again:
            self._requeue(occurrence, attempt)
        else:
            self._leave(occurrence)
        self.start_ready()

    def _defer(self, occurrence: Occurrence, attempt: Attempt) -> None:
        occurrence.deferred_attempt = attempt.number
        if deferral_expires(self._clock.now(), attempt.retry_in or 0, occurrence.expires_at):
            attempt.outcome, attempt.retry_in = "missed", None
            attempt.error = deferred_too_long(attempt.error)

    def _requeue(self, occurrence: Occurrence, attempt: Attempt) -> None:
        occurrence.failures += attempt.charge == "failure"
        occurrence.crashes += attempt.charge == "crash"
        if attempt.retry_in:
            occurrence.run_at = self._clock.now() + timedelta(seconds=attempt.retry_in)
        if self._is_wanted(occurrence):
            self._watch_expiry(occurrence)
            self._ask_for_slot(occurrence)
        else:
            self._leave(occurrence)
            self._give_up(occurrence)

    def _is_wanted(self, occurrence: Occurrence) -> bool:
        """Whether this scheduler may still start it."""
        withdrawn = occurrence.was_declared and occurrence.job.name not in self.declared
        return not (withdrawn or self.executor.host.draining)

    def _give_up_unwanted(self) -> None:
        for occurrence in list(self._live):
            if occurrence.attempt is None and not self._is_wanted(occurrence):
                self._leave(occurrence)
                self._give_up(occurrence)

    def _give_up(self, occurrence: Occurrence) -> None:
        """A planned occurrence is kept for the next scheduler that declares its job."""
        if occurrence.is_local:
            occurrence.give_answer(None)
        else:
            self._shared.unfinished.append(occurrence)
