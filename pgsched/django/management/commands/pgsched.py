"""``manage.py pgsched``: the ``pgsched`` command, with Django set up and on its database."""

import argparse
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from pgsched._cli import main
from pgsched._process import supervisor
from pgsched._values.errors import PgschedError
from pgsched.django._database import URL_VARIABLE, project_url

_NAME = "manage.py pgsched"
_END_THEIR_PROCESS = ("dev", "run", "worker")


class Command(BaseCommand):  # type: ignore[misc]
    help = "Runs a pgsched command on this project's database."
    requires_system_checks = ()

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def print_help(self, prog_name: str, subcommand: str) -> None:
        main(["--help"], _NAME)

    def run_from_argv(self, argv: list[str]) -> None:
        """From a terminal. Django has applied its two options, and the rest are pgsched's."""
        djangos = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        djangos.add_argument("--settings")
        djangos.add_argument("--pythonpath")
        given, arguments = djangos.parse_known_args(argv[2:])
        # Further processes start as this one did, so they have Django set up too.
        start = sys.orig_argv[1 : len(sys.orig_argv) - len(argv) + 2]
        options = [f"--{name}={value}" for name, value in vars(given).items() if value]
        supervisor.COMMAND[:] = [sys.executable, *start, *options]
        try:
            _run(arguments)
        except PgschedError as error:
            sys.exit(str(error))

    def handle(self, *arguments: str, **options: Any) -> None:
        """From ``call_command``."""
        if arguments and arguments[0] in _END_THEIR_PROCESS:
            raise CommandError(f"This needs a process of its own. Run: {_NAME} {arguments[0]}")
        output, errors = options.get("stdout", sys.stdout), options.get("stderr", sys.stderr)
        try:
            with redirect_stdout(output), redirect_stderr(errors):
                _run(list(arguments))
        except SystemExit as end:
            if end.code:
                raise CommandError(f"{_NAME} ended with {end.code}.", returncode=end.code) from None


def _run(arguments: list[str]) -> None:
    earlier = os.environ.get(URL_VARIABLE)
    os.environ[URL_VARIABLE] = url = project_url()
    try:
        # Left to itself, dev would start a database that the project's views cannot see.
        main(arguments, _NAME, default_map={"dev": {"url": url}})
    finally:
        if earlier is None:
            del os.environ[URL_VARIABLE]
        else:
            os.environ[URL_VARIABLE] = earlier
