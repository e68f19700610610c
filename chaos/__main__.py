"""python -m chaos"""

import math
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import click
import psycopg

from chaos import sabotage, totals
from chaos.campaign import Campaign
from chaos.faults import KINDS
from chaos.given import NEED_A_PRIVATE_SERVER
from chaos.mix import BEAT
from chaos.rig import Setup, build
from chaos.soak import soak
from chaos.totals import Result
from chaos.waiting import RigError
from pgsched import PgschedError
from tools.given_server import SETTING, given_url, has_citus

_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=int, default=1, help="The first seed.")
@click.option("--seeds", type=_COUNT, default=1, help="How many; each gets a new database.")
@click.option("--faults", type=_COUNT, default=40, help="Faults to reach, over all seeds.")
@click.option("--runs", type=_COUNT, default=1, help="Runs to reach, over all seeds.")
@click.option("--kind", "kinds", type=click.Choice(KINDS, False), multiple=True, help="Only these.")
@click.option("--workers", type=click.IntRange(2, 16), default=3)
@click.option("--tenants", type=_COUNT, help="Runs a second. [default: 3000; 1000 with --soak]")
@click.option(
    "--backlog",
    type=click.IntRange(0),
    default=0,
    help="Add two workers that drain fan-outs to this many tenants while faults strike.",
)
@click.option(
    "--rest",
    type=click.FloatRange(0, 600),
    default=Setup.rest,
    metavar="SECONDS",
    help="The longest pause between two faults of one worker. More rest gives more runs.",
)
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
@click.option("--released/--no-released", default=True, help="Add workers of the last release.")
@click.option(
    "--totals",
    "totals_file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Append each seed's totals to this file. Rigs that run side by side may share it.",
)
@click.option(
    "--sum",
    "to_sum",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run nothing: add up a file of totals.",
)
def main(
    seed: int,
    seeds: int,
    faults: int,
    runs: int,
    kinds: tuple[str, ...],
    workers: int,
    tenants: int | None,
    backlog: int,
    rest: float,
    pgbouncer: bool,
    removed: str | None,
    minutes: float | None,
    released: bool,
    totals_file: Path | None,
    to_sum: Path | None,
) -> None:
    """Inject faults into real workers and PostgreSQL, and check each promise.

    The server is a private one, unless PGSCHED_TEST_SERVER_URL names an empty database.
    """
    try:
        if to_sum:
            totals.report(total := totals.add_up(to_sum), click.echo)
            click.echo("\nPASSED" if total.passed else "\nFAILED")
            sys.exit(not total.passed)
        if totals_file:
            totals_file.touch()  # a path that is wrong must not cost a whole piece
    except (RigError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if minutes and backlog:
        raise click.UsageError("A soak has no backlog. To give it more runs, use --tenants.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tenants = tenants or (1_000 if minutes else 3_000)
    if released and given_url() and has_citus(given_url()):
        click.echo("Left out, as it cannot read a distributed directory: the last release.")
        released = False
    setup = Setup(
        workers,
        tenants,
        pgbouncer,
        removed or "",
        given_url(),
        released=released,
        backlog=backlog,
        rest=rest,
    )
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
            total, shares = Result(), (math.ceil(faults / seeds), math.ceil(runs / seeds))
            for number in range(seed, seed + seeds):
                total.add(piece := _run_piece(setup, folder / str(number), number, kinds, *shares))
                if totals_file:
                    totals.append(totals_file, number, piece)
            click.echo()
            totals.report(total, click.echo)
            passed = total.passed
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


def _run_piece(
    setup: Setup, folder: Path, seed: int, kinds: tuple[str, ...], faults: int, runs: int
) -> Result:
    began, name = time.monotonic(), f"at {totals.code_version()}"
    name += f", a beat of {BEAT} s" * (BEAT > 1)
    name += ", PgBouncer" * setup.pgbouncer + f", without {setup.sabotage}" * bool(setup.sabotage)
    folder.mkdir()
    try:
        with build(setup, folder) as rig:
            piece = Campaign(rig, seed, kinds).run(faults, runs, click.echo)
    except (RigError, PgschedError, psycopg.Error) as error:
        piece = Result(unfinished=[f"Seed {seed}, with logs in {folder}: {error}"])
    piece.seconds, piece.pieces[name] = time.monotonic() - began, 1
    if piece.passed:
        shutil.rmtree(folder)
    return piece


if __name__ == "__main__":
    main()
