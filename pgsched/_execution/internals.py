"""What leans on private parts of CPython, because no public interface does the same.

tests/execution/test_each_python.py shows that it works on every supported version.
"""

import asyncio
import sys
from collections.abc import Callable


def run_before_all_else(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """``loop.call_soon``, but ahead of the callbacks that are ready. Only for asyncio's loops."""
    if isinstance(loop, asyncio.BaseEventLoop):
        vars(loop)["_ready"].appendleft(asyncio.Handle(callback, (), loop))


def is_asked_by_make_record() -> bool:
    """Whether the function that calls this was itself called by ``Logger.makeRecord``."""
    return sys._getframe(2).f_code.co_name == "makeRecord"
