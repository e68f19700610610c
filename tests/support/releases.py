"""Running one version of pgsched: the last release, or this clone."""

import subprocess

from support.processes import environment


class Version:
    """``python`` and ``pgsched`` are its programs. Everything runs in the test's folder."""

    def __init__(self, python, pgsched, *, spawn, folder):
        self.python, self.pgsched = python, pgsched
        self._spawn, self._folder = spawn, folder

    def cli(self, url, *args):
        """Runs a command to its end, and gives the CompletedProcess."""
        return self._run(url, self.pgsched, *args)

    def script(self, url, code):
        """Runs Python code, which must succeed, and gives what it printed."""
        done = self._run(url, self.python, "-c", code)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, url, *args, env=None):
        """Starts a command, such as ``"worker", "app.py"``, and gives the Process."""
        return self._spawn(self.pgsched, *args, env=_settings(url) | (env or {}))

    def _run(self, url, *argv):
        return subprocess.run(
            [str(word) for word in argv],
            env=environment(_settings(url)),
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )


def _settings(url):
    return {"PGSCHED_DATABASE_URL": url, "PYTHONPATH": None}
