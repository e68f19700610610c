"""``pgsched why``."""

from datetime import datetime

import click

from pgsched._cli import options
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, print_json
from pgsched._explain.inquiry import explain


@click.command()
@click.argument("job")
@click.option(
    "--at",
    metavar="TIME",
    help="An instant; a day, such as 2026-03-02 or yesterday; or how long ago, such as 24h. "
    "Default: the latest instant.",
)
@options.tenant
@options.key
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=100,
    show_default=True,
    help="Only this many of a day's newest instants, and of stored schedules.",
)
@options.time_zone
@options.as_json
@options.database_url
def why(
    job: str,
    at: str | None,
    tenant_id: str | None,
    key: str | None,
    limit: int,
    zone: str | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Say what became of an instant. Times are in the job's zone, or in --time-zone."""
    answers = explain(
        connect(url)._run,
        job.strip().lower(),
        _when(at),
        key=key,
        tenant_id=tenant_id,
        zone=zone,
        most=limit,
    )
    if as_json:
        print_json(answers)
    else:
        for answer in answers:
            click.echo(cell(answer.sentence))
            if answer.repair:
                click.echo(f"  Run: {cell(answer.repair)}")
    if len(answers) >= limit and (at or answers[-1].schedule_key):
        click.echo("There may be more instants or schedules: raise --limit.", err=True)


def _when(text: str | None) -> str | datetime | None:
    """A day or a time stays text, since each tenant may read it in a zone of its own."""
    word = (text or "now").strip().lower()
    if word == "now":
        return None
    on_the_calendar = "-" in word or word in ("yesterday", "today", "tomorrow")
    return word if on_the_calendar else options.instant(word, "UTC")
