"""The option ``--args``."""

import json
import sys
from typing import Any

import click

from pgsched._values.quoting import quoted


def _read(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if not text:
        return None
    if text.strip() == "-":
        text = sys.stdin.read().removeprefix("\ufeff")  # which Windows editors write
    try:
        return json.loads(text, object_pairs_hook=_without_doubles)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"""{error}. For example: '{{"month": 3}}'""") from None


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{quoted(name)} is given twice")
        found[name] = value
    return found


args = click.option(
    "--args", metavar="JSON", callback=_read, help="The arguments, or - to read standard input."
)
