"""``pgsched dev``."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import click

from pgsched._cli import options
from pgsched._cli.dashboard import DEFAULT_ADDRESS, is_loopback, open_dashboard
from pgsched._cli.loading import split_app
from pgsched._cli.working import load_and_log, log_format_option, log_level_option
from pgsched._db import schema
from pgsched._db.dsn import Dsn
from pgsched._platform.reaping import reap_orphans_if_first_process
from pgsched._platform.unix import require_unix
from pgsched._process import logs
from pgsched._process.exporting import Exporting
from pgsched._process.reloading import run_and_reload
from pgsched._process.serving import leave, serve


@click.command()
@click.argument("app")
@click.option("--reload", is_flag=True, help="Restart the worker when a Python file changes.")
@click.option("--dashboard", is_flag=True, help="Serve the dashboard too.")
@click.option(
    "--listen", metavar="HOST:PORT", help=f"For the dashboard. Default: {DEFAULT_ADDRESS}."
)
@log_format_option
@log_level_option
@options.database_url
def dev(
    app: str,
    reload: bool,
    dashboard: bool,
    listen: str | None,
    log_format: str | None,
    log_level: str | None,
    url: str | None,
) -> None:
    """Start a private PostgreSQL, migrate, and run a worker. The data is kept between runs."""
    host, port = options.address(listen or DEFAULT_ADDRESS)
    if listen and not (dashboard and is_loopback(host)):
        raise click.UsageError(
            "--listen goes with --dashboard, and takes an address of loopback. "
            "To serve other machines, run: pgsched dashboard"
        )
    if reload:
        require_unix("--reload", "leave it out")
    reap_orphans_if_first_process()
    with ExitStack() as stack:
        os.environ["PGSCHED_DATABASE_URL"] = url = _private_database(stack) if url is None else url
        schema.migrate(Dsn.parse(url))
        if dashboard:
            serving = open_dashboard(url, host, port)
            threading.Thread(target=serving, name="pgsched dashboard", daemon=True).start()
        if reload:
            status = _reload(app, url, log_format, log_level)
        else:
            scheduler = load_and_log(app, url, log_format, log_level)
            with Exporting(prometheus=False) as exporting:
                status = serve(scheduler, exporting)
    leave(status)


def _private_database(stack: ExitStack) -> str:
    from pgsched._dev import PrivatePostgres, dev_directory

    directory = dev_directory()
    url = stack.enter_context(PrivatePostgres(directory)).url
    # On the terminal, not in the log: the other commands need it.
    click.echo(f"PostgreSQL keeps its data in {directory}. In another terminal:")
    click.echo(f"  export PGSCHED_DATABASE_URL='{url}'")
    return url


def _reload(app: str, url: str, log_format: str | None, log_level: str | None) -> int:
    logs.configure(log_format, log_level)
    given = {"log-format": log_format, "log-level": log_level}
    arguments = [app, *(f"--{name}={value}" for name, value in given.items() if value)]
    file = Path(split_app(app)[0]).resolve()
    is_elsewhere = file.is_file() and not file.is_relative_to(Path.cwd())
    folders = {Path.cwd(), file.parent} if is_elsewhere else {Path.cwd()}
    return run_and_reload(arguments, {"PGSCHED_WORKER_URL": url}, folders)
