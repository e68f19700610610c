import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support import free_port, require_program, wait_for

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
