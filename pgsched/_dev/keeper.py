"""Runs the server, and stops it when its owner dies, however that happens.

A program of its own, which imports nothing of pgsched. Its one argument is JSON.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

assert sys.platform != "win32"


def keep(owner: int, argv: list[str], uid: int | None, gid: int | None, remove: str | None) -> int:
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, lambda got, _: received.append(got))
    server = subprocess.Popen(argv, user=uid, group=gid, extra_groups=None if uid is None else [])
    orphaned = False
    while server.poll() is None:
        # Not a pipe that closes with the owner: the owner's forks would hold it open.
        if not orphaned and os.getppid() != owner:
            orphaned = True
            received.append(signal.SIGQUIT)
        while received:
            server.send_signal(received.pop(0))
            os.killpg(0, signal.SIGCONT)  # a suspended server would never act on it
        time.sleep(0.05)
    if remove and os.getppid() != owner:
        shutil.rmtree(remove, ignore_errors=True)
    return server.returncode


if __name__ == "__main__":
    sys.exit(keep(**json.loads(sys.argv[1])))
