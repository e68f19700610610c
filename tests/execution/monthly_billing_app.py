"""Bills each tenant for each month of early 2024, into a ledger that has no unique key."""

import asyncio
import os
from contextlib import asynccontextmanager

import asyncpg

from pgsched import Scheduler

pool = None


@asynccontextmanager
async def lifespan():
    global pool
    async with asyncpg.create_pool(os.environ["PGSCHED_DATABASE_URL"], min_size=1) as pool:
        yield


scheduler = Scheduler(lease=3, poll_interval=0.1, concurrency=8, lifespan=lifespan, retention=None)


@scheduler.job(
    "billing.charge",
    cron="0 0 1 * *",
    ends_at="2024-04-30T00:00Z",
    tenancy="per-tenant",
    missed="run-all",
    once_per="month",
)
async def charge(execution):
    async with pool.acquire() as connection, connection.transaction():
        month = execution.scheduled_at.month
        await connection.execute("insert into ledger values ($1, $2)", execution.tenant_id, month)
        await connection.execute("select pg_advisory_xact_lock_shared($1)", month)  # a test's gate
        await asyncio.sleep(0.02)
        await execution.complete(on=connection)
        await asyncio.sleep(0.02)
    await asyncio.sleep(0.02)
