"""``pgsched next``: what a cron expression means."""

from datetime import UTC, datetime, timedelta

import click

from pgsched._calendar.clock_changes import clock_changes
from pgsched._calendar.preview import upcoming
from pgsched._calendar.timing import Timing
from pgsched._calendar.timing_options import ScheduleOptions
from pgsched._calendar.words import describe
from pgsched._calendar.zones import zone_info
from pgsched._cli import options
from pgsched._cli.output import print_json


@click.command("next")
@click.argument("cron", nargs=-1, required=True)
@click.option("--count", "-n", type=click.IntRange(1, 10_000), default=5, show_default=True)
@click.option("--after", metavar="TIME", help="Default: now.")
@click.option("--dst-gap", type=click.Choice(["skip", "shift"], case_sensitive=False))
@options.time_zone
@options.as_json
@options.unused_database_url
def next_instants(
    cron: tuple[str, ...],
    count: int,
    after: str | None,
    dst_gap: str | None,
    zone: str | None,
    as_json: bool,
) -> None:
    """Say CRON in words, list its next instants, and flag the coming year's clock changes.

    Put it in quotes, or the shell turns each * into file names.
    """
    zone = zone or "UTC"
    schedule: ScheduleOptions = {"cron": " ".join(cron), "time_zone": zone, "dst_gap": dst_gap}
    timing = Timing.parse(**schedule)
    start = options.instant(after, zone) if after else datetime.now(UTC)
    instants = upcoming(start, count, **schedule)
    changes = clock_changes(timing, start, max([start + timedelta(days=366), *instants]))
    notes = [change.message for change in changes]
    if as_json:
        print_json({"in_words": describe(timing), "instants": instants, "clock_changes": notes})
        return
    click.echo(describe(timing))
    for instant in instants:
        local = instant.astimezone(zone_info(zone))
        in_utc = f"  ({instant:%Y-%m-%dT%H:%M:%SZ})" if zone != "UTC" else ""
        click.echo(f"  {local:%a %Y-%m-%d %H:%M:%S %Z}{in_utc}")
    for note in notes:
        click.echo(f"Clock change: {note}")
