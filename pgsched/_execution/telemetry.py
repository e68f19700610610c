"""Spans and metrics, through OpenTelemetry's global providers. With none set, they cost nothing."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import product
from typing import Any

from opentelemetry import context, metrics, trace

from pgsched._execution.attempt import Attempt

# OpenTelemetry's own buckets are meant for milliseconds.
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400)


def tracing() -> bool:
    idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return not isinstance(trace.get_tracer_provider(), idle)


def has_meter_provider() -> bool:
    """Whether a global one is set. Those of the API's own package are stand-ins for none."""
    return not type(metrics.get_meter_provider()).__module__.startswith(metrics.__name__)


def measuring() -> bool:
    return bool(_own_providers) or has_meter_provider()


@cache
def _tracer() -> trace.Tracer:
    return trace.get_tracer("pgsched")


def begin_span(attempt: Attempt) -> None:
    """Each run starts a trace, which is current for the rest of the run's own context."""
    attributes = {
        "job": attempt.job._declared_name,
        "tenant_id": attempt.tenant_id,
        "schedule_key": attempt.key,
        "scheduled_at": attempt.scheduled_at.isoformat(),
        "origin": attempt.origin,
        "attempt": attempt.number,
        "correlation_id": attempt.correlation_id,
    }
    attempt.span = span = _tracer().start_span(
        attempt.job._declared_name,
        context.Context(),
        trace.SpanKind.CONSUMER,
        {name: value for name, value in attributes.items() if value is not None},
    )
    context.attach(trace.set_span_in_context(span))
    if span.is_recording():
        attempt.trace_id = trace.format_trace_id(span.get_span_context().trace_id)


def end_span(attempt: Attempt) -> None:
    span, attempt.span = attempt.span, None
    assert span is not None
    if attempt.outcome == "failed" and attempt.error_code != "COMPLETION_ROLLED_BACK":
        span.set_status(trace.StatusCode.ERROR, attempt.error)
        span.set_attribute("error.type", attempt.error_code or "")
        if attempt.traceback:
            # The stored text, from which passwords are gone, and not the exception itself.
            details = {"message": attempt.error or "", "stacktrace": attempt.traceback}
            span.add_event("exception", {f"exception.{k}": v for k, v in details.items()})
    span.end()


class _Gauges:
    """What was last read from the database, by job. It is withheld once it is out of date."""

    def __init__(self) -> None:
        self.backlogs: dict[str, float] = {}
        self.last_successes: dict[str, float] = {}
        self.overdue: dict[str, float] = {}
        self.expiry: dict[str, float] = {}  # on the monotonic clock
        self.observed_by: set[int] = set()  # the threads that have collected metrics

    def observe(self, values: dict[str, float], _: object) -> Iterator[metrics.Observation]:
        self.observed_by.add(threading.get_ident())
        now = time.monotonic()
        for job, value in list(values.items()):
            if now < self.expiry[job]:
                yield metrics.Observation(value, {"job_name": job})


def _create_histogram(meter: metrics.Meter, *about: str) -> metrics.Histogram:
    try:
        return meter.create_histogram(*about, explicit_bucket_boundaries_advisory=BUCKETS)
    except TypeError:  # before OpenTelemetry 1.30, only a provider's view can set the buckets
        return meter.create_histogram(*about)


class _Instruments:
    def __init__(self, provider: metrics.MeterProvider) -> None:
        meter = provider.get_meter("pgsched")
        self.runs = meter.create_counter("scheduled_job_runs", "", "Rows added to the history")
        self.dropped_hook_calls = meter.create_counter(
            "scheduled_job_hook_calls_dropped", "", "Recorded runs that the hooks never heard of"
        )
        histogram = partial(_create_histogram, meter)
        self.duration = histogram("scheduled_job_duration", "s", "How long runs took")
        self.lag = histogram("scheduled_job_start_lag", "s", "From an instant to its first start")
        meter.create_observable_gauge(
            "scheduled_job_backlog",
            [partial(_gauges.observe, _gauges.backlogs)],
            description="Occurrences that are due and have no worker yet, over all workers",
        )
        meter.create_observable_gauge(
            "scheduled_job_last_success_timestamp",
            [partial(_gauges.observe, _gauges.last_successes)],
            "s",
            "When the job last succeeded, on any worker",
        )
        meter.create_observable_gauge(
            "scheduled_job_overdue",
            [partial(_gauges.observe, _gauges.overdue)],
            description="1 while pgsched.job_status has the job as overdue, and otherwise 0",
        )


_gauges = _Gauges()
_instruments_of = cache(_Instruments)
_own_providers: list[metrics.MeterProvider] = []


def _instruments() -> list[_Instruments]:
    shared = [metrics.get_meter_provider()] if has_meter_provider() else []
    return [_instruments_of(provider) for provider in (*shared, *_own_providers)]


def also_measure_with(provider: metrics.MeterProvider) -> None:
    """Record the metrics in this provider as well as in the global one."""
    _own_providers.append(provider)


def are_collected_by(collect: Callable[[], object]) -> bool:
    """Whether calling ``collect`` reads pgsched's metrics, even before they have any values."""
    _instruments()
    _gauges.observed_by.clear()
    collect()
    return threading.get_ident() in _gauges.observed_by


def set_gauges(rows: Iterable[Mapping[str, Any]], valid_for: float) -> None:
    """Show the rows of read_gauges.sql for so many seconds."""
    expiry = time.monotonic() + valid_for
    for row in rows:
        job = row["job"]
        if job not in _gauges.backlogs:  # start at zero, so that the first one shows as an increase
            count_runs(job, "failed", 0)
            count_dropped_hook_calls(job, 0)
        _gauges.expiry[job] = expiry
        _gauges.backlogs[job] = row["backlog"]
        _gauges.overdue[job] = int(row["overdue"])
        if row["success"] is not None:
            _gauges.last_successes[job] = row["success"]


def count_runs(job: str, status: str, runs: int) -> None:
    for instruments in _instruments():
        instruments.runs.add(runs, {"job_name": job, "status": status})


def count_dropped_hook_calls(job: str, runs: int) -> None:
    for instruments in _instruments():
        instruments.dropped_hook_calls.add(runs, {"job_name": job})


def time_runs(attempts: Iterable[Attempt]) -> None:
    if not measuring():
        return
    for attempt, instruments in product(attempts, _instruments()):
        if attempt.start is not None and attempt.took is not None:
            labels = {"job_name": attempt.job._declared_name}
            instruments.duration.record(attempt.took, labels)
            if attempt.number == 1 and attempt.origin == "schedule":
                lag = attempt.start - attempt.scheduled_at.timestamp()
                instruments.lag.record(max(lag, 0), labels)
