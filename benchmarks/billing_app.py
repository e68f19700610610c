"""Monthly billing, as the manual recommends it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from benchmarks.billing_work import AT_ONCE, billed, billed_in_session, open_engine, open_pool
from benchmarks.inside import MODE, ORDER, URL, await_go
from pgsched import Job, JobExecution, Retry, Scheduler

opened: dict[str, Any] = {}


@asynccontextmanager
async def lifespan() -> AsyncIterator[None]:
    opened["database"] = open_engine() if MODE == "session" else await open_pool()
    yield


async def bill(execution: JobExecution) -> None:
    tenant, period = execution.tenant_id or "", f"{execution.scheduled_at:%Y-%m}"
    async with billed(opened["database"], tenant, period) as connection:
        await execution.complete(on=connection)


def bill_in_session(execution: JobExecution) -> None:
    tenant, period = execution.tenant_id or "", f"{execution.scheduled_at:%Y-%m}"
    with billed_in_session(opened["database"], tenant, period) as session:
        execution.complete_sync(on=session)


on_job: dict[str, Any] = {"concurrency": AT_ONCE} if ORDER["limit"] == "job" else {}
on_worker: dict[str, Any] = {} if on_job else {"concurrency": AT_ONCE}
scheduler = Scheduler(URL, lifespan=lifespan, **on_worker)
due = await_go()
scheduler.register(
    Job(
        "bench.fan-out",
        bill_in_session if MODE == "session" else bill,
        cron=f"{due.second} {due.minute} {due.hour} {due.day} * *",
        tenancy="per-tenant",
        once_per="month",
        retry=Retry(attempts=5),
        **on_job,
    )
)
