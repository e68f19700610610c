"""Restores the signal handlers and output streams that a careless handler may change."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from pgsched._execution.internals import run_before_all_else
from pgsched._platform.portable import STOP_SIGNALS, after_fork

_RESTORE_SECONDS = 0.1


def protect_process(loop: asyncio.AbstractEventLoop, signalled: Callable[[], None]) -> None:
    """``signalled`` is called between two bytecodes, so even while a handler blocks the loop."""

    def handle(*_: object) -> None:
        signalled()

    def restore() -> None:
        # Often, since this also wakes a loop whose signal went to another thread.
        loop.call_later(_RESTORE_SECONDS, restore)
        for number in STOP_SIGNALS:
            signal.signal(number, handle)
        _reopen("stdout", 1)
        _reopen("stderr", 2)

    restore()
    after_fork(lambda: _detach_child(loop))


def _reopen(name: str, descriptor: int) -> None:
    """Logging to a closed stream raises, in whichever of the worker's loops logs next."""
    old = getattr(sys, name)
    if getattr(old, "closed", False):
        new = os.fdopen(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)
        setattr(sys, name, new)
        for handler in (*logging.root.handlers, *logging.getLogger("pgsched").handlers):
            if isinstance(handler, logging.StreamHandler) and handler.stream is old:
                handler.stream = new


def _detach_child(loop: asyncio.AbstractEventLoop) -> None:
    """A handler's forked child ends if it awaits: the loop's runs and sockets are the parent's."""
    with suppress(ValueError):
        signal.set_wakeup_fd(-1)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
    run_before_all_else(loop, lambda: os._exit(1))
