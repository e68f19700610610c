"""once_per_scope="tenant": one success for a tenant, whatever its keys."""

import asyncio
from collections import Counter
from datetime import UTC, datetime

import psycopg
import pytest

from pgsched import DeclarationError, Retry
from support import eventually

BY_TENANT = {"once_per_scope": "tenant"}


def test_the_scope_needs_once_per(billing):
    with pytest.raises(DeclarationError, match="needs once_per"):
        billing.job(once_per=None, **BY_TENANT)


@pytest.mark.parametrize(("scope", "second"), [("lane", "succeeded"), ("tenant", "skipped-done")])
async def test_a_trigger_with_no_key_after_a_keyed_bill(scope, second, start, billing, run):
    await start(billing.job(once_per_scope=scope))
    assert await run("plan", tenant_id="acme") == ["succeeded"]
    assert await run(tenant_id="acme") == [second]
    assert await run(tenant_id="globex") == ["succeeded"]


async def test_keys_with_no_tenant_keep_their_own_periods(start, billing, run):
    await start(billing.job(**BY_TENANT))
    assert await run("one") + await run("two") == ["succeeded"] * 2
    assert len(set(billing.list("idempotency_key"))) == 2


async def test_periods_done_before_the_scope_changed_count(start, billing, run):
    before = await start(billing.job())
    await run("plan", tenant_id="acme")
    await before.stop()
    scheduler = await start(billing.job(**BY_TENANT))
    assert await run("other", tenant_id="acme") == ["skipped-done"]
    assert (await scheduler.run_now("a.bill", tenant_id="acme")).outcome == "skipped-done"


async def test_a_retry_keeps_its_idempotency_key_when_the_scope_changes(start, billing, client, db):
    def fail_once(execution):
        assert execution.attempt > 1

    options = {"retry": Retry(2, backoff="1h", max_backoff="1h")}
    before = await start(billing.job(fail_once, **options))
    await client.trigger("a.bill", "plan", tenant_id="acme")
    await eventually(lambda: db.value("select will_retry from pgsched.runs"))
    await before.stop()
    await start(billing.job(fail_once, **options, **BY_TENANT))
    db.execute("update pgsched._occurrences set run_at = now()")
    await eventually(lambda: db.value("select period from pgsched.periods"))
    first, second = billing.list("idempotency_key")
    assert first == second


async def test_a_tenants_keys_run_one_at_a_time_and_share_a_key(
    start, billing, client, finished, run
):
    may_end = asyncio.Event()

    async def hold_and_fail(execution):
        if execution.schedule_key == "first":
            await may_end.wait()
            raise RuntimeError("declined")

    scheduler = await start(billing.job(hold_and_fail, **BY_TENANT))
    await client.trigger("a.bill", "first", tenant_id="acme")
    await eventually(lambda: billing.seen)
    second = await client.trigger("a.bill", "second", tenant_id="acme")
    assert await run("third", tenant_id="globex") == ["succeeded"]
    assert (await scheduler.run_now("a.bill", tenant_id="acme")).outcome == "skipped-overlap"
    assert billing.list("schedule_key") == [("first",), ("third",)]
    may_end.set()
    assert (await finished(second)).succeeded == 1
    keys = dict(billing.list("schedule_key", "idempotency_key"))
    assert keys["first"] == keys["second"] != keys["third"]


@pytest.mark.slow
async def test_complete_commits_once_for_each_tenant_over_keys_and_workers(
    start, billing, client, url, db
):
    db.execute("create table ledger (tenant text)")
    running, most = Counter(), Counter()

    async def charge(execution):
        tenant = execution.tenant_id
        running[tenant] += 1
        most[tenant] = max(most[tenant], running[tenant])
        try:
            async with await psycopg.AsyncConnection.connect(url) as connection:
                await connection.execute("insert into ledger values (%s)", [tenant])
                await execution.complete(on=connection)
                assert execution.schedule_key not in ("0", "1")  # these roll back
        finally:
            running[tenant] -= 1

    for _ in range(3):
        await start(billing.job(charge, missed="run-once", **BY_TENANT), concurrency=8)
    at = datetime(2025, 9, 1, tzinfo=UTC)
    lanes = [{"key": str(k), "tenant_id": f"t{t}", "at": at} for t in range(20) for k in range(5)]
    await client.schedule_many("a.bill", lanes)
    await eventually(lambda: db.value("select count(*) from pgsched.runs") == 100, 60)
    assert Counter(db.column("select tenant from ledger")) == {f"t{t}": 1 for t in range(20)}
    assert set(most.values()) == {1}


async def test_a_tenant_that_changes_plan_key_and_zone_is_billed_once(stepped, billing, client):
    day = 86_400
    worker = await stepped(billing.job(missed="run-all", **BY_TENANT))

    async def subscribe(key, since, **timing):
        await client.unschedule("a.bill", tenant_id="acme")
        await client.schedule("a.bill", key, tenant_id="acme", starts_at=worker.at(since), **timing)

    await subscribe("basic", 0, cron="0 9 5 * *", time_zone="Europe/Berlin")
    await worker.tick(10 * day)
    await subscribe("pro", 14 * day, cron="0 9 20 * *", time_zone="America/New_York")
    await worker.tick(25 * day)
    await worker.tick(55 * day)
    assert [row[1:] for row in worker.history("schedule_key", "period", "outcome")] == [
        ("basic", "2100-01", "succeeded"),
        ("pro", "2100-01", "skipped-done"),
        ("pro", "2100-02", "succeeded"),
    ]
