"""What is measured, by whom, and at what size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from benchmarks import (
    billing,
    erasure,
    large,
    midnight,
    others,
    ours,
    pages,
    rules,
    sharing,
    surroundings,
    upgrade,
    views,
)
from benchmarks.ours import TUNED, on_release
from benchmarks.trial import Bench, Figures

Contender = Callable[[Bench], Figures]
WORKERS = (1, 2, 4, 8, 16)
PROCESSES = (4, 16)
RATE = 1000
_DRAIN, _BURST, _ALSO = 100_000, 10_000, 50_000
_BILLS, _BILLS_IN_SESSIONS = 20_000, 8000
_LIMITED = {"concurrency": 50}
FAN_OUTS = {"thousand": 1000, "hundred-thousand": 100_000, "million": 1_000_000}
MANY_JOBS = ("fifty-jobs", "ten-jobs")
NEIGHBOURS = {
    f"{name}-on-{workers}": partial(midnight.watch, load=load, workers=workers)
    for name, load in midnight.LOADS.items()
    for workers in (1, 4)
}
_BARE_LOOP = {"bare": partial(others.burst, name="bare", count=_BURST)}
_NEIGHBOUR = ("other_job_lost", "other_job_worst_lag_ms")
_COSTS = ("database_cpu_us", "worker_cpu_us", "memory_mb")


@dataclass(frozen=True)
class Scenario:
    title: str
    columns: tuple[str, ...]
    contenders: Mapping[str, Contender]
    once: tuple[str, ...] = ()  # too slow to take part after the first round


def _scaling(workers: int, processes: int) -> Contender:
    count = 3000 * workers * processes
    return lambda b: ours.drain(b, count, workers=workers, processes=processes, handler="waiting")


def _paired(contenders: Mapping[str, Contender]) -> dict[str, Contender]:
    """Each contender, and straight after it the same on the last release."""
    pairs: dict[str, Contender] = {}
    for name, contender in contenders.items():
        pairs |= {name: contender, f"released-{name}": on_release(contender)}
    return pairs


SCENARIOS = {
    "billing": Scenario(
        "Exactly-once billing, 20 at once",
        ("runs", "runs_per_s", *_COSTS),
        {
            "asyncpg": lambda b: billing.with_pgsched(b, _BILLS, "asyncpg"),
            "bare-asyncpg": lambda b: billing.with_peer(b, _BILLS, "bare", "asyncpg"),
            "asyncpg-job-limit": lambda b: billing.with_pgsched(b, _BILLS, "asyncpg", "job"),
            "released-asyncpg": on_release(lambda b: billing.with_pgsched(b, _BILLS, "asyncpg")),
            "session": lambda b: billing.with_pgsched(b, _BILLS_IN_SESSIONS, "session"),
            "bare-session": lambda b: billing.with_peer(b, _BILLS_IN_SESSIONS, "bare", "session"),
            "dbos": lambda b: billing.with_peer(b, 1500, "dbos", "session"),
        },
    ),
    "drain": Scenario(
        "Draining a fan-out with one worker",
        ("runs", "runs_per_s", "with_planning_per_s", *_COSTS),
        {
            "pgsched": lambda b: ours.drain(b, _DRAIN, *TUNED),
            "pgqueuer": lambda b: others.drain(b, "pgqueuer", _DRAIN),
            "pgsched-default": lambda b: ours.drain(b, _DRAIN),
            "bare": lambda b: others.drain(b, "bare", _DRAIN),
            "oban": lambda b: others.drain(b, "oban", 6000),
            "dbos": lambda b: others.drain(b, "dbos", 1500),
            "procrastinate": lambda b: others.drain(b, "procrastinate", 1500),
        },
    ),
    "burst": Scenario(
        "10,000 due at once",
        ("median_lag_ms", "p99_lag_ms", "last_lag_ms", "memory_mb"),
        {
            "pgsched-declared": lambda b: ours.declared(b, _BURST),
            "pgsched-stored": lambda b: ours.stored(b, _BURST),
            **{name: partial(others.burst, name=name, count=_BURST) for name in others.PEERS},
        },
        once=("pgqueuer-cron", "oban-cron", "dbos", "procrastinate", "apscheduler-cron"),
    ),
    "idle": Scenario(
        "One idle schedule",
        ("runs", "median_lag_ms"),
        {
            "pgsched": lambda b: ours.idle(b, 6),
            "apscheduler": lambda b: others.idle(b, "apscheduler", 6),
            "pgqueuer": lambda b: others.idle(b, "pgqueuer", 2),
            "dbos": lambda b: others.idle(b, "dbos", 4, warm_up=3),
            "procrastinate": lambda b: others.idle(b, "procrastinate", 4),
            "oban": lambda b: others.idle(b, "oban", 1, warm_up=0),  # once a minute at most
        },
        once=("pgqueuer", "dbos", "procrastinate", "oban"),
    ),
    "stored": Scenario(
        "1,000 stored schedules due, alone and among 1,000,000",
        ("median_lag_ms", "p99_lag_ms", "memory_mb"),
        {
            "alone": lambda b: ours.stored(b, 1000),
            "among-million": lambda b: large.among_stored(b, 1_000_000, 1000),
        },
    ),
    "rules": Scenario(
        "1,000 rule or calendar schedules due among 1,000,000, beside cron's",
        ("median_lag_ms", "p99_lag_ms", *_COSTS),
        {
            kind: partial(rules.among_stored, kind=kind, total=1_000_000, due=1000)
            for kind in rules.KINDS
        },
    ),
    "fan-out": Scenario(
        "A fan-out of 1,000,000",
        ("with_planning_per_s", *_COSTS, "other_job_worst_lag_ms", "oldest_heartbeat_s"),
        {
            "hundred-thousand": lambda b: ours.drain_beside_ticker(b, _DRAIN),
            "million": lambda b: ours.drain_beside_ticker(b, 1_000_000),
        },
        once=("million",),
    ),
    "release": Scenario(
        "This code beside the last release",
        ("runs_per_s", "with_planning_per_s", "p99_lag_ms", *_COSTS),
        _paired(
            {
                "drain": lambda b: ours.drain(b, _DRAIN, *TUNED),
                "drain-default": lambda b: ours.drain(b, _DRAIN),
                "burst-declared": lambda b: ours.declared(b, _BURST),
                "burst-stored": lambda b: ours.stored(b, _BURST),
            }
        ),
    ),
    "migration": Scenario(
        "Migrating under a worker of the last release",
        ("migration_ms", *_NEIGHBOUR),
        {
            "hundred-thousand": on_release(lambda b: upgrade.migration(b, 100_000)),
            "ten-million": on_release(lambda b: upgrade.migration(b, 10_000_000)),
        },
    ),
    "first-start": Scenario(
        "A fan-out's first start, and its drain from the instant",
        ("runs", "first_lag_ms", "last_lag_ms", "with_planning_per_s", "memory_mb"),
        _BARE_LOOP | _paired({name: partial(ours.drain, count=n) for name, n in FAN_OUTS.items()}),
        once=("million", "released-million"),
    ),
    "many-jobs": Scenario(
        "50 jobs for 100,000 tenants, and 10 for 1,000,000, on one minute",
        ("last_lag_ms", "last_job_lag_ms", "missed", "memory_mb"),
        _BARE_LOOP
        | {name: partial(midnight.watch, load=midnight.LOADS[name]) for name in MANY_JOBS},
    ),
    "zones": Scenario(
        "50 jobs in tenants' zones, with 100 tenants due",
        ("runs", "last_job_lag_ms", "all_done_ms", "rows_read"),
        _paired(
            {
                f"among-{name}": partial(midnight.zone_planning, load=midnight.in_zones(count, 100))
                for name, count in (("thousand", 1000), ("hundred-thousand", 100_000))
            }
        ),
    ),
    "interruptions": Scenario(
        "Pausing and cancelling while 1,000,000 tenants are planned",
        ("call_ms", "starts_stop_ms", "all_done_ms"),
        {by: partial(midnight.watch, load=midnight.interrupted(by)) for by in ("pause", "cancel")},
    ),
    "neighbours": Scenario(
        "A job that fires every second, beside each heavy load, on 1 and 4 workers",
        (*_NEIGHBOUR, "memory_mb"),
        NEIGHBOURS,
        once=tuple(NEIGHBOURS),
    ),
    "turns": Scenario(
        "A quiet tenant's run, due behind another's 100,000",
        ("first_lag_ms", "started_ahead"),
        {
            name: partial(sharing.quiet_tenant, count=_DRAIN, once_planned=once_planned)
            for name, once_planned in (("while-planned", False), ("once-planned", True))
        },
        once=("while-planned", "once-planned"),
    ),
    "rate": Scenario(
        f'A fan-out with rate="{RATE}/s"',
        ("runs", "busiest_window", "rate_used_percent", "database_cpu_us"),
        {
            f"workers-{n}": partial(sharing.rated, count=_BURST, per_second=RATE, workers=n)
            for n in (1, 8)
        },
    ),
    "waiting": Scenario(
        "A small job beside 100,000 runs that wait",
        ("median_lag_ms", "other_job_worst_lag_ms", "database_cpu_ms_per_s_each"),
        {
            why or "none": partial(sharing.beside_waiting, count=_DRAIN, why=why)
            for why in ("", "hold", "rate")
        },
    ),
    "follower": Scenario(
        "A fan-out of 100,000 that another job follows",
        ("with_planning_per_s", "database_cpu_us", "follower_lag_ms"),
        {
            "alone": partial(sharing.followed, count=_DRAIN, follower=False),
            "followed": partial(sharing.followed, count=_DRAIN, follower=True),
        },
    ),
    "history": Scenario(
        "A history of 10,000,000 runs",
        ("runs_per_s", "database_cpu_us", "written_per_s", "deleted_per_s"),
        {
            "empty": lambda b: ours.drain(b, _DRAIN, *TUNED),
            "hundred-thousand": lambda b: large.with_history(b, 100_000, _DRAIN),
            "ten-million": lambda b: large.with_history(b, 10_000_000, _DRAIN, retention=True),
        },
    ),
    "erasure": Scenario(
        "Erasing a tenant from 10,000,000 runs, beside a job that fires every 100 ms",
        ("runs", "all_done_ms", "median_lag_ms", *_NEIGHBOUR),
        {
            "no-erasure": partial(erasure.beside_ticker, rows=10_000_000, erase=False),
            "ten-million": partial(erasure.beside_ticker, rows=10_000_000),
        },
    ),
    "dashboard": Scenario(
        "The dashboard, when 100 or all of 100,000 tenants are failing",
        (),
        {
            "usual": partial(pages.with_failing, tenants=_DRAIN, failing=100),
            "all-failing": partial(pages.with_failing, tenants=_DRAIN, failing=_DRAIN),
        },
    ),
    "scaling": Scenario(
        "More workers, with handlers that wait 100 ms",
        ("runs_per_s", "machine_busy_percent", "database_cpu_us"),
        {f"workers-{n}": _scaling(n, 1) for n in WORKERS}
        | {f"processes-{n}": _scaling(1, n) for n in PROCESSES},
    ),
    "idle-workers": Scenario(
        "50 idle workers",
        ("connections_each", "statements_per_s_each", "database_cpu_ms_per_s_each", "memory_mb"),
        {"pgsched": lambda b: ours.idle_workers(b, max(2, round(50 * b.scale)), 30)},
        once=("pgsched",),
    ),
    "outage": Scenario(
        "An outage of a job that fires every second",
        ("missed", "caught_up_ms"),
        {
            "minute": lambda b: ours.outage(b, 60),
            "year": lambda b: ours.outage(b, 365 * 86_400),
        },
    ),
    "views": Scenario(
        "Reading the public views on a new install",
        (),
        {
            "new": lambda b: views.on_a_new_install(b, analysed=False),
            "analysed": lambda b: views.on_a_new_install(b, analysed=True),
        },
    ),
    "snapshot": Scenario(
        "A drain on default settings while a report holds a snapshot",
        ("runs", "runs_per_s", "first_tenth_per_s", "last_tenth_per_s", *_COSTS),
        {
            "usual": lambda b: ours.drain(b, 200_000),
            "held": lambda b: surroundings.with_open_transaction(b, 1_000_000),
            "usual-limit-50": lambda b: ours.drain(b, _DRAIN, options=_LIMITED),
            "held-limit-50": lambda b: surroundings.with_open_transaction(
                b, 1_000_000, options=_LIMITED
            ),
        },
        once=("held", "held-limit-50"),
    ),
    "surroundings": Scenario(
        "A drain in other surroundings",
        ("runs", "runs_per_s", "with_planning_per_s", *_COSTS),
        {
            "baseline": lambda b: ours.drain(b, _ALSO, *TUNED),
            "plain-def": lambda b: ours.drain(b, _ALSO, *TUNED, handler="def"),
            "process": lambda b: ours.drain(
                b, 40, "--concurrency=2", handler="process", options={"isolation": "process"}
            ),
            "telemetry": lambda b: surroundings.with_telemetry(b, _ALSO),
            "pgbouncer": lambda b: surroundings.with_pgbouncer(b, _ALSO),
            "delay-2ms": lambda b: surroundings.with_delay(b, _ALSO, 0.002),
        },
    ),
}
