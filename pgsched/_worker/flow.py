"""The one state that tells a worker's loops how work is flowing through it."""

import logging
from enum import Enum, auto

from pgsched._values.errors import PgschedError

logger = logging.getLogger("pgsched")


class FlowState(Enum):
    IDLE = auto()  # nothing more is due
    BACKLOG = auto()  # more may be due, so claim again when a run ends
    STREAMING = auto()  # a backlog that fills large claims, so record in large batches too
    LIMITED = auto()  # what is due waits for its job's concurrency, until a run is recorded
    THROTTLED = auto()  # too many runs wait to be recorded, so claim nothing
    STOPPED = auto()  # for good: the worker is stopping, or cannot go on


class Flow:
    """The claimer sets the state. The completer, the planner and the health check read it."""

    def __init__(self) -> None:
        self.state = FlowState.IDLE
        self.fatal_error: PgschedError | None = None

    @property
    def stopped(self) -> bool:
        return self.state is FlowState.STOPPED

    @property
    def waits_for_slots(self) -> bool:
        return self.state in (FlowState.BACKLOG, FlowState.STREAMING)

    @property
    def waits_for_recording(self) -> bool:
        return self.state in (FlowState.LIMITED, FlowState.THROTTLED)

    def enter(self, state: FlowState) -> None:
        if not self.stopped:
            self.state = state

    def give_up(self, error: PgschedError) -> None:
        self.enter(FlowState.STOPPED)
        if self.fatal_error is None:
            self.fatal_error = error
            logger.error("This worker takes no more work. %s", error)
