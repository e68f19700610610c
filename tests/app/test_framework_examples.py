import re
import signal
import sys
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from support import Database, free_port, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_under_four_uvicorn_workers_each_instant_runs_once(spawn, empty_url):
    port = free_port()
    server = spawn(
        *(sys.executable, "-m", "uvicorn", "main:app", "--workers", 4, "--port", port),
        *("--timeout-worker-healthcheck", 120),
        env={
            "PGSCHED_DATABASE_URL": empty_url,
            "PGSCHED_JOB_CATALOG_REFRESH_PRICES_EVERY": "250ms",
            "PGSCHED_JOB_CATALOG_REFRESH_PRICES_MISSED": "run-all",
        },
        cwd=EXAMPLES / "fastapi_app",
    )
    wait_for(lambda: server.output.count("Application startup complete") == 4, 120)
    with Database(empty_url) as db:
        assert db.value("select count(distinct pid) from pgsched.workers") == 4
        before = db.value("select count(*) from pgsched.runs")
        wait_for(lambda: db.value("select count(*) from pgsched.runs") >= before + 12)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as web:
            assert web.get("/healthz").json() == "ok"
            assert web.get("/jobs").json()[0]["workers"] == 4
            assert web.post("/jobs/catalog.refresh-prices/runs").json()["origin"] == "manual"
            assert web.post("/jobs/catalog.other/runs").status_code == 404
        server.signal(signal.SIGTERM)
        server.wait()
        assert db.value("select count(*) from pgsched.workers") == 0
        ran = db.rows(
            "select * from pgsched.runs where outcome = 'succeeded' order by scheduled_at"
        )
    instants = [run["scheduled_at"] for run in ran if run["origin"] != "manual"]
    assert {b - a for a, b in pairwise(instants)} == {timedelta(milliseconds=250)}
    printed = re.findall(r"Refreshed the prices of (\S+?00:00)\.", server.output)
    assert len(printed) == len(set(printed)) == len(ran)


def test_each_worker_collects_its_own_metrics(worker, db):
    port = free_port()
    options = {"env": {"METRICS_CRON": "* * * * * *"}, "cwd": EXAMPLES / "metrics_collector"}
    workers = [worker("collector.py", *more, **options) for more in ([], ["--listen", f":{port}"])]
    pids = "select array_agg((result->>'pid')::int) from pgsched.runs where result is not null"
    shared = f"{pids} and origin = 'schedule' group by scheduled_at having count(*) > 1"
    wait_for(lambda: len(db.column(shared)) >= 2, 60)
    for seen in db.column(shared) + db.column(f"{pids} and origin = 'startup'"):
        assert sorted(seen) == sorted(process.pid for process in workers)
    assert "worker_threads" in httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    workers[0].signal(signal.SIGTERM)
    assert (workers[0].wait(), "The collector has stopped." in workers[0].output) == (0, True)


@pytest.fixture
def django_worker(url, spawn):
    parts, folder = urlsplit(url), EXAMPLES / "django_app"
    login = {"PGUSER": parts.username, "PGPASSWORD": parts.password, "PGDATABASE": parts.path[1:]}
    login |= {"PGHOST": parts.hostname, "PGPORT": parts.port}
    migrate = sys.executable, "-m", "django", "migrate", "--settings", "settings"
    assert spawn(*migrate, env=login, cwd=folder).wait() == 0

    def start(job, **options):
        prefix = f"PGSCHED_JOB_{re.sub('[.-]', '_', job)}_"
        env = login | {(prefix + name).upper(): value for name, value in options.items()}
        command = sys.executable, "-m", "pgsched", "worker", "worker.py", "--only", job
        return spawn(*command, env=env, cwd=folder)

    return start


@pytest.mark.parametrize(
    ("job", "isolation"),
    [
        ("notes.write-digest", "none"),
        ("notes.write-digest", "process"),
        ("notes.count-digests", "none"),
    ],
)
def test_a_dropped_django_connection_breaks_no_later_run(django_worker, db, url, job, isolation):
    def outcomes():
        return db.column(
            "select outcome from pgsched.runs where started_at is not null order by id"
        )

    drop = """select pg_terminate_backend(pid) from pg_stat_activity
        where datname = current_database() and application_name = 'notes'"""
    process = django_worker(job, every="300ms", isolation=isolation)
    assert wait_for(outcomes, 60)[0] == "succeeded", process.output
    with Database(url) as blocker, blocker.connection.transaction():
        blocker.execute("lock table notes_digest")  # so that a run is caught inside its query
        wait_for(lambda: db.value(f"{drop} and wait_event_type = 'Lock'"), 60)
    wait_for(lambda: "failed" in outcomes() and outcomes()[::-1].index("failed") >= 2, 90)
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert outcomes().count("failed") == 1
    if job == "notes.write-digest":
        assert db.value("select count(*) from notes_digest") == outcomes().count("succeeded")
