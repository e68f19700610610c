"""What every measured process imports, so that all are started and timed alike.

It needs only the standard library, because each peer has an environment of its own. A process
prepares, calls ``await_go``, starts its worker, and calls ``stamp`` in each handler.
"""

import json
import os
import threading
import time
from array import array
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

ORDER: dict[str, Any] = json.loads(os.environ["BENCH_ORDER"])
URL: str = ORDER["url"]
MODE: str = ORDER.get("mode", "")  # drain, delayed, cron or idle
COUNT: int = ORDER.get("count", 0)
DELAY = timedelta(days=1 if MODE == "delayed" else 0)  # the harness then sets the true instant

_FOLDER = Path(ORDER["folder"])
_stamps: list[float] = []
_ticks: list[float] = []
_writing = threading.Lock()


def stamp(number: int) -> None:
    """The run with this number starts now."""
    _stamps.extend((number, time.time()))


def tick(due: float | None = None) -> None:
    """A recurring run starts now. Without ``due``, it was due at the last whole second."""
    now = time.time()
    _ticks.extend((now // 1 if due is None else due, now))


def await_go() -> datetime:
    """Says that this process is prepared, and gives the instant at which the work is due."""
    (_FOLDER / f"ready.{os.getpid()}").touch()
    while not (_FOLDER / "go").exists():
        time.sleep(0.005)
    threading.Thread(target=_write_regularly, daemon=True).start()
    return datetime.fromtimestamp(float((_FOLDER / "go").read_text()), UTC)


def await_instant() -> None:
    """``await_go``, for a contender that does not itself wait until the work is due."""
    time.sleep(max(0, await_go().timestamp() - time.time()))


def started() -> None:
    (_FOLDER / "started").touch()


def _write_regularly() -> None:
    while True:
        time.sleep(0.025)
        write()


def write() -> None:
    """Passes the times on. A process that is about to end must call it itself."""
    with _writing:
        for name, values in (("stamps", _stamps), ("ticks", _ticks)):
            if count := len(values):
                with (_FOLDER / name).open("ab", buffering=0) as file:
                    file.write(array("d", values[:count]).tobytes())
                del values[:count]
