"""The commands that read: jobs, runs, workers and schedules."""

import json
import time
from contextlib import suppress
from typing import Any

import click

from pgsched._calendar.timing import Timing
from pgsched._calendar.words import expression
from pgsched._cli import options
from pgsched._cli.output import cell, print_json, print_runs, print_table, run_cells
from pgsched._client import readings
from pgsched._client.client import SyncClient
from pgsched._client.tail import Tail
from pgsched._db.failures import is_outage
from pgsched._db.schema import check_schema
from pgsched._db.statements import just, sql
from pgsched._explain.limits import options_in_words
from pgsched._model.policy import Policy
from pgsched._model.records import OUTCOMES, JobStatus, Schedule
from pgsched._values.errors import DatabaseError, DeclarationError

_job = click.argument("job", required=False)
_job_option = click.option("--job", "named", hidden=True)
_limit = click.option(
    "--limit", type=click.IntRange(1, readings.MAX_PAGE), default=50, show_default=True
)


def connect(url: str | None) -> SyncClient:
    client = click.get_current_context().with_resource(SyncClient(url))
    client._run(check_schema())
    return client


def _state(job: JobStatus) -> str:
    return f"{job.failing:,} failing" if job.state == "failing" else job.state


def _options_by_job(client: SyncClient) -> dict[str, str]:
    rows = client._run(just(sql("client/list_policies")()))
    return {r["job"]: ", ".join(options_in_words(Policy.from_json(r["policy"]))) for r in rows}


def _pause(schedule: Schedule, zone: str) -> str:
    word = "held" if schedule.held else "paused" * schedule.paused
    return f"{word} until {cell(schedule.paused_until, zone)}" if schedule.paused_until else word


@click.command()
@options.time_zone
@options.as_json
@options.database_url
def jobs(zone: str | None, as_json: bool, url: str | None) -> None:
    """List the jobs, and how they are doing."""
    client = connect(url)
    found, zone = client.describe(), zone or "UTC"
    if as_json:
        print_json(found)
    elif not found:
        click.echo("No worker has declared a job yet. Start one: pgsched worker APP")
    else:
        used = _options_by_job(client)
        headers = "job", "schedule", "state", f"next ({zone})", "last outcome", "running", "workers"
        rows = (
            (
                j.job,
                j.schedule,
                _state(j),
                j.next_run_at,
                j.last_outcome,
                j.running,
                j.workers,
                used.get(j.job),
                j.error,
                j.warning,
            )
            for j in found
        )
        print_table((*headers, "options", "error", "warning"), rows, zone)


@click.command()
@_job
@_job_option
@options.tenant
@options.key
@click.option("--outcome", type=click.Choice(OUTCOMES, case_sensitive=False))
@click.option("--since", metavar="TIME", help="Instants from this one, such as 2026-03-02 or 24h.")
@click.option("--until", metavar="TIME", help="Instants before this one.")
@_limit
@click.option("--follow", "-f", is_flag=True, help="Go on printing runs as they end.")
@options.time_zone
@options.as_json
@options.database_url
def runs(
    job: str | None,
    named: str | None,
    since: str | None,
    until: str | None,
    limit: int,
    follow: bool,
    zone: str | None,
    as_json: bool,
    url: str | None,
    **filters: Any,
) -> None:
    """List the history, newest first. Times are in UTC, or in --time-zone."""
    zone = zone or "UTC"
    for name, text in (("since", since), ("until", until)):
        filters[name] = options.instant(text, zone) if text else None
    client, job = connect(url), job or named
    if follow:
        _follow(client, Tail(job, limit, **filters), zone, as_json)
        return
    found = client.runs(job, limit=limit, **filters)
    if as_json:
        print_json(found)
    elif found:
        print_runs(found, zone)
    else:
        click.echo("No runs match.")


def _follow(client: SyncClient, tail: Tail, zone: str, as_json: bool) -> None:
    with suppress(KeyboardInterrupt):
        while True:
            try:
                found = client._run(tail.read())
            except DatabaseError as error:
                if not is_outage(error):
                    raise
                click.echo(f"{error} Trying again.", err=True)
                found = []
                time.sleep(2)
            for run in found:
                if as_json:
                    print_json(run, indent=None)
                else:
                    click.echo("  ".join(filter(None, (cell(v, zone) for v in run_cells(run)))))
            if not found:
                time.sleep(0.5)


@click.command()
@options.time_zone
@options.as_json
@options.database_url
def workers(zone: str | None, as_json: bool, url: str | None) -> None:
    """List the workers."""
    found, zone = connect(url)._run(just(sql("client/list_workers")())), zone or "UTC"
    if as_json:
        print_json(found)
    elif not found:
        click.echo("No worker is running. Start one: pgsched worker APP")
    else:
        headers = "id", "version", f"started ({zone})", "last seen", "state", "running"
        rows = (
            (
                *(w[name] for name in ("id", "version", "started_at", "seen_at")),
                "alive" if w["alive"] else "silent",
                f"{w['running']}/{w['concurrency']}",
            )
            for w in found
        )
        print_table(headers, rows, zone)


@click.command()
@_job
@_job_option
@options.tenant
@options.key
@_limit
@click.option("--offset", type=click.IntRange(0), default=0, help="Rows to pass over.")
@options.time_zone
@options.as_json
@options.database_url
def schedules(
    job: str | None,
    named: str | None,
    zone: str | None,
    as_json: bool,
    url: str | None,
    **filters: Any,
) -> None:
    """List the declared and the stored schedules."""
    found, zone = connect(url).schedules(job or named, **filters), zone or "UTC"
    if as_json:
        print_json(found)
    elif not found:
        click.echo("No schedules match.")
    else:
        rows = (
            (
                s.job,
                s.key,
                s.tenant_id,
                _timing(s),
                _pause(s, zone),
                s.next_due_at,
                s.error,
                s.pause_reason,
            )
            for s in found
        )
        headers = "job", "key", "tenant", "schedule", "state", f"next ({zone})", "error", "reason"
        print_table(headers, rows, zone)
    if len(found) == filters["limit"]:
        click.echo(f"There may be more: --offset {filters['offset'] + len(found)}", err=True)


def _timing(schedule: Schedule) -> str:
    try:
        return expression(Timing.from_json(json.dumps(schedule.timing)))
    except DeclarationError:
        return str(schedule.timing)
