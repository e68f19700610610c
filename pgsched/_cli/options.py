"""Options that several commands share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

import click

from pgsched._calendar.instants import parse_instant
from pgsched._calendar.zones import canonical_zone, zone_hint
from pgsched._platform.portable import login_name
from pgsched._values.durations import parse_duration
from pgsched._values.errors import DeclarationError, InvalidRequestError

_URL_HELP = "Default: PGSCHED_DATABASE_URL, then DATABASE_URL."
database_url = click.option("--database-url", "url", metavar="URL", help=_URL_HELP)
# For the commands that need no database, so that a script can pass it to them all.
unused_database_url = click.option("--database-url", hidden=True, expose_value=False)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
tenant = click.option("--tenant", "--tenant-id", "tenant_id", metavar="ID", help="One tenant.")
key = click.option("--key", metavar="KEY", help="One stored schedule's key.")


def _zone(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    if name is not None and canonical_zone(name) is None:
        raise click.BadParameter(f'unknown time zone "{name}".{zone_hint(name)}')
    return name and canonical_zone(name)


time_zone = click.option(
    "--time-zone",
    "zone",
    metavar="ZONE",
    callback=_zone,
    help="The zone of the times typed and shown.",
)


def _actor(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str:
    return (name or "").strip() or login_name()


def attributed(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameters ``by`` and ``reason``."""
    by = click.option(
        "--by",
        metavar="NAME",
        callback=_actor,
        help="Who asks, for the audit. Default: your login.",
    )
    return by(click.option("--reason", metavar="TEXT", help="Why, for the audit.")(command))


def instant(text: str, zone: str) -> datetime:
    """A date, a date and time, or a length of time ago such as ``24h``."""
    try:
        return parse_instant(text, zone)
    except InvalidRequestError:
        length = re.sub("(?i)ago$", "", text.strip()).strip()
        try:
            if length[-1:].isalpha():
                return datetime.now(UTC) - parse_duration(length, "time")
        except DeclarationError:
            pass
        raise


def address(text: str) -> tuple[str, int]:
    """HOST:PORT. With no host, loopback."""
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65_536):
        raise click.BadParameter(f'"{text}" is not HOST:PORT, such as 127.0.0.1:9464.')
    return host.strip("[]") or "127.0.0.1", int(port)
