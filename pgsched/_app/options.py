"""The options that every kind of scheduler takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from pgsched._alerting.alert import Alert
from pgsched._calendar.business_days import Calendar
from pgsched._execution.calling import Around
from pgsched._model.records import JobRun
from pgsched._values.durations import Duration

_OnRun = Callable[[JobRun], Any]
_OnAlert = Callable[[Alert], Any]
_OnError = Callable[[BaseException, JobRun], Any]


class SchedulerOptions(TypedDict, total=False):
    concurrency: int
    poll_interval: Duration
    late_after: Duration
    lease: Duration
    abort_grace: Duration
    shutdown_grace: Duration
    start_timeout: Duration
    stall_limit: Duration
    pool_size: int
    retention: Duration | None
    run_jobs: bool
    migrate: bool
    settings: Mapping[str, Mapping[str, Any]] | None
    provide: Mapping[Any, Any] | None
    resolve: Callable[[Any], Any] | None
    lifespan: Any
    around_run: Around | Sequence[Around] | None
    on_run: _OnRun | Sequence[_OnRun] | None
    on_error: _OnError | Sequence[_OnError] | None
    heartbeat_database_url: str | None
    calendars: Mapping[str, Calendar] | None
    archive: str | None
    keep_logs: Literal["none", "failed", "all"]
    on_alert: _OnAlert | Sequence[_OnAlert] | None
    heartbeat_url: str | None
    dashboard_url: str | None
