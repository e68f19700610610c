"""The application that ``pgsched worker`` runs."""

import asyncio

import pgsched
from benchmarks.inside import COUNT, MODE, ORDER, URL, await_go, stamp, tick, write
from pgsched import Job, JobExecution, Scheduler


async def for_tenant(execution: JobExecution) -> None:
    stamp(int(execution.tenant_id or ""))


def in_thread(execution: JobExecution) -> None:
    stamp(int(execution.tenant_id or ""))


def in_process(execution: JobExecution) -> None:
    stamp(int(execution.tenant_id or ""))
    write()


async def waiting(execution: JobExecution) -> None:
    stamp(int(execution.tenant_id or ""))
    await asyncio.sleep(0.1)


async def for_job(execution: JobExecution) -> None:
    stamp(int(execution.job.removeprefix("bench.job-")))


async def for_key(execution: JobExecution) -> None:
    stamp(int(execution.schedule_key or ""))


async def ticking(execution: JobExecution) -> None:
    tick(execution.scheduled_at.timestamp())


settings = ORDER.get("settings", {})
if "calendar" in ORDER:  # the last release runs this file too, and has no calendars
    # It has no weekend, so that the day of a measurement is a working day.
    settings["calendars"] = {"bench": pgsched.Calendar(["2020-12-25"], weekend="")}
scheduler = Scheduler(URL, **settings)
due = await_go()
cron = f"{due.second} {due.minute} {due.hour} * * *"

if MODE == "fan-out":
    handlers = {"async": for_tenant, "def": in_thread, "process": in_process, "waiting": waiting}
    handler = handlers[ORDER.get("handler", "async")]
    options = ORDER.get("options", {})
    scheduler.register(Job("bench.fan-out", handler, cron=cron, tenancy="per-tenant", **options))
elif MODE == "declared":
    for number in range(COUNT):
        scheduler.register(Job(f"bench.job-{number}", for_job, cron=cron))
elif MODE == "stored":
    scheduler.register(Job("bench.stored", for_key))
if "ticker" in ORDER:
    scheduler.register(Job("bench.ticker", ticking, **{"cron": "* * * * * *", **ORDER["ticker"]}))
for name in ORDER.get("resting", []):
    scheduler.register(Job(name, ticking, cron="0 0 29 2 *"))
