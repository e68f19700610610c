"""Measuring the peers and the bare loop."""

import statistics
import time
from dataclasses import dataclass

from benchmarks.environments import python_for
from benchmarks.trial import Bench, Figures, Trial

CUT_OFF = 12.0


@dataclass(frozen=True)
class Peer:
    """Its tables, as SQL. ``{due}`` is in seconds since the epoch."""

    unfinished: str
    recorded: str
    make_due: str = ""  # gives every delayed job the very same instant
    lead: float = 2  # the seconds that it gets to start


_OBAN = Peer(
    "select from oban_jobs where state <> 'completed'",
    "select count(*) from oban_jobs where state = 'completed'",
    "update oban_jobs set scheduled_at = to_timestamp({due}) at time zone 'UTC'",
)
PEERS = {
    "bare": Peer("select from queue", "select count(*) from history", lead=1),
    "pgqueuer": Peer(
        "select from pgqueuer",
        "select count(*) from pgqueuer_log where status = 'successful'",
        "update pgqueuer set execute_after = to_timestamp({due})",
    ),
    "pgqueuer-cron": Peer(
        "select from pgqueuer_schedules where last_run is null",
        "select count(*) from pgqueuer_schedules where last_run is not null",
        lead=15,
    ),
    "oban": _OBAN,
    "oban-cron": Peer(_OBAN.unfinished, _OBAN.recorded),
    "dbos": Peer(
        "select from dbos.workflow_status where status <> 'SUCCESS'",
        "select count(*) from dbos.workflow_status where status = 'SUCCESS'",
        "update dbos.workflow_status set delay_until_epoch_ms = {due}::bigint * 1000",
        lead=3,
    ),
    "procrastinate": Peer(
        "select from procrastinate_jobs where status <> 'succeeded'",
        "select count(*) from procrastinate_jobs where status = 'succeeded'",
        "update procrastinate_jobs set scheduled_at = to_timestamp({due})",
        lead=3,
    ),
    "apscheduler-cron": Peer(
        "select from apscheduler_jobs where next_run_time <= {due}",
        "select count(*) from apscheduler_jobs where next_run_time > {due}",
        lead=4,
    ),
}


def drain(bench: Bench, name: str, count: int) -> Figures:
    """The jobs are enqueued before the worker starts."""
    peer, count = PEERS[name], bench.sized(count)
    with bench.trial() as trial:
        _prepare(trial, name, "drain", count)
        due = time.time()
        trial.go(due)
        figures = trial.measure(count, due, unfinished=peer.unfinished, recorded=peer.recorded)
    # The rest would count its start-up.
    return {k: v for k, v in figures.items() if "lag" not in k and "planning" not in k}


def burst(bench: Bench, name: str, count: int) -> Figures:
    """Delayed jobs, or cron schedules if the name says so, all due at one instant."""
    peer, count = PEERS[name], bench.sized(count)
    with bench.trial() as trial:
        _prepare(trial, name, "cron" if name.endswith("-cron") else "delayed", count)
        due = trial.instant(peer.lead, 60 if name == "oban-cron" else 1)
        if peer.make_due:
            trial.db.execute(peer.make_due.format(due=due))
            trial.db.execute("vacuum analyze")
        trial.go(due)
        trial.wait("it started", (trial.folder / "started").exists)
        trial.approach(due)
        unfinished, recorded = peer.unfinished.format(due=due), peer.recorded.format(due=due)
        return trial.measure(count, due, unfinished=unfinished, recorded=recorded, cut_off=CUT_OFF)


def idle(bench: Bench, name: str, ticks: int, warm_up: int = 1) -> Figures:
    with bench.trial() as trial:
        _prepare(trial, name, "idle", 1)
        trial.go(0)
        return idle_lag(trial, ticks, warm_up)


def idle_lag(trial: Trial, ticks: int, warm_up: int) -> Figures:
    trial.wait("it had fired", lambda: trial.count("ticks") >= warm_up + ticks)
    lags = trial.tick_lags()[warm_up:]
    return {"runs": len(lags), "median_lag_ms": statistics.median(lags) * 1000}


def _prepare(trial: Trial, name: str, mode: str, count: int) -> None:
    program = name.removesuffix("-cron")
    trial.spawn(
        python_for(program), "-m", f"benchmarks.peers.run_{program}", mode=mode, count=count
    )
    trial.await_ready()
    if mode in ("drain", "delayed"):
        trial.db.execute("vacuum analyze")
    trial.db.execute("checkpoint")
