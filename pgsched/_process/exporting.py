"""Setting up OpenTelemetry's providers from ``--listen`` and the standard OTEL_* variables."""

import importlib
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from pgsched._execution import telemetry

_FLUSH_SECONDS = 2.0  # how long the exit waits for a collector
_DISABLED = "OTEL_SDK_DISABLED"
_HEADER_LOGGER = "opentelemetry.util.re"
_PACKAGES = {
    "http/protobuf": "opentelemetry.exporter.otlp.proto.http",
    "grpc": "opentelemetry.exporter.otlp.proto.grpc",
}
_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}

logger = logging.getLogger("pgsched")


class Exporting:
    """The providers that a command sets up. Leaving the ``with`` block sends what they hold."""

    def __init__(self, *, prometheus: bool) -> None:
        self._prometheus = prometheus
        self._shutdowns: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # In threads, because an exporter retries for as long as it likes.
        threads = [threading.Thread(target=each, daemon=True) for each in self._shutdowns]
        give_up = time.monotonic() + _FLUSH_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(give_up - time.monotonic(), 0))
        if any(thread.is_alive() for thread in threads):
            logger.warning(
                "The OpenTelemetry collector did not answer within %g s, so the last spans and "
                "metrics may be lost.",
                _FLUSH_SECONDS,
            )

    def set_up(self) -> None:
        """Set the global providers that the application has not set.

        Each can be set only once, so call this after the application's lifespan has begun.
        """
        logging.getLogger(_HEADER_LOGGER).addFilter(_hide_header)
        if _variable(_DISABLED) != "true":
            if not telemetry.tracing():
                with _stopping_no_job("No traces are exported"):
                    self._set_tracer_provider()
            if not telemetry.has_meter_provider():
                with _stopping_no_job("No metrics are exported"):
                    self._set_meter_provider()
        if self._prometheus:
            with _stopping_no_job("/metrics does not show the jobs"):
                self._fill_metrics_page()

    def _set_tracer_provider(self) -> None:
        if (exporter := _otlp_exporter("TRACES")) is None:
            return
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(exporter))
        trace.set_tracer_provider(provider)
        self._shutdowns.append(provider.shutdown)

    def _set_meter_provider(self) -> None:
        from opentelemetry import metrics

        readers = [_prometheus_reader()] if self._prometheus else []
        if (exporter := _otlp_exporter("METRICS")) is not None:
            from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

            readers.append(PeriodicExportingMetricReader(exporter))
        if readers:
            metrics.set_meter_provider(self._meter_provider(readers))

    def _fill_metrics_page(self) -> None:
        """/metrics shows the jobs even if the global provider is off, or sends them elsewhere."""
        from prometheus_client import REGISTRY

        if not telemetry.are_collected_by(lambda: list(REGISTRY.collect())):
            with _sdk_enabled():
                telemetry.also_measure_with(self._meter_provider([_prometheus_reader()]))

    def _meter_provider(self, readers: list[Any]) -> Any:
        from opentelemetry.sdk.metrics import Histogram, MeterProvider
        from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View

        buckets = ExplicitBucketHistogramAggregation(telemetry.BUCKETS)
        view = View(Histogram, meter_name="pgsched", aggregation=buckets)
        provider = MeterProvider(readers, _resource(), shutdown_on_exit=False, views=[view])
        self._shutdowns.append(provider.shutdown)
        return provider


@contextmanager
def _stopping_no_job(consequence: str) -> Iterator[None]:
    """OpenTelemetry reads its variables as it builds each part, and raises errors of many types."""
    try:
        yield
    except Exception as error:
        logger.warning("%s, because an OTEL_* variable is wrong: %s", consequence, error)


def _hide_header(record: logging.LogRecord) -> bool:
    """OpenTelemetry logs a header that it cannot read, and that usually holds a token."""
    record.args = ()
    record.msg = "A header in OTEL_EXPORTER_OTLP_*HEADERS is left out. Write each as name=value."
    return True


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _otlp_option(signal: str, option: str) -> str:
    prefix = "OTEL_EXPORTER_OTLP"
    return _variable(f"{prefix}_{signal}_{option}") or _variable(f"{prefix}_{option}")


def _otlp_exporter(signal: str) -> Any:
    """The exporter that the variables ask for, or None."""
    chosen = _variable(f"OTEL_{signal}_EXPORTER")
    if not ("otlp" in chosen if chosen else _otlp_option(signal, "ENDPOINT")):
        return None
    protocol = _otlp_option(signal, "PROTOCOL") or "http/protobuf"
    module, name = _EXPORTERS[signal]
    if protocol not in _PACKAGES:
        problem = f'the protocol is "{protocol}". Use "http/protobuf" or "grpc".'
    else:
        try:
            return getattr(importlib.import_module(f"{_PACKAGES[protocol]}.{module}"), name)()
        except ImportError:
            problem = f"{protocol} needs: pip install {_PACKAGES[protocol].replace('.', '-')}"
    logger.warning("No %s are exported, because %s", signal.lower(), problem)
    return None


def _prometheus_reader() -> Any:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader

    return PrometheusMetricReader()


@contextmanager
def _sdk_enabled() -> Iterator[None]:
    """A provider reads OTEL_SDK_DISABLED when it is made, and has no argument to override it."""
    disabled = os.environ.pop(_DISABLED, None)
    try:
        yield
    finally:
        if disabled is not None:
            os.environ[_DISABLED] = disabled


def _resource() -> Any:
    from opentelemetry.sdk.resources import Resource

    found = Resource.create()
    unnamed = str(found.attributes["service.name"]).startswith("unknown_service")
    own = {"service.instance.id": f"{socket.gethostname()}-{os.getpid()}"}
    return (
        Resource(own).merge(found).merge(Resource({"service.name": "pgsched"} if unnamed else {}))
    )
