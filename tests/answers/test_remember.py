"""remember=True, and complete(on=, result=)."""

import asyncio
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from answering_handlers import job_shaped

from pgsched import Job, LastSuccess, Scheduler
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, eventually, with_parts


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


async def test_each_lane_sees_its_own_last_success(shape, start, runs_of, db):
    await start(job_shaped(shape, remember=True))
    await runs_of("acme", give="first")
    await runs_of("acme", closed=True)
    await runs_of("acme", skip="")
    assert (await runs_of("globex"))[0].result["last"] is None
    db.execute("delete from pgsched.runs")
    assert (await runs_of("acme"))[0].result["last"] == "first"
    assert db.value("select count(*) from pgsched._remembered") == 2


async def test_run_now_sees_it_and_adds_to_it(start):
    seen = []

    async def handler(execution):
        seen.append(execution.last_success)
        return [len(seen)]

    scheduler = await start(Job("app.job", handler, remember=True), Job("app.other", handler))
    first = await scheduler.run_now("app.job")
    for job in ("app.job", "app.other", "app.other"):
        await scheduler.run_now(job)
    assert seen == [None, LastSuccess(first.scheduled_at, [1]), None, None]


async def test_other_jobs_store_nothing(start, runs_of, url, db):
    await start(job_shaped("async"))
    await runs_of(give=1)
    await runs_of(url=url, commit=2)
    assert db.value("select count(*) from pgsched._remembered") == 0


@pytest.mark.parametrize(
    "lane", [{}, {"key": "k"}, {"key": "k", "tenant_id": "acme"}, {"tenant_id": "acme"}], ids=str
)
async def test_a_backfill_sees_the_nearest_earlier_success_and_never_goes_back(
    lane, start, client, finished, tenants, db
):
    seen = []

    async def handler(execution):
        last = execution.last_success
        seen.append(last and (last.scheduled_at, last.result))
        return execution.scheduled_at.day

    async def backfill(number):
        period = {"start": day(number), "end": day(number) + timedelta(hours=1)}
        await finished((await client.backfill("app.job", **period, **lane)).id)
        return seen.pop()

    tenants("acme")
    options = {"remember": True} if "key" in lane else {"remember": True, "cron": "0 0 * 1 *"}
    if list(lane) == ["tenant_id"]:
        options["tenancy"] = "per-tenant"
    await start(Job("app.job", handler, **options), retention=None)
    if "key" in lane:
        await client.schedule("app.job", cron="0 0 * 1 *", **lane)
    assert await backfill(2) is None
    assert await backfill(9) == (day(2), 2)
    assert await backfill(5) == (day(2), 2)
    assert await backfill(7) == (day(5), 5)
    db.execute("delete from pgsched.runs")
    assert await backfill(8) is None
    assert await backfill(10) == (day(9), 9)


async def test_successes_count_from_before_the_option_and_during_a_rollback(start, runs_of, db):
    async def deploy(remember, **args):
        scheduler = await start(job_shaped("async", remember=remember))
        (run,) = await runs_of(**args)
        await scheduler.stop()
        return run.result

    await deploy(False, give="before")
    assert (await deploy(True))["last"] == "before"
    await deploy(False, give="rolled back")
    db.execute("delete from pgsched.runs")
    assert (await deploy(True))["last"] == "rolled back"


async def test_a_result_that_cannot_be_stored_fails_the_run(shape, start, runs_of):
    errors = []
    await start(job_shaped(shape, remember=True), on_error=lambda error, run: errors.append(run))
    await runs_of(give="kept")
    (run,) = await runs_of(unstorable=True)
    assert (run.outcome, run.error_code) == ("failed", "INVALID_RESULT")
    assert "The result cannot be stored as JSON" in run.error
    assert await eventually(lambda: errors) == [run]
    assert (await runs_of())[0].result["last"] == "kept"


async def test_a_result_that_the_encoding_lacks_fails_the_run(postgres):
    with Database(postgres.url) as admin:
        admin.execute("create database remembers encoding 'LATIN1' locale 'C' template template0")
    url = with_parts(postgres.url, database="remembers")
    await asyncio.to_thread(migrate, Dsn.parse(url))
    scheduler = Scheduler(url)
    scheduler.register(Job("app.remembers", lambda: "東京", remember=True))
    scheduler.register(Job("app.forgets", lambda: "東京"))
    async with scheduler:
        run, other = (
            await scheduler.run_now("app.remembers"),
            await scheduler.run_now("app.forgets"),
        )
    assert (run.outcome, run.error_code) == ("failed", "INVALID_RESULT")
    assert "LATIN1" in run.error
    assert (other.outcome, other.result) == ("succeeded", None)


async def test_a_committed_result_stands_and_one_that_rolled_back_does_not(
    shape, start, runs_of, url, db
):
    await start(job_shaped(shape, remember=True))
    assert (await runs_of(url=url, commit="committed", give="returned"))[0].result == "committed"
    (run,) = await runs_of(url=url, commit="rolled back", roll_back=True)
    assert run.error_code == "COMPLETION_ROLLED_BACK"
    # With no result of its own, complete() leaves that to the handler's return.
    (run,) = await runs_of(url=url)
    assert run.result["last"] == "committed"
    assert db.column("select result from pgsched._remembered") == [run.result]


async def test_complete_refuses_a_result_that_cannot_be_stored(start, url, db):
    db.execute("create table ledger (n int)")

    def handler(execution):
        with psycopg.connect(url) as connection:
            connection.execute("insert into ledger values (1)")
            execution.complete_sync(on=connection, result=object())

    run = await (await start(Job("app.job", handler))).run_now("app.job")
    assert run.error_code == "INVALID_RESULT"
    assert db.value("select count(*) from ledger") == 0


async def test_serializable_completions_of_different_tenants_do_not_conflict(start, url, tenants):
    tenants("a", "b", "c")
    barrier = asyncio.Barrier(3)

    async def handler(execution):
        async with await psycopg.AsyncConnection.connect(url) as connection:
            await connection.set_isolation_level(psycopg.IsolationLevel.SERIALIZABLE)
            await execution.complete(on=connection, result=execution.tenant_id)
            await barrier.wait()

    scheduler = await start(
        Job("app.job", handler, tenancy="per-tenant", remember=True, timeout=20)
    )
    for _ in range(2):
        run = await scheduler.run_now("app.job")
        assert [each.result for each in run.tenant_runs] == ["a", "b", "c"]
