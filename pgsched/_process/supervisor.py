"""``--processes``: several workers under one command, each a process of its own."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

from pgsched._platform.portable import STOP_SIGNALS
from pgsched._process.serving import PARENT

COMMAND = [sys.executable, "-m", "pgsched"]  # manage.py puts its own here

logger = logging.getLogger("pgsched")


def start_worker(arguments: list[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """It stops by itself if this process dies."""
    return subprocess.Popen(
        [*COMMAND, "worker", *arguments],
        env={**os.environ, **env, PARENT: str(os.getpid())},
        start_new_session=True,  # so that Ctrl-C reaches it once, through here
    )


def supervise(count: int, arguments: Callable[[int], list[str]], env: Mapping[str, str]) -> int:
    """A worker that is killed is replaced. One that reports a failure stops them all."""
    children: dict[int, subprocess.Popen[bytes]] = {}
    stopping, status = False, 0

    def spawn(place: int) -> None:
        children[place] = start_worker(arguments(place), env)
        if stopping:  # the signal came while it was being started
            children[place].terminate()

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        for child in children.values():
            child.terminate()

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    for place in range(count):
        if not stopping:
            spawn(place)
    while children:
        time.sleep(0.05)
        for place, child in list(children.items()):
            if (code := child.poll()) is None:
                continue
            del children[place]
            if code in (1, 2) or stopping:
                status = status or (0 if code == -signal.SIGTERM else code if code in (0, 2) else 1)
                if not stopping:
                    stop()
            else:
                logger.warning(
                    "Process %d ended with status %d. Starting another.", child.pid, code
                )
                spawn(place)
    return status
