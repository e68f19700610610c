"""Whatever a handler raises or returns is recorded at a bounded size, and harms no other run."""

import asyncio
import logging
import threading
import time

import pytest

from pgsched import Job, Scheduler
from support import eventually


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError("not even this")


def circular():
    value = []
    value.append(value)
    return value


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


RAISED = {
    "huge": ValueError("x" * 5_000_000),
    "nul": ValueError("a\0b \ud800"),
    "unprintable": Unprintable(),
    "exit": SystemExit(3),
    "interrupt": KeyboardInterrupt(),
    "cancelled": asyncio.CancelledError(),
    "stop": StopIteration(),
    "group": ExceptionGroup("both", [ValueError(1), OSError(2)]),
    "password": OSError("cannot reach postgres://me:hunter2@db/shop"),
}
DROPPED = {
    "object": object(),
    "nan": float("nan"),
    "nul": "a\0b",
    "surrogate": "\ud800",
    "huge": "x" * 100_000,
    "circular": circular(),
    "deep": nested(100_000),
}
KEPT = {"dict": {"é": [1, 2.5, None, "\\u0000"]}, "zero": 0, "false": False, "text": "it's"}


async def run_each(url, db, handler, names, threaded):
    async def on_the_loop(execution):
        return handler(execution)

    db.execute("insert into pgsched.tenants select unnest(%s::text[])", list(names))
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", handler if threaded else on_the_loop, tenancy="per-tenant"))
    async with scheduler:
        db.execute("select pgsched.trigger('a.b')")
        await eventually(lambda: db.value("select count(*) from pgsched.runs") == len(names))
        assert scheduler.health().ok
    return {run["tenant_id"]: run for run in db.rows("select * from pgsched.runs")}


@pytest.mark.parametrize("threaded", [False, True])
async def test_any_exception_is_a_failed_run_of_bounded_size(url, db, threaded, caplog):
    def handler(execution):
        if execution.tenant_id != "fine":
            raise RAISED[execution.tenant_id]

    runs = await run_each(url, db, handler, [*RAISED, "fine"], threaded)
    assert runs.pop("fine")["outcome"] == "succeeded"
    for run in runs.values():
        assert (run["outcome"], run["error_code"]) == ("failed", "UNEXPECTED_ERROR")
        assert 0 < len(run["error"]) <= 2_000
        assert 0 < len(run["traceback"]) <= 16_000
    assert runs["nul"]["error"] == "ValueError: a\\x00b \\ud800"
    assert "hunter2" not in str(runs["password"]) + caplog.text


@pytest.mark.parametrize("threaded", [False, True])
async def test_a_result_is_stored_if_it_can_be_and_the_run_succeeds(url, db, threaded, caplog):
    values = KEPT | DROPPED
    runs = await run_each(url, db, lambda e: values[e.tenant_id], values, threaded)
    assert {run["outcome"] for run in runs.values()} == {"succeeded"}
    assert {name: run["result"] for name, run in runs.items()} == KEPT | dict.fromkeys(DROPPED)


async def test_a_dropped_result_is_warned_of(url, caplog):
    scheduler = Scheduler(url)
    scheduler.register(Job("a.odd-result", lambda: {1, 2}))
    assert (await scheduler.run_now("a.odd-result")).outcome == "succeeded"
    assert "a.odd-result succeeded, but its result cannot be stored as JSON" in caplog.text


async def test_a_result_that_postgres_refuses_blocks_no_other(url, db):
    db.execute("alter table pgsched.runs add check (result is distinct from '\"refused\"')")
    runs = await run_each(url, db, lambda e: e.tenant_id, ["a", "refused", "z"], False)
    assert {name: run["result"] for name, run in runs.items()} == {
        "a": "a",
        "refused": None,
        "z": "z",
    }
    assert {run["outcome"] for run in runs.values()} == {"succeeded"}


async def timed_out(url, handler):
    scheduler = Scheduler(url, abort_grace="50ms")
    scheduler.register(Job("a.b", handler, timeout="50ms"))
    run = await scheduler.run_now("a.b")
    assert (run.outcome, run.error_code) == ("failed", "JOB_TIMEOUT")
    return run


async def test_a_coroutine_that_ignores_its_signal_is_cancelled_where_it_waits(url):
    async def deaf():
        await asyncio.Event().wait()

    assert "in deaf" in (await timed_out(url, deaf)).traceback


async def test_a_run_that_blocks_the_loop_past_its_timeout_fails_though_it_returns(url):
    async def blocking():
        time.sleep(0.1)

    await timed_out(url, blocking)


async def test_a_thread_past_its_timeout_is_left_behind_and_its_writes_are_refused(url):
    release, refusals = threading.Event(), []

    def hung(execution):
        release.wait()
        try:
            execution.save_progress_sync(1)
        except Exception as error:
            refusals.append((error.code, execution.signal.reason))

    await timed_out(url, hung)
    release.set()
    assert await eventually(lambda: refusals) == [("RUN_LOST", "timeout")]


async def test_a_large_fan_out_logs_a_summary_and_a_bounded_number_of_failures(
    url, db, numbered_tenants, caplog
):
    async def handler(execution):
        assert int(execution.tenant_id[1:]) % 2

    caplog.set_level(logging.INFO, "pgsched")
    numbered_tenants(2_000)
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", handler, tenancy="per-tenant"))
    async with scheduler:
        db.execute("select pgsched.trigger('a.b')")
        await eventually(lambda: db.value("select count(*) from pgsched.runs") == 2_000, 60)
    assert 100 < len(caplog.records) < 350
    assert "more failures are in pgsched.runs" in caplog.text
