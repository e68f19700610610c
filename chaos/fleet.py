"""The places where workers run. Each starts a new worker when its last has gone."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from chaos.proxy import Proxy
from tools.released import install_release

_ROOT = Path(__file__).resolve().parents[1]


class Program(NamedTuple):
    """What a worker runs."""

    app: str
    env: Mapping[str, str] = {}
    python: Path = Path(sys.executable)
    directory: Path = _ROOT


def released(app: str, folder: Path) -> Program:
    """The last release, in a directory from which it can import the rig but not this pgsched."""
    directory = folder / app
    directory.mkdir()
    (directory / "chaos").symlink_to(_ROOT / "chaos")
    return Program(app, {"CHAOS_RELEASED": "1"}, install_release().python, directory)


class Place:
    """Its workers run the given programs in turn."""

    def __init__(
        self,
        name: str,
        folder: Path,
        proxy: Proxy,
        programs: Sequence[Program],
        env: Mapping[str, str],
    ) -> None:
        self.proxy = proxy
        self.clock = 0.0  # how wrong the next worker's is
        self.surprises: list[str] = []  # exits that nobody asked for
        self.lives = 0
        self.released_ledgers: list[Path] = []
        self._name, self._folder, self._programs, self._env = name, folder, programs, env
        self._asked_to_leave: subprocess.Popen[bytes] | None = None
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._start()
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._keeper.join()
        self.process.kill()
        self.process.wait()

    @property
    def ready(self) -> bool:
        return self.process.poll() is None and b" is running " in self._log.read_bytes()

    @property
    def memory(self) -> int:
        """Resident bytes, less those of files: the kernel drops these, which could hide growth."""
        _, resident, of_files, *_ = Path(f"/proc/{self.process.pid}/statm").read_text().split()
        return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")

    def send(self, number: int) -> "subprocess.Popen[bytes]":
        process = self.process
        if number == signal.SIGTERM:
            self._asked_to_leave = process
        process.send_signal(number)
        return process

    def _start(self) -> None:
        program = self._programs[self.lives % len(self._programs)]
        self.lives += 1
        log = self._folder / f"{self._name}-{self.lives}.log"
        self.ledger = log.with_suffix(".ledger")
        if "CHAOS_RELEASED" in program.env:
            self.released_ledgers.append(self.ledger)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PGSCHED_", "OTEL_"))}
        own = {"CHAOS_CLOCK": str(self.clock), "CHAOS_LEDGER": str(self.ledger)}
        own |= {"CHAOS_LIFE": log.stem, **program.env}
        with log.open("wb") as output:
            self._log = log
            self.process = subprocess.Popen(
                [program.python, "-m", "pgsched", "worker", program.app],
                # As under --processes, a worker leaves if the rig dies.
                env={**inherited, **own, **self._env, "PGSCHED_PARENT_PID": str(os.getpid())},
                cwd=program.directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _keep(self) -> None:
        while not self._closing.wait(0.05):
            if (status := self.process.poll()) is None:
                continue
            asked = self.process is self._asked_to_leave and status in (0, -signal.SIGTERM)
            if not asked and status != -signal.SIGKILL:
                last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
                self.surprises.append(f"{self._log.name}: exit status {status}: {last}")
            self._start()
