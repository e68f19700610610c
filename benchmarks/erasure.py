"""Erasing one tenant from a long history, beside a job that fires ten times a second."""

import statistics
import time

from benchmarks import large, ours
from benchmarks.trial import Bench, Failed, Figures

_TICK = 0.1
_TICKS_BEFORE = 20
_TENANT = "7"
_RUNS_OF_TENANT = "select count(*) from pgsched.runs where tenant_id = %s"
_IS_DONE = "select done_at is not null from pgsched._requests where id = %s"


def beside_ticker(bench: Bench, rows: int, *, erase: bool = True) -> Figures:
    """Without ``erase``, the same job is watched alone."""
    ticker = {"cron": None, "every": _TICK, "overlap": "allow", "missed": "run-all"}
    with bench.trial(large.history(bench, bench.sized(rows), ["bench.other"])) as trial:
        own_runs = trial.value(_RUNS_OF_TENANT, _TENANT)
        ours.start(trial, ticker=ticker, resting=["bench.other"], settings={"retention": None})
        trial.wait("it had fired", lambda: trial.count("ticks") >= _TICKS_BEFORE)
        began, figures = time.time(), {}
        if erase:
            request = trial.value("select pgsched.erase_tenant(%s)", _TENANT)
            trial.wait("the erasure ended", lambda: trial.value(_IS_DONE, request), 900)
            figures = {"runs": own_runs, "all_done_ms": (time.time() - began) * 1000}
        else:
            time.sleep(bench.watch)
        ended = time.time()
        trial.wait("it had carried on", lambda: max(trial.read("ticks")[0]) > ended + 1)
        if erase and (not own_runs or trial.value(_RUNS_OF_TENANT, _TENANT)):
            raise Failed("The tenant had no runs, or still has some.")
        starts = zip(*trial.read("ticks"), strict=True)
        lags = {
            round(due / _TICK): start - due for due, start in starts if began <= due <= ended + 1
        }
        return figures | {
            "median_lag_ms": statistics.median(lags.values()) * 1000,
            "other_job_worst_lag_ms": max(lags.values()) * 1000,
            "other_job_lost": max(lags) - min(lags) + 1 - len(lags),
        }
