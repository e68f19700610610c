"""The occurrences that are due and only need a slot, in the order in which they get one."""

import heapq
from collections.abc import Callable
from datetime import datetime

from pgsched._model.job import Job
from pgsched.testing._occurrence import Occurrence

_Entry = tuple[int, datetime, int, Occurrence]


class ReadyQueue:
    """Jobs take turns, as in a worker's claim.

    Within a job, the lane that was left out most often in a row goes first, and then the oldest.
    """

    def __init__(self) -> None:
        self._heaps: dict[str, list[_Entry]] = {}  # the job whose turn is next comes first
        self._members: set[Occurrence] = set()  # a heap may still hold some that were removed

    def __len__(self) -> int:
        return len(self._members)

    def add(self, occurrence: Occurrence, times_left_out: int = 0) -> None:
        self._members.add(occurrence)
        entry = (-times_left_out, occurrence.run_at, occurrence.id, occurrence)
        heapq.heappush(self._heaps.setdefault(occurrence.job.name, []), entry)

    def remove(self, occurrence: Occurrence) -> None:
        self._members.discard(occurrence)

    def take(self, has_room: Callable[[Job], bool]) -> Occurrence | None:
        """The next occurrence of the first job that has room. That job then goes to the back."""
        for name, heap in list(self._heaps.items()):
            while heap and heap[0][-1] not in self._members:
                heapq.heappop(heap)
            if not heap:
                del self._heaps[name]
            elif has_room(heap[0][-1].job):
                occurrence = heapq.heappop(heap)[-1]
                self._members.remove(occurrence)
                del self._heaps[name]
                if heap:
                    self._heaps[name] = heap
                return occurrence
        return None
