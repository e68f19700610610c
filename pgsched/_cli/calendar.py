"""``pgsched next``: what a schedule means."""

import re
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import click

from pgsched._calendar.business_days import Calendar
from pgsched._calendar.clock_changes import clock_changes
from pgsched._calendar.rolling import ROLLS
from pgsched._calendar.timing import Timing
from pgsched._calendar.units import END_OF_TIME, LATEST_INSTANT
from pgsched._calendar.words import describe, describe_move
from pgsched._calendar.zones import zone_info
from pgsched._cli import options
from pgsched._cli.output import print_json
from pgsched._values.warnings import collecting_warnings

_YEAR = timedelta(days=366)


@click.command("next")
@click.argument("schedule", nargs=-1)
@click.option("--count", "-n", type=click.IntRange(1, 10_000), default=5, show_default=True)
@click.option("--after", metavar="TIME", help="Default: now.")
@click.option("--rrule", metavar="RULE", help="A recurrence rule, or - to read standard input.")
@click.option("--every", metavar="DURATION", help="An interval, such as 15m.")
@click.option("--offset", metavar="DURATION", help="Moves an interval's instants later.")
@click.option("--starts-at", metavar="TIME", help="The earliest instant, or a rule's DTSTART.")
@click.option("--ends-at", metavar="TIME", help="The latest instant.")
@click.option("--exclude", metavar="DATES", help="Dates on which it does not fire.")
@click.option("--dst-gap", type=click.Choice(["skip", "shift"], case_sensitive=False))
@click.option("--holidays", metavar="DATES", help="The holidays of a business calendar.")
@click.option("--weekend", metavar="DAYS", help="The calendar's weekend. Default: sat,sun.")
@click.option("--roll", metavar="HOW", help=f"For a day off: {', '.join(ROLLS)}.")
@click.option("--offset-business-days", metavar="N", help="Working days to move after rolling.")
@options.time_zone
@options.as_json
@options.unused_database_url
def next_instants(
    schedule: tuple[str, ...],
    count: int,
    after: str | None,
    holidays: str | None,
    weekend: str | None,
    zone: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Say SCHEDULE in words, list its next instants, and flag the coming year's clock changes.

    SCHEDULE is a cron expression, a recurrence rule or an interval. Put it in quotes, or the
    shell turns each * into file names.
    """
    if schedule:
        text = re.sub(r"(?i)^\s*@?every\s+(?=[0-9])", "", " ".join(schedule))  # as in "every 15m"
        if given.get(kind := _kind_of(text)) is not None:
            raise click.UsageError(f"Give SCHEDULE or --{kind}, not both.")
        given[kind] = text
    elif given["rrule"] is None and given["every"] is None:
        raise click.UsageError('Give a schedule, such as "0 7 * * *", "FREQ=WEEKLY" or 15m.')
    if given["rrule"] == "-":
        given["rrule"] = sys.stdin.read()
    calendar_options = holidays, weekend, given["roll"], given["offset_business_days"]
    if any(option is not None for option in calendar_options):
        given["calendar"] = Calendar(holidays, "sat,sun" if weekend is None else weekend)
    with collecting_warnings() as warnings:
        timing = _timing(given, zone)
        zone = zone or timing.time_zone
        start = options.instant(after, zone) if after else datetime.now(UTC)
    _show(timing, start, count, zone, [warning.message for warning in warnings], as_json)


def _kind_of(text: str) -> str:
    if text == "-" or re.search(r"FREQ *=|RRULE|DTSTART", text, re.I):
        return "rrule"
    is_length = re.fullmatch(r"\s*(?:[0-9.]+ ?[a-z]+ ?){1,4}|\s*P[0-9T][0-9A-Z.]*\s*", text, re.I)
    return "every" if is_length else "cron"


def _timing(given: dict[str, Any], zone: str | None) -> Timing:
    if (
        given["every"] is not None
    ):  # it has no zone, so the zone is only for what is typed and shown
        for bound in ("starts_at", "ends_at"):
            if given[bound] is not None and zone is not None:
                given[bound] = options.instant(given[bound], zone)
        zone = None
    names_its_zone = "TZID" in (given["rrule"] or "").upper()
    return Timing.preview(given | {"time_zone": zone or (None if names_its_zone else "UTC")})


def _show(
    timing: Timing, start: datetime, count: int, zone: str, warnings: list[str], as_json: bool
) -> None:
    instants = list(islice(timing.between(start, END_OF_TIME), count))
    moves = {instant: move for instant in instants if (move := describe_move(timing, instant))}
    until = max([min(start, LATEST_INSTANT) + _YEAR, *instants])
    changes = [change.message for change in clock_changes(timing, start, until)]
    if as_json:
        answer: dict[str, Any] = {
            "in_words": describe(timing),
            "instants": instants,
            "clock_changes": changes,
        }
        if moves:
            answer["moved"] = [
                {"instant": instant, "from": timing.original_dates(instant), "why": move}
                for instant, move in moves.items()
            ]
        print_json(answer | ({"warnings": warnings} if warnings else {}))
        return
    click.echo(describe(timing))
    for instant in instants:
        local = instant.astimezone(zone_info(zone))
        in_utc = f"  ({instant:%Y-%m-%dT%H:%M:%SZ})" if zone != "UTC" else ""
        moved = f"  {moves[instant]}" if instant in moves else ""
        click.echo(f"  {local:%a %Y-%m-%d %H:%M:%S %Z}{in_utc}{moved}")
    if len(instants) < count:
        click.echo("  It has no more instants.")
    for change in changes:
        click.echo(f"Clock change: {change}")
    for warning in warnings:
        click.echo(f"Warning: {warning}")
