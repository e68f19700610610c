"""What ``pgsched health`` finds wrong with the jobs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Literal, NamedTuple

from pgsched._db.statements import Script, sql
from pgsched._explain.slot_shortage import SlotShortage, find_shortages
from pgsched._model.records import JobStatus

_LANES_NAMED = 5

# Which kind of check a finding fails: every one, only a strict one, or none.
Fails = Literal["always", "strict", "never"]
_FAILS_BY_STATE: dict[str | None, Fails] = {
    "error": "always",
    "missed": "strict",
    "stuck": "strict",
}
_PHRASE_BY_STATE = {
    "error": "in error",
    "missed": "missing runs",
    "held": "held",
    "paused": "paused",
    "auto-paused": "paused after failures",
    "stuck": "marked with a warning",
    None: "marked with a warning",
}


class Finding(NamedTuple):
    job: str
    problem: str  # completes the sentence "JOB is ..."
    fails: Fails


def examine(jobs: Sequence[JobStatus]) -> Script[list[Finding]]:
    """Every finding, by job."""
    shortages = yield from find_shortages()
    failing_lanes = defaultdict(list)
    failing = [job.job for job in jobs if job.failing]
    for row in (yield sql("explain/list_failing_examples")(jobs=failing, most=_LANES_NAMED)):
        failing_lanes[row["job"]].append(_lane_name(row["schedule_key"], row["tenant_id"]))
    findings = [
        finding
        for job in jobs
        for finding in _findings_of(job, failing_lanes[job.job], shortages.get(job.job))
    ]
    if warned := [job.job for job in jobs if job.warning and job.enabled]:
        for row in (yield sql("explain/list_warnings")(jobs=warned)):
            problem = f"{_PHRASE_BY_STATE[row['state']]}: {row['warning']}"
            findings.append(
                Finding(row["job"], problem, _FAILS_BY_STATE.get(row["state"], "never"))
            )
    return sorted(findings, key=lambda finding: finding.job)


def _findings_of(
    job: JobStatus, failing_lanes: Sequence[str], shortage: SlotShortage | None
) -> Iterator[Finding]:
    if shortage and shortage.holder != job.job:
        state = "overdue" if job.overdue else "waiting"
        cure = f"Add workers, or give {shortage.holder} a lower concurrency"
        problem = f"{state} because {shortage}. {cure}"
        yield Finding(job.job, problem, "always" if job.overdue else "never")
    elif job.overdue:
        yield Finding(job.job, f"overdue: {_why_overdue(job, shortage)}", "always")
    if job.error and job.enabled:
        yield Finding(job.job, f"in error: {job.error}", "always")
    if job.failing:
        problem = f"failing in {job.failing:,} lane{'s' * (job.failing > 1)}"
        if any(failing_lanes):
            problem += ": " + ", ".join(name or "the job's own" for name in failing_lanes)
            if job.failing > len(failing_lanes):
                problem += f" and {job.failing - len(failing_lanes):,} more"
        yield Finding(job.job, problem, "strict")


def _why_overdue(job: JobStatus, shortage: SlotShortage | None) -> str:
    cause = "it has never succeeded"
    if job.last_success_at:
        cause = f"it last succeeded {job.last_success_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    if not job.workers:
        return f"{cause}, and no worker declares it"
    if shortage:
        return f"{cause}, and more of its runs wait while {shortage}"
    if job.running:
        return f"{cause}, and has {job.running:,} still running"
    return cause


def _lane_name(key: str | None, tenant_id: str | None) -> str:
    parts = (key and f'schedule "{key}"', tenant_id and f'tenant "{tenant_id}"')
    return " of ".join(filter(None, parts))
