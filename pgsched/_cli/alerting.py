"""``pgsched alerts``."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import click

from pgsched._cli import options
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, print_json
from pgsched._client.operations import find_job
from pgsched._client.readings import MAX_PAGE
from pgsched._db.statements import just, sql

_STALE_AFTER = timedelta(minutes=5)
_HOW_TO_WATCH = "Start a worker with PGSCHED_ALERT_URL or on_alert=."


@click.command()
@click.argument("job", required=False)
@click.option("--all", "everything", is_flag=True, help="Also those that have resolved.")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=50, show_default=True)
@options.time_zone
@options.as_json
@options.database_url
def alerts(
    job: str | None, everything: bool, limit: int, zone: str | None, as_json: bool, url: str | None
) -> None:
    """List the alerts that are open, or that their receiver has yet to take."""
    client = connect(url)
    if job is not None:
        client._run(find_job(job))
    rows = client._run(just(sql("alerts/list_alerts")(job=job, all=everything, most=limit + 1)))
    (watch,) = client._run(just(sql("alerts/read_last_look")()))
    if as_json:
        print_json([dict(row) for row in rows[:limit]])
    elif rows:
        click.echo("\n\n".join(_in_words(row, zone or "UTC") for row in rows[:limit]))
    else:
        click.echo("There are no alerts." if everything else "No alert is open.")
    if len(rows) > limit:
        click.echo(f"These are the newest {limit:,}. For more, raise --limit.", err=True)
    if watch["at"] is None:
        click.echo(f"But no worker looks for problems. {_HOW_TO_WATCH}", err=True)
    elif watch["age"] > _STALE_AFTER:
        since = f"{cell(watch['at'], zone or 'UTC')} {zone or 'UTC'}"
        click.echo(
            f"But no worker has looked for problems since {since}. {_HOW_TO_WATCH}", err=True
        )


def _in_words(row: Mapping[str, Any], zone: str) -> str:
    heading = f"Alert {row['id']}, {row['kind']}: opened {cell(row['opened_at'], zone)}"
    if row["resolved_at"]:
        heading += f", resolved {cell(row['resolved_at'], zone)}"
    lines = [f"{heading} {zone}", *row["text"].split("\n")]
    if not row["delivered"]:
        lines.append(f"Not delivered yet. {row['delivery_error'] or ''}".rstrip())
    return "\n  ".join(map(cell, lines))
