"""Which job holds the slots that another job's due work is waiting for."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from pgsched._db.statements import Script, sql
from pgsched._model.slots import reserved_slots


class SlotShortage(NamedTuple):
    """No worker of a job has a slot for it. ``holder`` has the most, and may be that job itself."""

    holder: str
    held: int
    slots: int

    def __str__(self) -> str:
        return f"{self.holder} holds {self.held:,} of {self.slots:,} slots"


def find_shortages(job: str | None = None) -> Script[dict[str, SlotShortage]]:
    """By the name of the job that waits: the given one, or all."""
    runs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    slots = Counter[str]()
    has_room = set()
    for worker in (yield sql("explain/list_worker_slots")(job=job)):
        running = Counter[str](json.loads(worker["runs_by_job"]))
        free = worker["concurrency"] - running.total()
        reserved = reserved_slots(worker["concurrency"], worker["jobs"])
        for waiting in worker["due"]:
            runs[waiting] += running
            slots[waiting] += worker["concurrency"]
            if free > (reserved if running[waiting] else 0):
                has_room.add(waiting)
    return {
        waiting: SlotShortage(*running.most_common(1)[0], slots[waiting])
        for waiting, running in runs.items()
        if waiting not in has_room
    }
