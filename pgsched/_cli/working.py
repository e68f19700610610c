"""The commands that run job code or shape the database: migrate, worker and run."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click

from pgsched._app.scheduler import Scheduler
from pgsched._calendar.instants import is_wall_time
from pgsched._calendar.zones import TENANT
from pgsched._cli import arguments, confirming, options
from pgsched._cli.loading import load
from pgsched._db import joined_migration, schema
from pgsched._db.dsn import Dsn
from pgsched._model.records import DONE
from pgsched._platform.reaping import reap_orphans_if_first_process
from pgsched._platform.unix import require_unix
from pgsched._process import logs
from pgsched._process.exporting import Exporting
from pgsched._process.serving import leave, serve, with_telemetry
from pgsched._values.errors import UnknownJobError
from pgsched._values.warnings import WarningLog, collecting_warnings

log_format_option = click.option(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    envvar="PGSCHED_LOG_FORMAT",
    help="Default: text, or the application's own set-up.",
)
log_level_option = click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    envvar="PGSCHED_LOG_LEVEL",
)


def load_and_log(app: str, url: str | None, style: str | None, level: str | None) -> Scheduler:
    """Set up the log after the import, which may set up its own. Warnings wait for the log."""
    with collecting_warnings() as warnings:
        scheduler = load(app, url)
    logs.configure(style, level)
    WarningLog().report(*warnings)
    return scheduler


@click.command()
@click.option("--sql", "as_sql", is_flag=True, help="Print the SQL, and connect to nothing.")
@click.option(
    "--from",
    "from_version",
    type=int,
    metavar="N",
    help="With --sql: upgrade a schema at version N. Default: an empty database.",
)
@click.option("--grant", metavar="ROLE", help="Let this role run workers and clients.")
@click.option(
    "--no-transaction",
    is_flag=True,
    help="With --sql: leave out BEGIN and COMMIT, for a migration tool that has its own.",
)
@click.option(
    "--declare",
    "apps",
    metavar="APP",
    multiple=True,
    help="Then make APP's jobs known, so that clients need not wait for a worker.",
)
@options.database_url
def migrate(
    as_sql: bool,
    from_version: int | None,
    grant: str | None,
    no_transaction: bool,
    apps: tuple[str, ...],
    url: str | None,
) -> None:
    """Bring the schema up to date."""
    if as_sql and apps:
        raise click.UsageError("--declare needs the database, so it cannot go with --sql.")
    if no_transaction:
        if not as_sql or from_version is not None:
            raise click.UsageError(
                "--no-transaction goes with --sql, and without --from: its SQL reads the version."
            )
        click.echo(";\n\n".join(joined_migration.statements(grant=grant)) + ";")
        return
    if as_sql:
        click.echo(schema.migration_sql(grant=grant, from_version=from_version or 0), nl=False)
        return
    if from_version is not None:
        raise click.UsageError("--from goes with --sql. Without it, the version is read.")
    schedulers = [load_and_log(app, url, None, None) for app in apps]
    logs.configure(None, None)
    for dsn in dict.fromkeys([each._dsn() for each in schedulers] or [Dsn.resolve(url)]):
        state = "is now" if schema.migrate(dsn, grant=grant) else "was already"
        granted = f' The role "{grant}" may use it.' if grant else ""
        click.echo(f"The pgsched schema on {dsn} {state} up to date.{granted}")
    for app, scheduler in zip(apps, schedulers, strict=True):
        scheduler.declare_sync()
        click.echo(f"The jobs of {app} are known: {len(scheduler._registry.declared):,} in all.")


@click.command()
@click.argument("app")
@click.option("--concurrency", type=click.IntRange(1, 100_000), help="Runs at once in a process.")
@click.option("--processes", type=click.IntRange(1, 256), default=1, help="Workers to start.")
@click.option("--only", multiple=True, metavar="GLOB", help='Only these jobs, such as "billing.*".')
@click.option(
    "--listen",
    metavar="HOST:PORT",
    envvar="PGSCHED_LISTEN",
    help="Serve /metrics, /healthz and /readyz. Each further process takes the next port.",
)
@click.option("--migrate", "migrating", is_flag=True, help="Migrate first.")
@log_format_option
@log_level_option
@options.database_url
def worker(
    app: str,
    concurrency: int | None,
    processes: int,
    only: tuple[str, ...],
    listen: str | None,
    migrating: bool,
    log_format: str | None,
    log_level: str | None,
    url: str | None,
) -> None:
    """Run APP's jobs until SIGTERM or SIGINT. APP is module, module:attribute or file.py."""
    reap_orphans_if_first_process()
    if processes > 1:
        require_unix("--processes", "start several workers without it")
    address = options.address(listen) if listen else None
    scheduler = load_and_log(
        app, url or os.environ.pop("PGSCHED_WORKER_URL", None), log_format, log_level
    )
    if processes > 1:
        from pgsched._process.supervisor import supervise

        Dsn.resolve(scheduler._url)
        given = {"concurrency": concurrency, "log-format": log_format, "log-level": log_level}
        shared = [f"--{name}={value}" for name, value in given.items() if value is not None]
        shared += [app, *(f"--only={glob}" for glob in only), *["--migrate"] * migrating]

        def arguments(place: int) -> list[str]:
            return [*shared, f"--listen={address[0]}:{address[1] + place}"] if address else shared

        # The URL travels in the environment, where other users cannot read its password.
        leave(supervise(processes, arguments, {"PGSCHED_WORKER_URL": url} if url else {}))
    settings = scheduler._settings
    scheduler._settings = replace(
        settings,
        concurrency=concurrency or settings.concurrency,
        migrate=migrating or settings.migrate,
    )
    scheduler._only = [glob.strip().lower() for globs in only for glob in globs.split(",")]
    with Exporting(prometheus=address is not None) as exporting:
        if address is not None:
            from pgsched._process import probes

            probes.serve(*address, scheduler.health)
        status = serve(scheduler, exporting)
    leave(status)


@click.command()
@click.argument("app")
@click.argument("job")
@options.tenant
@arguments.args
@click.option("--at", "--scheduled-at", metavar="TIME", help="A past instant to run it for.")
@options.time_zone
@confirming.yes
@options.as_json
@options.database_url
def run(
    app: str,
    job: str,
    tenant_id: str | None,
    args: Any,
    at: str | None,
    zone: str | None,
    yes: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Run one job now, in this process, and record it. --at is in the job's zone."""
    from pgsched._cli.output import print_json, print_runs
    from pgsched._client.cautions import before_manual_run

    reap_orphans_if_first_process()
    scheduler = load_and_log(app, url, None, None)
    job = scheduler._registry.require(job)
    outline = scheduler._registry.outline(job)
    if at and not zone and is_wall_time(at):
        if scheduler.services._is_service(outline.name):
            raise click.UsageError(
                "A service's zone is known only once it is built. Add --time-zone."
            )
        if outline.time_zone == TENANT and outline.once_per:
            raise click.UsageError(
                f"Each tenant has its own zone, where that time may be in another "
                f"{outline.once_per} than in UTC. Add --time-zone."
            )
    own_zone = "UTC" if outline.time_zone == TENANT else outline.time_zone
    instant = options.instant(at, zone or own_zone) if at else None
    if outline.once_per:
        # A job that no worker has declared has no scheduled run to lose.
        with scheduler._sync_client() as client, suppress(UnknownJobError):
            cautions = client._run(before_manual_run(job, None, tenant_id, instant))
            confirming.confirm_run(cautions, agreed=yes)
    with Exporting(prometheus=False) as exporting:
        run_now = partial(
            scheduler.run_now, job, tenant_id=tenant_id, args=args, scheduled_at=instant
        )
        done = asyncio.run(with_telemetry(scheduler, exporting, run_now))
    if as_json:
        print_json(done)
    elif len(done.tenant_runs) <= 50:
        print_runs(done.tenant_runs or [done], zone or "UTC")
    leave(0 if done.outcome in DONE else 1)
