"""Tenants' turns, rates, holds and followers: how well each works, and what it costs."""

import bisect
import statistics
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from benchmarks import ours
from benchmarks.trial import Bench, Failed, Figures, Trial
from pgsched import SyncClient

_APP = "benchmarks.sharing_app"
_ALL_PLANNED = "select count(*) = 0 from pgsched._schedules where next_due_at <= to_timestamp(%s)"
_FAN_OUT_PLANNED = "select count(*) >= %s from pgsched._occurrences where job = 'bench.fan-out'"
_LAST_ENDING = """
select extract(epoch from max(finished_at))::float8 from pgsched.runs where job = 'bench.fan-out'
"""
_TO_SETTLE = 3  # seconds for what planning leaves behind


def quiet_tenant(bench: Bench, count: int, *, once_planned: bool) -> Figures:
    """Its one run falls due behind another tenant's, while those are planned or after that."""
    count = bench.sized(count)
    with bench.trial(ours.migrated(bench)) as trial, SyncClient(trial.url) as client:
        ours.start(trial, app=_APP, mode="stored")

        def store(tenant: str, keys: int, at: float) -> None:
            cron = datetime.fromtimestamp(at, UTC).strftime("%S %M %H * * *")
            each = ({"key": str(n), "tenant_id": tenant, "cron": cron} for n in range(keys))
            client.schedule_many("bench.stored", each)

        due = trial.instant(2 + count / 5000)
        store("busy", count, due)
        if once_planned:
            trial.approach(due)
            _await(trial, _ALL_PLANNED, due)
        due = trial.instant(1) if once_planned else due + 1
        store("quiet", 1, due)
        trial.wait("the quiet tenant had started", lambda: trial.count("ticks"), 240)
        began = trial.read("ticks")[1][0]
        passed_by = sum(due < start < began for start in trial.read()[1])
        return {"first_lag_ms": (began - due) * 1000, "started_ahead": passed_by}


def rated(bench: Bench, count: int, per_second: int, workers: int) -> Figures:
    """Windows are counted on the times at which the handlers began."""
    with bench.trial(ours.migrated(bench)) as trial:
        options = {"rate": f"{per_second}/s"}
        figures = ours.fan_out(
            trial, bench.sized(count), workers=workers, app=_APP, options=options
        )
        starts = sorted(trial.read()[1])
        # The first window's starts need no wait, so they are left out.
        later = starts[per_second:]
        used = len(later) / (starts[-1] - starts[min(per_second, len(starts)) - 1]) if later else 0
        return figures | {
            "busiest_window": busiest_window(starts, 1),
            "rate_used_percent": 100 * used / per_second,
        }


def busiest_window(starts: Sequence[float], seconds: float) -> int:
    """``starts`` must be in order."""
    return max(bisect.bisect_left(starts, at + seconds) - n for n, at in enumerate(starts))


def beside_waiting(bench: Bench, count: int, why: str) -> Figures:
    """A small job beside runs that cannot start. ``why`` is "hold" or "rate", or "" for none."""
    count = bench.sized(count)
    with bench.trial(ours.migrated(bench)) as trial:
        trial.db.execute(f"insert into pgsched.tenants select generate_series(1, {count})")
        options: dict[str, Any] = {"rate": "1/h"} if why == "rate" else {}
        ours.start(trial, app=_APP, mode="fan-out", options=options, ticker=True)
        if why == "hold":
            trial.value("select pgsched.pause('bench.fan-out', hold => true)")
        if why:
            trial.value("select pgsched.trigger('bench.fan-out')")
            _await(trial, _FAN_OUT_PLANNED, count - 1)
        trial.db.execute("vacuum analyze")
        time.sleep(_TO_SETTLE)
        before, since = trial.cpu()[0], time.time()
        time.sleep(bench.watch)
        busy = (trial.cpu()[0] - before) / (time.time() - since)
        if trial.count() > (why == "rate"):
            raise Failed(f"{trial.count():,} runs started that had to wait.")
        lags = [at - due for due, at in zip(*trial.read("ticks"), strict=True) if due > since]
        return {
            "median_lag_ms": statistics.median(lags) * 1000,
            "other_job_worst_lag_ms": max(lags) * 1000,
            "database_cpu_ms_per_s_each": busy * 1000,
        }


def followed(bench: Bench, count: int, *, follower: bool) -> Figures:
    """A fan-out, and a global job that waits for every tenant of it."""
    with bench.trial(ours.migrated(bench)) as trial:
        figures = ours.fan_out(trial, bench.sized(count), app=_APP, follower=follower)
        if follower:
            trial.wait("the follower had started", lambda: trial.count("ticks"))
            lag = trial.read("ticks")[1][0] - trial.value(_LAST_ENDING)
            if lag < 0:
                raise Failed("The follower started before the fan-out had ended.")
            figures["follower_lag_ms"] = lag * 1000
        return figures


def _await(trial: Trial, planned: str, parameter: float) -> None:
    """The query is costly, so it is asked seldom."""

    def is_planned() -> bool:
        time.sleep(0.5)
        return bool(trial.value(planned, parameter))

    trial.wait("all were planned", is_planned)
