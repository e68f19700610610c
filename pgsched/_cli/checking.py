"""``pgsched check``: what can be known about an application's jobs with no database."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import click

from pgsched._app.injection import MissingArgument
from pgsched._app.registry import Registry
from pgsched._app.scheduler import Scheduler
from pgsched._calendar.business_days import Calendar
from pgsched._calendar.clock_changes import clock_changes
from pgsched._calendar.timing import Timing
from pgsched._calendar.words import describe_day_off
from pgsched._calendar.zones import TENANT, all_zones
from pgsched._cli import options
from pgsched._cli.dependency_rule import DependencyRule
from pgsched._cli.loading import load
from pgsched._cli.output import print_json
from pgsched._model.following import check_chain
from pgsched._model.job import Job
from pgsched._model.settings import misspelt_variables
from pgsched._values.errors import DeclarationError, PgschedError, UnknownJobError
from pgsched._values.warnings import collecting_warnings

# Tenants' zones are not known here. Most are in one of these, so they make the best examples.
_LIKELY_ZONES = ("Europe/Paris", "America/New_York", "Europe/London", "Australia/Sydney")
_YEAR = timedelta(days=366)


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    code: str
    job: str | None
    message: str


@click.command()
@click.argument("app")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@options.as_json
@options.unused_database_url
def check(app: str, strict: bool, as_json: bool) -> None:
    """Check APP's declarations, with no database. An error exits with 2.

    It checks names, settings, PGSCHED_JOB_* variables, constructors, options that may not mean
    what they seem to, the coming year's clock changes and next moved date, and
    forbidden-dependencies under [tool.pgsched] in pyproject.toml.
    """
    jobs: list[str] = []
    try:
        with collecting_warnings() as general:
            scheduler = load(app)
            jobs = list(scheduler._registry.declared)
            findings = list(_findings(scheduler, DependencyRule.read()))
        listed = {finding.message for finding in findings}
        for code, message in dict.fromkeys(general):
            if message not in listed:
                findings.append(Finding("warning", code, None, message))
    except PgschedError as error:
        findings = [Finding("error", error.code, None, str(error))]
    errors, warnings = (sum(f.level == level for f in findings) for level in ("error", "warning"))
    if as_json:
        print_json({"jobs": jobs, "findings": findings})
    else:
        for finding in findings:
            line = f"{finding.level} {finding.code}: {finding.message}"
            click.echo(line, err=finding.level == "error")
        counts = {"job": len(jobs), "error": errors, "warning": warnings}
        click.echo(", ".join(f"{n:,} {word}{'s' * (n != 1)}" for word, n in counts.items()) + ".")
    click.get_current_context().exit(2 if errors else int(strict and warnings > 0))


def _findings(scheduler: Scheduler, rule: DependencyRule) -> Iterator[Finding]:
    registry = scheduler._registry
    if not registry.declared:
        message = "It declares no job. Import the modules that do, or call scheduler.discover()."
        yield Finding("warning", "NO_JOBS", None, message)
    for stale in registry.stale():
        yield Finding("error", stale.code, None, str(stale))
    for variable, meant in misspelt_variables(os.environ):
        message = f"{variable} is ignored. Did you mean {meant}?"
        yield Finding("warning", "UNKNOWN_VARIABLE", None, message)
    for name, declared in registry.declared.items():
        try:
            for breach in rule.breaches(name, declared):
                yield Finding("error", "FORBIDDEN_DEPENDENCY", name, breach)
            try:
                job = scheduler._job(name)
            except MissingArgument as missing:
                yield _unbuilt(scheduler, name, missing)
                job = registry.outline(name)
            for code, message in job._warnings:
                yield Finding("warning", code, name, message)
            for message in _clock_warnings(job):
                yield Finding("warning", "CLOCK_CHANGE", name, f'Job "{name}": {message}')
            if move := _next_move(job):
                yield Finding("note", "DATE_MOVED", name, f'Job "{name}": {move}.')
        except PgschedError as error:
            yield Finding("error", error.code, name, str(error))
    yield from _chain_findings(registry)


def _chain_findings(registry: Registry) -> Iterator[Finding]:
    try:
        links = registry.links()
    except PgschedError:  # it has been reported with its job
        return
    contexts = {name.partition(".")[0] for name in links}
    for name, link in links.items():
        try:
            check_chain(name, links)
        except DeclarationError as error:
            context, dot, _ = (link.after or "").partition(".")
            if error.code == UnknownJobError.code and dot and context not in contexts:
                message = f"{error} It starts only if another application has declared that job."
                yield Finding("warning", error.code, name, message)
            else:
                yield Finding("error", error.code, name, str(error))


def _unbuilt(scheduler: Scheduler, name: str, missing: MissingArgument) -> Finding:
    if scheduler._options.get("lifespan") is None:
        return Finding("error", missing.code, name, str(missing))
    what = " and its schedule are" if scheduler.services._is_service(name) else " is"
    message = (
        f'Job "{name}": only the lifespan, which is not run here, could provide its argument '
        f'"{missing.field}". Its constructor{what} not checked.'
    )
    return Finding("note", "NOT_BUILT", name, message)


def _next_move(job: Job) -> str | None:
    """The first date of the coming year that its calendar moves or skips."""
    timing, today = job._timing, datetime.now(UTC).date()
    if timing is None or timing.working_days is None:
        return None
    days = (today + timedelta(number) for number in range(_YEAR.days))
    return next(filter(None, (describe_day_off(timing, day) for day in days)), None)


def _clock_warnings(job: Job) -> list[str]:
    if (timing := job._timing) is None or not job.enabled:
        return []
    if timing.calendar == TENANT:  # tenants' calendars are not known here, so any day may count
        timing = timing.with_calendar(Calendar(weekend=""))
    if job.time_zone != TENANT:
        return _in_coming_year(timing)
    for zone in (*_LIKELY_ZONES, *all_zones()):
        if messages := _in_coming_year(timing.in_zone(zone)):
            return [f"for a tenant in a zone such as {zone}: {message}" for message in messages]
    return []


def _in_coming_year(timing: Timing) -> list[str]:
    now = datetime.now(UTC)
    return [change.message for change in clock_changes(timing, now, now + _YEAR)]
