"""The command ``python -m benchmarks.citus``: what billing costs each node of a Citus cluster.

The cluster is the one that PGSCHED_TEST_SERVER_URL names. Its nodes must run on this machine,
because their CPU time is read from /proc.
"""

import itertools
import statistics
from contextlib import ExitStack
from typing import Any

import click

from benchmarks import ours, usage
from benchmarks.billing import AT_ONCE
from benchmarks.trial import SETTINGS, Bench, Failed, Figures, Trial
from pgsched import PgschedError
from pgsched._dev import PrivatePostgres
from tools.given_server import SETTING, borrow_database, given_url, has_citus

_INVOICES = "create table invoices (tenant_id text, period text, cents integer)"
_DISTRIBUTE = "select create_distributed_table('invoices', 'tenant_id', shard_count => 4)"
_POSTMASTER = "select split_part(pg_read_file('postmaster.pid'), chr(10), 1)::integer"
_ROWS = {
    "Plain PostgreSQL": ("plain", "database_cpu_us"),
    "Citus, the coordinator": ("citus", "database_cpu_us"),
    "Citus, all data nodes": ("citus", "data_nodes_cpu_us"),
}


class _OnCitus(Bench):
    def url(self, database: str) -> str:
        return given_url()


class _CitusTrial(Trial):
    """Its database is the coordinator. It keeps the data nodes' CPU time at each reading."""

    def __init__(self, bench: Bench, stack: ExitStack) -> None:
        super().__init__(bench, "", stack)
        self._coordinator = self.value(_POSTMASTER)
        nodes = self.db.execute("select result from run_command_on_workers(%s)", (_POSTMASTER,))
        self._data_nodes = [int(pid) for (pid,) in nodes]
        self.data_nodes_cpu: list[float] = []

    def cpu(self) -> tuple[float, ...]:
        self.data_nodes_cpu.append(usage.cpu_seconds(self._data_nodes))
        return usage.cpu_seconds([self._coordinator]), *super().cpu()[1:]


@click.command(context_settings={"show_default": True})
@click.option("--runs", type=click.IntRange(100), default=20_000)
@click.option("--rounds", type=click.IntRange(1), default=3)
def main(runs: int, rounds: int) -> None:
    """Bill on a Citus cluster and on a private PostgreSQL in turn, and compare their CPU."""
    if not (given_url() and has_citus(given_url())):
        raise click.UsageError(f"Set {SETTING} to an empty database on a Citus coordinator.")
    samples: dict[str, list[Figures]] = {"plain": [], "citus": []}
    try:
        with PrivatePostgres(settings=SETTINGS) as server:
            plain, citus = Bench(server, 1), _OnCitus(server, 1)
            plain.slack = citus.slack = 15  # starting is not measured, so give it ample time
            for _ in range(rounds):
                samples["plain"].append(_on_plain(plain, runs))
                samples["citus"].append(_on_citus(citus, runs))
                for name, figures in samples.items():
                    click.echo(f"{name}: {_summary(figures[-1])}")
    except (Failed, PgschedError) as error:
        raise click.ClickException(str(error)) from None
    medians = {
        row: statistics.median(figures[figure] for figures in samples[name])
        for row, (name, figure) in _ROWS.items()
    }
    for row, cost in medians.items():
        click.echo(f"{row:<24}{cost:8,.0f} µs a run{cost / medians['Plain PostgreSQL']:7.2f} x")


def _summary(figures: Figures) -> str:
    shown = ("runs_per_s", "database_cpu_us", "data_nodes_cpu_us", "longest_gap_ms")
    return " ".join(f"{name}={figures[name]:,.0f}" for name in shown if name in figures)


def _on_plain(bench: Bench, runs: int) -> Figures:
    with bench.trial(ours.migrated(bench)) as trial:
        trial.db.execute(_INVOICES)
        return _bill(trial, runs)


def _on_citus(bench: Bench, runs: int) -> Figures:
    with borrow_database(given_url(), "pgsched_benchmark"), ExitStack() as stack:
        trial = _CitusTrial(bench, stack)
        ours.migrate(trial)
        trial.db.execute(_INVOICES)
        trial.db.execute(_DISTRIBUTE)
        trial.db.execute("vacuum analyze")
        figures = _bill(trial, runs)
        before, after = trial.data_nodes_cpu
        return figures | {"data_nodes_cpu_us": (after - before) / runs * 1e6}


def _bill(trial: Trial, runs: int) -> Figures:
    order: dict[str, Any] = {"mode": "asyncpg", "limit": "worker", "at_once": AT_ONCE}
    figures = ours.fan_out(trial, runs, app="benchmarks.billing_app", **order)
    billed = trial.db.execute("select count(*), count(distinct tenant_id) from invoices").fetchone()
    if billed != (runs, runs):
        raise Failed(f"Of {runs:,} tenants, the invoices and their tenants number {billed}.")
    starts = sorted(trial.read()[1])
    return figures | {"longest_gap_ms": max(b - a for a, b in itertools.pairwise(starts)) * 1000}


if __name__ == "__main__":
    main()
