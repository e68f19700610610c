"""A busy midnight: how soon heavy loads start and stop, and what they cost a small job."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from benchmarks import ours, usage
from benchmarks.trial import Bench, Failed, Figures, Trial

_FIRST_JOB = "bench.load-0"
_INTO_THE_PLANNING = 0.5  # seconds after the instant at which a pause or a cancel comes
_LAST_TICK_GRACE = 2  # seconds for the last watched instant to start, before it counts as lost
_PATIENCE = 240
_FILL_DIRECTORY = """
insert into pgsched.tenants (id, time_zone)
select n, case when n < %(in_utc)s then 'UTC' else 'Etc/GMT-' || 1 + n %% 12 end
from generate_series(0, %(tenants)s::integer - 1) n
"""
_BACKFILL = """
select pgsched.backfill(%s, last - %s * interval '1 minute', last)
from date_trunc('minute', now() - interval '1 hour') last
"""
_BACKFILLING = "select exists (select from pgsched.runs where request_id is not null)"
_MISSED = "select count(*) from pgsched.runs where job like 'bench.load-%' and outcome = 'missed'"
_CANCELLED = """
select not exists (select from pgsched._requests where done_at is null)
    and not exists (select from pgsched._occurrences where job = %s)
"""
_DIRECTORY_ROWS_READ = """
select seq_tup_read + (select sum(idx_tup_read) from pg_stat_user_indexes i where i.relid = t.relid)
from pg_stat_user_tables t where relid = 'pgsched.tenants'::regclass
"""
_OTHER_SESSIONS = """
select count(*) from pg_stat_activity
where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


@dataclass(frozen=True)
class Load:
    """Per-tenant jobs that are all due at one instant, on workers with default settings."""

    tenants: int
    jobs: int = 1
    handler: str = "first_start"  # a function of midnight_app.py
    options: Mapping[str, str] = field(default_factory=dict)  # of each job
    due_tenants: int = 0  # in UTC, while the rest are in zones that are not due
    slow_hook: bool = False
    backfill: int = 0  # so many instants of one global job, in place of a fan-out
    interruption: str = ""  # "pause" or "cancel"


def in_zones(tenants: int, due_tenants: int) -> Load:
    return Load(tenants, jobs=50, options={"time_zone": "tenant"}, due_tenants=due_tenants)


def interrupted(by: str) -> Load:
    return Load(1_000_000, handler="every_start", interruption=by)


LOADS = {
    "ten-jobs": Load(1_000_000, jobs=10),
    "fifty-jobs": Load(100_000, jobs=50),
    "million": Load(1_000_000),
    "zones": in_zones(100_000, due_tenants=8000),
    "expiring": Load(10_000, handler="slow", options={"every": "3s", "expires_after": "3s"}),
    "hanging": Load(2000, handler="hanging", options={"timeout": "10s"}),
    "cancel": interrupted("cancel"),
    "slow-hook": Load(10_000, slow_hook=True),
    "backfill": Load(0, backfill=100_000),
}


def watch(bench: Bench, load: Load, workers: int = 1) -> Figures:
    """Follows the load until each job has started, and for ``bench.watch`` seconds at least.

    It does not wait for the last run: ten million take many minutes.
    """
    with _falling_due(bench, load, workers) as (trial, due):
        figures: Figures = {}
        if load.backfill:
            trial.value(_BACKFILL, _FIRST_JOB, bench.sized(load.backfill))
            trial.wait("the backfill had started", lambda: trial.value(_BACKFILLING))
        elif load.interruption:
            time.sleep(max(0, due + _INTO_THE_PLANNING - time.time()))
            figures |= _interrupt(trial, load.interruption, due)
        else:
            figures |= _await_first_starts(trial, load.jobs, due)
        end = max(due + bench.watch, time.time())
        trial.wait("the watch ended", lambda: time.time() > end + _LAST_TICK_GRACE, _PATIENCE)
        return figures | {
            "missed": trial.value(_MISSED),
            "memory_mb": max(usage.peak_megabytes(process.pid) for process in trial.processes),
            **ticker_figures(*trial.read("ticks"), since=due, until=end),
        }


def zone_planning(bench: Bench, load: Load) -> Figures:
    """Runs every tenant that is due, and counts what the workers read of the directory."""
    count = load.jobs * bench.sized(load.due_tenants)
    with _falling_due(bench, load, workers=1) as (trial, due):
        figures = _await_first_starts(trial, load.jobs, due)
        done = "select count(*) from pgsched.runs where job like 'bench.load-%' and attempt = 1"
        trial.wait("every run was recorded", lambda: trial.value(done) >= count, _PATIENCE)
        figures["all_done_ms"] = (time.time() - due) * 1000
        ours.stop(trial)
        if (runs := trial.value(done)) != count:
            raise Failed(f"{count:,} runs were due, and {runs:,} were recorded.")
        # A session reports what it has read as it ends.
        trial.wait("its sessions ended", lambda: not trial.value(_OTHER_SESSIONS))
        return figures | {"runs": count, "rows_read": float(trial.value(_DIRECTORY_ROWS_READ))}


def ticker_figures(
    instants: Sequence[float], starts: Sequence[float], *, since: float, until: float
) -> Figures:
    """How a job that fires every second fared between two times."""
    lags = {instant: start - instant for instant, start in zip(instants, starts, strict=True)}
    seconds = range(math.ceil(since), math.floor(until) + 1)
    worst = max((lags[second] for second in seconds if second in lags), default=until - since)
    return {
        "other_job_lost": sum(second not in lags for second in seconds),
        "other_job_worst_lag_ms": worst * 1000,
    }


@contextmanager
def _falling_due(bench: Bench, load: Load, workers: int) -> Iterator[tuple[Trial, float]]:
    """Starts the workers, and returns just before the load's instant."""
    with bench.trial(_directory(bench, load)) as trial:
        for _ in range(workers):
            ours.spawn(trial, app="benchmarks.midnight_app", load=asdict(load))
        trial.db.execute("checkpoint")
        trial.await_ready()
        due = trial.instant(2 + 0.2 * workers + load.jobs / 25)
        trial.go(due)
        ours.await_workers(trial, workers)
        trial.approach(due)
        yield trial, due


def _directory(bench: Bench, load: Load) -> str:
    """The name of a template with the load's tenants."""
    tenants = bench.sized(load.tenants)
    in_utc = bench.sized(load.due_tenants) if load.due_tenants else tenants
    name = f"{ours.migrated(bench)}_{tenants}_{in_utc}_{bool(load.due_tenants):d}"
    if name not in bench.templates:
        with bench.trial(ours.migrated(bench), keep_as=name) as trial:
            trial.db.execute(_FILL_DIRECTORY, {"tenants": tenants, "in_utc": in_utc})
            if load.due_tenants:
                trial.db.execute("create index on pgsched.tenants (time_zone)")
            trial.db.execute("vacuum (analyze, freeze) pgsched.tenants")
    return name


def _await_first_starts(trial: Trial, jobs: int, due: float) -> Figures:
    firsts: dict[float, float] = {}

    def each_started_or_missed() -> bool:
        time.sleep(0.1)
        for job, began in zip(*trial.read(), strict=True):
            firsts[job] = min(began, firsts.get(job, math.inf))
        return len(firsts) == jobs or len(firsts) + trial.value(_MISSED) >= jobs

    trial.wait("each job had started", each_started_or_missed, _PATIENCE)
    if len(firsts) < jobs:
        return {}  # a job that was missed has no start to time
    return {"last_job_lag_ms": (max(firsts.values()) - due) * 1000}


def _interrupt(trial: Trial, call: str, due: float) -> Figures:
    asked = time.time()
    trial.value(f"select pgsched.{call}(%s)", _FIRST_JOB)
    figures = {"call_ms": (time.time() - asked) * 1000}
    if call == "cancel":

        def ended() -> bool:
            time.sleep(0.25)
            return bool(trial.value(_CANCELLED, _FIRST_JOB))

        trial.wait("the cancellation had ended", ended, _PATIENCE)
        figures["all_done_ms"] = (time.time() - asked) * 1000
        time.sleep(max(0, due + trial.bench.watch - time.time()))  # in case starts come again
        figures["starts_stop_ms"] = max(0, max(trial.read()[1], default=0) - asked) * 1000
    return figures
