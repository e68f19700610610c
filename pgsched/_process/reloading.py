"""``pgsched dev --reload``: a worker in a child process, replaced whenever the code changes."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pgsched._platform.portable import STOP_SIGNALS
from pgsched._process.supervisor import start_worker

_POLL_SECONDS = 0.3
_GRACE_SECONDS = 2  # for the runs in flight, which would otherwise keep the old code going
_NOT_SOURCE = ("__pycache__", "node_modules", "site-packages")

logger = logging.getLogger("pgsched")


def run_and_reload(arguments: list[str], env: Mapping[str, str], folders: set[Path]) -> int:
    """Until a signal comes. After a failure, such as a syntax error, it waits for a change."""
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda got, _: signals.append(got))
    # Python's cache takes two edits of one size, made in the same second, for the same file.
    env = {**env, "PYTHONDONTWRITEBYTECODE": "1"}
    while not signals:
        files, worker, reported = _sources(folders), start_worker(arguments, env), False
        try:
            while not signals and not (changed := _sources(folders).items() ^ files.items()):
                if worker.poll() is not None and not reported:
                    logger.warning("The worker has stopped. It starts again when a file changes.")
                    reported = True
                time.sleep(_POLL_SECONDS)
            if not signals:
                logger.info("%s has changed. Reloading.", os.path.relpath(min(changed)[0]))
        finally:
            _stop(worker)
    return 0


def _stop(worker: subprocess.Popen[bytes]) -> None:
    """The first signal lets its runs end, and the second aborts them."""
    for patience in (_GRACE_SECONDS, 5 * _GRACE_SECONDS):
        worker.terminate()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(patience)
    worker.kill()
    worker.wait()


def _sources(folders: set[Path]) -> dict[str, tuple[int, int]]:
    """The time and size of each Python file, outside hidden folders and virtual environments."""
    found = {}
    for root in folders:
        for folder, inner, names in os.walk(root):
            inner[:] = [name for name in inner if _holds_source(Path(folder, name))]
            for name in names:
                if name.endswith(".py") and not name.startswith("."):
                    with suppress(OSError):  # an editor is replacing it
                        status = os.stat(file := os.path.join(folder, name))
                        found[file] = status.st_mtime_ns, status.st_size
    return found


def _holds_source(folder: Path) -> bool:
    is_other = folder.name.startswith(".") or folder.name in _NOT_SOURCE
    return not is_other and not os.path.exists(folder / "pyvenv.cfg")
