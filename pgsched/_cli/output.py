"""Tables and JSON on standard output. Users' text is never read as markup or control codes."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pgsched._calendar.zones import zone_info
from pgsched._execution.json_log import as_json
from pgsched._model.records import JobRun

_COLOURS = {
    **dict.fromkeys(("succeeded", "healthy"), "green"),
    **dict.fromkeys(("failed", "overdue", "error"), "red"),
}


def print_json(value: Any, *, indent: int | None = 2) -> None:
    click.echo(json.dumps(value, default=_plain, indent=indent))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.total_seconds() if isinstance(value, timedelta) else as_json(value)


def cell(value: object, zone: str = "UTC") -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(zone_info(zone)):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    text = "" if value is None else str(value)
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], zone: str = "UTC"
) -> None:
    """Columns that are empty throughout are left out."""
    cells = [[cell(value, zone) for value in row] for row in rows]
    used = [place for place in range(len(headers)) if any(row[place] for row in cells)]
    table = Table(box=None, pad_edge=False)
    for place in used:
        table.add_column(Text(headers[place]), overflow="fold")
    for row in cells:
        table.add_row(*(Text(row[place], _COLOURS.get(row[place], "")) for place in used))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def run_cells(run: JobRun) -> tuple[object, ...]:
    note = ": ".join(filter(None, (run.error_code, run.error)))
    if run.missed_count:
        note = f"{run.missed_count:,} instant{'s' * (run.missed_count > 1)}. {note}"
    if run.result is not None and not note:
        note = json.dumps(run.result, ensure_ascii=False)
    lane = run.job, run.schedule_key, run.tenant_id
    note = note if len(note) <= 120 else f"{note[:117]}..."
    return run.id, *lane, run.scheduled_at, run.origin, run.attempt, run.outcome, run.duration, note


def print_runs(runs: Iterable[JobRun], zone: str) -> None:
    headers = "id", "job", "key", "tenant", f"instant ({zone})", "origin", "attempt", "outcome"
    print_table((*headers, "took", "note"), map(run_cells, runs), zone)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
