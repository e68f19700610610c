"""Skip and Defer, on a real database."""

import logging
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from answering_handlers import job_shaped

from pgsched import Defer, InvalidRequestError, Job, Retry, Skip
from support import eventually, wait_for
from support.processes import free_port

DAY = 86_400


def raising(error):
    async def handler():
        raise error

    return handler


def column(db, name, view):
    return db.column(f"select {name} from pgsched.{view}")


async def test_a_skip_gives_its_reason_and_is_no_failure(shape, start, runs_of, db, caplog):
    caplog.set_level(logging.INFO, "pgsched")
    heard, errors = [], []
    job = job_shaped(shape, retry=Retry(3, backoff=0))
    await start(job, on_run=heard.append, on_error=lambda *args: errors.append(args))
    (run,) = await runs_of(skip="a holiday")
    assert (run.outcome, run.error, run.will_retry) == ("skipped", "a holiday", False)
    assert (run.error_code, run.traceback) == (None, None)
    assert await eventually(lambda: heard) == [run]
    assert errors == []
    assert "skipped. a holiday" in caplog.text
    assert db.rows("select outcome, run_id from pgsched.outcomes") == [
        {"outcome": "skipped", "run_id": run.id}
    ]
    assert column(db, "skipped", "instants") == [1]
    assert db.rows("select state, last_outcome, last_success_at from pgsched.job_status") == [
        {"state": "healthy", "last_outcome": "skipped", "last_success_at": None}
    ]


async def test_a_skip_ends_failing_and_leaves_the_period_open(start, runs_of, db, client):
    await start(job_shaped("async", once_per="year"))
    await runs_of(closed=True)
    assert column(db, "job", "failing") == ["vendor.sync"]
    await runs_of(skip="")
    assert column(db, "job", "failing") == column(db, "period", "periods") == []
    assert [run.outcome for run in await runs_of()] == ["succeeded"]
    assert [run.error for run in await client.runs("vendor.sync", outcome="skipped")] == [None]


async def test_a_job_that_keeps_skipping_is_not_overdue(start, db):
    await start(
        Job("app.skips", raising(Skip()), every="1s", alert_after="1h"),
        Job("app.fails", raising(OSError()), every="1s", alert_after="1h"),
    )
    await eventually(lambda: db.value("select count(distinct job) from pgsched.runs") == 2)
    # As if the first instant had been owed for longer than alert_after.
    overdue = "select job from pgsched.job_status where overdue"
    await eventually(
        lambda: (
            db.execute("update pgsched._schedules set owed_first = now() - interval '2 h'")
            and "app.fails" in db.column(overdue)
        )
    )
    assert db.column(overdue) == ["app.fails"]


async def test_deferrals_keep_progress_and_use_up_no_retry(shape, start, runs_of, db):
    await start(job_shaped(shape, retry=Retry(2, backoff=0)))
    runs = await runs_of(deferrals=2, until="100ms", closed=True)
    assert [(run.attempt, run.outcome, run.will_retry) for run in runs] == [
        (1, "deferred", True),
        (2, "deferred", True),
        (3, "failed", True),
        (4, "failed", False),
    ]
    assert (runs[0].error, runs[0].error_code) == ("rate limited", None)
    assert runs[1].started_at - runs[0].finished_at >= timedelta(milliseconds=90)
    assert len({run.occurrence_id for run in runs}) == 1
    assert (await runs_of(deferrals=1))[-1].result["progress"] == 1


async def test_a_deferred_run_frees_its_slot_and_keeps_its_lane(start, client, runs_of, db):
    scheduler = await start(job_shaped("async"), concurrency=1)
    until = datetime.now(UTC) + timedelta(hours=1)
    await client.trigger("vendor.sync", args={"deferrals": 1, "until": until.isoformat()})
    await eventually(lambda: column(db, "waits_for", "occurrences") == ["deferral"])
    assert abs(column(db, "run_at", "occurrences")[0] - until) < timedelta(seconds=5)
    assert column(db, "outcome", "outcomes") == ["unfinished"]
    assert column(db, "state", "job_status") == ["healthy"]
    assert (await scheduler.run_now("vendor.sync")).outcome == "skipped-overlap"
    assert [run.outcome for run in await runs_of("acme")] == ["succeeded"]

    await client.cancel("vendor.sync")
    await eventually(lambda: not column(db, "id", "occurrences"))
    assert "cancelled" in column(db, "outcome", "outcomes")
    assert column(db, "job", "failing") == []


async def test_a_deferral_past_expires_after_is_missed(start, runs_of):
    await start(job_shaped("async", expires_after="10m"))
    (run,) = await runs_of(deferrals=1, until="11m")
    assert (run.outcome, run.will_retry, run.missed_count) == ("missed", False, 1)
    assert run.error == "It was deferred past expires_after. rate limited"
    assert [run.outcome for run in await runs_of(deferrals=1)] == ["deferred", "succeeded"]


async def test_only_another_period_waits_behind_a_deferred_run(stepped, db):
    async def first_defers(execution):
        if execution.attempt == 1 and execution.period == "2100-01-01":
            raise Defer("1h")

    worker = await stepped(Job("app.bill", first_defers, cron="0 6,18 * * *", once_per="day"))
    await worker.tick(DAY / 4)
    await worker.plan(DAY * 3 / 4)
    await worker.plan(DAY * 5 / 4)
    await worker.claim(DAY * 5 / 4)
    await eventually(lambda: column(db, "outcome", "runs").count("succeeded") >= 1)
    await worker.tick(DAY * 5 / 4)
    assert worker.history("outcome") == [
        (DAY / 4, "deferred"),
        (DAY / 4, "succeeded"),
        (DAY * 3 / 4, "skipped-overlap"),
        (DAY * 5 / 4, "succeeded"),
    ]


@pytest.mark.parametrize("until", ["367d", 1_800_000_000, "2999-01-01T00:00:00Z"])
async def test_a_deferral_past_the_limit_is_a_failure_that_can_be_repaired(
    until, start, runs_of, db
):
    await start(job_shaped("async"))
    (run,) = await runs_of(deferrals=1, until=until)
    assert (run.outcome, run.error_code) == ("failed", "INVALID_DEFERRAL")
    assert "the limit is 366 days" in run.error
    assert column(db, "run_id", "failing") == [run.id]


@pytest.mark.parametrize(
    ("given", "until"),
    [
        ("30s", timedelta(seconds=30)),
        (" 120 ", timedelta(minutes=2)),
        (1.5, timedelta(seconds=1.5)),
        (-3, timedelta()),
        (timedelta(seconds=-3), timedelta()),
        ("366d", timedelta(days=366)),
        ("Wed, 21 Oct 2026 07:28:00 GMT", datetime(2026, 10, 21, 7, 28, tzinfo=UTC)),
        ("2026-10-21T09:28:00+02:00", datetime(2026, 10, 21, 7, 28, tzinfo=UTC)),
    ],
)
def test_defer_reads_lengths_instants_and_retry_after(given, until):
    assert Defer(given).until == until


@pytest.mark.parametrize(
    "given", [None, True, "", "rate limited", "12:", float("nan"), float("inf"), "2026-10-21 09:28"]
)
def test_defer_refuses_what_names_no_time(given):
    with pytest.raises(InvalidRequestError, match="Defer") as refusal:
        Defer(given)
    assert refusal.value.code == "INVALID_DEFERRAL"


@pytest.mark.parametrize("answer", [{"skip": "no"}, {"deferrals": 1}])
async def test_a_timeout_and_a_committed_completion_override_an_answer(answer, start, runs_of, url):
    scheduler = await start(job_shaped("plain", timeout=0.05))
    (late,) = await runs_of(sleep=0.2, **answer)
    assert late.error_code == "JOB_TIMEOUT"
    await scheduler.stop()
    await start(job_shaped("plain"))
    assert [run.outcome for run in await runs_of(url=url, **answer)] == ["succeeded"]
    rolled_back = await runs_of(url=url, roll_back=True, **answer)
    assert rolled_back[0].outcome == ("skipped" if "skip" in answer else "deferred")


@pytest.mark.parametrize("answer", [Skip(), Defer("1h")])
@pytest.mark.parametrize("worker_has_heard", [True, False])
async def test_a_cancellation_overrides_an_answer(
    answer, worker_has_heard, start, client, finished, db
):
    async def handler(execution):
        if worker_has_heard:
            await client.cancel("app.job")
            await execution.signal.wait()
        else:
            db.execute("update pgsched._occurrences set cancelled = true")
        raise answer

    await start(Job("app.job", handler))
    (run,) = (await finished(await client.trigger("app.job"))).runs
    assert (run.outcome, run.will_retry) == ("cancelled", False)


async def test_a_deferral_during_a_shutdown_is_kept(start, client, db):
    async def handler(execution):
        await execution.signal.wait()
        raise Defer("1h")

    scheduler = await start(Job("app.job", handler, on_crash="fail"))
    await client.trigger("app.job")
    await eventually(lambda: column(db, "running", "job_status") == [1])
    await scheduler.stop()
    assert column(db, "outcome", "runs") == ["deferred"]
    assert column(db, "waits_for", "occurrences") == ["deferral"]


async def test_a_local_run_that_defers_does_not_start_again(start, db):
    scheduler = await start(
        Job("app.defers", raising(Defer(0, "busy"))),
        Job("app.skips", raising(Skip())),
        Job("app.local", raising(Defer(0)), at_startup=True, single_instance=False),
    )
    run = await scheduler.run_now("app.defers")
    assert (run.outcome, run.error, run.will_retry) == ("deferred", "busy", False)
    assert (await scheduler.run_now("app.skips")).outcome == "skipped"
    local = "select outcome, will_retry from pgsched.runs where job = 'app.local'"
    assert await eventually(lambda: db.rows(local)) == [
        {"outcome": "deferred", "will_retry": False}
    ]
    assert column(db, "id", "occurrences") == column(db, "job", "failing") == []
    assert column(db, "outcome", "outcomes") == ["skipped"] * 3


@pytest.mark.parametrize(
    ("members", "outcome"),
    [
        ([Skip("a"), Skip("b")], "skipped"),
        ([Skip(), ExceptionGroup("inner", [Defer(1)])], "deferred"),
        ([Defer(1), OSError()], "failed"),
    ],
)
async def test_a_task_group_answers_only_if_nothing_in_it_failed(members, outcome, start):
    scheduler = await start(Job("app.job", raising(ExceptionGroup("tasks", members))))
    assert (await scheduler.run_now("app.job")).outcome == outcome


@pytest.mark.slow
def test_the_metrics_count_each_answer(app, worker):
    source = """
        @scheduler.job("app.answers", every="1s")
        def answers(execution):
            raise Defer(0) if execution.attempt == 1 else Skip()
    """
    port = free_port()
    process = worker(app(source), "--listen", f"127.0.0.1:{port}")
    wait_for(lambda: ": skipped." in process.output, 90)
    page = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    assert 'status="deferred"' in page
    assert 'status="skipped"' in page
