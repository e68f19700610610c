"""Letting a period that is done run again."""

import asyncio
from datetime import UTC, datetime

import psycopg
import pytest

from pgsched import DECLARED, InvalidRequestError
from pgsched.testing import FixedClock, ManualJobScheduler
from support import eventually

DONE = "select concat_ws(' ', tenant_id, schedule_key, period) from pgsched.periods order by 1"


async def test_each_reopening_allows_one_success_under_a_new_key(
    start, billing, run, either_client, db
):
    await start(billing.job())
    september = {"tenant_id": "acme", "period": "2025-09"}
    await run(tenant_id="acme", period="2025-08")
    await run(tenant_id="globex", period="2025-09")
    for _ in range(3):
        assert await run(**september) + await run(**september) == ["succeeded", "skipped-done"]
        assert await either_client.reopen("a.bill", "Sep 2025", tenant_id="acme") == 1
        assert await either_client.reopen("a.bill", "2025-09", tenant_id="acme") == 0
        assert db.column(DONE) == ["acme 2025-08", "globex 2025-09"]
    assert len(set(billing.list("idempotency_key"))) == 5


async def test_a_reopened_period_keeps_its_new_key_until_it_succeeds(
    start, billing, run, client, url, db
):
    async def charge(execution):
        async with await psycopg.AsyncConnection.connect(url) as connection:
            await connection.execute("select")
            await execution.complete(on=connection)
            assert not execution.args  # rolls back

    await start(billing.job(charge))
    await run(period="2025-09")
    await client.reopen("a.bill", "2025-09", everyone=True)
    assert await run(period="2025-09", args={"fail": True}) == ["failed"]
    assert await client.reopen("a.bill", "2025-09", everyone=True) == 0
    assert await run(period="2025-09") == ["succeeded"]
    old, failed, new = billing.list("idempotency_key")
    assert old != failed == new
    assert db.column("select times_reopened from pgsched.periods") == [1]


async def test_a_backfill_runs_a_reopened_period_once(start, billing, client, finished):
    autumn = datetime(2025, 8, 15, tzinfo=UTC), datetime(2025, 10, 15, tzinfo=UTC)

    async def backfill():
        request = await finished((await client.backfill("a.bill", *autumn)).id)
        return [each.outcome for each in request.runs]

    await start(billing.job(cron="0 0 1 * *"))
    assert await backfill() == ["succeeded"] * 2
    await client.reopen("a.bill", "2025-09", everyone=True)
    assert await backfill() == ["succeeded"]
    assert await backfill() == []
    assert billing.list("period") == [("2025-09",), ("2025-10",), ("2025-09",)]


async def test_a_key_narrows_what_is_reopened(start, billing, run, client, db):
    await start(billing.job())
    for key in (None, "one", "two"):
        await run(key, tenant_id="acme", period="2025-09")
    assert await client.reopen("a.bill", "2025-09", key="one", tenant_id="acme") == 1
    assert await client.reopen("a.bill", "2025-09", key=DECLARED, everyone=True) == 1
    assert db.column(DONE) == ["acme two 2025-09"]
    assert db.value("select pgsched.reopen('a.bill', '2025-9', tenant_id => 'acme')") == 1


async def test_under_tenant_scope_it_reopens_for_every_key(start, billing, run, client):
    await start(billing.job(once_per_scope="tenant"))
    for key in ("one", "two", "one", None):
        assert await run(key, tenant_id="acme", period="2025-09") == ["succeeded"]
        assert await run("late", tenant_id="acme", period="2025-09") == ["skipped-done"]
        assert await client.reopen("a.bill", "2025-09", key="late", tenant_id="acme") == 1
    assert len(set(billing.list("idempotency_key"))) == 4


async def test_it_needs_a_tenant_or_everyone(declare, billing, client, db):
    await declare(billing.job())
    for whom in ({}, {"key": "one"}, {"tenant_id": "a", "everyone": True}, {"everyone": "no"}):
        with pytest.raises(InvalidRequestError, match="tenant_id or everyone"):
            await client.reopen("a.bill", "2025-09", **whom)
    with pytest.raises(psycopg.Error, match="tenant_id or everyone"):
        db.value("select pgsched.reopen('a.bill', '2025-09')")


@pytest.mark.parametrize("planned_by", ["this version", "the last release"])
async def test_it_is_refused_while_the_period_has_a_live_occurrence(
    planned_by, start, billing, run, client, db
):
    may_end = asyncio.Event()
    await start(billing.job(lambda execution: may_end.wait() if execution.args else None))
    await run(tenant_id="acme", period="2025-08")
    await client.trigger("a.bill", tenant_id="acme", period="2025-09", args={"hold": True})
    await eventually(lambda: len(billing.seen) == 2)
    if planned_by == "the last release":
        db.execute("update pgsched._occurrences set period = null")
    for whom in ({"tenant_id": "acme"}, {"everyone": True}):
        with pytest.raises(InvalidRequestError, match="waiting or running"):
            await client.reopen("a.bill", "2025-09", **whom)
    assert await client.reopen("a.bill", "2025-09", tenant_id="globex") == 0
    assert await client.reopen("a.bill", "2025-08", tenant_id="acme") == 1
    may_end.set()


async def test_it_commits_or_rolls_back_with_the_callers_transaction(
    start, billing, run, client, url
):
    await start(billing.job())
    await run(period="2025-09")
    async with await psycopg.AsyncConnection.connect(url) as connection:
        assert await client.reopen("a.bill", "2025-09", everyone=True, on=connection) == 1
        assert await run(period="2025-09") == ["skipped-done"]
        await connection.rollback()
    assert await run(period="2025-09") == ["skipped-done"]


async def test_a_backfill_runs_a_reopened_period_in_memory_too(billing):
    autumn = datetime(2025, 8, 15, tzinfo=UTC), datetime(2025, 10, 15, tzinfo=UTC)
    scheduler = ManualJobScheduler(clock=FixedClock(autumn[1]))
    scheduler.register(billing.job(cron="0 0 1 * *"))
    async with scheduler:
        await scheduler.client.backfill("a.bill", *autumn)
        await scheduler.reopen("a.bill", "2025-09", everyone=True)
        for _ in range(2):
            await scheduler.client.backfill("a.bill", *autumn)
    assert billing.list("period") == [("2025-09",), ("2025-10",), ("2025-09",)]


async def test_the_manual_scheduler_reopens_in_the_same_way(billing):
    scheduler = ManualJobScheduler(tenants=["acme", "globex"])
    scheduler.register(billing.job(tenancy="per-tenant"))
    async with scheduler:
        await scheduler.run_now("a.bill")
        period = billing.seen[0].period
        with pytest.raises(InvalidRequestError, match="tenant_id or everyone"):
            await scheduler.reopen("a.bill", period)
        assert await scheduler.reopen("a.bill", period, tenant_id="acme") == 1
        again = await scheduler.run_now("a.bill")
        assert [each.outcome for each in again.tenant_runs] == ["succeeded", "skipped-done"]
        assert await scheduler.reopen("a.bill", period, everyone=True) == 2
    assert len(set(billing.list("idempotency_key"))) == 3
