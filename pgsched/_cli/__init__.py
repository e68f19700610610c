"""The ``pgsched`` command."""

import importlib
from typing import Any

import click

from pgsched._platform.portable import use_utf8_streams
from pgsched._values.errors import (
    DeclarationError,
    InvalidRequestError,
    PgschedError,
    UnknownJobError,
)
from pgsched._values.text import storable

# Each command's module is imported when it is used, so that a worker loads none of the others.
_MODULES = {
    "developing": ("dev",),
    "working": ("migrate", "worker", "run"),
    "listing": ("jobs", "runs", "workers", "schedules"),
    "monitoring": ("health",),
    "alerting": ("alerts",),
    "operating": ("trigger", "backfill", "rerun", "reopen", "dismiss", "forget"),
    "storing": ("schedule", "unschedule"),
    "pausing": ("pause", "resume", "cancel"),
    "erasing": ("erase-tenant",),
    "calendar": ("next",),
    "checking": ("check",),
    "comparing": ("diff",),
    "explaining": ("why",),
    "inspecting": ("show", "tenant", "audit"),
    "generating": ("generate",),
    "dashboard": ("dashboard",),
}
_COMMANDS = {command: module for module, commands in _MODULES.items() for command in commands}


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        use_utf8_streams()
        # A * is part of a pattern of jobs or of a cron expression, never of a file's name.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{_COMMANDS[name]}")
        return next(
            c for c in vars(module).values() if isinstance(c, click.Command) and c.name == name
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # it may quote a misplaced connection string
            message = storable(error.format_message(), 10_000)
            if message == error.format_message():
                raise
            hint = " Give a database with --database-url." * ("***" in message)
            raise click.UsageError(message + hint, error.ctx) from None
        except PgschedError as error:
            click.echo(str(error), err=True)
            ctx.exit(
                2
                if isinstance(error, DeclarationError | InvalidRequestError | UnknownJobError)
                else 1
            )


@click.group("pgsched", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pgsched")
def main() -> None:
    """Cron and interval jobs for Python, kept in PostgreSQL."""
