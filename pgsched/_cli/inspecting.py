"""The commands that look into what happened: show, tenant and audit."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from pgsched._cli import options
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, counted, print_json, print_runs, print_table
from pgsched._client.audit import read_audit
from pgsched._client.client import SyncClient
from pgsched._client.operations import find_job, is_pattern
from pgsched._client.readings import MAX_PAGE
from pgsched._explain.inquiry import is_listed
from pgsched._explain.repairs import resume_command
from pgsched._explain.run import MOST_ATTEMPTS, RunReport, about_run
from pgsched._explain.tenant import RECENT, TenantReport, about_tenant
from pgsched._model.audit import ACTIONS, AuditEntry

_ID = click.IntRange(1, 2**63 - 1)
_ERROR_WIDTH = 120


@click.command()
@click.argument("run_id", type=_ID)
@options.time_zone
@options.as_json
@options.database_url
def show(run_id: int, zone: str | None, as_json: bool, url: str | None) -> None:
    """Show a run with its attempts, error, arguments and logs, and how to repair it."""
    report = about_run(connect(url)._run, run_id)
    if as_json:
        more = {name: value for name, value in vars(report).items() if name != "run"}
        print_json(vars(report.run) | more)
    else:
        _print_run(report, zone or "UTC")


def _print_run(report: RunReport, zone: str) -> None:
    run, asked = report.run, report.asked
    facts = {
        "run": run.id,
        "job": run.job,
        "key": run.schedule_key,
        "tenant": run.tenant_id,
        "instant": f"{cell(run.scheduled_at, zone)} {zone}",
        "period": run.period,
        "outcome": run.outcome + ", to start again" * run.will_retry,
        "code": run.error_code,
        "missed": run.missed_count and f"{run.missed_count:,} from {cell(run.missed_from, zone)}",
        "origin": run.origin,
        "asked by": asked and ": ".join(filter(None, (asked.actor, asked.reason))),
        "attempt": run.attempt,
        "started": run.started_at,
        "took": run.duration,
        "worker": run.worker,
        "correlation": run.correlation_id,
        "trace": run.trace_id,
        "arguments": _json(run.args),
        "result": _json(run.result),
    }
    for name, value in facts.items():
        if value is not None:
            click.echo(f"{name:<12} {cell(value, zone)}")
    _paragraph("Error" if run.outcome == "failed" else "Reason", run.error)
    _paragraph("Traceback", run.traceback)
    if report.logs:
        _heading(f"Logs ({zone})")
        if dropped := report.logs[0].line - 1:
            click.echo(f"  (Not kept: {counted(dropped, 'earlier line')}.)")
        for line in report.logs:
            opening = f"{cell(line.at, zone)} {cell(line.level):<7} {cell(line.logger)}: "
            first, *rest = _lines(line.message)
            click.echo("\n      ".join([f"  {opening}{first}", *rest]))
    elif run.started_at and run.outcome == "failed":
        click.echo('\nIt has no kept logs. A job keeps them under keep_logs="failed".')
    if len(report.attempts) > 1:
        is_cut = len(report.attempts) == MOST_ATTEMPTS
        _heading(f"The last {MOST_ATTEMPTS} attempts" if is_cut else "Attempts")
        print_runs(report.attempts, zone)
    if report.standing:
        click.echo(f"\n{cell(report.standing)}")
    if report.repair:
        click.echo(f"  Run: {cell(report.repair)}")


@click.command()
@click.argument("tenant_id", metavar="ID")
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000),
    default=RECENT,
    show_default=True,
    help="This many runs and periods of each job.",
)
@options.time_zone
@options.as_json
@options.database_url
def tenant(tenant_id: str, limit: int, zone: str | None, as_json: bool, url: str | None) -> None:
    """Show a tenant's schedules, pauses, failures, live work, runs, periods and audit."""
    client = connect(url)
    report = client._run(about_tenant(tenant_id, limit))
    listed = _is_in_directory(client, report)
    if as_json:
        pauses = [pause._asdict() for pause in report.pauses]
        print_json(vars(report) | {"pauses": pauses, "listed": listed})
    else:
        _print_tenant(report, listed, zone or "UTC")


def _is_in_directory(client: SyncClient, report: TenantReport) -> bool | None:
    """None if no schedule runs for every tenant, or if nobody can read the directory."""
    job = next((each["job"] for each in report.schedules if each["tenant_id"] is None), None)
    if job is None:
        return None
    return is_listed(client._run, client._run(find_job(job)), report.tenant_id)


def _print_tenant(report: TenantReport, listed: bool | None, zone: str) -> None:
    def section(name: str, title: str, headers: Sequence[str], rows: Iterable[Any]) -> None:
        if rows := list(rows):
            _heading(title + f" (only the first {len(rows):,})" * (name in report.cut_short))
            print_table(headers, rows, zone)

    def columns(rows: Iterable[dict[str, Any]], *names: str) -> list[list[Any]]:
        return [[row[name] for name in ("job", "schedule_key", *names)] for row in rows]

    click.echo(f"Tenant {cell(report.tenant_id)}. Times are in {zone}.")
    schedules = [each for each in report.schedules if each["tenant_id"] or listed is not False]
    if listed is False:
        click.echo("The directory does not list it, so no fan-out runs for it.")
    elif listed is None and any(each["tenant_id"] is None for each in schedules):
        click.echo("No worker could read the directory of tenants, so the id is unchecked.")
    section(
        "failing",
        "Failing",
        ("job", "key", "instant", "run", "code", "error"),
        (
            (*row[:-1], _short(row[-1]))
            for row in columns(report.failing, "scheduled_at", "run_id", "error_code", "error")
        ),
    )
    if report.failing:
        click.echo(f"For its logs and its repair: pgsched show {report.failing[0]['run_id']}")
    section(
        "pauses",
        "Pauses",
        ("pause", "to lift it", "reason"),
        (
            (each.in_words(partial(cell, zone=zone)), resume_command(each), _short(each.reason))
            for each in report.pauses
        ),
    )
    section(
        "schedules",
        "Schedules",
        ("job", "key", "schedule", "for", "state", "next", "error"),
        map(_schedule_cells, schedules),
    )
    section(
        "live",
        "Live",
        ("job", "key", "instant", "state", "attempt", "worker", "not before", "waits for"),
        columns(report.live, "scheduled_at", "state", "attempt", "worker", "run_at", "waits_for"),
    )
    if report.runs:
        _heading("Recent runs")
        print_runs(report.runs, zone)
    section(
        "periods",
        "Periods",
        ("job", "key", "period", "state", "done"),
        (
            (*lane, "reopened" if is_open else "done", done_at)
            for *lane, is_open, done_at in columns(report.periods, "period", "is_open", "done_at")
        ),
    )
    section("audit", "Audit", _audit_headers(zone), map(_audit_cells, report.audit))
    if not (schedules or report.live or report.runs or report.periods or report.audit):
        click.echo("Nothing was found for it. Ids are compared exactly: check case and spaces.")
    for job, moment in report.searched_from.items():
        click.echo(f"Runs of {job} before {cell(moment, zone)} were not searched.", err=True)
    if report.searched_from:
        click.echo("To search them all: pgsched runs JOB --tenant ID", err=True)


def _schedule_cells(schedule: dict[str, Any]) -> tuple[object, ...]:
    whose = "this tenant" if schedule["tenant_id"] else "every tenant"
    state = "held" if schedule["held"] else "paused" * schedule["paused"]
    job, key, timing, due, error = (
        schedule[name] for name in ("job", "key", "schedule", "next_due_at", "error")
    )
    return job, key, timing, whose, state, due, error


@click.command()
@click.argument("job", required=False)
@click.option("--job", "named", hidden=True)
@options.tenant
@options.key
@click.option("--action", type=click.Choice(ACTIONS, case_sensitive=False))
@click.option("--by", "--actor", "actor", metavar="NAME", help="Only what this actor did.")
@click.option("--since", metavar="TIME", help="From this time, such as 2026-03-02 or 24h.")
@click.option("--until", metavar="TIME", help="Before this time.")
@click.option("--before", type=_ID, metavar="ID", help="Only rows with a lower id: the next page.")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=50, show_default=True)
@options.time_zone
@options.as_json
@options.database_url
def audit(
    job: str | None,
    named: str | None,
    zone: str | None,
    as_json: bool,
    url: str | None,
    **filters: Any,
) -> None:
    """List who did what, and why, newest first. JOB may be a pattern, such as 'billing.*'."""
    zone, job = zone or "UTC", (job or named or "").strip().lower() or None
    for name in ("since", "until"):
        filters[name] = options.instant(filters[name], zone) if filters[name] else None
    client = connect(url)
    found = client._run(read_audit(job=job, **filters))
    if not found and job is not None and not is_pattern(job):
        client._run(find_job(job))  # it may be misspelt
    if as_json:
        print_json(found)
    elif found:
        print_table(_audit_headers(zone), map(_audit_cells, found), zone)
    else:
        click.echo("Nothing in the audit matches.")
    if len(found) == filters["limit"]:
        click.echo(f"There may be more: --before {found[-1].id}", err=True)


def _audit_headers(zone: str) -> tuple[str, ...]:
    return f"at ({zone})", "by", "action", "job", "key", "tenant", "reason", "details"


def _audit_cells(entry: AuditEntry) -> tuple[object, ...]:
    lane = entry.job, entry.schedule_key, entry.tenant_id
    return entry.at, entry.actor, entry.action, *lane, entry.reason, entry.summary


def _heading(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _paragraph(title: str, text: str | None) -> None:
    """Indented, so that nothing in the text can pass for a line of the command's own."""
    if text:
        _heading(title)
        click.echo("\n".join(f"  {line}" for line in _lines(text)))


def _lines(text: str) -> list[str]:
    return [cell(line).rstrip() for line in text.rstrip().split("\n")]


def _short(text: str | None) -> str | None:
    return text if text is None or len(text) <= _ERROR_WIDTH else f"{text[: _ERROR_WIDTH - 3]}..."


def _json(value: object) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)
