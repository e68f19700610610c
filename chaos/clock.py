"""A wrong clock for one worker."""

import importlib
import sys
import time
from datetime import datetime, tzinfo
from typing import Any


def shift(seconds: float) -> None:
    """Moves time.time() for the whole process, and datetime.now() for pgsched's modules."""
    true_time = time.time

    class LikeDatetime(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, datetime)

    class Shifted(datetime, metaclass=LikeDatetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> Any:
            return datetime.fromtimestamp(time.time(), tz)

    importlib.import_module("pgsched._worker.worker")
    time.time = lambda: true_time() + seconds
    time.time_ns = lambda: int(time.time() * 1e9)
    for name, module in list(sys.modules.items()):
        if name.startswith("pgsched") and vars(module).get("datetime") is datetime:
            vars(module)["datetime"] = Shifted
