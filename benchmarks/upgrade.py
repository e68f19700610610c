"""How long the last release's workers stop while their database is migrated."""

import time

from benchmarks import large, ours
from benchmarks.trial import Bench, Failed, Figures
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate

_TICK = 0.1  # seconds between the instants of the job that feels the stop
_TICKS_EITHER_SIDE = 20


def migration(bench: Bench, rows: int) -> Figures:
    """``bench`` must be on the last release. A late instant runs late, so its lag is the stop."""
    ticker = {"cron": None, "every": _TICK, "overlap": "allow", "missed": "run-all"}
    with bench.trial(large.history(bench, bench.sized(rows), ["bench.other"])) as trial:
        ours.start(trial, ticker=ticker, settings={"retention": None})
        trial.wait("it had fired", lambda: trial.count("ticks") >= _TICKS_EITHER_SIDE)
        began = time.time()
        if not migrate(Dsn.parse(trial.url)):
            raise Failed("There was nothing to migrate.")
        ended = time.time()
        until = ended + _TICKS_EITHER_SIDE * _TICK
        trial.wait("it had carried on", lambda: max(trial.read("ticks")[0]) > until)
        starts = dict(zip(*trial.read("ticks"), strict=True))
        during = {
            due: start - due for due, start in starts.items() if began <= due <= ended + _TICK
        }
        ticks = {round(due / _TICK) for due in starts if due <= ended + _TICK}
        return {
            "migration_ms": (ended - began) * 1000,
            "other_job_worst_lag_ms": max(during.values()) * 1000,
            "other_job_lost": max(ticks) - min(ticks) + 1 - len(ticks),
        }
