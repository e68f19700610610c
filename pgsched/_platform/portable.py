"""What every system can do, each in its own way."""

import ctypes
import getpass
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

IS_UNIX = hasattr(os, "fork")
# Windows has SIGBREAK: Ctrl-Break, and the only request to stop that another process can send.
STOP_SIGNALS = tuple(
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGBREAK")
)


def after_fork(in_child: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_child)


def trim_heap() -> None:
    """Give the holes in the heap back to the system, which glibc does not do unasked."""
    if trim := _malloc_trim():
        trim(ctypes.c_size_t(0))


@cache
def _malloc_trim() -> Callable[[ctypes.c_size_t], object] | None:
    try:
        return ctypes.CDLL(None).malloc_trim
    except (AttributeError, OSError, TypeError):  # only glibc has it
        return None


def login_name() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # a container may run under an id that has no name
        return f"uid {os.getuid()}" if hasattr(os, "getuid") else "unknown"


def use_utf8_streams() -> None:
    """Windows gives a pipe or a file a code page, which cannot hold all of users' text."""
    for stream in () if IS_UNIX else (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            with suppress(io.UnsupportedOperation):  # some of it has been read
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def system_message(error: OSError) -> str:
    """Without the address that asyncio adds. On Windows, ``errno`` does not say what happened."""
    return os.strerror(error.errno or 0) if IS_UNIX else str(error.strerror).rstrip(".")


def libpq_file(on_unix: str, on_windows: str) -> str:
    """Where libpq looks for one of the user's files."""
    if IS_UNIX:
        return os.path.expanduser(f"~/{on_unix}")
    return os.path.join(os.environ.get("APPDATA", ""), "postgresql", on_windows)


def is_private(file: str) -> bool:
    """Whether it exists, and no other user can read it. Like libpq, it trusts any on Windows."""
    try:
        return not (os.stat(file).st_mode & 0o077 and IS_UNIX)
    except OSError:
        return False
