"""What Windows cannot do. A feature calls ``require_unix`` before it uses the rest."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from pgsched._platform.portable import IS_UNIX
from pgsched._values.errors import ConfigurationError

_PR_SET_PDEATHSIG = 1


def require_unix(feature: str, fix: str) -> None:
    if not IS_UNIX:
        raise ConfigurationError(
            f"{feature} needs Linux or macOS. On Windows, use WSL or a container, or {fix}."
        )


def blocking_pipe() -> tuple[Connection, Connection]:
    """Both ends block, even under gevent, whose sockets are made non-blocking."""
    if sys.platform == "win32":
        raise NotImplementedError
    ends = multiprocessing.Pipe()
    for end in ends:
        os.set_blocking(end.fileno(), True)
    return ends


def lead_own_group() -> None:
    """So that Ctrl-C does not reach this process, and ``kill_group`` reaches its children."""
    if sys.platform != "win32":
        os.setsid()


def kill_group(leader: int) -> None:
    """0 stands for this process's own group."""
    if sys.platform != "win32":
        os.killpg(leader, signal.SIGKILL)


def die_with_parent() -> None:
    """Only Linux has this. It works even while a handler holds the interpreter's lock."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def send_quit(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        process.send_signal(signal.SIGQUIT)


def lock_file(file: IO[Any], *, wait: bool) -> None:
    """Until every copy of it is closed. Without ``wait``, it may raise BlockingIOError."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


def ids_of(user: str) -> tuple[int, int]:
    """The user's id and group. Raises KeyError if there is no such user."""
    if sys.platform == "win32":
        raise NotImplementedError
    import pwd

    found = pwd.getpwnam(user)
    return found.pw_uid, found.pw_gid


def change_owner(path: Path, uid: int, gid: int) -> None:
    if sys.platform != "win32":
        os.chown(path, uid, gid)
