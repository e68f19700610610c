"""One measurement's database, processes and timestamps, and the check that its runs happened."""

import itertools
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from benchmarks import usage
from benchmarks.environments import ROOT
from pgsched._dev import PrivatePostgres
from tools.released import install_release

Figures = dict[str, float]
SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "30min",
    "maintenance_work_mem": "512MB",
    "max_connections": "500",
}
WATCH = 12.0  # seconds for which a heavy load is followed
_numbers = itertools.count(1)


class Failed(Exception):
    """The measurement does not count."""


class TooLate(Failed):
    """The contender was still starting when its work fell due."""


class Bench:
    """The server, how large the work is, and which version of pgsched does it."""

    def __init__(self, server: PrivatePostgres, scale: float, watch: float = WATCH) -> None:
        self.server, self.scale, self.watch = server, scale, watch
        self.on_release = False  # measure the last release, in place of this clone
        self.slack = 1.0  # stretches the time that contenders get to start
        self.templates: set[str] = set()

    @property
    def python(self) -> Path:
        return install_release().python if self.on_release else Path(sys.executable)

    @property
    def pgsched(self) -> Path:
        return self.python.with_name("pgsched")

    def sized(self, count: int) -> int:
        return max(10, round(count * self.scale))

    def url(self, database: str) -> str:
        return f"{self.server.url.rpartition('/')[0]}/{database}"

    def admin(self, statement: str) -> None:
        with psycopg.connect(self.server.url, autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def trial(self, template: str = "template0", *, keep_as: str = "") -> Iterator["Trial"]:
        name = f"trial_{next(_numbers)}"
        self.admin(f"create database {name} template {template} strategy file_copy")
        try:
            with ExitStack() as stack:
                yield Trial(self, name, stack)
            if keep_as:
                self.admin(f"alter database {name} rename to {keep_as}")
                self.templates.add(keep_as)
        finally:
            self.admin(f"drop database if exists {name} with (force)")


class Trial:
    def __init__(self, bench: Bench, name: str, stack: ExitStack) -> None:
        self.bench, self.name, self.stack = bench, name, stack
        self.url = bench.url(name)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.db = stack.enter_context(psycopg.connect(self.url, autocommit=True))
        self.processes: list[subprocess.Popen[bytes]] = []
        stack.callback(self.stop)

    def value(self, query: str, *parameters: object) -> Any:
        return self.db.execute(query, parameters or None).fetchall()[0][0]

    def spawn(self, *argv: str | Path, env: Mapping[str, str] = {}, **order: Any) -> None:
        """``order`` reaches the process as ``inside.ORDER``."""
        order = {"url": self.url, "folder": str(self.folder)} | order
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "OTEL_", "DBOS"))}
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                argv,
                env={**kept, **env, "BENCH_ORDER": json.dumps(order)},
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)

    def stop(self) -> None:
        """Ends the processes and forgets what they wrote."""
        while self.processes:
            process = self.processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for path in self.folder.iterdir():
            path.unlink()

    def wait(self, what: str, holds: Callable[[], object], patience: float = 150) -> None:
        give_up = time.monotonic() + patience
        while not holds():
            died = any(process.poll() is not None for process in self.processes)
            if died or time.monotonic() > give_up:
                log = (self.folder / "log").read_text(errors="replace")[-1500:]
                why = "A process ended" if died else f"{patience:.0f} s passed"
                raise Failed(f"{why} before {what}. Its log ends:\n{log}")
            time.sleep(0.01)

    def await_ready(self) -> None:
        wanted = len(self.processes)
        self.wait("it was ready", lambda: len(list(self.folder.glob("ready.*"))) >= wanted, 300)

    def instant(self, lead: float, multiple_of: int = 1) -> float:
        return math.ceil((time.time() + lead * self.bench.slack) / multiple_of) * multiple_of

    def go(self, due: float) -> None:
        (self.folder / "draft").write_text(str(due))
        (self.folder / "draft").rename(self.folder / "go")

    def approach(self, due: float) -> None:
        """Returns just before the instant."""
        if time.time() > due - 0.2:
            raise TooLate("It was still starting when its work fell due.")
        time.sleep(max(0, due - 0.15 - time.time()))

    def count(self, name: str = "stamps") -> int:
        path = self.folder / name
        return path.stat().st_size // 16 if path.exists() else 0

    def read(self, name: str = "stamps") -> tuple[Sequence[float], Sequence[float]]:
        """Each run's number (or due time, for ticks), and when its handler began."""
        size, values = self.count(name) * 16, array("d")
        if size:
            values.frombytes((self.folder / name).read_bytes()[:size])
        return values[::2], values[1::2]

    def tick_lags(self) -> list[float]:
        return [began - due for due, began in zip(*self.read("ticks"), strict=True)]

    def cpu(self) -> tuple[float, ...]:
        postmaster = int((self.bench.server.data / "postmaster.pid").read_text().split()[0])
        workers = usage.cpu_seconds([process.pid for process in self.processes])
        return usage.cpu_seconds([postmaster]), workers, *usage.machine_ticks()

    def measure(
        self,
        count: int,
        due: float,
        *,
        unfinished: str,
        recorded: str,
        cut_off: float = math.inf,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Figures:
        """Follows ``count`` runs. The queries say whether any is left, and how many succeeded."""
        before = self.cpu()

        def all_began() -> bool:
            meanwhile()
            return self.count() >= count or time.time() > due + cut_off

        self.wait("every run began", all_began, 120 + count / 2000)
        if self.count() < count:
            numbers, _ = self.read()
            if len(set(numbers)) < len(numbers):
                raise Failed("A run began twice.")
            if len(numbers) < count * 0.99:
                return {"p99_lag_ms": cut_off * 1000, "cut_off": 1, "began": len(numbers)}
            self.wait("every run began", lambda: self.count() >= count)
        self.wait("every run was recorded", lambda: not self.value(f"select exists ({unfinished})"))
        end = time.time()
        database, workers, busy, ticks = (b - a for a, b in zip(before, self.cpu(), strict=True))
        numbers, times = self.read()
        check(count, numbers, self.value(recorded))
        lags = sorted(began - due for began in times)
        tenth = max(count // 10, 1)
        return {
            "runs": count,
            "runs_per_s": count / (end - due - lags[0]),
            "with_planning_per_s": count / (end - due),
            "first_tenth_per_s": tenth / max(lags[tenth] - lags[0], 1e-6),
            "last_tenth_per_s": tenth / max(lags[-1] - lags[-1 - tenth], 1e-6),
            "first_lag_ms": lags[0] * 1000,
            "median_lag_ms": statistics.median(lags) * 1000,
            "p99_lag_ms": lags[math.ceil(count * 0.99) - 1] * 1000,
            "last_lag_ms": lags[-1] * 1000,
            "database_cpu_us": database / count * 1e6,
            "worker_cpu_us": workers / count * 1e6,
            "machine_busy_percent": 100 * busy / max(1, ticks),
            "memory_mb": max(usage.peak_megabytes(process.pid) for process in self.processes),
        }


def check(count: int, numbers: Sequence[float], recorded: int) -> None:
    """Each of the runs began exactly once, and the database holds a success for each."""
    never = len(set(range(count)).difference(numbers))
    if never or len(numbers) != count or recorded != count:
        raise Failed(
            f"Of {count:,} runs, {never:,} never began. Handlers were called {len(numbers):,} "
            f"times, and {recorded:,} successes were recorded."
        )
