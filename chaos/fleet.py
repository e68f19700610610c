"""The places where workers run. Each starts a new worker when its last has gone."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from chaos.proxy import Proxy

_ROOT = Path(__file__).resolve().parents[1]


class Place:
    def __init__(self, name: str, folder: Path, proxy: Proxy, env: Mapping[str, str]) -> None:
        self.proxy = proxy
        self.clock = 0.0  # how wrong the next worker's is
        self.surprises: list[str] = []  # exits that nobody asked for
        self._name, self._folder, self._env = name, folder, env
        self._lives = 0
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
        return (int(resident) - int(of_files)) * os.sysconf("SC_SMALL_FAN_OUT")

    def send(self, number: int) -> "subprocess.Popen[bytes]":
        process = self.process
        if number == signal.SIGTERM:
            self._asked_to_leave = process
        process.send_signal(number)
        return process

    def _start(self) -> None:
        self._lives += 1
        log = self._folder / f"{self._name}-{self._lives}.log"
        self.ledger = log.with_suffix(".ledger")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PGSCHED_", "OTEL_"))}
        own = {"CHAOS_CLOCK": str(self.clock), "CHAOS_LEDGER": str(self.ledger)}
        with log.open("wb") as output:
            self._log = log
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pgsched", "worker", "chaos.app"],
                # As under --processes, a worker leaves if the rig dies.
                env={**inherited, **own, **self._env, "PGSCHED_PARENT_PID": str(os.getpid())},
                cwd=_ROOT,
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
