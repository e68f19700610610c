"""Setting up OpenTelemetry's providers from ``--listen`` and the standard OTEL_* variables."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from pgsched._execution import telemetry
from pgsched._values.errors import ConfigurationError


@contextmanager
def exporting(*, prometheus: bool) -> Iterator[None]:
    """A provider that the application has set itself is left alone."""
    with ExitStack() as stack:
        if _exported("TRACES") and not telemetry.tracing():
            stack.callback(_set_tracer_provider().shutdown)
        if prometheus and telemetry.measuring():
            click.echo(
                "The application has its own MeterProvider. For /metrics to show the jobs, give it "
                "a PrometheusMetricReader.",
                err=True,
            )
        elif (prometheus or _exported("METRICS")) and not telemetry.measuring():
            stack.callback(_set_meter_provider(prometheus).shutdown, 3_000)
        yield


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _exported(signal: str) -> bool:
    exporter = _variable(f"{signal}_EXPORTER")
    endpoint = _variable(f"EXPORTER_OTLP_{signal}_ENDPOINT") or _variable("EXPORTER_OTLP_ENDPOINT")
    if _variable("SDK_DISABLED") == "true" or not ("otlp" in exporter if exporter else endpoint):
        return False
    protocol = _variable(f"EXPORTER_OTLP_{signal}_PROTOCOL") or _variable("EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise ConfigurationError(
            f'pgsched exports OTLP as "http/protobuf", not "{protocol}". Change '
            "OTEL_EXPORTER_OTLP_PROTOCOL, or set up your own providers in the application."
        )
    return True


def _resource() -> Any:
    from opentelemetry.sdk.resources import Resource

    found = Resource.create()
    unnamed = str(found.attributes["service.name"]).startswith("unknown_service")
    own = {"service.instance.id": f"{os.uname().nodename}-{os.getpid()}"}
    return (
        Resource(own).merge(found).merge(Resource({"service.name": "pgsched"} if unnamed else {}))
    )


def _set_tracer_provider() -> Any:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider


def _set_meter_provider(prometheus: bool) -> Any:
    from opentelemetry import metrics
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader

    readers: list[MetricReader] = []
    if prometheus:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader

        readers.append(PrometheusMetricReader())
    if _exported("METRICS"):
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter

        readers.append(PeriodicExportingMetricReader(OTLPMetricExporter()))
    provider = MeterProvider(readers, _resource(), shutdown_on_exit=False)
    metrics.set_meter_provider(provider)
    return provider
