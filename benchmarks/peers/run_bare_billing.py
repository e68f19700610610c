"""Billing's transactions with no scheduler: a loop over the tenants."""

import asyncio
import threading
import time

from benchmarks.billing_work import AT_ONCE, billed, billed_in_session, open_engine, open_pool
from benchmarks.inside import COUNT, MODE, await_go

PERIOD = "2026-09"
tenants = map(str, range(COUNT))


def await_instant() -> None:
    time.sleep(max(0, await_go().timestamp() - time.time()))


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
