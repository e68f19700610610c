"""Freeing memory in a worker's process: by the clock, and seldom within a burst."""

import asyncio
import gc
import time

from pgsched._platform.portable import trim_heap

_THRESHOLD = 20_000
_SHORTEST_PAUSE, _SHARE_OF_TIME = 5.0, 0.001


def pace_collector(loop: asyncio.AbstractEventLoop) -> None:
    # What the imports and the declarations made lives for good: collections need not scan it.
    gc.collect()
    gc.freeze()
    gc.set_threshold(max(gc.get_threshold()[0], _THRESHOLD))
    loop.call_later(_SHORTEST_PAUSE, _collect, loop)


def _collect(loop: asyncio.AbstractEventLoop) -> None:
    """The threshold counts objects, not bytes: a few large cycles would never reach it."""
    began = time.thread_time()
    if gc.isenabled():
        gc.collect()
    trim_heap()  # each read of a socket asks for 256 kB and keeps a little, which leaves holes
    pause = (time.thread_time() - began) / _SHARE_OF_TIME
    loop.call_later(max(pause, _SHORTEST_PAUSE), _collect, loop)
