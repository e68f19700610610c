"""Stepping a worker's planning loops by hand."""


async def plan_all(worker, now):
    """Plans all that is due at a moment, to the last page."""
    while 0 in [await loop.step(now) for loop in worker.planning]:
        pass
