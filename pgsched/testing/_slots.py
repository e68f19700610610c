"""The slots of a scheduler in memory, and which occurrence gets the next one."""

from collections import Counter

from pgsched._execution.attempt import Attempt
from pgsched._execution.nested_runs import NestedRuns
from pgsched._model.job import Job
from pgsched._model.lane_rules import MAX_CRASHES, has_free_slot
from pgsched.testing._occurrence import Occurrence
from pgsched.testing._ready import ReadyQueue


class Slots:
    def __init__(self, concurrency: int) -> None:
        self.declared_jobs = 0
        self.running: dict[Attempt, Occurrence] = {}
        self._concurrency = concurrency
        self._running_by_job: Counter[str] = Counter()
        self._nested = NestedRuns(self.running)
        self._ready = ReadyQueue()
        self._asked_by_handlers: list[Occurrence] = []
        self._last_starts: list[Occurrence] = []  # after lost runs; they go one at a time

    def ask(self, occurrence: Occurrence, times_left_out: int) -> None:
        if occurrence.caller is not None:
            self._asked_by_handlers.append(occurrence)
        elif occurrence.crashes >= MAX_CRASHES:
            self._last_starts.append(occurrence)
        else:
            self._ready.add(occurrence, times_left_out)

    def withdraw(self, occurrence: Occurrence) -> None:
        self._ready.remove(occurrence)
        for waiting in (self._asked_by_handlers, self._last_starts):
            if occurrence in waiting:
                waiting.remove(occurrence)

    def is_blocked_by_its_caller(self, occurrence: Occurrence) -> bool:
        """Its job is at its concurrency, and one of those runs is waiting for this one."""
        job = occurrence.job
        return self._is_at_limit(job) and self._nested.is_inside(job.name, occurrence.caller)

    def next_to_start(self) -> Occurrence | None:
        for occurrence in self._asked_by_handlers:
            borrows = self._nested.can_lend(occurrence.caller)
            if self._has_room(occurrence.job) or (
                borrows and not self._is_at_limit(occurrence.job)
            ):
                self._asked_by_handlers.remove(occurrence)
                return occurrence
        if self._last_starts and all(o.crashes < MAX_CRASHES for o in self.running.values()):
            for occurrence in self._last_starts:
                if self._has_room(occurrence.job):
                    self._last_starts.remove(occurrence)
                    return occurrence
        return self._ready.take(self._has_room) if len(self.running) < self._concurrency else None

    def occupy(self, attempt: Attempt, occurrence: Occurrence) -> None:
        self._nested.started(attempt, occurrence.caller)
        self.running[attempt] = occurrence
        self._running_by_job[attempt.job.name] += 1

    def release(self, attempt: Attempt) -> Occurrence:
        self._nested.ended(attempt)
        self._running_by_job[attempt.job.name] -= 1
        return self.running.pop(attempt)

    def _is_at_limit(self, job: Job) -> bool:
        return job.concurrency is not None and self._running_by_job[job.name] >= job.concurrency

    def _has_room(self, job: Job) -> bool:
        return not self._is_at_limit(job) and has_free_slot(
            self._concurrency,
            self.declared_jobs,
            len(self.running),
            job_is_running=self._running_by_job[job.name] > 0,
        )
