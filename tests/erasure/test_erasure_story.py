"""A tenant that has used every feature leaves."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Defer, Job, Rate
from support import eventually

GONE, STAYS = "shop-50", "shop-500"
YEARLY = {"cron": "0 0 1 1 *", "tenancy": "per-tenant"}
logger = logging.getLogger("shop")


async def bill(execution):
    return {"billed": execution.tenant_id}


async def fail(execution):
    logger.error("No card for %s", execution.tenant_id)
    raise ValueError(f"{execution.tenant_id} has no card")


async def export(execution):
    await execution.save_progress({"at": execution.tenant_id})
    await asyncio.Event().wait()


async def defer(execution):
    raise Defer("1h", f"{execution.tenant_id} is busy")


async def summarise():
    logger.warning("Counting %s and %s", GONE, STAYS)
    return {GONE: 1, STAYS: 2}


async def alert(alert):
    pass


@pytest.mark.slow
async def test_after_an_erasure_no_dump_holds_the_tenants_id(
    db, start, client, tenants, archive, add_runs, finished, erase, dumped
):
    tenants(GONE, STAYS)
    for tenant in (GONE, STAYS):
        add_runs("shop.bill", 2_000, tenant_id=tenant, error=f"as for {GONE}")
    each = {"tenancy": "per-tenant"}
    await start(
        Job("shop.bill", bill, once_per="month", remember=True, max_schedules=5, **YEARLY),
        Job("shop.charge", fail, every="1s", pause_after_failures=1, keep_logs="all", **each),
        Job("shop.mail", bill, after="shop.charge", **each),
        Job("shop.export", export, tenant_concurrency=1, **YEARLY),
        Job("shop.sync", defer, rate=Rate("100/h", per_tenant=True), **YEARLY),
        Job("shop.poll", bill, every="1h", measured_from="end", **each),
        Job("shop.refund", fail, **each),
        Job("shop.sum", summarise, keep_logs="all"),
        archive=archive,
        on_alert=alert,
    )
    now = datetime.now(UTC)
    for tenant in (GONE, STAYS):
        whose = {"tenant_id": tenant}
        await client.schedule("shop.bill", f"for-{tenant}", args=whose, cron="@yearly", **whose)
        await client.pause("shop.bill", f"for-{tenant}", hold=True, reason=f"{tenant} is in debt")
        await client.pause("shop.po*", until=now + timedelta(days=1), **whose)
        await client.resume("shop.po*", **whose)
        await finished(await client.trigger("shop.bill", args=whose, by=f"{tenant} admin", **whose))
        await client.backfill("shop.sync", now - timedelta(days=800), now, **whose)
        for _ in range(2):  # one runs, and one waits
            await client.trigger("shop.export", args=whose, **whose)
    await client.trigger("shop.refund", tenant_id=GONE)
    await finished(await client.trigger("shop.sum", args={"with": GONE}))

    used = {archive + "_old", archive + "_new"} | {
        f"pgsched.{table}"
        for table in (
            *("tenants", "runs", "audit", "_run_logs", "_schedules", "_requests"),
            *("_occurrences", "_progress", "_periods", "_remembered", "_failing", "_waits"),
            *("_paused_tenants", "_pauses", "_changes", "_rate_starts", "_from_end_lanes"),
        )
    }

    def names(table, tenant):
        return db.value(f"select exists (select from {table} r where r::text ~ %s)", rf"{tenant}\M")

    for table in used:
        await eventually(lambda table=table: names(table, GONE) and names(table, STAYS))
    await eventually(lambda: names("pgsched._alerts", GONE))  # an alert names only one tenant
    others = f"select id from {archive} where tenant_id = '{STAYS}' order by id"
    archived = db.column(others)

    db.execute("delete from pgsched.tenants where id = %s", GONE)
    assert (await erase(GONE, reason=f"{GONE} has left")).error is None

    assert [found for found in dumped(GONE) if GONE in found[1].replace(STAYS, "")] == []
    assert [table for table in used if not names(table, STAYS)] == []
    assert db.column(others) == archived
    running = "select tenant_id from pgsched.occurrences where state = 'running'"
    assert db.column(running) == [STAYS]
