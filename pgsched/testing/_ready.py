"""The occurrences that are due and only need a slot, in the order in which they get one."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime

from pgsched._model.job import Job
from pgsched.testing._occurrence import Lane, Occurrence

_Entry = tuple[int, int, datetime, int, Occurrence]


class ReadyQueue:
    """The highest priority goes first, and equal jobs take turns, as in a worker's claim.

    Within a job, tenants take turns. In one turn, the lane that was left out most often in a row
    goes first, and then the oldest.
    """

    def __init__(self) -> None:
        self._heaps: dict[str, list[_Entry]] = {}  # the job whose turn is next comes first
        self._turns: dict[Occurrence, int] = {}  # a heap may still hold some that were removed
        self._turns_of_lane: dict[Lane, Counter[int]] = defaultdict(Counter)
        self._turn_reached: dict[str, int] = {}  # by job

    def __len__(self) -> int:
        return len(self._turns)

    def add(self, occurrence: Occurrence, times_left_out: int = 0) -> None:
        self._turns[occurrence] = turn = self._next_turn(occurrence)
        self._turns_of_lane[occurrence.lane][turn] += 1
        entry = (turn, -times_left_out, occurrence.run_at, occurrence.id, occurrence)
        heapq.heappush(self._heaps.setdefault(occurrence.job.name, []), entry)

    def remove(self, occurrence: Occurrence) -> None:
        if (turn := self._turns.pop(occurrence, None)) is not None:
            turns = self._turns_of_lane[occurrence.lane]
            turns[turn] -= 1
            if not turns[turn]:
                del turns[turn]

    def take(self, has_room: Callable[[Job], bool]) -> Occurrence | None:
        """The next occurrence of the first job that has room. That job then goes to the back."""
        for name, heap in list(self._heaps.items()):
            while heap and self._turns.get(heap[0][-1]) != heap[0][0]:
                heapq.heappop(heap)
            if not heap:
                del self._heaps[name]
                self._turn_reached.pop(name, None)
        for heap in sorted(self._heaps.values(), key=lambda heap: -heap[0][-1].job.priority):
            turn, *_, occurrence = heap[0]
            if has_room(job := occurrence.job):
                heapq.heappop(heap)
                self.remove(occurrence)
                self._heaps[job.name] = self._heaps.pop(job.name)
                if turn:
                    self._turn_reached[job.name] = turn
                return occurrence
        return None

    def _next_turn(self, occurrence: Occurrence) -> int:
        """0 if its tenant has no other. A new backlog joins the others where they have got to."""
        turns = self._turns_of_lane[occurrence.lane]
        if occurrence.tenant_id is None or not turns:
            return 0
        last = max(turns)
        return last + 1 if last else self._turn_reached.get(occurrence.job.name, 1)
