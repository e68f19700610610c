"""The commands for stored schedules: schedule and unschedule."""

import sys
from datetime import UTC, datetime
from typing import Any

import click

from pgsched._calendar.instants import parse_until, read_iso, spell_date
from pgsched._calendar.rolling import ROLLS
from pgsched._calendar.timing import Timing
from pgsched._calendar.timing_options import KINDS, MOMENTS
from pgsched._calendar.words import describe
from pgsched._calendar.zones import TENANT, require_zone
from pgsched._cli import arguments, options
from pgsched._cli.lanes import zone_of
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, counted, print_json
from pgsched._client.client import SyncClient
from pgsched._client.readings import MAX_PAGE
from pgsched._model.records import Schedule
from pgsched._values.errors import InvalidRequestError
from pgsched._values.quoting import quoted
from pgsched._values.warnings import collecting_warnings

_key_argument = click.argument("named", metavar="[KEY]", required=False)


@click.command()
@click.argument("job")
@_key_argument
@options.key
@options.tenant
@arguments.args
@click.option("--cron", metavar="EXPRESSION", help='Such as "0 7 * * mon", in quotes.')
@click.option("--rrule", metavar="RULE", help="A recurrence rule, or - to read standard input.")
@click.option("--every", metavar="DURATION", help="An interval, such as 15m.")
@click.option("--at", metavar="TIME", help='One instant, such as "2026-03-02 09:00" or "in 2h".')
@click.option("--time-zone", metavar="ZONE", help='An IANA zone, or "tenant". Default: the job\'s.')
@click.option("--offset", metavar="DURATION", help="Moves an interval's instants later.")
@click.option("--measured-from", metavar="start|end", help="Where an interval counts from.")
@click.option("--starts-at", metavar="TIME", help="The earliest instant, or a rule's DTSTART.")
@click.option("--ends-at", metavar="TIME", help="The latest instant. A date includes its day.")
@click.option("--exclude", metavar="DATES", multiple=True, help="Dates on which it does not fire.")
@click.option("--dst-gap", metavar="skip|shift", help="For a time that the clocks skip.")
@click.option("--calendar", metavar="NAME", help='A business calendar, or "tenant".')
@click.option("--roll", metavar="HOW", help=f"For a day off: {', '.join(ROLLS)}.")
@click.option("--offset-business-days", metavar="N", help="Working days to move after rolling.")
@options.as_json
@options.database_url
def schedule(
    job: str,
    named: str | None,
    key: str | None,
    tenant_id: str | None,
    args: Any,
    as_json: bool,
    url: str | None,
    **typed: Any,
) -> None:
    """Store a schedule of JOB under KEY. One that exists is replaced whole, with its arguments."""
    if (key := _one_key(named, key)) is None:
        raise click.UsageError(f"Give the schedule a key: pgsched schedule {job} weekly ...")
    if sum(typed[kind] is not None for kind in KINDS) != 1:
        raise click.UsageError("Give exactly one of --cron, --rrule, --every and --at.")
    client = connect(url)
    timing_options, zone = _read_options(client, job, typed)
    before = _find(client, job, key, tenant_id)
    with collecting_warnings() as warnings:
        changed = client.schedule(job, key, tenant_id=tenant_id, args=args, **timing_options)
    notes = [warning.message for warning in warnings]
    if before is not None and before.args is not None and args is None:
        notes.append(f"It no longer has arguments. They were {quoted(before.args)}.")
    stored = _find(client, job, key, tenant_id)
    if stored is not None and stored.paused:
        notes.append("It is paused, and fires only once it is resumed.")
    for note in notes:
        click.echo(cell(f"Warning: {note}"), err=True)
    if as_json:
        print_json({"changed": changed, "schedule": stored})
        return
    with collecting_warnings():
        in_words = describe(Timing.parse(**timing_options))
    verb = "Stored" if before is None else "Changed" if changed else "Nothing changed in"
    click.echo(cell(f"{verb} the schedule {quoted(key)} of {job}{_for(tenant_id)}: {in_words}."))
    if stored is not None and (due := stored.next_due_at) is not None:
        when = f"{cell(due, zone)} {zone}"
        is_past = due < datetime.now(UTC)
        click.echo(f"Its instant, {when}, has passed." if is_past else f"Next at {when}.")


@click.command()
@click.argument("job")
@_key_argument
@options.key
@options.tenant
@click.option("--everyone", is_flag=True, help="The schedules of all tenants that have this key.")
@options.as_json
@options.database_url
def unschedule(
    job: str,
    named: str | None,
    key: str | None,
    tenant_id: str | None,
    everyone: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Remove stored schedules by KEY, tenant or both, and cancel their waiting occurrences."""
    key = _one_key(named, key)
    if key is None and tenant_id is None:
        raise click.UsageError("Give a KEY, --tenant or both. To stop the whole job, use pause.")
    if everyone and tenant_id is not None:
        raise click.UsageError("Give --tenant or --everyone, not both.")
    client = connect(url)
    if tenant_id is None and not everyone and len(client.schedules(job, key=key, limit=2)) > 1:
        raise click.UsageError(
            f"Several tenants have a schedule with the key {quoted(key)}. "
            "Give --tenant ID for one of them, or --everyone."
        )
    removed = client.unschedule(job, key, tenant_id=tenant_id)
    if as_json:
        print_json({"removed": removed})
    elif removed:
        click.echo(cell(f"Removed {counted(removed, 'schedule')} of {job}{_for(tenant_id)}."))
    else:
        click.echo(f"No stored schedule matches. See them with: pgsched schedules {job}")


def _one_key(argument: str | None, option: str | None) -> str | None:
    if argument is not None and option is not None:
        raise click.UsageError("Give KEY or --key, not both.")
    return option if argument is None else argument


def _for(tenant_id: str | None) -> str:
    return "" if tenant_id is None else f" for the tenant {quoted(tenant_id)}"


def _find(client: SyncClient, job: str, key: str, tenant_id: str | None) -> Schedule | None:
    found = client.schedules(job, key=key, tenant_id=tenant_id, limit=MAX_PAGE) if key else []
    return next((each for each in found if each.tenant_id == tenant_id), None)


def _read_options(
    client: SyncClient, job: str, typed: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The client's schedule options, and the zone in which times are typed and shown."""
    given: dict[str, Any] = typed | {"exclude": ",".join(typed["exclude"]) or None}
    if given["rrule"] == "-":
        given["rrule"] = sys.stdin.read()
    own_zone = zone_of(client, job, given["time_zone"] and require_zone(given["time_zone"]))
    if given["time_zone"] is None and "TZID" not in (given["rrule"] or "").upper():
        given["time_zone"] = own_zone
    for name in (name for name in MOMENTS if given[name] is not None):
        given[name] = _moment(given[name], own_zone)
    if given["every"] is not None and given["time_zone"] != TENANT:
        # An interval has no zone, so the zone is only for its bounds.
        bounds = {name: given[name] for name in ("time_zone", "starts_at", "ends_at")}
        placed = Timing.parse(cron="* * * * * *", **bounds)
        given |= {"time_zone": None, "starts_at": placed.starts_at, "ends_at": placed.ends_at}
    return given, own_zone


def _moment(text: str, zone: str) -> str | datetime:
    """A date or a wall time stays text, for the schedule to place in its own zone."""
    now = datetime.now(UTC)
    spelt = spell_date(text, zone, now)
    try:
        read_iso(spelt)
    except InvalidRequestError:
        return parse_until(text, zone, now)
    return spelt
