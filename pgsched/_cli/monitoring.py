"""``pgsched health``."""

import sys
from collections.abc import Iterable

import click

from pgsched._cli import options
from pgsched._cli.listing import connect
from pgsched._cli.output import cell, print_json
from pgsched._explain.findings import Finding, examine

_NEXT_STEPS = (
    "To see the repair: pgsched why JOB [--key KEY] [--tenant ID]\n"
    "To accept it as it is: pgsched dismiss JOB [--key KEY] [--tenant ID]"
)


@click.command()
@click.option(
    "--strict",
    is_flag=True,
    help="Also fail for a failing lane, a one-off that did not run, or tenants left out.",
)
@options.as_json
@options.database_url
def health(strict: bool, as_json: bool, url: str | None) -> None:
    """Exit 1 if a job is overdue or in error, for a monitor."""
    client = connect(url)
    jobs = client.describe()
    findings = client._run(examine(jobs))
    fatal = ("always", "strict") if strict else ("always",)
    problems = [finding for finding in findings if finding.fails in fatal]
    warnings = [finding for finding in findings if finding.fails not in fatal]
    if as_json:
        listed = {"problems": _listed(problems), "warnings": _listed(warnings)}
        print_json({"ok": not problems, "jobs": len(jobs), **listed})
    else:
        if not problems:
            but = ", but:" if warnings else ""
            click.echo(f"ok: {_all_clear(len(jobs))}{but}")
        for finding in (*problems, *warnings):
            click.echo(f"{finding.job} is {cell(finding.problem)}")
        if any(finding.fails == "strict" for finding in findings):
            click.echo(_NEXT_STEPS, err=True)
    sys.exit(1 if problems else 0)


def _all_clear(jobs: int) -> str:
    if jobs == 0:
        return "no worker has declared a job yet"
    if jobs == 1:
        return "the only job is neither overdue nor in error"
    return f"none of the {jobs:,} jobs is overdue or in error"


def _listed(findings: Iterable[Finding]) -> list[dict[str, str]]:
    return [{"job": finding.job, "problem": finding.problem} for finding in findings]
