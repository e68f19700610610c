"""The buttons that start new runs, and end those that are under way."""

from collections import Counter

from pgsched._calendar.phrases import counted
from pgsched._client import cautions, operations, periods
from pgsched._db.statements import Script, call, sql
from pgsched._explain.repairs import command
from pgsched._model.arguments import misfit_of
from pgsched._model.periods import read_period
from pgsched._values.errors import InvalidRequestError
from pgsched.dashboard._confirmations import EXAMPLES, Action, Answer, Confirmed, Reach, Target
from pgsched.dashboard._input import number, search


def _reach_of_trigger(target: Target) -> Script[Reach]:
    known = yield from operations.find_job(target.job)
    key, tenant, period = target.key or None, target.tenant, search(target.query, "period") or None
    needs_args = misfit_of(None, known.args_schema) is not None
    if needs_args and not (
        yield from operations.has_schedule(known, operations.filters(key, tenant))
    ):
        instead = command("trigger", target.job, key=key, tenant=tenant, period=period, args="JSON")
        return Reach({"command_with_args": instead}, is_empty=True)
    own = fan_outs = 0
    if key is not None and tenant is None:
        (schedules,) = yield sql("actions/count_schedules")(job=target.job, key=key, tenant_id=None)
        own, fan_outs = schedules["own"], schedules["fan_outs"]
    for_everyone = bool(fan_outs) or (known.policy.per_tenant and tenant is None and not own)
    runs: int | None = own or 1
    if for_everyone:
        zones = yield from known.directory.zones()
        runs = None if zones is None else own + sum(zones.values())
    notices = yield from cautions.before_manual_run(target.job, key, tenant, period=period)
    facts = {"runs": runs, "for_everyone": for_everyone, "period": period, "notices": notices}
    return Reach(facts, basis=str(runs), is_empty=runs == 0)


def _trigger(target: Target, confirmed: Confirmed) -> Script[Answer]:
    request = yield from operations.trigger(
        target.job,
        target.key or None,
        tenant_id=target.tenant,
        period=search(target.query, "period") or None,
        **confirmed.attribution,
    )
    return Answer("The run has been asked for.", request)


def _period_and_lane(target: Target) -> Script[dict[str, str]]:
    """The button is for one lane, so a key or a tenant that is left out means none."""
    known = yield from operations.find_job(target.job)
    period = read_period(target.job, known.policy.once_per, search(target.query, "period"))
    lane = {"key": target.key or "", "tenant_id": target.tenant or ""}
    return {"job": known.first_name, "period": period, **lane}


def _reach_of_reopening(target: Target) -> Script[Reach]:
    lane = yield from _period_and_lane(target)
    times = [row["times_reopened"] for row in (yield sql("actions/list_done_periods")(**lane))]
    return Reach({"period": lane["period"]}, basis=str(times), is_empty=not times)


def reopen(target: Target, confirmed: Confirmed) -> Script[Answer]:
    lane = yield from _period_and_lane(target)
    if not (yield sql("actions/list_done_periods")(**lane)):
        raise InvalidRequestError(
            f"{lane['period']} is not done in that lane, so nothing was reopened."
        )
    yield sql("actions/reopen")(**lane, **confirmed.attribution)
    (request,) = yield from periods.run_reopened(**lane, **confirmed.attribution)
    return Answer(f"{lane['period']} is open again, and its run has been asked for.", request)


def _reach_of_cancellation(target: Target) -> Script[Reach]:
    work = yield sql("actions/list_work")(
        job=target.job,
        key=target.key,
        tenant_id=target.tenant,
        occurrence=number(target.query, "occurrence"),
    )
    states = Counter[str]()
    for row in work:
        states[row["state"]] += row["lanes"] or 1
    examples = [
        {"schedule_key": row["key"], "tenant_id": row["tenant"]}
        for row in work[:EXAMPLES]
        if row["lanes"] == 1
    ]
    facts = {
        "states": states,
        "examples": examples,
        "instants": sorted({row["scheduled_at"] for row in work} - {None}),
    }
    return Reach(facts, list({row["id"] for row in work}), is_empty=not work)


def _cancel(target: Target, confirmed: Confirmed) -> Script[Answer]:
    (request,) = yield sql("actions/request")(
        kind="cancel",
        job=target.job,
        ids=confirmed.ids,
        **(yield from _lane_to_cancel(target)),
        **confirmed.attribution,
    )
    yield call("_apply_stops")
    (done,) = yield sql("actions/read_cancellation")(id=request["id"])
    if done["reached"] is None:
        return Answer("The cancellation is under way.", request["id"])
    return Answer(f"The cancellation reached {counted(done['reached'], 'run')}.", request["id"])


def _lane_to_cancel(target: Target) -> Script[dict[str, str | None]]:
    """For the audit. The link for one run does not name its lane."""
    if (occurrence := number(target.query, "occurrence")) is not None:
        for row in (yield sql("actions/find_lane_of_occurrence")(id=occurrence)):
            return dict(row)
    return {"key": target.key, "tenant_id": target.tenant}


ACTIONS = (
    Action("trigger", _reach_of_trigger, _trigger, has_basis=True),
    Action("reopen", _reach_of_reopening, reopen, has_basis=True),
    Action("cancel", _reach_of_cancellation, _cancel),
)
