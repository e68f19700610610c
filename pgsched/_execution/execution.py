"""What a handler is given."""

import hashlib
import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from pgsched._execution.attempt import Attempt
from pgsched._execution.results import encode_kept_result
from pgsched._execution.signal import SHUTDOWN, AbortSignal
from pgsched._execution.timers import Timers
from pgsched._model.answers import LastSuccess
from pgsched._model.following import Upstream
from pgsched._model.records import Origin
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import encode_json

if TYPE_CHECKING:  # typing's own TypeVar takes a default only from Python 3.13
    import typing_extensions

    _Args = typing_extensions.TypeVar("_Args", covariant=True, default=Any)
else:
    _Args = TypeVar("_Args", covariant=True)

NO_TOKEN = -1
CURRENT: ContextVar["JobExecution | None"] = ContextVar("pgsched.execution", default=None)
_making_signal = threading.Lock()


class Fence(Protocol):
    """Takes a handler's writes. Each raises RunLost unless ``token`` still holds the run."""

    async def complete(self, attempt: Attempt, token: int, on: Any) -> None: ...

    def complete_sync(self, attempt: Attempt, token: int, on: Any) -> None: ...

    async def save_progress(self, attempt: Attempt, token: int, progress: str, on: Any) -> None: ...

    def save_progress_sync(self, attempt: Attempt, token: int, progress: str, on: Any) -> None: ...


class Host:
    """What a worker offers to all of its runs: the fence, the clock, and whether it is stopping."""

    def __init__(self, fence: Fence, timers: Timers | None, *, simulated: bool = False) -> None:
        self.fence = fence
        self.timers = timers
        self.simulated = simulated
        self.draining = False

    def signal_of(self, attempt: Attempt) -> AbortSignal:
        """Made on first use, as most runs never need one."""
        if attempt.signal is None:
            with _making_signal:
                if attempt.signal is None:
                    attempt.signal = AbortSignal(self.timers if self.simulated else None)
        return attempt.signal


class JobExecution(Generic[_Args]):
    """One run of a job: which instant and lane it is for, and its link to the scheduler.

    For a job with ``args_type=ReportArgs``, annotate it as ``JobExecution[ReportArgs]``.
    """

    def __init__(self, _attempt: Attempt, _host: Host) -> None:
        self._attempt = _attempt
        self._host = _host

    def __repr__(self) -> str:
        tenant = f" tenant_id={self.tenant_id!r}" if self.tenant_id else ""
        return f"<JobExecution {self.job} {self.scheduled_at.isoformat()}{tenant}>"

    @property
    def job(self) -> str:
        return self._attempt.job._declared_name

    @property
    def occurrence_id(self) -> int:
        return self._attempt.id

    @property
    def scheduled_at(self) -> datetime:
        return self._attempt.scheduled_at

    @property
    def started_at(self) -> datetime:
        return datetime.fromtimestamp(self._attempt.start or 0, UTC)

    @property
    def attempt(self) -> int:
        """Every start counts, from 1."""
        return self._attempt.number

    @property
    def tenant_id(self) -> str | None:
        return self._attempt.tenant_id

    @property
    def schedule_key(self) -> str | None:
        return self._attempt.key

    @property
    def origin(self) -> Origin:
        return self._attempt.origin

    @property
    def time_zone(self) -> str:
        return self._attempt.time_zone

    @property
    def period(self) -> str | None:
        """The ``once_per`` period that this run is for, such as ``2026-09``. None without one."""
        return self._attempt.period

    @property
    def last_success(self) -> LastSuccess | None:
        """The lane's newest success before this instant. Always None without ``remember=True``."""
        return self._attempt.last_success

    @property
    def upstream(self) -> Upstream | None:
        """How the job named in ``after`` did. None for a trigger, and for any other job."""
        return self._attempt.upstream

    @property
    def correlation_id(self) -> str:
        return self._attempt.correlation_id or ""

    @property
    def actor(self) -> str:
        return f"system:{self.job}"

    @property
    def logger(self) -> logging.Logger:
        log = self._attempt.log
        return logging.getLogger(f"pgsched.jobs.{self.job}") if log is None else log.logger

    @property
    def signal(self) -> AbortSignal:
        return self._host.signal_of(self._attempt)

    @property
    def draining(self) -> bool:
        """The worker has been asked to stop. Raise ``JobAborted`` to hand the run to another."""
        return self._host.draining

    @cached_property
    def args(self) -> _Args:
        """The arguments of the stored schedule or the trigger, as the job's ``args_type``.

        Without a type they are as JSON gives them, and an empty dict if there are none.
        """
        attempt = self._attempt
        read = attempt.job._args_type.build if attempt.job._args_type else _untyped
        args: _Args = read(attempt.args)
        return args

    @cached_property
    def progress(self) -> Any:
        """What an earlier attempt last saved, or None."""
        return json.loads(self._attempt.progress or "null")

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt and re-run of one instant, or once_per period, in a lane.

        Under ``once_per_scope="tenant"`` a tenant's keys share it. ``reopen`` gives a new one.
        """
        attempt = self._attempt
        when = attempt.period or attempt.scheduled_at.astimezone(UTC).isoformat()
        # Other systems keep these keys, so the recipe never changes. It has the job's first name.
        key = None if attempt.shares_period else attempt.key
        reopenings = [attempt.times_reopened] if attempt.times_reopened else []
        identity = json.dumps([attempt.job.name, key, attempt.tenant_id, when, *reopenings])
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    async def complete(self, on: Any, *, result: Any = None) -> None:
        """Record the success inside the open transaction ``on``, or raise ``RunLost``.

        A ``result`` commits with it, and stands whatever the handler then returns.
        """
        with self._completing(on, result):
            await self._host.fence.complete(self._attempt, self._token(), on)

    def complete_sync(self, on: Any, *, result: Any = None) -> None:
        with self._completing(on, result):
            self._host.fence.complete_sync(self._attempt, self._token(), on)

    async def save_progress(self, value: Any, on: Any = None) -> None:
        """Store JSON for the next attempt to find in ``progress``, or raise ``RunLost``."""
        text = encode_json(value, "The progress")
        await self._host.fence.save_progress(self._attempt, self._token(saving=True), text, on)

    def save_progress_sync(self, value: Any, on: Any = None) -> None:
        text = encode_json(value, "The progress")
        self._host.fence.save_progress_sync(self._attempt, self._token(saving=True), text, on)

    @contextmanager
    def _completing(self, on: Any, result: Any) -> Iterator[None]:
        """Notes the try first: a handler that catches its error has still lost its transaction."""
        if on is None:
            raise InvalidRequestError(
                "complete needs on=, the connection of your open transaction."
            )
        attempt = self._attempt
        tried_before, attempt.tried_to_complete = attempt.tried_to_complete, True
        attempt.completion_result = None if result is None else encode_kept_result(result)
        try:
            yield
        except InvalidRequestError:  # nothing was sent
            attempt.tried_to_complete = tried_before
            raise
        attempt.completed = True

    def _token(self, *, saving: bool = False) -> int:
        """The token for a write, or NO_TOKEN if the write must not count.

        Such a write is still sent, so that the database fails the caller's transaction.
        """
        attempt, timers = self._attempt, self._host.timers
        attempt.touched = True  # before reading closed, which is set before touched is read
        if attempt.closed:
            return NO_TOKEN
        late = timers is not None and timers.time() > attempt.deadline
        must_stop = late or attempt.abort_reason not in (None, SHUTDOWN)
        return NO_TOKEN if must_stop and not saving else attempt.token


def _untyped(text: str | None) -> Any:
    args = json.loads(text or "null")
    return {} if args is None else args


def current_execution() -> JobExecution | None:
    """The execution of the run that this code is part of, or None outside any."""
    return CURRENT.get()
