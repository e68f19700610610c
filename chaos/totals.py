"""What a piece of a long run found, the file in which pieces add up, and the report."""

import json
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from chaos.checker import PROMISES, Violation
from chaos.mix import LEASE
from chaos.waiting import RigError

_BOUND = LEASE + 2


@dataclass
class Result:
    faults: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    exercised: Counter[str] = field(default_factory=Counter)  # how often each feature was used
    violations: list[Violation] = field(default_factory=list)
    restarts: int = 0
    longest_restart: float = 0
    seconds: float = 0
    pieces: Counter[str] = field(default_factory=Counter)  # by the code and setup that they ran
    unfinished: list[str] = field(default_factory=list)  # why the rig could not check a piece

    @property
    def passed(self) -> bool:
        return self.longest_restart <= _BOUND and not (self.violations or self.unfinished)

    def add(self, other: "Result") -> None:
        longest = max(self.longest_restart, other.longest_restart)
        for name, value in vars(other).items():
            if isinstance(value, Counter):  # + would drop a count of 0, which the report must show
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)
        self.longest_restart = longest


def code_version() -> str:
    describe = ["git", "describe", "--always", "--dirty"]
    return subprocess.check_output(describe, cwd=Path(__file__).parent, text=True).strip()


def append(path: Path, seed: int, piece: Result) -> None:
    """As one line in one write, so that pieces which run side by side can share the file."""
    line = json.dumps({"seed": seed, **vars(piece)}, default=vars)
    with path.open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


def add_up(path: Path) -> Result:
    total = Result()
    for number, line in enumerate(path.read_text().splitlines(), 1):
        try:
            if line.strip():
                total.add(_read(line))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise RigError(f"Line {number} of {path} was not written by --totals.") from None
    if not total.pieces:
        raise RigError(f"{path} has no piece yet.")
    return total


def _read(line: str) -> Result:
    values = json.loads(line)
    del values["seed"]
    values["violations"] = [Violation(**each) for each in values["violations"]]
    values |= {name: Counter(value) for name, value in values.items() if isinstance(value, dict)}
    return Result(**values)


def report(result: Result, say: Callable[[str], object]) -> None:
    def row(name: str, count: int) -> None:
        say(f"{name:<40}{count:>12,}")

    def rows(name: str, counts: Counter[str]) -> None:
        row(name, counts.total())
        for kind, count in counts.most_common():
            row(f"  {kind}", count)

    rows("Pieces", result.pieces)
    row("Seconds, of all pieces together", round(result.seconds))
    rows("Faults", result.faults)
    row("Runs that handlers began", result.runs)
    for name, count in result.exercised.items():
        row(name, count)
    rows("Rows of history", result.outcomes)
    row("Violations", sum(violation.count for violation in result.violations))
    for promise in PROMISES:
        found = [violation for violation in result.violations if violation.promise == promise]
        row(f"  {promise}", sum(violation.count for violation in found))
        for violation in found:
            say(f"    {violation.count:,} x {violation.what}: {violation.example}")
    if result.restarts:
        say(
            f"Longest restart of a killed worker's run: {result.longest_restart:.2f} s, of "
            f"{result.restarts:,} timed. The lease is {LEASE} s, so the bound is {_BOUND} s."
            + ("" if result.longest_restart <= _BOUND else " TOO LATE.")
        )
    for reason in result.unfinished:
        say(f"A piece did not finish, and nothing of it is counted. {reason}")
