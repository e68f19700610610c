"""The commands that ask for runs, or tidy up: trigger, backfill, rerun, reopen, dismiss, forget."""

import sys
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pgsched._cli import arguments, confirming, options
from pgsched._cli.endings import summary_of
from pgsched._cli.lanes import chosen_key, current_name, lane_options, zone_of
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, counted, print_json
from pgsched._client import cautions, periods
from pgsched._client.client import SyncClient
from pgsched._client.operations import find_job
from pgsched._client.readings import progress_of
from pgsched._explain.pauses import find_pauses
from pgsched._explain.repairs import resume_command
from pgsched._model.periods import read_period
from pgsched._model.records import Request, Submission
from pgsched._values.errors import InvalidRequestError

_job = click.argument("job")
_dry_run = click.option("--dry-run", is_flag=True, help="Say what would run, and write nothing.")
_wait = click.option(
    "--wait/--no-wait",
    default=None,
    help="Wait for the runs, and exit 1 if one is not done. Default: wait on a terminal.",
)


def _period(client: SyncClient, job: str, typed: str) -> str:
    return read_period(job, client._run(find_job(job)).policy.once_per, typed)


@click.command()
@_job
@options.key
@options.tenant
@arguments.args
@click.option("--at", "--scheduled-at", metavar="TIME", help="A past instant to run it for.")
@click.option("--period", metavar="PERIOD", help="The once_per period to run it for: 2026-09.")
@confirming.yes
@options.time_zone
@_wait
@options.as_json
@options.database_url
@options.attributed
def trigger(
    job: str,
    args: Any,
    at: str | None,
    period: str | None,
    yes: bool,
    zone: str | None,
    wait: bool | None,
    as_json: bool,
    url: str | None,
    by: str,
    reason: str | None,
    **lane: Any,
) -> None:
    """Ask the workers for a run now."""
    client = connect(url)
    zone = zone_of(client, job, zone)
    instant = options.instant(at, zone) if at else None
    if lane["key"] and not client.schedules(job, key=lane["key"], limit=1):
        click.echo("No stored schedule has that key, so it only names the run's lane.", err=True)
    period = None if period is None else _period(client, job, period)
    asking = cautions.before_manual_run(job, scheduled_at=instant, period=period, **lane)
    confirming.confirm_run(client._run(asking), agreed=yes)
    request = client.trigger(
        job, args=args, scheduled_at=instant, period=period, by=by, reason=reason, **lane
    )
    when = f" for {cell(instant, zone)} {zone}" if instant else ""
    when += f" for the period {period}" if period else ""
    _report({"id": request} if as_json else f"Triggered {job}{when}: request {request}.")
    _await(client, job, [request], wait, as_json)


@click.command()
@lane_options
@click.argument("period", nargs=-1, metavar="[START END]")
@click.option("--start", "--from", metavar="TIME", help="The first instant, such as 2026-03-02.")
@click.option("--end", "--to", metavar="TIME", help="Instants before this one.")
@click.option("--force", is_flag=True, help="Also the instants that have succeeded.")
@_dry_run
@options.time_zone
@_wait
@options.as_json
@options.attributed
def backfill(
    job: str,
    period: tuple[str, ...],
    start: str | None,
    end: str | None,
    key: str | None,
    declared: bool,
    zone: str | None,
    wait: bool | None,
    as_json: bool,
    url: str | None,
    **more: Any,
) -> None:
    """Run a past period's instants, in order. Times are in the job's zone, or in --time-zone."""
    texts = [text for text in (start, *period, end) if text]
    if len(texts) != 2:
        raise click.UsageError("Give the period: --start 2026-03-02 --end 2026-03-09")
    client = connect(url)
    zone = zone_of(client, job, zone)
    since, until = (options.instant(text, zone) for text in texts)
    asked = client.backfill(job, since, until, key=chosen_key(key, declared), **more)
    _report(asked if as_json else _covers(asked, job, since, until, zone))
    _await(client, job, [asked.id] if asked.id else [], wait, as_json)


@click.command()
@_job
@click.option("--since", metavar="TIME", required=True, help="Such as 2026-03-02, or 24h.")
@click.option("--until", metavar="TIME", help="Instants before this one. Default: now.")
@options.tenant
@_dry_run
@options.time_zone
@_wait
@options.as_json
@options.database_url
@options.attributed
def rerun(
    job: str,
    since: str,
    until: str | None,
    zone: str | None,
    wait: bool | None,
    as_json: bool,
    url: str | None,
    **more: Any,
) -> None:
    """Run again what failed. Times are in the job's zone, or in --time-zone."""
    client = connect(url)
    zone = zone_of(client, job, zone)
    first, last = options.instant(since, zone), options.instant(until, zone) if until else None
    asked = client.rerun(job, first, last, **more)
    _report(asked if as_json else _covers(asked, job, first, last, zone))
    _await(client, job, [asked.id] if asked.id else [], wait, as_json)


@click.command()
@lane_options
@click.argument("period")
@click.option("--everyone", is_flag=True, help="All tenants, or a job that has none.")
@click.option("--run", is_flag=True, help="Also run it again, under the key that it had.")
@_wait
@options.as_json
@options.attributed
def reopen(
    job: str,
    period: str,
    key: str | None,
    declared: bool,
    tenant_id: str | None,
    everyone: bool,
    run: bool,
    wait: bool | None,
    as_json: bool,
    url: str | None,
    by: str,
    reason: str | None,
) -> None:
    """Let a once_per period, such as 2026-09, run again under a new idempotency key."""
    if (tenant_id is not None) == everyone:
        raise click.UsageError("Give either --tenant ID or --everyone.")
    if wait and not run:
        raise click.UsageError("Nothing runs without --run, so there is nothing to --wait for.")
    client = connect(url)
    period, requests = _period(client, job, period), list[int]()
    whose: dict[str, Any] = {
        "tenant_id": tenant_id,
        "everyone": everyone,
        "by": by,
        "reason": reason,
    }
    if run:
        script = periods.reopen_and_run(job, period, chosen_key(key, declared), **whose)
        lanes, requests = client._run(script)
    else:
        lanes = client.reopen(job, period, chosen_key(key, declared), **whose)
    text = f"Reopened {period} in {counted(lanes, 'lane')} of {job}."
    if requests:
        text += f" Asked for {counted(len(requests), 'run')}."
    elif lanes:
        text += " Nothing runs yet: to run it, repeat this command with --run."
    else:
        text += " It is not done in any lane that matches: see the view pgsched.periods."
    _report({"period": period, "reopened": lanes, "requests": requests} if as_json else text)
    if run and not requests:
        sys.exit(1)
    _await(client, job, requests, wait, as_json)


@click.command()
@lane_options
@options.attributed
def dismiss(
    job: str,
    key: str | None,
    declared: bool,
    tenant_id: str | None,
    url: str | None,
    by: str,
    reason: str | None,
) -> None:
    """Stop reporting what failed or was missed, without running it."""
    lanes = connect(url).dismiss(
        job, chosen_key(key, declared), tenant_id=tenant_id, by=by, reason=reason
    )
    note = "The history stays as it is." if lanes else "None that matches is failing or was missed."
    click.echo(f"Dismissed {counted(lanes, 'lane')} of {job}. {note}")


@click.command()
@_job
@options.database_url
@options.attributed
def forget(job: str, url: str | None, by: str, reason: str | None) -> None:
    """Remove a job that no worker declares, with its schedules."""
    client = connect(url)
    # Someone who tidies up after a rename would lose the schedules of the job that lives on.
    if (current := current_name(client, job)) != job:
        raise InvalidRequestError(
            f'"{job}" is another name of the job "{current}", and a rename leaves nothing to '
            f"forget. To remove that job with all its schedules, run: pgsched forget {current}"
        )
    client.forget(job, by=by, reason=reason)
    click.echo(f"Forgot {job}. Its history stays until its retention ends.")


def _covers(asked: Submission, job: str, since: datetime, until: datetime | None, zone: str) -> str:
    runs = (
        "a run for each tenant" if asked.occurrences is None else counted(asked.occurrences, "run")
    )
    until = until if until and until < datetime.now(UTC) else None
    request = "" if asked.id is None else f": request {asked.id}"
    return (
        f"{'Would ask' if asked.id is None else 'Asked'} for {runs} of {job}, over "
        f"{counted(asked.instants, 'instant')} from {cell(since, zone)} up to "
        f"{cell(until, zone) or 'now'} ({zone}){request}."
    )


def _report(what: object) -> None:
    if isinstance(what, str):
        click.echo(what)
    else:
        print_json(what)


def _await(
    client: SyncClient, job: str, ids: Sequence[int], wait: bool | None, quiet: bool
) -> None:
    if not ids:
        return
    job = current_name(client, job)
    has_workers = any(status.workers for status in client.describe() if status.job == job)
    if not has_workers:
        click.echo(f"No live worker declares {job}, so it waits for one.", err=True)
    holds = [each for each in client._run(find_pauses([job], most=1)) if each.hold]
    for hold in holds:
        words = hold.in_words(lambda moment: f"{cell(moment)} UTC")
        note = f"There is {words}. What it covers waits for: {resume_command(hold)}"
        click.echo(cell(note), err=True)
    can_start = has_workers and all(hold.scope for hold in holds)
    if not (sys.stdout.isatty() and can_start if wait is None else wait):
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Waiting (Ctrl-C leaves it running)", total=None)
        requests = [_follow(client, id, partial(progress.update, bar)) for id in ids]
    summary, is_done = summary_of(client, requests)
    click.echo(cell(summary), err=quiet)
    if not is_done:
        sys.exit(1)


def _follow(client: SyncClient, id: int, show: Callable[..., None]) -> Request:
    """The request, once it has finished."""
    pause_for = 0.02
    while (request := client._run(progress_of(id))).state != "finished":
        done = request.succeeded + request.failed
        if request.planned is not None:
            done = request.planned - request.unfinished
        show(total=request.planned, completed=done)
        time.sleep(pause_for := min(1.5 * pause_for, 1))
    return request
