"""The command: ``python -m benchmarks [SCENARIO]...``."""

import json
import os
import platform
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click
import psycopg

from benchmarks import report
from benchmarks.environments import HOME, ROOT
from benchmarks.scenarios import SCENARIOS, Scenario
from benchmarks.trial import SETTINGS, WATCH, Bench, Failed, Figures, TooLate
from pgsched import PgschedError
from pgsched._dev import PrivatePostgres

PUBLISHED = ROOT / "benchmarks" / "results.json"


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}.")
@click.argument(
    "names", metavar="[SCENARIO]...", nargs=-1, type=click.Choice(SCENARIOS, case_sensitive=False)
)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--scale", type=click.FloatRange(0, 10, min_open=True), default=1.0, help="Of sizes.")
@click.option(
    "--only",
    multiple=True,
    metavar="CONTENDER",
    help='Names or patterns, with commas: "bare,*-on-1".',
)
@click.option(
    "--watch",
    type=click.FloatRange(1, 200),
    default=WATCH,
    show_default=True,
    help="Seconds for which a heavy load is followed.",
)
@click.option("--list", "listing", is_flag=True, help="Measure nothing; name the contenders.")
@click.option(
    "--results",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="A JSON file.",
)
@click.option("--report", "reporting", is_flag=True, help="Measure nothing; only report.")
def main(
    names: tuple[str, ...],
    rounds: int,
    scale: float,
    only: tuple[str, ...],
    watch: float,
    listing: bool,
    results: Path | None,
    reporting: bool,
) -> None:
    """Measure pgsched beside its peers.

    The manual's figures and chart are rewritten, unless --scale, --only or --results is given.
    """
    names = names or tuple(SCENARIOS)
    if listing:
        for name in names:
            click.echo(f"{name}: {SCENARIOS[name].title}\n  {' '.join(SCENARIOS[name].contenders)}")
        return
    wanted = _matching(only, {each for name in names for each in SCENARIOS[name].contenders})
    path = results or (HOME / "partial.json" if wanted or scale != 1 else PUBLISHED)
    saved = json.loads(path.read_text()) if path.exists() else {}
    if not reporting:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are ended too
        path.parent.mkdir(parents=True, exist_ok=True)
        names = tuple(n for n in names if not wanted or wanted & set(SCENARIOS[n].contenders))
        with PrivatePostgres(settings=SETTINGS) as server:
            bench = Bench(server, scale, watch)
            for name in names:
                # Replaced whole, so that no ratio compares two different runs.
                saved[name] = _run(bench, SCENARIOS[name], rounds, wanted)
                path.write_text(json.dumps(saved, indent=1) + "\n")
    shown = {name: saved[name] for name in names if name in saved}
    if not shown:
        raise click.ClickException(f"{path} has no such results. Run without --report first.")
    report.show(shown)
    if path == PUBLISHED:
        report.publish(saved)
    sys.exit(any(result["failures"] for result in shown.values()))


def _matching(only: tuple[str, ...], known: set[str]) -> set[str]:
    wanted: set[str] = set()
    for pattern in (each.strip().lower() for given in only for each in given.split(",")):
        if not (found := {name for name in known if fnmatchcase(name, pattern)}):
            raise click.UsageError(f'"{pattern}" matches none of: {", ".join(sorted(known))}.')
        wanted |= found
    return wanted


def _run(bench: Bench, scenario: Scenario, rounds: int, wanted: set[str]) -> dict[str, Any]:
    click.echo(scenario.title)
    names = [name for name in scenario.contenders if not wanted or name in wanted]
    samples: dict[str, list[Figures]] = {name: [] for name in names}
    failures = []
    for number in range(rounds):
        for name in names[:: -1 if number % 2 else 1]:
            if number and name in scenario.once and not wanted:
                continue
            began = time.monotonic()
            try:
                figures = _measure(bench, scenario.contenders[name])
            except (Failed, PgschedError, psycopg.Error, OSError, subprocess.SubprocessError) as e:
                failures.append(name)
                click.echo(f"  {name} FAILED: {e}", err=True)
                continue
            samples[name].append({key: round(value, 3) for key, value in figures.items()})
            shown = " ".join(f"{k}={figures[k]:,.1f}" for k in scenario.columns if k in figures)
            click.echo(f"  {number + 1} {name} ({time.monotonic() - began:.0f} s): {shown}")
    version = (bench.server.data / "PG_VERSION").read_text().strip()
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "machine": f"{os.cpu_count()} cores, PostgreSQL {version}, "
        f"Python {platform.python_version()}",
        "scale": bench.scale,
        "samples": samples,
        "failures": failures,
    }


def _measure(bench: Bench, contender: Callable[[Bench], Figures]) -> Figures:
    """One that was not up in time gets longer: start-up is not what is measured."""
    for slack in (1, 3):
        bench.slack = slack
        try:
            return contender(bench)
        except TooLate:
            click.echo("  It was still starting when its work fell due. Once more.")
    bench.slack = 9
    return contender(bench)


if __name__ == "__main__":
    main()
