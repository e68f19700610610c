"""A shop's invoicing: one run for each store, and each invoice written exactly once."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from pgsched import JobExecution, Scheduler, TenantTable

pool: asyncpg.Pool


@asynccontextmanager
async def lifespan() -> AsyncIterator[None]:
    global pool
    url = os.environ["PGSCHED_DATABASE_URL"]
    async with asyncpg.create_pool(url, min_size=1, max_size=5) as pool:
        yield


scheduler = Scheduler(
    tenants=TenantTable("shop.stores", time_zone="time_zone", where="active"),
    lifespan=lifespan,
)


# A real shop would say cron="0 7 * * *", time_zone="Europe/Paris", timeout="5m".
@scheduler.job(
    "billing.send-invoices",
    every="4s",
    late_after="1s",
    timeout="2s",
    tenancy="per-tenant",
    missed="run-once",
)
async def send_invoices(execution: JobExecution) -> dict[str, int]:
    store = await pool.fetchrow("select * from shop.stores where id = $1", execution.tenant_id)
    if store["vat_number"] is None:
        raise ValueError("the store has no VAT number")
    await ask_gateway(store, execution)
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute(
            "insert into shop.invoices values ($1, $2, $3)",
            store["id"],
            execution.scheduled_at,
            store["vat_number"],
        )
        await execution.complete(on=connection)  # commits with the invoice, or not at all
    return {"invoices": 1}


@scheduler.job("stores.send-reminders", cron="0 7 * * *", time_zone="tenant", tenancy="per-tenant")
def send_reminders(execution: JobExecution) -> None:
    execution.logger.info("Good morning: it is 07:00 in %s.", execution.time_zone)


async def ask_gateway(store: asyncpg.Record, execution: JobExecution) -> None:
    """Stands for a payment gateway, which for some stores never answers."""
    await execution.signal.wait(None if store["slow_gateway"] else 0.02)
    execution.signal.raise_if_aborted()
