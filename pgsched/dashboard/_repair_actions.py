"""The buttons for what has gone wrong: run it again, or stop reporting it."""

from datetime import datetime
from typing import Any

from pgsched._calendar.phrases import counted
from pgsched._calendar.units import TICK
from pgsched._client import operations
from pgsched._db.statements import Rows, Script, sql
from pgsched.dashboard._confirmations import EXAMPLES, Action, Answer, Confirmed, Reach, Target
from pgsched.dashboard._failures import Selection, failed_lanes
from pgsched.dashboard._input import instant, number


def _reach_of_rerun(target: Target) -> Script[Reach]:
    shown, outcome = yield from _shown(target)
    instants = list({row["scheduled_at"] for row in shown} - {None})
    under_way = yield sql("actions/list_under_way")(job=target.job, instants=instants)
    busy = {_lane_at_instant(row) for row in under_way if row["run_id"] is None}
    asked_for = {row["run_id"] for row in under_way}
    rows = [r for r in shown if _lane_at_instant(r) not in busy and r["run_id"] not in asked_for]
    return _reach(rows, outcome=outcome, under_way=len(shown) - len(rows))


def _shown(target: Target) -> Script[tuple[Rows, str]]:
    """The lanes and instants that a link stands for, and the outcome that they have."""
    query = target.query
    if (run := number(query, "run")) is not None:
        rows = yield sql("actions/find_outcome_of_run")(job=target.job, id=run)
        return rows, rows[0]["outcome"] if rows else "failed"
    if at := instant(query, "cancelled"):
        return (yield from _of_period(target, "cancelled", at, at + TICK)), "cancelled"
    if since := instant(query, "since"):
        until = instant(query, "until") or (yield from operations.find_job(target.job)).now
        period = operations.require_period(since, until)
        return (yield from _of_period(target, "failed", *period)), "failed"
    return (yield from failed_lanes(Selection.read(target.job, query))), "failed"


def _of_period(target: Target, outcome: str, since: datetime, until: datetime) -> Script[Rows]:
    statement = sql("actions/list_outcomes")
    return (
        yield statement(
            job=target.job, outcome=outcome, tenant_id=target.tenant, since=since, until=until
        )
    )


def _rerun(target: Target, confirmed: Confirmed) -> Script[Answer]:
    (request,) = yield sql("actions/request")(
        kind="rerun",
        job=target.job,
        key=None,
        tenant_id=None,
        ids=confirmed.ids,
        **confirmed.attribution,
    )
    return Answer(f"Asked to run {counted(len(confirmed.ids), 'run')} again.", request["id"])


def _reach_of_dismissal(target: Target) -> Script[Reach]:
    if "missed" in target.query:
        rows = yield sql("actions/list_missed")(job=target.job)
        return _reach(rows, missed=True, one_offs=sum(row["one_off"] for row in rows))
    return _reach((yield from failed_lanes(Selection.read(target.job, target.query))), missed=False)


def _dismiss(target: Target, confirmed: Confirmed) -> Script[Answer]:
    (row,) = yield sql("actions/dismiss")(
        job=target.job, tenant_id=target.tenant, ids=confirmed.ids, **confirmed.attribution
    )
    return Answer(f"Dismissed {counted(row['dismissed'], 'problem')}.")


def _reach(rows: Rows, **facts: Any) -> Reach:
    facts |= {
        "count": len(rows),
        "tenants": len({row["tenant_id"] for row in rows} - {None}),
        "instants": sorted({row["scheduled_at"] for row in rows} - {None}),
        "examples": rows[:EXAMPLES],
    }
    return Reach(facts, [row["run_id"] for row in rows], is_empty=not rows)


def _lane_at_instant(row: Any) -> tuple[object, ...]:
    return row["schedule_key"], row["tenant_id"], row["scheduled_at"]


ACTIONS = (
    Action("rerun", _reach_of_rerun, _rerun),
    Action("dismiss", _reach_of_dismissal, _dismiss),
)
