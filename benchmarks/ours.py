"""Measuring pgsched, always through ``pgsched worker``."""

import re
import subprocess
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks import usage
from benchmarks.others import idle_lag
from benchmarks.trial import Bench, Failed, Figures, Trial

TUNED = ("--concurrency", "1000")
_STORE_SCHEDULES = """
import sys
from pgsched import SyncClient

url, cron, count = sys.argv[1:]
with SyncClient(url) as client:
    client.schedule_many("bench.stored", ({"key": str(n), "cron": cron} for n in range(int(count))))
"""


def on_release(contender: Callable[[Bench], Figures]) -> Callable[[Bench], Figures]:
    """The same measurement of the last release, on its own schema."""

    def measure(bench: Bench) -> Figures:
        bench.on_release = True
        try:
            return contender(bench)
        finally:
            bench.on_release = False

    return measure


def migrate(trial: Trial) -> None:
    _run(trial, trial.bench.pgsched, "migrate", "--database-url", trial.url)


def migrated(bench: Bench) -> str:
    """The name of a template. Its tables are empty, and the statistics say so."""
    name = "released" if bench.on_release else "migrated"
    if name not in bench.templates:
        with bench.trial(keep_as=name) as trial:
            migrate(trial)
            trial.db.execute("vacuum analyze")
    return name


def spawn(
    trial: Trial,
    *flags: str,
    app: str = "benchmarks.app",
    env: Mapping[str, str] = {},
    **order: Any,
) -> None:
    trial.spawn(trial.bench.pgsched, "worker", app, *flags, env=env, **order)


def await_workers(trial: Trial, count: int = 1) -> None:
    log = trial.folder / "log"
    trial.wait("it started", lambda: log.read_bytes().count(b" is running ") >= count, 300)


def start(trial: Trial, *flags: str, **order: Any) -> None:
    """For a worker whose jobs do not depend on the instant."""
    spawn(trial, *flags, **order)
    trial.go(0)
    await_workers(trial)


def stop(trial: Trial) -> None:
    """Gracefully, so that the database is left with no worker."""
    for process in trial.processes:
        process.terminate()
        process.wait(60)
    trial.stop()


def fan_out(
    trial: Trial,
    count: int,
    *flags: str,
    workers: int = 1,
    processes: int = 1,
    meanwhile: Callable[[], None] = lambda: None,
    **order: Any,
) -> Figures:
    """One instant of a declared job, for ``count`` tenants."""
    for _ in range(workers):
        spawn(trial, *flags, f"--processes={processes}", **{"mode": "fan-out", **order})
    if not trial.value("select exists (select from pgsched.tenants)"):
        trial.db.execute(f"insert into pgsched.tenants select generate_series(0, {count - 1})")
        trial.db.execute("vacuum analyze pgsched.tenants")
    trial.db.execute("checkpoint")
    trial.await_ready()
    due = trial.instant(1 + 0.1 * workers + 0.7 * (processes - 1))
    trial.go(due)
    await_workers(trial, workers * processes)
    return _measure(trial, count, due, "job = 'bench.fan-out'", meanwhile)


def drain(bench: Bench, count: int, *flags: str, **options: Any) -> Figures:
    with bench.trial(migrated(bench)) as trial:
        return fan_out(trial, bench.sized(count), *flags, **options)


def drain_beside_ticker(bench: Bench, count: int) -> Figures:
    """Also watches a job that fires every second, and the worker's heartbeat."""
    ages: list[float] = []
    ids: set[str] = set()
    look_at = 0.0

    def watch() -> None:
        nonlocal look_at
        if time.time() > look_at:
            look_at = time.time() + 0.25
            query = "select id, extract(epoch from now() - seen_at)::float8 from pgsched.workers"
            for worker, age in trial.db.execute(query):
                ids.add(worker)
                ages.append(age)

    with bench.trial(migrated(bench)) as trial:
        ticker = {"overlap": "allow", "missed": "run-all"}  # a late tick shows, and is not skipped
        figures = fan_out(trial, bench.sized(count), *TUNED, ticker=ticker, meanwhile=watch)
        end = time.time()
        trial.wait("the ticker caught up", lambda: max(trial.read("ticks")[0], default=0) > end)
        return figures | {
            "other_job_worst_lag_ms": max(trial.tick_lags()) * 1000,
            "oldest_heartbeat_s": max(ages),
            "leases_lost": len(ids) - 1,
        }


def declared(bench: Bench, count: int) -> Figures:
    count = bench.sized(count)
    with bench.trial(migrated(bench)) as trial:
        spawn(trial, *TUNED, mode="declared", count=count)
        trial.await_ready()
        due = trial.instant(2 + count / 1250)  # start-up must end before planning ahead begins
        trial.go(due)
        await_workers(trial)
        return _measure(trial, count, due, "true")


def stored(bench: Bench, count: int, template: str = "") -> Figures:
    count = bench.sized(count)
    with bench.trial(template or migrated(bench)) as trial:
        start(trial, *TUNED, mode="stored")
        due = trial.instant(2 + count / 5000)
        cron = datetime.fromtimestamp(due, UTC).strftime("%S %M %H * * *")
        _run(trial, bench.python, "-c", _STORE_SCHEDULES, trial.url, cron, str(count))
        return _measure(trial, count, due, "job = 'bench.stored'")


def idle(bench: Bench, ticks: int) -> Figures:
    with bench.trial(migrated(bench)) as trial:
        start(trial, ticker={})
        return idle_lag(trial, ticks, 1)


def idle_workers(bench: Bench, count: int, seconds: float) -> Figures:
    """Statements are counted in the server's log, BEGIN and COMMIT included."""
    with bench.trial(migrated(bench)) as trial:
        trial.db.execute(f"alter database {trial.name} set log_statement = 'all'")
        for _ in range(count):
            spawn(trial, resting=["bench.resting"])
        trial.go(0)
        await_workers(trial, count)
        time.sleep(seconds / 3)  # what they do on starting is not idling
        with bench.server.log.open("rb") as log:
            log.seek(0, 2)
            before, began = trial.cpu(), time.monotonic()
            time.sleep(seconds)
            statements = len(re.findall(rb"LOG:  (?:statement:|execute )", log.read()))
            worker_seconds = count * (time.monotonic() - began)
        after = trial.cpu()
        if (alive := trial.value("select count(*) from pgsched.workers")) != count:
            raise Failed(f"Of {count} workers, {alive} were registered.")
        connections = trial.value(
            "select count(*) from pg_stat_activity where datname = current_database() "
            "and backend_type = 'client backend' and pid <> pg_backend_pid()"
        )
        return {
            "workers": count,
            "connections_each": connections / count,
            "statements_per_s_each": statements / worker_seconds,
            "database_cpu_ms_per_s_each": 1000 * (after[0] - before[0]) / worker_seconds,
            "memory_mb": max(usage.peak_megabytes(process.pid) for process in trial.processes),
        }


def outage(bench: Bench, seconds: int) -> Figures:
    """The time from loading the application to the first run after the outage."""
    ticker = {"missed": "run-once", "time_zone": "Europe/Paris"}
    with bench.trial(migrated(bench)) as trial:
        start(trial, ticker=ticker)
        stop(trial)
        trial.db.execute("delete from pgsched._occurrences")
        trial.db.execute(
            "update pgsched._schedules set (checkpoint, wake_at, next_due_at) = (select t, t, t "
            f"from date_trunc('second', now() - interval '{seconds} seconds') t)"
        )
        spawn(trial, ticker=ticker)
        trial.await_ready()
        began = time.time()
        trial.go(0)
        trial.wait("it caught up", lambda: trial.count("ticks"))
        missed = trial.value("select coalesce(sum(missed_count), 0)::bigint from pgsched.runs")
        if not seconds - 1 <= missed <= seconds + 120:
            raise Failed(f"After {seconds:,} seconds, {missed:,} instants were recorded missed.")
        return {"caught_up_ms": (trial.read("ticks")[1][0] - began) * 1000, "missed": missed}


def _run(trial: Trial, *argv: str | Path) -> None:
    done = subprocess.run(argv, cwd=trial.folder, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"{Path(argv[0]).name} {argv[1]} failed:\n{done.stderr}")


def _measure(
    trial: Trial, count: int, due: float, jobs: str, meanwhile: Callable[[], None] = lambda: None
) -> Figures:
    trial.approach(due)
    where = f"where {jobs} and scheduled_at = to_timestamp({due})"
    return trial.measure(
        count,
        due,
        unfinished=f"select from pgsched._occurrences {where}",
        recorded=f"select count(*) from pgsched.runs {where} and outcome = 'succeeded'",
        meanwhile=meanwhile,
    )
