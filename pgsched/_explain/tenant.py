"""Everything about one tenant, for ``pgsched tenant`` and the dashboard."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.words import expression
from pgsched._client.audit import read_audit
from pgsched._client.readings import page_of_runs
from pgsched._db.statements import Script, call, sql
from pgsched._explain.pauses import PauseInForce, find_lane_pauses, find_pauses
from pgsched._model.audit import AuditEntry
from pgsched._model.records import JobRun
from pgsched._values.errors import DeclarationError
from pgsched._values.text import read_id

MOST_ROWS = 100
RECENT = 10
_SEARCH_STEPS = 500  # for each job: see _recent_runs_of_tenant.sql

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TenantReport:
    """The rows have the columns of their statements, in sql/tenant/."""

    tenant_id: str
    schedules: list[Row]  # each also has "schedule", its timing as an expression
    pauses: list[PauseInForce]
    failing: list[Row]
    live: list[Row]
    runs: list[JobRun]
    periods: list[Row]
    audit: list[AuditEntry]
    cut_short: list[str]  # those of schedules, failing, live and audit that have more rows
    searched_from: dict[str, datetime]  # for a job whose older runs were not searched


def about_tenant(tenant_id: str, recent: int = RECENT) -> Script[TenantReport]:
    """``recent`` is how many runs and periods to give for each job. With 0, none are sought."""
    tenant_id = read_id(tenant_id, "tenant_id")
    most = max(MOST_ROWS, recent)
    lists: dict[str, list[Any]] = {}
    for name in ("schedules", "failing", "live"):
        rows = yield sql(f"tenant/list_{name}")(tenant_id=tenant_id, most=most + 1)
        lists[name] = [dict(row) for row in rows]
    lists["audit"] = yield from read_audit(tenant_id=tenant_id, limit=most + 1)
    cut_short = [name for name, rows in lists.items() if len(rows) > most]
    lists = {name: rows[:most] for name, rows in lists.items()}
    for schedule in lists["schedules"]:
        schedule["schedule"] = _expression(schedule["timing"])
        schedule.update({name: json.loads(schedule[name] or "null") for name in ("timing", "args")})

    periods = yield sql("tenant/list_periods")(tenant_id=tenant_id, most=recent)
    found = yield call(
        "_recent_runs_of_tenant", p_tenant=tenant_id, p_most=recent, p_steps=_SEARCH_STEPS
    )
    ids = [id for row in found for id in row["ids"]]
    runs = yield from page_of_runs(ids, limit=len(ids))
    jobs = {row["job"] for name in ("schedules", "failing", "live") for row in lists[name]}
    return TenantReport(
        tenant_id=tenant_id,
        **lists,
        pauses=(yield from _pauses(tenant_id, sorted(jobs), lists["schedules"])),
        runs=sorted(runs, key=lambda run: (run.scheduled_at, run.id), reverse=True),
        periods=[dict(row) for row in periods],
        cut_short=cut_short,
        searched_from={row["job"]: row["searched_from"] for row in found if row["searched_from"]},
    )


def _pauses(
    tenant_id: str, jobs: list[str], schedules: Sequence[Row]
) -> Script[list[PauseInForce]]:
    pauses = yield from find_pauses(jobs, None, tenant_id, most=MOST_ROWS)
    for schedule in (each for each in schedules if each["paused"]):
        key = schedule["key"] or ""
        for pause in (yield from find_lane_pauses(schedule["first_name"], key, tenant_id)):
            # One with no filter of its own must not be taken for a pause of the whole job.
            if pause.pattern is None and (pause.of_tenant or schedule["tenant_id"]):
                pause = pause._replace(key=key, tenant_id=tenant_id)
            pauses.append(pause)
    return list({(each.job, each.pattern, each.scope): each for each in pauses}.values())


def _expression(timing: str) -> str:
    try:
        return expression(Timing.from_json(timing))
    except DeclarationError:
        return timing
