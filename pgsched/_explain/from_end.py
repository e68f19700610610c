"""What ``why`` adds for a schedule with measured_from="end": where its next instant stands."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pgsched._calendar.zones import zone_info
from pgsched._db.statements import Script, sql
from pgsched._explain.explanation import Answer
from pgsched._explain.lane_history import LaneHistory
from pgsched._explain.repairs import START_A_WORKER, command
from pgsched._model.from_end import instant_after, is_from_end
from pgsched._values.durations import format_duration


def with_next_instant(answers: list[Answer], lane: LaneHistory, zone: str) -> Script[list[Answer]]:
    """Adds a sentence to the last answer, if the schedule is measured from the end."""
    shared = lane.policy.single_instance or lane.key is not None
    if not (is_from_end(lane.timing) and shared) or answers[-1].verdict == "not-a-tenant":
        return answers
    rows = yield sql("from_end/describe_lanes")(
        job=lane.first_name, key=lane.key or "", tenant_id=lane.tenant_id, owner=lane.owner
    )
    if not rows:
        return answers
    *earlier, last = answers
    text, repair = _outlook(lane, rows[0], zone)
    sentence = f"{last.sentence} {text}"
    return [*earlier, replace(last, sentence=sentence, repair=last.repair or repair)]


def _outlook(lane: LaneHistory, row: Mapping[str, Any], zone: str) -> tuple[str, str | None]:
    """A sentence, and the command that gets the lane going again."""
    timing = lane.timing
    assert timing is not None and timing.every is not None
    every = format_duration(timing.every)
    if not lane.policy.enabled:
        return "It has no next instant while the job is disabled.", None
    if row["paused"]:
        resume = command("resume", lane.job, key=lane.key, tenant=lane.tenant_id)
        return "It has no next instant while it is paused.", resume
    if lane.error:
        return f"Its next instant cannot be planned: {lane.error}", None
    if row["unfinished"] and row["ended_at"] is None:
        text = f"Its next instant comes {every} after the unfinished run ends"
    elif (instant := instant_after(timing, row["ended_at"], lane.now, lane.checkpoint)) is None:
        return "Its schedule has ended.", None
    else:
        local = instant.astimezone(zone_info(zone)).replace(tzinfo=None)
        text = f"Its next instant is {local.isoformat(' ', 'seconds')} {zone}"
        if row["ended_at"] is not None and instant == row["ended_at"] + timing.every:
            whose = "a tenant's" if lane.fans_out and lane.tenant_id is None else "its"
            text += f", {every} after {whose} last scheduled run ended"
    if not lane.workers:
        return f"{text}, but no live worker declares the job.", START_A_WORKER
    return f"{text}.", None
