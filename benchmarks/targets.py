"""The targets. Each compares medians from one run of one scenario."""

import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.environments import PINS
from benchmarks.others import PEERS
from benchmarks.scenarios import FAN_OUTS, MANY_JOBS, NEIGHBOURS, PROCESSES, RATE, WORKERS

_CPU_FULL = 85
_AT_ONCE_MS = 100
_SMALL_LAG_MS = 500
_MEMORY_MB = 100
_DEFAULT_SLOTS = 100
_DEFAULT_POLL_MS = 1000


class Result:
    """One scenario's saved run."""

    def __init__(self, saved: dict[str, Any]) -> None:
        self.samples: dict[str, list[dict[str, float]]] = saved["samples"]
        self.failures: list[str] = saved["failures"]

    def values(self, name: str, figure: str) -> list[float]:
        return [sample[figure] for sample in self.samples.get(name, []) if figure in sample]

    def median(self, name: str, figure: str) -> float:
        """Not a number if it was not measured, or if any of its rounds failed."""
        values = self.values(name, figure)
        return statistics.median(values) if values and name not in self.failures else float("nan")

    def ratio(self, name: str, other: str, figure: str) -> float:
        return self.median(name, figure) / (self.median(other, figure) or float("nan"))

    def worst(self, name: str, figure: str) -> float:
        """The highest of its rounds, for what must hold every time."""
        median = self.median(name, figure)
        return median if math.isnan(median) else max(self.values(name, figure))

    def lowest(self, names: list[str], figure: str) -> str:
        measured = [name for name in names if self.values(name, figure)]
        return min(measured, key=lambda n: statistics.median(self.values(n, figure)), default="-")

    def was_cut_off(self, name: str) -> bool:
        return bool(self.values(name, "cut_off"))

    def queries(self) -> list[str]:
        keys = (key for samples in self.samples.values() for one in samples for key in one)
        return list(dict.fromkeys(key for key in keys if key.startswith("query: ")))


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    least: float | None = None
    most: float | None = None
    excused: str = ""  # why falling short would not count

    @property
    def bound(self) -> str:
        return f"at most {self.most:g}" if self.least is None else f"at least {self.least:g}"

    @property
    def verdict(self) -> str:
        if math.isnan(self.measured):
            return "not measured"
        low = self.least is not None and self.measured < self.least
        high = self.most is not None and self.measured > self.most
        return (self.excused or "MISSED") if low or high else "met"


def _billing(r: Result) -> Iterator[Target]:
    for name, bare, least in (
        ("asyncpg", "bare-asyncpg", 0.6),
        ("asyncpg-job-limit", "bare-asyncpg", 0.6),
        ("session", "bare-session", 0.5),
    ):
        yield Target(
            f"Billing rate, {name} / no scheduler", r.ratio(name, bare, "runs_per_s"), least
        )
    yield Target("Billing rate, session / dbos", r.ratio("session", "dbos", "runs_per_s"), 1)


def _snapshot(r: Result) -> Iterator[Target]:
    for held, usual in (("held", "usual"), ("held-limit-50", "usual-limit-50")):
        yield Target(f"Drain rate, {held} / {usual}", r.ratio(held, usual, "runs_per_s"), 0.7)
        level = r.median(held, "last_tenth_per_s") / r.median(held, "first_tenth_per_s")
        yield Target(f"Drain rate, {held}: last tenth / first", level, 0.9)


def _surroundings(r: Result) -> Iterator[Target]:
    for name, least in (("plain-def", 0.5), ("telemetry", 0.3)):
        yield Target(
            f"Drain rate, {name} / baseline", r.ratio(name, "baseline", "runs_per_s"), least
        )


def _views(r: Result) -> Iterator[Target]:
    ratios = [r.ratio("new", "analysed", query) for query in r.queries()]
    yield Target("Time of a view, new / analysed, the worst", max(ratios, default=math.nan), most=3)


def _drain(r: Result) -> Iterator[Target]:
    for name, other, least in (
        ("pgsched", "pgqueuer", 2),
        ("pgsched", "bare", 0.9),
        ("pgsched-default", "pgqueuer", 2),
    ):
        yield Target(f"Drain rate, {name} / {other}", r.ratio(name, other, "runs_per_s"), least)
    yield Target(
        "Database CPU, pgsched / bare", r.ratio("pgsched", "bare", "database_cpu_us"), most=2
    )


def _burst(r: Result) -> Iterator[Target]:
    lag, peers = "p99_lag_ms", [name for name in PEERS if name != "bare"]
    rivals = {
        "best peer by any means": r.lowest(peers, lag),
        "best peer's cron": r.lowest([name for name in peers if name.endswith("-cron")], lag),
    }
    for name in ("pgsched-declared", "pgsched-stored"):
        for kind, best in rivals.items():
            what = f"p99 lag, {name} / {kind} ({best}{', cut off' * r.was_cut_off(best)})"
            yield Target(what, r.ratio(name, best, lag), most=0.1)
        bare = r.median("bare", "last_lag_ms")
        yield Target(
            f"p99 lag, {name} / the bare loop's time", r.median(name, lag) / bare, most=1.2
        )


def _idle(r: Result) -> Iterator[Target]:
    best = r.lowest(list(PINS), "median_lag_ms")
    yield Target(f"Idle lag, pgsched / {best}", r.ratio("pgsched", best, "median_lag_ms"), most=1)


def _stored(r: Result) -> Iterator[Target]:
    for what, figure in (("p99 lag", "p99_lag_ms"), ("Memory", "memory_mb")):
        ratio = r.ratio("among-million", "alone", figure)
        yield Target(f"{what}, among 1,000,000 schedules / alone", ratio, most=1.5)


def _rules(r: Result) -> Iterator[Target]:
    for kind in ("rule", "calendar"):
        for what, figure in (("p99 lag", "p99_lag_ms"), ("Worker CPU", "worker_cpu_us")):
            yield Target(f"{what}, {kind} / cron", r.ratio(kind, "cron", figure), most=2)


def _fan_out(r: Result) -> Iterator[Target]:
    cost = r.ratio("hundred-thousand", "million", "with_planning_per_s")
    yield Target("Time for each run, fan-out of 1,000,000 / 100,000", cost, most=1.3)
    for what, figure, most in (
        ("worker memory, MB", "memory_mb", _MEMORY_MB),
        ("another job's worst lag, ms", "other_job_worst_lag_ms", 1000),
        ("leases lost", "leases_lost", 0),
    ):
        yield Target(f"Fan-out of 1,000,000: {what}", r.median("million", figure), most=most)


def _release(r: Result) -> Iterator[Target]:
    for name in ("drain", "drain-default"):
        ratio = r.ratio(name, f"released-{name}", "with_planning_per_s")
        yield Target(f"Rate from the instant, {name} / the last release", ratio, 1)
    for name in ("burst-declared", "burst-stored"):
        ratio = r.ratio(name, f"released-{name}", "p99_lag_ms")
        yield Target(f"p99 lag, {name} / the last release", ratio, most=1)


def _migration(r: Result) -> Iterator[Target]:
    what = "Migrating 10,000,000 runs"
    stop = r.worst("ten-million", "other_job_worst_lag_ms")
    yield Target(f"{what}: workers stop for, ms", stop, most=_SMALL_LAG_MS)
    yield Target(f"{what}: instants lost", r.worst("ten-million", "other_job_lost"), most=0)


def _erasure(r: Result) -> Iterator[Target]:
    what = "Erasing a tenant from 10,000,000 runs"
    lag = r.worst("ten-million", "other_job_worst_lag_ms")
    yield Target(f"{what}: another job's worst lag, ms", lag, most=_SMALL_LAG_MS)
    yield Target(f"{what}: instants lost", r.worst("ten-million", "other_job_lost"), most=0)


def _first_start(r: Result) -> Iterator[Target]:
    bare = r.median("bare", "last_lag_ms")
    for name, count in FAN_OUTS.items():
        what, first = f"Fan-out of {count:,}", r.median(name, "first_lag_ms")
        yield Target(f"{what}: first start / the bare loop's time", first / bare, most=1)
        rate = r.ratio(name, f"released-{name}", "with_planning_per_s")
        yield Target(f"{what}: rate from the instant / the last release", rate, 1)


def _many_jobs(r: Result) -> Iterator[Target]:
    bare = r.median("bare", "last_lag_ms")
    for name in MANY_JOBS:
        last = r.median(name, "last_job_lag_ms")
        yield Target(f"{name}: missed", r.worst(name, "missed"), most=0)
        yield Target(f"{name}: last job's first start / the bare loop's time", last / bare, most=10)
        yield Target(f"{name}: worker memory, MB", r.worst(name, "memory_mb"), most=_MEMORY_MB)


def _zones(r: Result) -> Iterator[Target]:
    for what, figure in (("Time", "all_done_ms"), ("Directory rows read", "rows_read")):
        ratio = r.ratio("among-hundred-thousand", "among-thousand", figure)
        yield Target(f"{what}, 100 tenants due among 100,000 / among 1,000", ratio, most=1.5)


def _interruptions(r: Result) -> Iterator[Target]:
    for name in ("pause", "cancel"):
        yield Target(f"{name} returns in, ms", r.worst(name, "call_ms"), most=_AT_ONCE_MS)
    yield Target("Starts stop after a cancel, ms", r.worst("cancel", "starts_stop_ms"), most=1000)


def _neighbours(r: Result) -> Iterator[Target]:
    for name in NEIGHBOURS:
        yield Target(f"Beside {name}: instants lost", r.worst(name, "other_job_lost"), most=0)
        lag = r.worst(name, "other_job_worst_lag_ms")
        yield Target(f"Beside {name}: worst lag, ms", lag, most=_SMALL_LAG_MS)


def _turns(r: Result) -> Iterator[Target]:
    for name in ("while-planned", "once-planned"):
        ahead = r.worst(name, "started_ahead")
        yield Target(f"Runs that start ahead of a quiet tenant, {name}", ahead, most=_DEFAULT_SLOTS)


def _rate(r: Result) -> Iterator[Target]:
    for name in ("workers-1", "workers-8"):
        yield Target(f"Most starts in a second, {name}", r.worst(name, "busiest_window"), most=RATE)
        yield Target(f"Share of the rate used, {name}, %", r.median(name, "rate_used_percent"), 95)


def _waiting(r: Result) -> Iterator[Target]:
    for name in ("hold", "rate"):
        for what, figure in (
            ("Lag", "median_lag_ms"),
            ("Database CPU", "database_cpu_ms_per_s_each"),
        ):
            ratio = r.ratio(name, "none", figure)
            yield Target(f"{what}, with 100,000 waiting for a {name} / with none", ratio, most=1.25)


def _follower(r: Result) -> Iterator[Target]:
    lag = r.worst("followed", "follower_lag_ms")
    yield Target("A follower starts after the last ending, ms", lag, most=_DEFAULT_POLL_MS)
    cost = r.ratio("alone", "followed", "with_planning_per_s")
    yield Target("Time of a fan-out, followed / alone", cost, most=1.2)


def _history(r: Result) -> Iterator[Target]:
    large = "ten-million"
    yield Target("Drain rate, long / empty history", r.ratio(large, "empty", "runs_per_s"), 0.8)
    for query in r.queries():
        ratio = r.ratio(large, "hundred-thousand", query)
        yield Target(f"Time, long / short history, {query}", ratio, most=3)
    kept_up = r.median(large, "deleted_per_s") / r.median(large, "written_per_s")
    yield Target("Retention during a drain, rows deleted / written", kept_up, 1)


def _dashboard(r: Result) -> Iterator[Target]:
    for query in r.queries():
        yield Target(
            f"Time, all failing / usual, {query}", r.ratio("all-failing", "usual", query), most=3
        )


def _scaling(r: Result) -> Iterator[Target]:
    for count in WORKERS[1:]:
        name = f"workers-{count}"
        full = "CPU full" if r.median(name, "machine_busy_percent") >= _CPU_FULL else ""
        share = r.ratio(name, "workers-1", "runs_per_s") / count
        yield Target(f"Share of linear, {count} workers", share, 0.9, excused=full)
    for count in PROCESSES:
        ratio = r.ratio(f"processes-{count}", f"workers-{count}", "runs_per_s")
        yield Target(f"Rate, --processes {count} / {count} workers", ratio, 0.9)


def _idle_workers(r: Result) -> Iterator[Target]:
    yield Target("Connections of an idle worker", r.median("pgsched", "connections_each"), most=7)
    statements = r.median("pgsched", "statements_per_s_each")
    yield Target("Statements a second of an idle worker", statements, most=10)


def _outage(r: Result) -> Iterator[Target]:
    ratio = r.ratio("year", "minute", "caught_up_ms")
    yield Target("Time to catch up, a year / a minute", ratio, most=1.5)


TARGETS: dict[str, Callable[[Result], Iterator[Target]]] = {
    "billing": _billing,
    "drain": _drain,
    "snapshot": _snapshot,
    "surroundings": _surroundings,
    "views": _views,
    "burst": _burst,
    "idle": _idle,
    "stored": _stored,
    "rules": _rules,
    "fan-out": _fan_out,
    "release": _release,
    "migration": _migration,
    "first-start": _first_start,
    "many-jobs": _many_jobs,
    "zones": _zones,
    "interruptions": _interruptions,
    "neighbours": _neighbours,
    "turns": _turns,
    "rate": _rate,
    "waiting": _waiting,
    "follower": _follower,
    "history": _history,
    "erasure": _erasure,
    "dashboard": _dashboard,
    "scaling": _scaling,
    "idle-workers": _idle_workers,
    "outage": _outage,
}
