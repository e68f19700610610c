"""Standing in for init, where the command is the first process of a container."""

import os
import signal
import sys


def reap_orphans_if_first_process() -> None:
    """As PID 1, fork: the child returns and does the work, and the parent reaps orphans.

    The worker cannot reap them itself, as it would also take the exit statuses that its handlers
    are waiting for. Call this before any thread starts.
    """
    if sys.platform == "win32" or os.getpid() != 1:
        return
    awaited = {
        *(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT),
        *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD),
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if child == 0:
        os.setsid()  # so that Ctrl-C reaches it once, through the parent
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    while True:
        number = signal.sigwait(awaited)
        if number == signal.SIGCHLD:
            _reap(child)
        else:
            os.kill(child, number)


def _reap(child: int) -> None:
    """Collect every process that has ended. If ``child`` has, exit with its status."""
    if sys.platform == "win32":
        raise NotImplementedError
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)  # a signal, as shells report it
