"""Real processes, and what they need."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import pytest


class Process:
    """Leads a process group of its own. Its stdout and stderr go to one file."""

    def __init__(self, argv, *, env, cwd, log):
        self.argv = [str(word) for word in argv]
        self._log = log
        with log.open("wb") as output:
            self._popen = subprocess.Popen(
                self.argv,
                env=environment(env),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self._popen.pid

    @property
    def output(self):
        """All that it has written so far."""
        return self._log.read_text(errors="replace")

    @property
    def returncode(self):
        """None while it runs."""
        return self._popen.poll()

    def signal(self, number):
        self._popen.send_signal(number)

    def wait(self, timeout=60):
        """Its exit code."""
        return self._popen.wait(timeout)

    def kill_group(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._popen.wait()


def environment(changes):
    """This process's environment with the changes made. None removes a variable."""
    merged = {**os.environ, "PYTHONUNBUFFERED": "1", **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def require_program(name):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return found
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed, and CI must run every test.")
    pytest.skip(f"{name} is not installed.")
