"""Says when and why a business calendar moved a lane's date."""

from dataclasses import replace
from datetime import datetime

from pgsched._calendar.units import LATEST_INSTANT, TICK
from pgsched._calendar.words import describe_day_off, describe_move
from pgsched._calendar.zones import zone_info
from pgsched._explain.lane_history import LaneHistory


def move_at(lane: LaneHistory, at: datetime) -> str | None:
    """As ``describe_move``. A later calendar may have moved a date back to this instant."""
    moments = [at, *(each.start + TICK for each in lane.deployments if each.start >= at)]
    for timing in filter(None, map(lane.timing_at, moments)):
        if timing.calendar and timing.count(at - TICK, at):
            return describe_move(timing, at)
    return None


def agreed_move_at(lane: LaneHistory, at: datetime, calendars: list[str]) -> str | None:
    """For a tenant that has one of these calendars: the move, if all that moved a date agree."""
    lanes = [replace(lane, calendar=name) for name in calendars]
    moves = {move_at(each, at) for each in lanes if each.has_instant(at)}
    return moves.pop() if len(moves) == 1 else None


def day_off_at(lane: LaneHistory, moment: datetime) -> str | None:
    """What became of the date of a moment, if the schedule names it and it fires on another."""
    timing = lane.timing_at(moment + TICK)
    if timing is None or timing.calendar is None:
        return None
    return describe_day_off(timing, moment.astimezone(zone_info(timing.time_zone)).date())


def earlier_instant(lane: LaneHistory, at: datetime) -> datetime | None:
    """The instant at which an earlier calendar dealt with the date that this one stands for."""
    timing = lane.timing_at(at)
    if timing is None or timing.calendar is None:
        return None
    local = at.astimezone(zone_info(timing.time_zone))
    date = timing.original_dates(at)[-1]
    ends = [*(each.start for each in lane.deployments[1:]), LATEST_INSTANT]
    for deployment, end in zip(lane.deployments, ends, strict=True):
        old = lane.timing_at(end)
        if end < at and old and old.calendar and (day := old.moved_to(date)):
            then = datetime.combine(day, local.timetz())
            if deployment.start < then <= end and old.count(then - TICK, then):
                return then
    return None
