"""The results as Markdown tables, for the terminal and for the manual."""

import math
import statistics
from pathlib import Path
from typing import Any

import click

from benchmarks import chart
from benchmarks.environments import ROOT
from benchmarks.scenarios import SCENARIOS
from benchmarks.targets import TARGETS, Result

SUMMARY = ROOT / "docs" / "explanation" / "performance.md"
PAGE = ROOT / "docs" / "reference" / "benchmark.md"
CHART = ROOT / "docs" / "benchmark.svg"
# What a user needs first: the words, the unit, and the scenario, contender and figure.
_HEADLINES = (
    ("Exactly-once billing, with asyncpg", "runs/s", "billing", "asyncpg", "runs_per_s"),
    (
        "The same, under the job's own `concurrency`",
        "runs/s",
        "billing",
        "asyncpg-job-limit",
        "runs_per_s",
    ),
    ("Its transactions with no scheduler", "runs/s", "billing", "bare-asyncpg", "runs_per_s"),
    (
        "Exactly-once billing, with a SQLAlchemy session",
        "runs/s",
        "billing",
        "session",
        "runs_per_s",
    ),
    ("Its transactions with no scheduler", "runs/s", "billing", "bare-session", "runs_per_s"),
    ("Empty handlers, default settings", "runs/s", "drain", "pgsched-default", "runs_per_s"),
    ("Empty handlers, `--concurrency 1000`", "runs/s", "drain", "pgsched", "runs_per_s"),
    ("An idle schedule starts late by", "ms", "idle", "pgsched", "median_lag_ms"),
    (
        "10,000 declared jobs due at once: 99% start within",
        "ms",
        "burst",
        "pgsched-declared",
        "p99_lag_ms",
    ),
    (
        "10,000 stored schedules due at once: 99% start within",
        "ms",
        "burst",
        "pgsched-stored",
        "p99_lag_ms",
    ),
    ("1,000,000 tenants: the first starts after", "ms", "first-start", "million", "first_lag_ms"),
    (
        "1,000,000 tenants: another job's worst lag",
        "ms",
        "fan-out",
        "million",
        "other_job_worst_lag_ms",
    ),
    ("1,000,000 tenants: the worker's memory", "MB", "fan-out", "million", "memory_mb"),
    ("An idle worker holds", "connections", "idle-workers", "pgsched", "connections_each"),
    (
        "Migrating 10,000,000 runs delays a start by",
        "ms",
        "migration",
        "ten-million",
        "other_job_worst_lag_ms",
    ),
)
# Each kind of handler in the sizing guide, and the scenario and contender that measure it.
_KINDS = (
    ("Billing, with asyncpg", "billing", "asyncpg"),
    ("Billing, with a SQLAlchemy session", "billing", "session"),
    ("Billing, under the job's own `concurrency`", "billing", "asyncpg-job-limit"),
    ("Empty `async def`", "surroundings", "baseline"),
    ("Empty `async def`, under the job's own `concurrency`", "snapshot", "usual-limit-50"),
    ("Empty `async def`, with a span for each run", "surroundings", "telemetry"),
    ("`async def` that waits 100 ms", "scaling", "workers-1"),
    ("Empty `def`", "surroundings", "plain-def"),
    ('Empty `def`, with `isolation="process"`', "surroundings", "process"),
)
_CORES, _SHARE_USED = (1, 4, 16), 0.5
_HEADINGS = {
    "runs": "Runs",
    "runs_per_s": "Runs/s",
    "with_planning_per_s": "Runs/s with planning",
    "first_tenth_per_s": "In the first tenth",
    "last_tenth_per_s": "In the last tenth",
    "first_lag_ms": "First start, ms",
    "last_job_lag_ms": "Last job's first start, ms",
    "all_done_ms": "All done in, ms",
    "rows_read": "Directory rows read",
    "call_ms": "The call takes, ms",
    "starts_stop_ms": "Starts stop in, ms",
    "migration_ms": "Migration, ms",
    "other_job_lost": "Another job's lost instants",
    "median_lag_ms": "Median lag, ms",
    "p99_lag_ms": "p99 lag, ms",
    "last_lag_ms": "Last start, ms",
    "database_cpu_us": "Database CPU, µs a run",
    "worker_cpu_us": "Worker CPU, µs a run",
    "memory_mb": "Worker memory, MB",
    "machine_busy_percent": "Machine busy, %",
    "other_job_worst_lag_ms": "Another job's worst lag, ms",
    "oldest_heartbeat_s": "Oldest heartbeat, s",
    "written_per_s": "Under retention: written/s",
    "deleted_per_s": "Deleted/s",
    "connections_each": "Connections each",
    "statements_per_s_each": "Statements/s each",
    "database_cpu_ms_per_s_each": "Database CPU, ms/s each",
    "started_ahead": "Runs that start ahead of it",
    "busiest_window": "Most starts in a second",
    "rate_used_percent": "Rate used, %",
    "follower_lag_ms": "The follower starts after, ms",
    "missed": "Instants missed",
    "caught_up_ms": "Caught up in, ms",
}


def show(saved: dict[str, Any]) -> None:
    click.echo("\n" + "\n\n".join([*_figures(saved), _targets(saved)]))


def publish(saved: dict[str, Any]) -> None:
    CHART.write_text(chart.draw({name: Result(one) for name, one in saved.items()}))
    picture = "![Rates and start lags of pgsched and its peers](../benchmark.svg)"
    _rewrite(SUMMARY, "figures", _headlines(saved), picture)
    _rewrite(SUMMARY, "sizing", _sizing(saved))
    _rewrite(PAGE, "figures", *_figures(saved), "### Targets", _targets(saved))


def _rewrite(page: Path, section: str, *parts: str) -> None:
    begin, end = f"<!-- {section}: begin -->", f"<!-- {section}: end -->"
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise click.ClickException(f"{page} needs the lines {begin} and {end}. Put them back.")
    page.write_text("\n\n".join([before + begin, *parts, end + after]))


def _median(saved: dict[str, Any], scenario: str, contender: str, figure: str) -> float:
    return Result(saved[scenario]).median(contender, figure) if scenario in saved else math.nan


def _headlines(saved: dict[str, Any]) -> str:
    rows = []
    for what, unit, scenario, contender, figure in _HEADLINES:
        value = _median(saved, scenario, contender, figure)
        if not math.isnan(value):
            rows.append([what, f"{_number(value)} {unit}", f"`{scenario}`"])
    return _table(["What", "Measured", "Scenario"], rows)


def _sizing(saved: dict[str, Any]) -> str:
    rows = []
    for kind, scenario, contender in _KINDS:
        worker = _median(saved, scenario, contender, "worker_cpu_us")
        database = _median(saved, scenario, contender, "database_cpu_us")
        if database > 0:
            rates = [cores * _SHARE_USED * 1e6 / database for cores in _CORES]
            rows.append([kind, *(_number(float(f"{n:.2g}")) for n in (worker, database, *rates))])
    costs = _HEADINGS["worker_cpu_us"], _HEADINGS["database_cpu_us"]
    cores = [f"Runs/s on {_CORES[0]} database core", *(f"On {n}" for n in _CORES[1:])]
    return _table(["Handler", *costs, *cores], rows)


def _targets(saved: dict[str, Any]) -> str:
    rows = [
        [target.what, _number(target.measured), target.bound, target.verdict]
        for name, targets in TARGETS.items()
        if name in saved
        for target in targets(Result(saved[name]))
    ]
    return _table(["Target", "Measured", "Wanted", "Verdict"], rows) if rows else ""


def _figures(saved: dict[str, Any]) -> list[str]:
    parts = []
    for name, scenario in SCENARIOS.items():
        if name not in saved:
            continue
        one, result = saved[name], Result(saved[name])
        scale = f", at {one['scale']:g} of full size" if one["scale"] != 1 else ""
        rows = [
            [who, f"{len(samples)}{', and a failure' * (who in result.failures)}"]
            + [_cell(result, who, column) for column in scenario.columns]
            for who, samples in result.samples.items()
        ]
        parts += [
            f"### {scenario.title}",
            f"{one['date']}, {one['machine']}{scale}.",
            _table(["", "Rounds", *(_HEADINGS[column] for column in scenario.columns)], rows),
        ]
        if queries := result.queries():
            sizes = [who for who in result.samples if result.values(who, queries[0])]
            rows = [
                [query.removeprefix("query: "), *(_cell(result, who, query) for who in sizes)]
                for query in queries
            ]
            parts.append(_table(["Query, ms", *sizes], rows))
    return parts


def _cell(result: Result, name: str, figure: str) -> str:
    if not (values := result.values(name, figure)):
        return ""
    low, middle, high = map(_number, (min(values), statistics.median(values), max(values)))
    more = "more than " if figure == "p99_lag_ms" and result.was_cut_off(name) else ""
    return f"{more}{middle}" + (f" ({low} to {high})" if low != high else "")


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [headings, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
