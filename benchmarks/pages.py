"""How long the dashboard's pages take, usually and when every tenant is failing."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks import ours
from benchmarks.trial import Bench, Figures, Trial

JOB = "bench.fan-out"
_DAYS = 3
_FILL_TENANTS = """
insert into pgsched.tenants select 'shop-' || generate_series(1, %(tenants)s::integer)
"""
# Each error names its tenant, as real ones do, so that grouping them has work to do.
_FILL_DAY = """
insert into pgsched.runs (
    job, tenant_id, scheduled_at, started_at, duration, attempt, origin, outcome, error_code, error)
select %(job)s, id, at, at + interval '50 ms', interval '200 ms', 1, 'schedule',
    case when failed then 'failed' else 'succeeded' end,
    case when failed then 'UNEXPECTED_ERROR' end,
    case when failed then format('ValueError: the card of %%s was declined', id) end
from (select 'shop-' || n as id, n <= %(failing)s as failed,
          date_trunc('day', now()) - %(days_ago)s * interval '1 day' as at
      from generate_series(1, %(tenants)s::integer) n) made
"""


def with_failing(bench: Bench, tenants: int, failing: int) -> Figures:
    """Three days of a fan-out, on each of which the same tenants failed."""
    with bench.trial(ours.migrated(bench)) as trial:
        ours.start(trial, mode="fan-out")
        ours.stop(trial)
        shape = {"job": JOB, "tenants": bench.sized(tenants), "failing": bench.sized(failing)}
        trial.db.execute(_FILL_TENANTS, shape)
        for days_ago in range(_DAYS, 0, -1):
            trial.db.execute(_FILL_DAY, shape | {"days_ago": days_ago})
        trial.db.execute("vacuum (analyze)")
        ((run, at),) = trial.db.execute(
            "select run_id, scheduled_at from pgsched.failing where tenant_id = 'shop-7'"
        )
        return time_pages(trial, addresses(run, "shop-7", at))


def addresses(run: int, tenant: str, at: datetime) -> dict[str, str]:
    """Every page, around one failed run."""
    job, instant = f"/jobs/{JOB}", urlencode({"at": at})
    return {
        "overview": "/",
        "job": job,
        "instant": f"{job}?{instant}",
        "job's tenant": f"{job}?tenant={tenant}",
        "failures": f"{job}/failures",
        "instant's failures": f"{job}/failures?{instant}",
        "runs": "/runs",
        "failed runs": "/runs?outcome=failed",
        "run": f"/runs/{run}",
        "re-run": f"{job}/rerun?run={run}",
        "search": f"/tenants?q={tenant}",
        "tenant": f"/tenants/{tenant}",
        "schedules": "/schedules",
        "workers": "/workers",
        "activity": "/activity",
    }


def time_pages(trial: Trial, pages: Mapping[str, str]) -> Figures:
    """Each page over HTTP, from ``pgsched dashboard``, once it shows all its counts."""
    command = sys.executable, "-m", "pgsched", "dashboard", "--listen", "127.0.0.1:0"
    trial.spawn(*command, env={"PGSCHED_DATABASE_URL": trial.url})
    log = trial.folder / "log"
    trial.wait("the dashboard started", lambda: "/\n" in log.read_text())
    address = re.findall(r"(http://\S+)/", log.read_text())[0]
    opener = build_opener(ProxyHandler({}))

    def is_whole(path: str) -> bool:
        with opener.open(address + path, timeout=60) as page:
            return b"being counted" not in page.read()

    figures = {}
    for name, path in pages.items():
        trial.wait(f"{path} was counted", partial(is_whole, path))
        figures[f"query: dashboard, {name}"] = milliseconds(partial(is_whole, path))
    trial.stop()
    return figures


def milliseconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 15 and sum(times) < 1):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:]) * 1000  # the first warms the cache
