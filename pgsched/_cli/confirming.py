"""Asking before a manual run does what may not be meant."""

import sys
from collections.abc import Sequence

import click

yes = click.option("--yes", "-y", is_flag=True, help="Do not ask before using up a period.")


def confirm_run(cautions: Sequence[str], *, agreed: bool) -> None:
    """Only a person at a terminal is asked. A script is told, and goes on."""
    for caution in cautions:
        click.echo(caution, err=True)
    if cautions and not agreed and sys.stdin.isatty():
        click.confirm("Run it anyway?", abort=True, err=True)
