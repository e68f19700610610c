"""python -m chaos"""

import math
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from chaos import sabotage
from chaos.campaign import Campaign, Result
from chaos.checker import PROMISES
from chaos.faults import KINDS
from chaos.given import NEED_A_PRIVATE_SERVER
from chaos.mix import LEASE
from chaos.rig import Setup, build
from chaos.soak import soak
from chaos.waiting import RigError
from pgsched import PgschedError
from tools.given_server import SETTING, given_url

_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=int, default=1, help="The first seed.")
@click.option("--seeds", type=_COUNT, default=1, help="How many; each gets a new database.")
@click.option("--faults", type=_COUNT, default=40, help="Faults to reach, over all seeds.")
@click.option("--runs", type=_COUNT, default=1, help="Runs to reach, over all seeds.")
@click.option("--kind", "kinds", type=click.Choice(KINDS, False), multiple=True, help="Only these.")
@click.option("--workers", type=click.IntRange(2, 16), default=3)
@click.option("--tenants", type=_COUNT, help="Runs a second. [default: 3000; 1000 with --soak]")
@click.option("--pgbouncer", is_flag=True, help="Go through PgBouncer in transaction mode.")
@click.option(
    "--sabotage",
    "removed",
    type=click.Choice(list(sabotage.IN_DATABASE), False),
    help="Remove a safeguard. The check must then fail.",
)
@click.option(
    "--soak",
    "minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="MINUTES",
    help="No faults: see whether memory and tables level off.",
)
def main(
    seed: int,
    seeds: int,
    faults: int,
    runs: int,
    kinds: tuple[str, ...],
    workers: int,
    tenants: int | None,
    pgbouncer: bool,
    removed: str | None,
    minutes: float | None,
) -> None:
    """Inject faults into real workers and PostgreSQL, and check each promise.

    The server is a private one, unless PGSCHED_TEST_SERVER_URL names an empty database.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tenants = tenants or (1_000 if minutes else 3_000)
    setup = Setup(workers, tenants, pgbouncer, removed or "", given_url())
    kinds = kinds or KINDS
    if setup.server and not minutes:
        kinds = _without_server_faults(kinds)
    # Root's own TMPDIR may be closed to the server's user.
    folder = Path(tempfile.mkdtemp(prefix="pgsched-chaos-", dir="/tmp"))
    folder.chmod(0o711)
    try:
        if minutes:
            passed = soak(setup, folder, minutes * 60, click.echo)
        else:
            total, began = Result(), time.monotonic()
            shares = math.ceil(faults / seeds), math.ceil(runs / seeds)
            for number in range(seed, seed + seeds):
                (folder / str(number)).mkdir()
                with build(setup, folder / str(number)) as rig:
                    total.add(Campaign(rig, number, kinds).run(*shares, click.echo))
            passed = _report(total, time.monotonic() - began)
    except (RigError, PgschedError) as error:
        raise click.ClickException(f"{error} The logs are in {folder}.") from None
    if not passed:
        click.echo(f"\nFAILED. The logs are in {folder}.")
        sys.exit(1)
    shutil.rmtree(folder)
    click.echo("\nPASSED")


def _without_server_faults(kinds: tuple[str, ...]) -> tuple[str, ...]:
    if left_out := [kind for kind in kinds if kind in NEED_A_PRIVATE_SERVER]:
        click.echo(f"Left out, as they need a private server: {', '.join(left_out)}.")
    if not (kept := tuple(kind for kind in kinds if kind not in left_out)):
        raise click.UsageError(f"No fault is left. Choose another --kind, or unset {SETTING}.")
    return kept


def _report(result: Result, seconds: float) -> bool:
    def row(name: str, count: int) -> None:
        click.echo(f"{name:<28}{count:>12,}")

    click.echo()
    row("Seconds", round(seconds))
    row("Faults", result.faults.total())
    for kind, count in sorted(result.faults.items()):
        row(f"  {kind}", count)
    row("Runs that handlers began", result.runs)
    row("Exactly-once writes", result.exactly_once_writes)
    row("Rows of history", result.outcomes.total())
    for outcome, count in result.outcomes.most_common():
        row(f"  {outcome}", count)
    row("Violations", sum(violation.count for violation in result.violations))
    for promise in PROMISES:
        found = [violation for violation in result.violations if violation.promise == promise]
        row(f"  {promise}", sum(violation.count for violation in found))
        for violation in found:
            click.echo(f"    {violation.count:,} x {violation.what}: {violation.example}")
    in_time = result.longest_restart <= LEASE + 2
    if result.restarts:
        click.echo(
            f"Longest restart of a killed worker's run: {result.longest_restart:.2f} s, of "
            f"{result.restarts:,} timed. The lease is {LEASE} s, so the bound is {LEASE + 2} s."
            + ("" if in_time else " TOO LATE.")
        )
    return in_time and not result.violations


if __name__ == "__main__":
    main()
