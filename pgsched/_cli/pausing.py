"""The commands that stop work and let it go on: pause, resume and cancel."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import click

from pgsched._calendar.instants import parse_until
from pgsched._cli import options
from pgsched._cli.lanes import chosen_key, current_name, lane_options, zone_of
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, counted
from pgsched._client.auto_pauses import resume_auto_paused
from pgsched._client.client import SyncClient
from pgsched._client.operations import filters, find_job, is_pattern, jobs_matching
from pgsched._explain.inquiry import is_listed
from pgsched._explain.pauses import PauseInForce, find_job_pauses, find_pauses
from pgsched._explain.repairs import resume_command

_PAUSES_NAMED = 5


@click.command()
@lane_options
@click.option("--hold", is_flag=True, help="Start nothing at all, not even a retry or a trigger.")
@click.option("--until", metavar="TIME", help="Resume by itself: 2h, 17:30 or 2026-03-02 07:00.")
@options.time_zone
@options.attributed
def pause(
    job: str,
    key: str | None,
    declared: bool,
    tenant_id: str | None,
    hold: bool,
    until: str | None,
    zone: str | None,
    url: str | None,
    by: str,
    reason: str | None,
) -> None:
    """Stop planning a job, a schedule or a tenant. JOB may be a pattern, such as 'billing.*'."""
    client, which = connect(url), chosen_key(key, declared)
    jobs, lane = _reached(client, job), filters(which, tenant_id)
    zone = zone or _common_zone(client, jobs)
    now = client._run(find_job(jobs[0])).now
    end = None if until is None else parse_until(until, zone, now)
    count = client.pause(
        job, which, tenant_id=tenant_id, hold=hold, until=end, by=by, reason=reason
    )

    made = PauseInForce(
        jobs[0], job.strip().lower() if is_pattern(job) else jobs[0], lane["key"], lane["tenant_id"]
    )
    in_force = client._run(find_pauses(jobs[:1], **lane, most=None))
    hold = any(each.hold and each.has_filter_of(made) for each in in_force)
    ending = f" until {_time(end, zone)}" if end else ""
    what = f"{_name(job, jobs)}{_whose(tenant_id)}"
    if hold:
        click.echo(f"Holding {what}{ending}. Runs under way finish, and no other starts.")
    elif count or end:
        click.echo(f"Paused {counted(count, 'schedule')} of {what}{ending}.")
    else:
        click.echo(f"Paused 0 schedules of {what}. {_none_matches('paused')}")
    _list_jobs(job, jobs)
    if hold or end or is_pattern(job):
        if not hold:
            click.echo("What is already planned, and retries, still start. --hold stops those too.")
        click.echo(f"To go on{' sooner' * bool(end)}: {cell(resume_command(made))}")
        if not is_pattern(job) and not made.scope:
            click.echo("That also resumes any tenant or schedule that was paused by itself.")
    _check_tenant(client, jobs, tenant_id)


@click.command()
@lane_options
@click.option("--auto-paused", is_flag=True, help="Only what pause_after_failures has paused.")
@options.attributed
def resume(
    job: str,
    key: str | None,
    declared: bool,
    tenant_id: str | None,
    auto_paused: bool,
    url: str | None,
    by: str,
    reason: str | None,
) -> None:
    """Plan again from now, without catching up, and lift holds.

    A pattern, such as 'billing.*', lifts only the pause that was made with that pattern.
    """
    client, which = connect(url), chosen_key(key, declared)
    jobs, lane = _reached(client, job), filters(which, tenant_id)
    if auto_paused:
        lanes = sum(client._run(resume_auto_paused(each, lane, by, reason)) for each in jobs)
        click.echo(
            f"Resumed {counted(lanes, 'lane')} of {_name(job, jobs)}, paused after failures."
        )
        return
    before = client._run(find_pauses(jobs, **lane, most=None))
    count = client.resume(job, which, tenant_id=tenant_id, by=by, reason=reason)
    after = client._run(find_pauses(jobs, **lane, most=None))

    text = f"Resumed {counted(count, 'schedule')} of {_name(job, jobs)}{_whose(tenant_id)}."
    if any(each.hold for each in set(before) - set(after)):
        text += " A hold is lifted."
    elif not count and is_pattern(job):
        text += " A pattern lifts only a pause made with that same pattern, key and tenant."
    elif not count:
        text += f" {_none_matches('resumed')}"
    click.echo(text)
    _list_jobs(job, jobs)
    if count > 1 and tenant_id is None and not is_pattern(job):
        click.echo("That includes any tenant or schedule that was paused by itself.")
    remaining = [each for each in after if each.hold]
    if is_pattern(job):
        remaining += client._run(find_job_pauses(jobs))
    _list_remaining(remaining)


@click.command()
@lane_options
@options.attributed
def cancel(
    job: str,
    key: str | None,
    declared: bool,
    tenant_id: str | None,
    url: str | None,
    by: str,
    reason: str | None,
) -> None:
    """End what is waiting, and abort what is running. JOB may be a pattern, such as 'billing.*'."""
    client, which = connect(url), chosen_key(key, declared)
    jobs = _reached(client, job)
    requests = [
        client.cancel(each, which, tenant_id=tenant_id, by=by, reason=reason) for each in jobs
    ]
    counts = [client.get(request).planned for request in requests]
    for each, request, ended in zip(jobs, requests, counts, strict=True):
        if ended is None:
            click.echo(f"Cancelling {each}: request {request}. Workers finish that in steps.")
        else:
            click.echo(f"Cancelled {counted(ended, 'occurrence')} of {each}.")
    if not any(counts):
        _check_tenant(client, jobs, tenant_id)


def _reached(client: SyncClient, job: str) -> list[str]:
    return client._run(jobs_matching(job)) if is_pattern(job) else [current_name(client, job)]


def _common_zone(client: SyncClient, jobs: Sequence[str]) -> str:
    """The jobs' own zone if they agree on one, and otherwise UTC."""
    zones = {zone_of(client, job, None) for job in jobs}
    return zones.pop() if len(zones) == 1 else "UTC"


def _name(job: str, jobs: Sequence[str]) -> str:
    return counted(len(jobs), "job") if is_pattern(job) else job


def _list_jobs(job: str, jobs: Sequence[str]) -> None:
    if is_pattern(job):
        click.echo(f"{job.strip()} matches {', '.join(jobs)}.")


def _whose(tenant_id: str | None) -> str:
    return "" if tenant_id is None else f" for the tenant {tenant_id!r}"


def _none_matches(done: str) -> str:
    return f"None matches, or it is {done} already: see pgsched schedules."


def _time(moment: datetime, zone: str) -> str:
    return f"{cell(moment, zone)} {zone}"


def _list_remaining(pauses: Sequence[PauseInForce]) -> None:
    by_command: dict[str, PauseInForce] = {}
    for each in pauses:
        by_command.setdefault(resume_command(each), each)
    for command, each in list(by_command.items())[:_PAUSES_NAMED]:
        words = each.in_words(partial(_time, zone="UTC"))
        click.echo(cell(f"There is still {words}. To lift it: {command}"))
    if (more := len(by_command) - _PAUSES_NAMED) > 0:
        click.echo(f"And {more:,} more: see pgsched.pauses.")


def _check_tenant(client: SyncClient, jobs: Sequence[str], tenant_id: str | None) -> None:
    """Only warns of an unknown id: a tenant may be paused before it joins, or after it leaves."""
    if tenant_id is None:
        return
    each_known = (client._run(find_job(job)) for job in jobs)
    if (known := next((one for one in each_known if one.policy.per_tenant), None)) is None:
        return
    listed = is_listed(client._run, known, tenant_id)
    if listed is None:
        click.echo("No worker could read the directory of tenants, so the id is unchecked.")
    elif not listed:
        click.echo(f"But the directory has no such tenant as {tenant_id!r}. Check the id.")
