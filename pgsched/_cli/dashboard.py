"""``pgsched dashboard``."""

import ipaddress
import re
import socket
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import click

from pgsched._cli import options
from pgsched._db.dsn import Dsn
from pgsched._values.errors import ConfigurationError
from pgsched._values.quoting import quoted

DEFAULT_ADDRESS = "127.0.0.1:8080"


@click.command()
@click.option("--listen", metavar="HOST:PORT", default=DEFAULT_ADDRESS, show_default=True)
@click.option("--read-only", is_flag=True, help="Show no buttons, and refuse every change.")
@click.option(
    "--token",
    envvar="PGSCHED_DASHBOARD_TOKEN",
    metavar="SECRET",
    help="What visitors sign in with. Default: PGSCHED_DASHBOARD_TOKEN, which ps does not show.",
)
@click.option(
    "--allowed-host",
    "hosts",
    envvar="PGSCHED_DASHBOARD_ALLOWED_HOSTS",
    metavar="NAME",
    multiple=True,
    help="A name by which browsers reach it, besides localhost and IP addresses. Repeatable.",
)
@click.option(
    "--root-path",
    envvar="PGSCHED_DASHBOARD_ROOT_PATH",
    metavar="PATH",
    default="",
    help="The prefix that a proxy strips from each address, such as /ops/jobs.",
)
@options.database_url
def dashboard(
    listen: str,
    read_only: bool,
    token: str | None,
    hosts: tuple[str, ...],
    root_path: str,
    url: str | None,
) -> None:
    """Serve the web dashboard. Any address but loopback needs a token."""
    host, port = options.address(listen)
    if token is None and not is_loopback(host):
        raise click.UsageError(
            f"Other machines can reach {host}, so the dashboard needs a token. "
            "Set PGSCHED_DASHBOARD_TOKEN, or listen on 127.0.0.1."
        )
    root_path = _read_root_path(root_path)
    if token is None and root_path:
        raise click.UsageError(
            "Behind a proxy, the dashboard needs a token. Set PGSCHED_DASHBOARD_TOKEN."
        )
    names = [name for given in hosts for name in given.replace(",", " ").split()]
    serve = open_dashboard(
        url, host, port, root_path, token=token, read_only=read_only, allowed_hosts=names
    )
    serve()


def open_dashboard(
    url: str | None, host: str, port: int, root_path: str = "", **app_options: Any
) -> Callable[[], None]:
    """Take the address and announce it. Gives the call that serves it."""
    if not all(find_spec(name) for name in ("jinja2", "starlette", "uvicorn")):
        raise ConfigurationError(
            'The dashboard is an optional extra. In the clone, run: pip install ".[dashboard]"'
        )
    import uvicorn

    from pgsched.dashboard import create_app

    Dsn.resolve(url)  # a missing URL is reported now, not on the first visit
    app = create_app(url, **app_options)
    listener = _listen(host, port)
    shown = f"[{host}]" if ":" in host else host
    click.echo(f"The dashboard is at http://{shown}:{listener.getsockname()[1]}/")
    config = uvicorn.Config(
        app,
        root_path=root_path,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=3,
    )
    return lambda: uvicorn.Server(config).run([listener])


def _read_root_path(given: str) -> str:
    path = given.strip().strip("/")
    if path and not re.fullmatch(r"[\w~-][\w.~-]*(/[\w~-][\w.~-]*)*", path, re.ASCII):
        raise click.UsageError(
            "--root-path is only the path of the proxy's address, such as /ops/jobs. "
            f"It may have letters, digits and -._~ between slashes. Got {quoted(given)}."
        )
    return path and f"/{path}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give --listen another address."
        ) from None
