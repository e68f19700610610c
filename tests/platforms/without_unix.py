"""Runs a module as ``python -m`` does, in a Python that lacks what Windows lacks.

It is still Linux underneath: this finds a call that does not exist there, and not one that behaves
differently.
"""

# These choose their way by sys.platform, so they must be loaded while Unix is still there.
import asyncio
import ctypes
import multiprocessing.connection  # noqa: F401
import os
import runpy
import signal
import socket
import sys
import time

import psycopg

MODULES = "fcntl grp pty pwd readline resource syslog termios tty"
NAMES = {
    os: "chown fchown fork forkpty getegid geteuid getgid getloadavg getpgid getuid killpg mkfifo "
    "nice register_at_fork sched_getaffinity set_blocking setsid sysconf uname wait3 wait4 WNOHANG",
    signal: "alarm pause pthread_kill pthread_sigmask setitimer siginterrupt sigwait SIGALRM "
    "SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGUSR1 SIGUSR2",
    socket: "TCP_USER_TIMEOUT",
    time: "clock_gettime tzset",
}
TICK = 1 / 64  # of the monotonic clock, before Python 3.13


def refuse(*_, **__):
    raise NotImplementedError


def remove_unix():
    sys.modules.update(dict.fromkeys(MODULES.split()))
    for module, names in NAMES.items():
        for name in names.split():
            delattr(module, name)
    if sys.version_info >= (3, 13):  # as os itself does where there is no sched_getaffinity
        os.process_cpu_count = os.cpu_count

    # The proactor event loop has none of these, and psycopg's asyncio refuses it.
    for name in ("add_reader", "add_writer", "add_signal_handler", "create_unix_connection"):
        setattr(asyncio.SelectorEventLoop, name, refuse)
    psycopg.AsyncConnection.connect = refuse

    load, duplicate, monotonic = ctypes.CDLL.__init__, os.dup, time.monotonic

    def load_by_name(self, name, *args, **options):
        load(self, os.fspath(name), *args, **options)  # None is a TypeError

    def duplicate_a_file(descriptor):
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
            raise OSError(9, "Bad file descriptor")
        return duplicate(descriptor)

    ctypes.CDLL.__init__, os.dup = load_by_name, duplicate_a_file
    time.monotonic = lambda: monotonic() // TICK * TICK
    for stream in (sys.stdin, sys.stdout):
        stream.reconfigure(encoding="cp1252")


if __name__ == "__main__":
    remove_unix()
    sys.path[0] = os.getcwd()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
