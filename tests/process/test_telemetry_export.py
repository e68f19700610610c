import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from chaos.proxy import Proxy
from support import free_port, require_program, wait_for, with_parts

APP = """
from opentelemetry import trace
from pgsched import Scheduler

scheduler = Scheduler()

@scheduler.job("billing.send", every="500ms", tenancy="per-tenant")
def send(execution):
    with trace.get_tracer("shop").start_as_current_span("render"):
        pass
    if execution.tenant_id == "broken":
        raise ValueError("no paper")
"""
METRICS = (
    "scheduled_job_runs_total",
    "scheduled_job_duration_seconds_count",
    "scheduled_job_start_lag_seconds_count",
    "scheduled_job_backlog",
    "scheduled_job_overdue",
    "scheduled_job_last_success_timestamp_seconds",
)


@pytest.fixture(autouse=True)
def _application(write, db):
    write("app.py", APP)
    db.execute("insert into pgsched.tenants (id) values ('acme'), ('broken')")


def get(port, path, **params):
    """The answer, or None while nothing listens."""
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", params=params, trust_env=False)
    except httpx.TransportError:
        return None


def test_prometheus_scrapes_a_worker(worker, spawn, write):
    program, port, own_port = require_program("prometheus"), free_port(), free_port()
    write(
        "prometheus.yml",
        f"""
        scrape_configs:
          - job_name: workers
            scrape_interval: 1s
            static_configs: [{{targets: ["127.0.0.1:{port}"]}}]
        """,
    )
    worker("app.py", "--listen", f"127.0.0.1:{port}")
    paths = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    spawn(program, *paths, f"--web.listen-address=127.0.0.1:{own_port}")

    def series(query):
        answer = get(own_port, "/api/v1/query", query=query)
        return answer.json()["data"]["result"] if answer and answer.is_success else []

    for name in METRICS:
        for found in wait_for(lambda name=name: series(name), 90):
            labels = found["metric"]
            assert (labels["job"], labels["job_name"]) == ("workers", "billing.send")
            assert not {"acme", "broken"} & set(labels.values())
    for status in ("succeeded", "failed"):
        wait_for(lambda s=status: series(f'scheduled_job_runs_total{{status="{s}"}} > 0'))
    assert series("time() - scheduled_job_last_success_timestamp_seconds < 600")
    statuses = [get(port, path).status_code for path in ("/healthz", "/readyz", "/other")]
    assert statuses == [200, 200, 404]


def test_a_port_in_use_is_a_clear_error(cli, receiver):
    refused = cli("worker", "app.py", "--listen", f"127.0.0.1:{receiver.server_port}")
    assert (refused.returncode, refused.stderr.startswith("Cannot listen on")) == (1, True)


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                    server.spans += [span for scope in group.scope_spans for span in scope.spans]
            else:
                for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                    server.metrics |= {m.name for s in group.scope_metrics for m in s.metrics}
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.metrics = [], set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_standard_variables_export_a_span_for_each_run_and_the_metrics(worker, db, receiver):
    endpoint = f"http://127.0.0.1:{receiver.server_port}"
    process = worker("app.py", env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "no_proxy": "*"})
    ran = "select * from pgsched.runs where started_at is not null"
    wait_for(lambda: len(db.rows(ran)) >= 4, 60)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    spans = {(span.trace_id.hex(), span.name): span for span in receiver.spans}
    for run in db.rows(ran):
        span, child = spans[run["trace_id"], "billing.send"], spans[run["trace_id"], "render"]
        attributes = {each.key: each.value.string_value for each in span.attributes}
        assert attributes["tenant_id"] == run["tenant_id"]
        assert attributes["correlation_id"] == str(run["correlation_id"])
        assert span.status.message == (run["error"] or "")
        assert child.parent_span_id == span.span_id
    assert {"scheduled_job_runs", "scheduled_job_duration"} <= receiver.metrics


def run_then_stop(process, db):
    wait_for(lambda: db.value("select count(*) > 1 from pgsched.runs where started_at is not null"))
    process.signal(signal.SIGTERM)
    assert process.wait() == 0


def metrics_page(port):
    return answer.text if (answer := get(port, "/metrics")) else ""


@pytest.mark.slow
def test_spans_are_exported_over_grpc(worker, db):
    names = set()

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            for group in request.resource_spans:
                names.update(span.name for scope in group.scope_spans for span in scope.spans)
            return ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    env = {
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://127.0.0.1:{port}",
        "no_proxy": "127.0.0.1",
    }
    try:
        run_then_stop(worker("app.py", env=env), db)
    finally:
        server.stop(0).wait()
    assert names == {"billing.send", "render"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "fix"),
    [("grpc", "pip install opentelemetry-exporter-otlp-proto-grpc"), ("smoke", '"http/protobuf"')],
)
def test_a_protocol_that_cannot_be_used_stops_no_job(worker, db, write, receiver, protocol, fix):
    write("app.py", f"import sys\nsys.modules['grpc'] = None  # as if not installed\n{APP}")
    endpoint = f"http://127.0.0.1:{receiver.server_port}"
    env = {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}
    run_then_stop(process := worker("app.py", env=env), db)
    assert "No traces are exported" in process.output and fix in process.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "lost"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_EXPORTER_OTLP_COMPRESSION": "x"}, "traces"),
        ({"OTEL_BSP_MAX_QUEUE_SIZE": "0"}, "traces"),
        ({"OTEL_METRICS_EXEMPLAR_FILTER": "x"}, "metrics"),
    ],
)
def test_a_variable_that_the_sdk_refuses_stops_no_job(worker, db, receiver, wrong, lost):
    endpoint = f"http://127.0.0.1:{receiver.server_port}"
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "no_proxy": "*", **wrong}
    run_then_stop(process := worker("app.py", "--listen", f"127.0.0.1:{free_port()}", env=env), db)
    assert f"No {lost} are exported, because an OTEL_* variable is wrong" in process.output


@pytest.mark.slow
def test_a_mistyped_header_keeps_its_token_out_of_the_log(worker, db, receiver):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization: Bearer s3cret",
        "no_proxy": "*",
    }
    run_then_stop(process := worker("app.py", env=env), db)
    assert "name=value" in process.output and "s3cret" not in process.output


@pytest.mark.slow
def test_a_collector_that_never_answers_does_not_hold_up_the_exit(worker, db):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
            "no_proxy": "*",
        }
        run_then_stop(process := worker("app.py", env=env), db)
    assert "collector did not answer" in process.output


@pytest.mark.slow
def test_disabling_the_sdk_stops_the_export_but_not_the_metrics_page(worker, db, receiver):
    port, endpoint = free_port(), f"http://127.0.0.1:{receiver.server_port}"
    env = {"OTEL_SDK_DISABLED": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "no_proxy": "*"}
    process = worker("app.py", "--listen", f"127.0.0.1:{port}", env=env)
    wait_for(lambda: all(name in metrics_page(port) for name in METRICS), 60)
    run_then_stop(process, db)
    assert (receiver.spans, receiver.metrics) == ([], set())


OWN_PROVIDERS = """
from contextlib import asynccontextmanager
from opentelemetry import metrics, trace
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

@asynccontextmanager
async def lifespan():
    tracing, reader = TracerProvider(), InMemoryMetricReader()
    exporter = ConsoleSpanExporter(formatter=lambda span: f"own span {span.name}\\n")
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([reader, MORE_READERS]))
    yield
    print("own metrics", "scheduled_job_runs" in reader.get_metrics_data().to_json())
"""


@pytest.mark.slow
@pytest.mark.parametrize("more_readers", ["", "PrometheusMetricReader()"])
def test_providers_set_in_the_lifespan_are_used(worker, db, write, receiver, more_readers):
    own = OWN_PROVIDERS.replace("MORE_READERS", more_readers)
    write("app.py", own + APP.replace("Scheduler()", "Scheduler(lifespan=lifespan)"))
    port, endpoint = free_port(), f"http://127.0.0.1:{receiver.server_port}"
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "no_proxy": "*"}
    process = worker("app.py", "--listen", f"127.0.0.1:{port}", env=env)
    wait_for(lambda: all(name in metrics_page(port) for name in METRICS), 60)
    assert metrics_page(port).count("scheduled_job_backlog{") == 1
    run_then_stop(process, db)
    assert "own span billing.send" in process.output and "own metrics True" in process.output
    assert receiver.spans == []


@pytest.mark.slow
def test_gauges_are_withdrawn_while_the_database_cannot_be_read(worker, postgres, url):
    port = free_port()
    with Proxy(postgres.port) as proxy:
        proxied = with_parts(url, port=proxy.ports[0]) + "?sslmode=disable"
        worker("app.py", "--listen", f"127.0.0.1:{port}", env={"PGSCHED_DATABASE_URL": proxied})
        wait_for(lambda: "scheduled_job_backlog{" in metrics_page(port), 60)
        proxy.freeze()
        wait_for(lambda: "scheduled_job_backlog{" not in metrics_page(port))
        assert "scheduled_job_runs_total{" in metrics_page(port)
        proxy.thaw()
        wait_for(lambda: "scheduled_job_backlog{" in metrics_page(port), 60)


@pytest.mark.slow
def test_dropped_hook_calls_are_a_metric(worker, write):
    opening = "import asyncio\nfrom pgsched._execution import hooks\nhooks.HOOK_TIMEOUT = 0.1\n"
    hanging = "Scheduler(on_run=lambda run: asyncio.Event().wait())"
    write("app.py", opening + APP.replace("Scheduler()", hanging))
    worker("app.py", "--listen", f"127.0.0.1:{(port := free_port())}")
    counted = r'scheduled_job_hook_calls_dropped_total{job_name="billing.send".*} [1-9]'
    wait_for(lambda: re.search(counted, metrics_page(port)), 60)


def test_the_overdue_metric_follows_the_job(worker, write, db):
    write("app.py", APP.replace('== "broken"', '!= "sound"'))
    worker("app.py", "--listen", f"127.0.0.1:{(port := free_port())}")

    def shows(value):
        return re.search(rf"^scheduled_job_overdue\{{.*\}} {value}$", metrics_page(port), re.M)

    wait_for(lambda: shows("1.0"), 60)
    db.execute("select pgsched.pause('billing.send')")
    wait_for(lambda: shows("0.0"), 60)
