"""``pgsched diff``."""

import sys

import click

from pgsched._app.preview import differences
from pgsched._cli import options
from pgsched._cli.loading import load
from pgsched._cli.output import cell, print_json


@click.command()
@click.argument("app")
@click.option("--at", metavar="TIME", help="When the deploy will happen. Default: now.")
@click.option("--strict", is_flag=True, help="Exit 1 if there is a warning.")
@options.time_zone
@options.as_json
@options.database_url
def diff(
    app: str, at: str | None, strict: bool, zone: str | None, as_json: bool, url: str | None
) -> None:
    """Show what deploying APP would change. Times are in UTC, or in --time-zone."""
    zone = zone or "UTC"
    moment = options.instant(at, zone) if at else None
    scheduler = load(app, url)
    found = list(differences(scheduler, scheduler._sync_client()._run, moment))
    if as_json:
        print_json(found)
    elif not found:
        click.echo("No job would change.")
    for each in [] if as_json else found:
        upcoming = [f"next at {cell(each.next_run_at, zone)} {zone}"] if each.next_run_at else []
        click.echo(cell(f"{each.change:<9}{each.job}: {'; '.join(each.details + upcoming)}"))
        for warning in each.warnings:
            click.echo(f"  Warning: {warning}")
    sys.exit(1 if strict and any(each.warnings for each in found) else 0)
