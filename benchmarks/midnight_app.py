"""A heavy load that falls due at one instant, beside a job that fires every second."""

import asyncio
from typing import Any

from benchmarks.inside import ORDER, URL, await_go, stamp, tick
from pgsched import Job, JobExecution, JobRun, Scheduler

_VENDOR_CALL = 0.33  # too slow for 10,000 tenants to finish within three seconds
_HOOK_CALL = 0.2
_started: set[str] = set()


async def first_start(execution: JobExecution) -> None:
    """Notes only each job's first run in this process, because millions follow."""
    if execution.job not in _started:
        _started.add(execution.job)
        stamp(int(execution.job.rpartition("-")[2]))


async def every_start(execution: JobExecution) -> None:
    stamp(0)


async def slow(execution: JobExecution) -> None:
    stamp(0)
    await asyncio.sleep(_VENDOR_CALL)


async def hanging(execution: JobExecution) -> None:
    stamp(0)
    await asyncio.Event().wait()


async def slow_hook(run: JobRun) -> None:
    await asyncio.sleep(_HOOK_CALL)


async def ticking(execution: JobExecution) -> None:
    tick(execution.scheduled_at.timestamp())


load = ORDER["load"]
scheduler = Scheduler(URL, on_run=[slow_hook] if load["slow_hook"] else [])
due = await_go()
handlers = {handler.__name__: handler for handler in (first_start, every_start, slow, hanging)}
options: dict[str, Any] = {"tenancy": "per-tenant", **load["options"]}
if load["backfill"]:
    options = {"cron": "* * * * *"}
elif "every" in options:
    options["starts_at"] = due
else:
    options["cron"] = f"{due.second} {due.minute} {due.hour} * * *"
for number in range(load["jobs"]):
    scheduler.register(Job(f"bench.load-{number}", handlers[load["handler"]], **options))
scheduler.register(Job("bench.ticker", ticking, every="1s"))
