"""One job with the options under measurement, and perhaps a follower or a small neighbour."""

import asyncio

from benchmarks.inside import ORDER, URL, await_go, stamp, tick
from pgsched import Job, JobExecution, Scheduler

_VENDOR_CALL = 0.1


async def for_tenant(execution: JobExecution) -> None:
    stamp(int(execution.tenant_id or ""))


async def for_key(execution: JobExecution) -> None:
    if execution.tenant_id == "quiet":
        await ticking(execution)
    else:
        stamp(0)
    await asyncio.sleep(_VENDOR_CALL)


async def ticking(execution: JobExecution) -> None:
    tick(execution.scheduled_at.timestamp())


scheduler = Scheduler(URL)
due = await_go()
cron = f"{due.second} {due.minute} {due.hour} * * *"

if ORDER["mode"] == "stored":
    scheduler.register(Job("bench.stored", for_key))
else:
    options = ORDER.get("options", {})
    scheduler.register(Job("bench.fan-out", for_tenant, cron=cron, tenancy="per-tenant", **options))
if ORDER.get("follower"):
    scheduler.register(Job("bench.follower", ticking, after="bench.fan-out"))
if ORDER.get("ticker"):
    scheduler.register(Job("bench.ticker", ticking, every="250ms"))
