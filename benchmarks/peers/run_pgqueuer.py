"""PgQueuer: asyncpg, uvloop, batches of 500, and a short poll for delayed jobs."""

import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, PgQueuer, Queries
from pgqueuer.models import Job, Schedule

from benchmarks.inside import COUNT, DELAY, MODE, URL, await_go, stamp, started, tick


async def handle(job: Job) -> None:
    stamp(int(job.payload))


async def on_schedule(schedule: Schedule) -> None:
    stamp(int(schedule.entrypoint))


async def ticking(schedule: Schedule) -> None:
    tick(time.time() // 3 * 3)  # it wakes a second late, so a shorter period would hide its lag


async def main() -> None:
    queries = Queries(AsyncpgDriver(await asyncpg.connect(URL)))
    await queries.install()
    if MODE in ("drain", "delayed"):
        payloads = [b"%d" % number for number in range(COUNT)]
        await queries.enqueue(["bench"] * COUNT, payloads, [0] * COUNT, [DELAY] * COUNT)
    # With a pool, claiming and completing overlap.
    queuer = PgQueuer.from_asyncpg_pool(await asyncpg.create_pool(URL, min_size=5, max_size=5))
    queuer.entrypoint("bench")(handle)
    due = await_go()
    if MODE == "cron":
        cron = f"{due.minute} {due.hour} * * * {due.second}"
        for number in range(COUNT):
            queuer.schedule(str(number), cron)(on_schedule)
    elif MODE == "idle":
        queuer.schedule("tick", "* * * * * */3")(ticking)
    started()
    await queuer.run(batch_size=500, dequeue_timeout=timedelta(milliseconds=50))


uvloop.run(main())
