"""keep_logs on PostgreSQL."""

import asyncio
import logging

import psycopg
import pytest
from logging_handlers import logs_and_dies, logs_and_fails, logs_and_fails_async, logs_and_hangs

from pgsched import DeclarationError, Job, Retry
from support import eventually

JOB = "billing.charge"


@pytest.fixture
def logs(db):
    def logs(run, column="message"):
        rows = db.rows("select * from pgsched.run_logs where run_id = %s order by line", run.id)
        return [row[column] for row in rows]

    return logs


@pytest.fixture
def run_once(start):
    async def run_once(handler, keep_logs="all", **options):
        return await (await start(Job(JOB, handler, keep_logs=keep_logs, **options))).run_now(JOB)

    return run_once


@pytest.mark.parametrize(
    ("handler", "isolation"),
    [
        (logs_and_fails_async, None),
        (logs_and_fails, None),
        pytest.param(logs_and_fails, "process", marks=pytest.mark.slow),
    ],
)
async def test_each_attempt_keeps_its_own_lines_with_tracebacks(
    start, client, finished, logs, caplog, handler, isolation
):
    retry = Retry(attempts=2, backoff=0.01)
    await start(Job(JOB, handler, keep_logs="failed", isolation=isolation, retry=retry))
    runs = (await finished(await client.trigger(JOB))).runs
    assert [logs(run)[0] for run in runs] == ["step 1", "step 2"]
    assert logs(runs[0], "level") == ["INFO", "ERROR"]
    assert logs(runs[0], "logger") == [f"pgsched.jobs.{JOB}", "vendor"]
    assert logs(runs[0])[1].startswith("no card\nTraceback")
    assert logs(runs[0])[1].endswith("KeyError: 'card'")
    # What the program prints is as it would be without keep_logs.
    assert "step 1" not in caplog.text
    assert [record.name for record in caplog.records].count("vendor") == 2


@pytest.mark.slow
async def test_a_process_that_dies_leaves_its_lines(start, client, logs):
    isolated = {"isolation": "process", "on_crash": "fail", "keep_logs": "failed"}
    await start(Job("a.dies", logs_and_dies, **isolated))
    await client.trigger("a.dies")
    (run,) = await eventually(lambda: client.runs("a.dies"), 90)
    assert (run.error_code, logs(run)) == ("WORKER_LOST", ["last words"])


async def test_a_run_that_times_out_leaves_its_lines(start, logs):
    job = Job(JOB, logs_and_hangs, timeout=0.5, keep_logs="failed")
    run = await (await start(job, abort_grace=0.05)).run_now(JOB)
    assert (run.error_code, logs(run)) == ("JOB_TIMEOUT", ["waiting for the bank"])


@pytest.mark.parametrize(("keep_logs", "kept"), [("all", ["before", "after"]), ("failed", [])])
async def test_a_committed_completion_is_a_success(run_once, url, logs, keep_logs, kept):
    def charge(execution):
        execution.logger.info("before")
        with psycopg.connect(url) as connection:
            execution.complete_sync(on=connection)
        execution.logger.info("after")

    run = await run_once(charge, keep_logs)
    assert (run.outcome, logs(run)) == ("succeeded", kept)


async def test_a_completion_that_rolls_back_is_a_failure(run_once, url, logs):
    def charge(execution):
        with psycopg.connect(url) as connection:
            execution.complete_sync(on=connection)
            execution.logger.info("rolling back")
            connection.rollback()

    assert logs(await run_once(charge, "failed")) == ["rolling back"]


async def test_runs_side_by_side_never_get_each_others_lines(start, client, finished, tenants, db):
    async def charge(execution):
        for _ in range(3):
            await asyncio.to_thread(logging.getLogger("vendor").warning, execution.tenant_id)

    tenants(*(f"t{number}" for number in range(150)))
    await start(Job(JOB, charge, tenancy="per-tenant"), keep_logs="all")
    await finished(await client.trigger(JOB))
    joined = "from pgsched.run_logs join pgsched.runs on id = run_id"
    counts = db.rows(
        f"select count(*) as kept, count(*) filter (where message = tenant_id) as own {joined}"
    )
    assert counts == [{"kept": 450, "own": 450}]


async def test_only_the_last_lines_are_kept_within_the_stated_size(start, logs, cli):
    def many(execution):
        for number in range(1, 1001):
            execution.logger.info("%d", number)

    def long(execution):
        for number in range(20):
            execution.logger.info("%s end %d", "é" * 100_000, number)

    scheduler = await start(Job("a.many", many), Job("a.long", long), keep_logs="all")
    run = await scheduler.run_now("a.many")
    assert logs(run, "line") == list(map(int, logs(run))) == list(range(801, 1001))
    shown = (await asyncio.to_thread(cli, "show", run.id)).stdout
    assert "800 earlier lines" in shown
    assert "pgsched.jobs.a.many: 1000" in shown
    lines = logs(await scheduler.run_now("a.long"))
    assert lines[-1].endswith("end 19")
    assert max(map(len, lines)) <= 8_000
    assert 40_000 < len("".join(lines).encode()) <= 65_536


async def test_odd_text_is_kept_as_harmless_text(run_once, logs):
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    def charge(execution):
        for text in ("a\0b", "\ud800", "\x1b[2J\x9b\u202e", "a\r\nb\rc", "日本 %s", Unprintable()):
            execution.logger.info(text)
        execution.logger.info("postgresql://app:hunter2@db/shop")

    *lines, unprintable, url = logs(await run_once(charge))
    assert lines == [r"a\x00b", r"\ud800", r"\x1b[2J\x9b\u202e", "a\nb\\rc", "日本 %s"]
    assert "could not be formatted" in unprintable
    assert url == "postgresql://app:***@db/shop"


async def test_the_programs_filters_apply_even_to_a_logger_that_does_not_propagate(
    run_once, logs, monkeypatch
):
    def redact(record):
        record.args = ("****",)
        return True

    logger, handler = logging.getLogger("cards"), logging.StreamHandler()
    handler.addFilter(redact)
    monkeypatch.setattr(logger, "handlers", [handler])
    monkeypatch.setattr(logger, "propagate", False)
    assert logs(await run_once(lambda: logger.warning("card %s", "4242"))) == ["card ****"]


@pytest.mark.parametrize(
    "fault",
    ["lock table pgsched._run_logs", "alter table pgsched._run_logs add check (false); commit"],
)
async def test_a_failure_to_store_logs_leaves_the_result_as_it_is(start, url, caplog, fault):
    def charge(execution):
        execution.logger.info("charged")
        return 42

    scheduler = await start(Job(JOB, charge, keep_logs="all"))
    with psycopg.connect(url) as connection:
        connection.execute(fault)
        run = await scheduler.run_now(JOB)
    assert (run.outcome, run.result) == ("succeeded", 42)
    assert "logs could not be stored" in caplog.text


async def test_the_job_overrides_the_scheduler_and_the_environment_overrides_both(
    start, logs, monkeypatch
):
    def hello(execution):
        execution.logger.warning("hello")

    monkeypatch.setenv("PGSCHED_KEEP_LOGS", " ALL ")
    monkeypatch.setenv("PGSCHED_JOB_A_ENVIRON_KEEP_LOGS", "none")
    jobs = {"a.default": None, "a.none": "none", "a.setting": "none", "a.environ": "all"}
    scheduler = await start(
        *(Job(name, hello, keep_logs=value) for name, value in jobs.items()),
        keep_logs="failed",
        settings={"a.setting": {"keep_logs": "all"}},
    )
    kept = [name for name in jobs if logs(await scheduler.run_now(name))]
    assert kept == ["a.default", "a.setting"]


@pytest.mark.parametrize("value", [True, "errors", "fail"])
def test_a_wrong_value_is_refused_with_the_choices(value):
    with pytest.raises(DeclarationError, match='keep_logs must be one of "none", "failed", "all"'):
        Job(JOB, print, keep_logs=value)


OLD_APP = f"""
from pgsched import Scheduler
scheduler = Scheduler(poll_interval=0.1, retention="1s")
scheduler.job("{JOB}")(lambda: "old")
"""


@pytest.mark.slow
async def test_a_released_worker_takes_the_job_over_and_deletes_logs_with_their_run(
    start, released, url, db, tmp_path
):
    scheduler = await start(Job(JOB, logs_and_fails, keep_logs="all"))
    await scheduler.run_now(JOB)
    assert db.value("select needs_version from pgsched._jobs") == 1
    await scheduler.stop()
    assert db.value("select count(*) from pgsched._run_logs") == 1
    (tmp_path / "old.py").write_text(OLD_APP)
    released.start(url, "worker", "old.py")
    await eventually(lambda: db.value("select count(*) from pgsched._run_logs") == 0, 90)
    assert db.value("select count(*) from pgsched.runs") == 0
    changed = db.value("select details -> 'changed' from pgsched.audit where action = 'define'")
    assert changed["keep_logs"] == {"from": "all", "to": None}
