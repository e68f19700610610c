"""``pgsched erase-tenant``."""

import sys
import time

import click

from pgsched._cli import options
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, counted, print_json
from pgsched._client.client import SyncClient
from pgsched._client.erasure import read_tenant
from pgsched._client.readings import progress_of
from pgsched._model.records import Request
from pgsched._values.quoting import quoted

_POLL = 0.2
_NOTHING_FOUND = "No row belonged to that tenant. Check its id, if you expected some."


@click.command("erase-tenant")
@click.argument("tenant_id", metavar="ID")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option(
    "--wait/--no-wait",
    default=None,
    help="Wait for the end, and exit 1 unless the id is gone. Default: wait on a terminal.",
)
@options.attributed
@options.as_json
@options.database_url
def erase_tenant(
    tenant_id: str,
    yes: bool,
    wait: bool | None,
    by: str | None,
    reason: str | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Erase a tenant that has left: its schedules, history, periods and archived runs."""
    client, tenant_id = connect(url), read_tenant(tenant_id)
    has_workers = any(status.workers for status in client.describe())
    if not yes and sys.stdin.isatty():
        question = f"Erase all that pgsched holds of {quoted(tenant_id)}? It cannot be undone."
        click.confirm(cell(question), abort=True, err=True)
    id = client.erase_tenant(tenant_id, by=by, reason=reason)
    if as_json:
        print_json({"id": id})
    else:
        click.echo(f"Asked for the erasure: request {id}.")
    if not has_workers:
        click.echo("No worker is live, so it waits for one.", err=True)
    if sys.stdout.isatty() and has_workers if wait is None else wait:
        request = _follow(client, id)
        if request.error:
            click.echo(cell(request.error), err=True)
            sys.exit(1)
        erased = f"Erased {counted(request.planned, 'row')}." if request.planned else None
        click.echo(erased or _NOTHING_FOUND, err=as_json)


def _follow(client: SyncClient, id: int) -> Request:
    """The request, once it has finished. Meanwhile it says what the erasure waits for."""
    said = None
    while (request := client._run(progress_of(id))).state != "finished":
        if request.error not in (None, said):
            click.echo(cell(said := request.error), err=True)
        time.sleep(_POLL)
    return request
