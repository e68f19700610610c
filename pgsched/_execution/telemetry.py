"""Spans and metrics, through OpenTelemetry's global providers. With none set, they cost nothing."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from opentelemetry import context, metrics, trace

from pgsched._execution.attempt import Attempt

# OpenTelemetry's own buckets are meant for milliseconds.
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400)

backlogs: dict[str, float] = {}
last_successes: dict[str, float] = {}


def tracing() -> bool:
    idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return not isinstance(trace.get_tracer_provider(), idle)


def measuring() -> bool:
    name = type(metrics.get_meter_provider()).__name__
    return name not in ("_ProxyMeterProvider", "NoOpMeterProvider")


@cache
def _tracer() -> trace.Tracer:
    return trace.get_tracer("pgsched")


def begin_span(attempt: Attempt) -> None:
    """Each run starts a trace, which is current for the rest of the run's own context."""
    attributes = {
        "job": attempt.job.name,
        "tenant_id": attempt.tenant_id,
        "schedule_key": attempt.key,
        "scheduled_at": attempt.scheduled_at.isoformat(),
        "origin": attempt.origin,
        "attempt": attempt.number,
        "correlation_id": attempt.correlation_id,
    }
    attempt.span = span = _tracer().start_span(
        attempt.job.name,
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


class _Instruments:
    def __init__(self) -> None:
        meter = metrics.get_meter("pgsched")
        self.runs = meter.create_counter("scheduled_job_runs", "", "Rows added to the history")
        histogram = partial(meter.create_histogram, explicit_bucket_boundaries_advisory=_SECONDS)
        self.duration = histogram("scheduled_job_duration", "s", "How long runs took")
        self.lag = histogram("scheduled_job_start_lag", "s", "From an instant to its first start")
        meter.create_observable_gauge(
            "scheduled_job_backlog",
            [partial(_observe, backlogs)],
            description="Occurrences that are due and have no worker yet, over all workers",
        )
        meter.create_observable_gauge(
            "scheduled_job_last_success_timestamp",
            [partial(_observe, last_successes)],
            "s",
            "When the job last succeeded, on any worker",
        )


_instruments = cache(_Instruments)


def _observe(values: dict[str, float], _: metrics.CallbackOptions) -> Iterator[metrics.Observation]:
    for job, value in list(values.items()):
        yield metrics.Observation(value, {"job_name": job})


def count_runs(job: str, status: str, runs: int) -> None:
    if measuring():
        _instruments().runs.add(runs, {"job_name": job, "status": status})


def time_runs(attempts: Iterable[Attempt]) -> None:
    if not measuring():
        return
    instruments = _instruments()
    for attempt in attempts:
        if attempt.start is not None and attempt.took is not None:
            labels = {"job_name": attempt.job.name}
            instruments.duration.record(attempt.took, labels)
            if attempt.number == 1 and attempt.origin == "schedule":
                lag = attempt.start - attempt.scheduled_at.timestamp()
                instruments.lag.record(max(lag, 0), labels)
