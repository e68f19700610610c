"""Billing's transactions with no scheduler: a loop over the tenants."""

import asyncio
import threading

from benchmarks.billing_work import (
    AT_ONCE,
    PERIOD,
    billed,
    billed_in_session,
    open_engine,
    open_pool,
)
from benchmarks.inside import COUNT, MODE, await_instant

tenants = map(str, range(COUNT))


async def with_asyncpg() -> None:
    async def bill_some() -> None:
        for tenant in tenants:
            async with billed(pool, tenant, PERIOD):
                pass

    pool = await open_pool()
    await_instant()
    await asyncio.gather(*(bill_some() for _ in range(AT_ONCE)))


def with_sessions() -> None:
    def bill_some() -> None:
        for tenant in tenants:
            with billed_in_session(engine, tenant, PERIOD):
                pass

    engine = open_engine()
    await_instant()
    for _ in range(AT_ONCE):
        threading.Thread(target=bill_some).start()


if MODE == "session":
    with_sessions()
else:
    asyncio.run(with_asyncpg())
threading.Event().wait()
