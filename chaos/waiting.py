"""Waiting on a condition."""

import time
from collections.abc import Callable


class RigError(Exception):
    """The rig could not do its own part, so the run proves nothing."""


def happens(condition: Callable[[], object], within: float, pause: float = 0.05) -> bool:
    give_up = time.monotonic() + within
    while not condition():
        if time.monotonic() > give_up:
            return False
        time.sleep(pause)
    return True


def require(what: str, condition: Callable[[], object], within: float = 120) -> None:
    if not happens(condition, within):
        raise RigError(f"Waited {within:.0f} s in vain for {what}.")
