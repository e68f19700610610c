"""An execution for calling a handler directly."""

import json
import uuid
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any, cast

from pgsched._calendar.instants import require_aware
from pgsched._execution.attempt import Attempt
from pgsched._execution.execution import Host, JobExecution
from pgsched._execution.signal import CANCELLED
from pgsched._model.answers import LastSuccess
from pgsched._model.arguments import checked_args
from pgsched._model.following import Upstream
from pgsched._model.job import Job
from pgsched._model.records import Origin
from pgsched._values.json_values import is_pydantic
from pgsched._values.text import encode_json
from pgsched.testing._clock import FixedClock
from pgsched.testing._memory import MemoryFence


class DirectExecution(JobExecution):
    """Also shows what the handler wrote, and lets the test abort it."""

    @property
    def completed(self) -> bool:
        return self._attempt.completed

    @property
    def completed_result(self) -> Any:
        """What the handler gave to ``complete`` as ``result``."""
        return json.loads(self._attempt.completion_result or "null")

    @property
    def saved_progress(self) -> Any:
        assert isinstance(self._host.fence, MemoryFence)
        return json.loads(self._host.fence.progress.get(self.occurrence_id, "null"))

    def abort(self, reason: str = CANCELLED) -> None:
        self.signal._abort(reason)


def execution(
    *,
    job: str = "test.job",
    occurrence_id: int = 1,
    scheduled_at: datetime | None = None,
    started_at: datetime | None = None,
    attempt: int = 1,
    tenant_id: str | None = None,
    schedule_key: str | None = None,
    args: Any = None,
    origin: str = "schedule",
    correlation_id: str | None = None,
    time_zone: str = "UTC",
    progress: Any = None,
    draining: bool = False,
    period: str | None = None,
    last_success: LastSuccess | None = None,
    upstream: Upstream | None = None,
    args_type: type[Any] | None = None,
) -> DirectExecution:
    """A ``JobExecution`` with these fields. ``complete`` and ``save_progress`` need no database.

    ``args_type`` defaults to the class of ``args``, if that is a dataclass or a Pydantic model.
    """
    if args_type is None and (is_dataclass(type(args)) or is_pydantic(type(args))):
        args_type = type(args)
    declared = Job(job, lambda: None, args_type=args_type)
    instant = require_aware(scheduled_at or FixedClock().now(), "scheduled_at")
    made = Attempt(
        id=occurrence_id,
        token=1,
        job=declared,
        key=schedule_key,
        tenant_id=tenant_id,
        scheduled_at=instant,
        origin=cast(Origin, origin),
        number=attempt,
        failures=0,
        time_zone=time_zone,
        args=checked_args(args, declared._args_schema, f'Job "{job}"'),
        progress=encode_json(progress, "progress"),
        period=period,
    )
    made.last_success, made.upstream = last_success, upstream
    made.start = require_aware(started_at or instant, "started_at").timestamp()
    made.correlation_id = correlation_id or str(uuid.uuid4())
    host = Host(MemoryFence(), None)
    host.draining = draining
    return DirectExecution(made, host)
