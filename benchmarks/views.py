"""Reading each public view on a new install, before and after its tables are first analysed."""

import statistics
import time

from benchmarks import ours
from benchmarks.trial import Bench, Figures

_VIEWS = (
    "select viewname from pg_views where schemaname = 'pgsched' and viewname !~ '^_' order by 1"
)
_READS = 9


def on_a_new_install(bench: Bench, analysed: bool) -> Figures:
    with bench.trial() as trial:
        ours.migrate(trial)
        ours.start(trial, resting=["bench.resting"])
        if analysed:
            trial.db.execute("analyze")
        figures = {}
        for (view,) in trial.db.execute(_VIEWS).fetchall():
            seconds = []
            for _ in range(_READS):
                began = time.perf_counter()
                trial.db.execute(f"select * from pgsched.{view}", prepare=False).fetchall()
                seconds.append(time.perf_counter() - began)
            figures[f"query: {view}"] = statistics.median(seconds) * 1000
        return figures
