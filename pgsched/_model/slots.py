"""How a worker shares its slots between jobs. A slot is the room for one run."""

_SLOTS_FOR_EACH_RESERVED = 10


def reserved_slots(concurrency: int, jobs: int) -> int:
    """How many of a worker's slots go only to a job that has nothing running in that worker.

    They keep one job, or a few, from taking every slot. A worker with one job needs none.
    """
    return concurrency // _SLOTS_FOR_EACH_RESERVED if jobs > 1 else 0
