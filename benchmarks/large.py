"""pgsched with very many stored schedules, or a very long history. Each is filled once."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks import ours, pages
from benchmarks.environments import ROOT
from benchmarks.trial import Bench, Figures, Trial
from pgsched import SyncClient

QUERIES = ROOT / "docs" / "how-to" / "query-the-history.md"
_PER_HOUR = 4000
_COPY_SCHEDULES = """
insert into pgsched._schedules (job, key, timing, checkpoint, next_due_at, following_at, wake_at)
select job, key || '-' || n, timing, checkpoint, next_due_at, following_at, wake_at
from pgsched._schedules, generate_series(2, %s::integer) n where key is not null
"""
# Every job fans out hourly, so a longer history reaches further back. One run in 997 has failed.
_FILL_HISTORY = """
insert into pgsched.runs (
    occurrence_id, job, tenant_id, scheduled_at, started_at, finished_at, duration, attempt,
    origin, outcome, error_code, error, worker, correlation_id, time_zone)
select -n, (%(jobs)s::text[])[1 + n %% %(hourly)s / %(tenants)s], n %% %(tenants)s,
    at, at + interval '50 ms', at + interval '250 ms', interval '200 ms', 1, 'schedule',
    case when failed then 'failed' else 'succeeded' end,
    case when failed then 'UNEXPECTED_ERROR' end, case when failed then 'ValueError' end,
    'host-1234-abcdef', md5(n::text), 'UTC'
from (select n, n %% 997 = 0 as failed,
          date_trunc('hour', now()) - (1 + n / %(hourly)s) * interval '1 hour' as at
      from (select generate_series(%(rows)s::integer - 1, 0, -1) as n) numbers) made
"""


def among_stored(bench: Bench, total: int, due: int) -> Figures:
    if "stored" not in bench.templates:
        with bench.trial(ours.migrated(bench), keep_as="stored") as trial:
            ours.start(trial, mode="stored")
            ours.stop(trial)
            first = datetime.now(UTC) + timedelta(hours=3)
            seeds = [
                {"key": f"later-{n}", "cron": f"{first + timedelta(minutes=n):%M %H} * * *"}
                for n in range(bench.sized(1000))
            ]
            with SyncClient(trial.url) as client:
                client.schedule_many("bench.stored", seeds)
            trial.db.execute(_COPY_SCHEDULES, [(total - due) // 1000])
            trial.db.execute("vacuum (analyze, freeze) pgsched._schedules")
    return ours.stored(bench, due, "stored")


def with_history(bench: Bench, rows: int, count: int, *, retention: bool = False) -> Figures:
    """Times the queries, a drain, the dashboard, and a drain while most of the history expires."""
    rows, count = bench.sized(rows), bench.sized(count)
    queries = documented_queries()
    named = re.findall(r"'([a-z0-9-]+\.[a-z0-9-]+)'", " ".join(queries.values()))
    resting = sorted({*named, "bench.other"})
    with bench.trial(history(bench, rows, resting)) as trial:
        figures = {
            f"query: {name}": pages.milliseconds(partial(trial.db.execute, sql, prepare=False))
            for name, sql in queries.items()
        }
        keep = {"retention": None}
        figures |= ours.fan_out(trial, count, *ours.TUNED, resting=resting, settings=keep)
        ours.stop(trial)
        figures |= _dashboard(trial)
        if retention:
            figures |= _expiring(trial, count, resting, rows / _PER_HOUR * 3600 / 10)
        return figures


def documented_queries() -> dict[str, str]:
    """The manual's SELECT statements, each named by the heading above it."""
    queries, heading = {"job_status": "select * from pgsched.job_status"}, ""
    for title, block in re.findall(r"(?ms)^#+ ([^\n]+)$|^```sql\n(.*?)^```", QUERIES.read_text()):
        heading = title or heading
        for statement in re.split(r";\s*$", re.sub(r"--.*", "", block), flags=re.MULTILINE):
            if re.match(r"\s*(select|with)\b", statement, re.IGNORECASE):
                queries[f"{len(queries)}. {heading}"] = statement
    return queries


def history(bench: Bench, rows: int, resting: list[str]) -> str:
    """The name of a template with so many runs."""
    name = f"{ours.migrated(bench)}_history_{rows}"
    if name in bench.templates:
        return name
    with bench.trial(ours.migrated(bench), keep_as=name) as trial:
        ours.start(trial, resting=resting)
        ours.stop(trial)
        # Building the indexes afterwards is far quicker, and so is doing without the trigger.
        indexes = trial.db.execute(
            "select indexrelid::regclass::text, pg_get_indexdef(indexrelid) from pg_index "
            "where indrelid = 'pgsched.runs'::regclass and not indisunique"
        ).fetchall()
        for index, _ in indexes:
            trial.db.execute(f"drop index {index}")
        jobs = ["bench.fan-out", *resting]
        tenants = _PER_HOUR // len(jobs)
        with trial.db.transaction():
            trial.db.execute("set local session_replication_role = replica")
            shape = {"jobs": jobs, "tenants": tenants, "hourly": tenants * len(jobs), "rows": rows}
            trial.db.execute(_FILL_HISTORY, shape)
        for _, definition in indexes:
            trial.db.execute(definition)
        trial.db.execute("vacuum (analyze, freeze) pgsched.runs")
    return name


def _dashboard(trial: Trial) -> Figures:
    """Its pages are reported among the queries."""
    ((run, tenant, at),) = trial.db.execute(
        "select id, tenant_id, scheduled_at from pgsched.runs "
        "where job = 'bench.fan-out' and outcome = 'failed' order by id desc limit 1"
    )
    return pages.time_pages(trial, pages.addresses(run, tenant, at))


def _expiring(trial: Trial, count: int, resting: list[str], retention: float) -> Figures:
    samples: list[tuple[float, int]] = []

    def sample() -> None:
        if not samples or time.time() > samples[-1][0] + 0.25:
            deleted = trial.value("select pg_stat_get_tuples_deleted('pgsched.runs'::regclass)")
            samples.append((time.time(), deleted))

    settings = {"retention": max(600, retention)}
    figures = ours.fan_out(
        trial, count, *ours.TUNED, resting=resting, settings=settings, meanwhile=sample
    )
    time.sleep(0.25)  # so that even the shortest drain has two samples
    sample()
    (began, before), (ended, after) = samples[0], samples[-1]
    return {
        "written_per_s": figures["with_planning_per_s"],
        "deleted_per_s": (after - before) / (ended - began),
    }
