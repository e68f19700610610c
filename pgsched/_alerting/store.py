"""Alerts in the database: judging the jobs, and the messages that are still to be sent."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from pgsched._alerting.alert import Alert, opening_text, page_of, resolving_text
from pgsched._alerting.damping import FLAPS_COUNT_FOR, may_open, may_resolve
from pgsched._alerting.problems import Problem
from pgsched._db.statements import Script, sql
from pgsched._model.settings import Settings

_Row = Mapping[str, Any]


def judge(settings: Settings) -> Script[None]:
    """Open, update and resolve alerts. The transaction must hold the turn to watch."""
    problems = [Problem(**row) for row in (yield sql("alerts/find_problems")())]
    rows = yield sql("alerts/list_unresolved")(flaps_count_for=FLAPS_COUNT_FOR)
    unresolved = {(row["job"], row["kind"]): row for row in rows}
    seen = []
    for problem in problems:
        row = unresolved.pop((problem.job, problem.kind), None)
        opens = row is not None and may_open(problem, row["lanes"], row["age"], settings.late_after)
        seen.append(_to_store(problem, settings) | {"opens": opens})
    if seen:
        yield sql("alerts/record_problems")(problems=json.dumps(seen, ensure_ascii=False))
    gone = list(unresolved.values())
    yield sql("alerts/record_gone")(
        gone=[row["id"] for row in gone], resolved=[row["id"] for row in gone if _resolves(row)]
    )


def _resolves(row: _Row) -> bool:
    """Like opening, this takes two looks."""
    return row["gone_for"] is not None and may_resolve(row["gone_for"], row["flaps"])


def _to_store(problem: Problem, settings: Settings) -> dict[str, Any]:
    parts = ("job", "kind", "lanes", "summary", "detail", "command")
    return {name: getattr(problem, name) for name in parts} | {
        "tenants": [problem.tenant_id] if problem.tenant_id else [],
        "url": page_of(problem.job, settings.dashboard_url),
    }


def due_messages(most: int) -> Script[list[Alert]]:
    """The next message of each alert that may be sent now, the longest due first."""
    return [_next_message(row) for row in (yield sql("alerts/list_due_messages")(most=most))]


def _next_message(row: _Row) -> Alert:
    resolved_at: datetime | None = None
    text = opening_text(row["summary"], row["detail"], row["command"], row["url"])
    if row["messages_sent"]:
        resolved_at = row["resolved_at"].astimezone(UTC)
        text = resolving_text(row["current_name"], row["kind"], row["url"], row["ended_by"])
    return Alert(
        **{name: row[name] for name in ("id", "kind", "lanes", "url")},
        job=row["current_name"],
        text=text,
        opened_at=row["opened_at"].astimezone(UTC),
        resolved_at=resolved_at,
        command=None if resolved_at else row["command"],
    )
