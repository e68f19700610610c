"""The buttons that pause and hold, and that end a pause."""

from collections import Counter
from typing import Any

from pgsched._calendar.instants import parse_until
from pgsched._calendar.phrases import counted
from pgsched._client import operations
from pgsched._db.statements import Script, sql
from pgsched.dashboard._confirmations import EXAMPLES, Action, Answer, Confirmed, Reach, Target
from pgsched.dashboard._input import number, search


def _filter(target: Target) -> dict[str, Any]:
    """A button with a key is for one lane, so then a tenant that is left out means none."""
    tenant = target.tenant if target.key is None else target.tenant or ""
    return {"job": target.job, "key": target.key, "tenant_id": tenant}


def _is_whole_job(target: Target) -> bool:
    return target.key is None and target.tenant is None


def _reach_of_pause(target: Target) -> Script[Reach]:
    (schedules,) = yield sql("actions/count_schedules")(**_filter(target))
    if _is_whole_job(target):  # that also covers the schedules which are still to come
        return Reach({"schedules": schedules})
    count = schedules["own"] + schedules["fan_outs"]
    basis = f"{count} up to {schedules['newest']}"
    return Reach({"schedules": schedules}, basis=basis, is_empty=not count)


def _pause(target: Target, confirmed: Confirmed) -> Script[Answer]:
    who = confirmed.attribution
    if target.key and target.tenant is None:
        (row,) = yield sql("actions/pause_schedule")(job=target.job, key=target.key, **who)
        paused = row["paused"]
    else:
        key = operations.DECLARED if target.key == "" else target.key
        paused = yield from operations.pause(target.job, key, tenant_id=target.tenant, **who)
    return Answer("The job is paused." if _is_whole_job(target) else _changed("Paused", paused))


def _reach_of_resume(target: Target) -> Script[Reach]:
    pauses = yield sql("actions/list_pauses")(**_filter(target))
    (schedules,) = yield sql("actions/count_schedules")(**_filter(target))
    lanes = [row for row in pauses if row["kind"] in ("schedule", "tenant")]
    facts = {
        "schedules": schedules,
        "job_pauses": [row for row in pauses if row["kind"] == "job"],
        "kinds": Counter(row["kind"] for row in pauses),
        "automatic": sum(row["automatic"] for row in lanes),
        "own_holds": sum(row["hold"] for row in pauses if row["kind"] == "condition"),
        "examples": lanes[:EXAMPLES],
    }
    return Reach(facts, [row["id"] for row in pauses], is_empty=not pauses)


def _resume(target: Target, confirmed: Confirmed) -> Script[Answer]:
    only_job = _is_whole_job(target) and confirmed.form.get("own") != "lift"
    (row,) = yield sql("actions/resume")(
        **_filter(target), ids=confirmed.ids, only_job=only_job, **confirmed.attribution
    )
    text = _changed("Resumed", row["resumed"])
    if (yield sql("actions/is_job_paused")(job=target.job))[0]["paused"]:
        text += " The job itself is still paused."
    return Answer(text)


def _reach_of_hold(target: Target) -> Script[Reach]:
    (schedules,) = yield sql("actions/count_schedules")(job=target.job, key=None, tenant_id=None)
    (work,) = yield sql("actions/count_work")(job=target.job)
    return Reach({"schedules": schedules, "work": work})


def hold(target: Target, confirmed: Confirmed) -> Script[Answer]:
    now = (yield from operations.find_job(target.job)).now
    typed = search(confirmed.form, "until")
    until = parse_until(typed, "UTC", now) if typed else None
    yield from operations.pause(target.job, hold=True, until=until, **confirmed.attribution)
    return Answer("The job is on hold.")


def _reach_of_lift(target: Target) -> Script[Reach]:
    rows = yield sql("actions/read_pause")(job=target.job, id=number(target.query, "pause"))
    if not rows:
        return Reach({}, is_empty=True)
    (pause,) = rows
    (schedules,) = yield sql("actions/count_schedules")(
        job=target.job, key=pause["key"], tenant_id=pause["tenant_id"]
    )
    facts = {"pause": pause, "schedules": schedules}
    return Reach(facts, basis=f"{pause['hold']} until {pause['until']}")


def lift(target: Target, confirmed: Confirmed) -> Script[Answer]:
    id = number(target.query, "pause")
    rows = yield sql("actions/lift_pause")(id=id, job=target.job, **confirmed.attribution)
    return Answer("It is lifted." if rows else "It had ended already.")


def _changed(verb: str, count: int) -> str:
    return f"{verb} {counted(count, 'schedule')}."


ACTIONS = (
    Action("pause", _reach_of_pause, _pause, has_basis=True),
    Action("resume", _reach_of_resume, _resume),
    Action("hold", _reach_of_hold, hold),
    Action("lift", _reach_of_lift, lift, has_basis=True),
)
