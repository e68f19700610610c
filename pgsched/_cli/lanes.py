"""What the commands that write share: the options that choose a lane, and a job's zone."""

from collections.abc import Callable

import click

from pgsched._calendar.zones import TENANT
from pgsched._cli import options
from pgsched._client.client import SyncClient
from pgsched._client.operations import DECLARED, Key, find_job


def lane_options(command: Callable[..., None]) -> Callable[..., None]:
    declared = click.option("--declared", is_flag=True, help="Only the schedule declared in code.")
    return click.argument("job")(
        options.key(declared(options.tenant(options.database_url(command))))
    )


def chosen_key(key: str | None, declared: bool) -> Key:
    if declared and key is not None:
        raise click.UsageError("Give --key or --declared, not both.")
    return DECLARED if declared else key


def current_name(client: SyncClient, job: str) -> str:
    return client._run(find_job(job)).current_name


def zone_of(client: SyncClient, job: str, given: str | None) -> str:
    """Times that are typed without an offset are in the job's own zone."""
    zone = given or client._run(find_job(job)).policy.time_zone
    return "UTC" if zone == TENANT else zone
