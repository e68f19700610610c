"""The slots of a scheduler in memory, and which occurrence gets the next one."""

from collections import Counter

from pgsched._execution.attempt import Attempt
from pgsched._execution.nested_runs import NestedRuns
from pgsched._model.job import Job
from pgsched._model.lane_rules import MAX_CRASHES, has_free_slot
from pgsched.testing._limits import Limits
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._ready import ReadyQueue


class Slots:
    def __init__(self, concurrency: int, limits: Limits) -> None:
        self._limits = limits
        self.declared_jobs = 0
        self.running: dict[Attempt, Occurrence] = {}
        self._concurrency = concurrency
        self._running_by_job: Counter[str] = Counter()
        self._nested = NestedRuns(self.running)
        self._ready = ReadyQueue()
        self._by_caller: dict[Attempt, ReadyQueue] = {}  # what handlers ask for with run_now
        self._last_starts = ReadyQueue()  # after lost runs; they go one at a time

    def ask(self, occurrence: Occurrence, times_left_out: int) -> None:
        if occurrence.caller is not None:
            self._by_caller.setdefault(occurrence.caller, ReadyQueue()).add(occurrence)
        elif occurrence.crashes >= MAX_CRASHES:
            self._last_starts.add(occurrence)
        else:
            self._ready.add(occurrence, times_left_out)

    def withdraw(self, occurrence: Occurrence) -> None:
        for queue in (self._ready, self._last_starts, *self._by_caller.values()):
            queue.remove(occurrence)

    def is_blocked_by_its_caller(self, occurrence: Occurrence) -> bool:
        """Its job or its tenant is at its limit, and one of those runs is waiting for this one."""
        job = occurrence.job
        at_limit = not self._is_below_limit(job) or self._limits.tenant_is_at_limit(occurrence)
        return at_limit and self._nested.is_inside(job.name, occurrence.caller)

    def next_to_start(self) -> Occurrence | None:
        for caller, queue in list(self._by_caller.items()):
            lends = self._nested.can_lend(caller)
            if occurrence := queue.take(self._may_start if lends else self._has_room):
                return occurrence
            if not queue:
                del self._by_caller[caller]
        if len(self.running) >= self._concurrency:
            return None
        if self._last_starts and all(each.crashes < MAX_CRASHES for each in self.running.values()):
            return self._last_starts.take(self._has_room) or self._ready.take(self._has_room)
        return self._ready.take(self._has_room)

    def occupy(self, attempt: Attempt, occurrence: Occurrence) -> None:
        self._nested.started(attempt, occurrence.caller)
        self.running[attempt] = occurrence
        self._running_by_job[attempt.job.name] += 1

    def release(self, attempt: Attempt) -> Occurrence:
        self._nested.ended(attempt)
        self._running_by_job[attempt.job.name] -= 1
        return self.running.pop(attempt)

    def _is_below_limit(self, job: Job) -> bool:
        return job.concurrency is None or self._running_by_job[job.name] < job.concurrency

    def _may_start(self, job: Job) -> bool:
        return self._is_below_limit(job) and self._limits.allow_job(job)

    def _has_room(self, job: Job) -> bool:
        return self._may_start(job) and has_free_slot(
            self._concurrency,
            self.declared_jobs,
            len(self.running),
            job_is_running=self._running_by_job[job.name] > 0,
        )
