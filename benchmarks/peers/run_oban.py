"""Oban: uvloop, 1,000 slots, and a short poll for delayed jobs."""

import asyncio
import time

import uvloop
from oban import Job, Oban, worker
from oban.schema import install

from benchmarks.inside import COUNT, DELAY, MODE, URL, await_go, stamp, started, tick


@worker()
class Handle:
    async def process(self, job: Job) -> None:
        stamp(job.args["number"])


def declare(number: int) -> None:
    async def process(self: object, job: Job) -> None:
        if MODE == "idle":
            tick(time.time() // 60 * 60)
        else:
            stamp(number)

    worker(cron="* * * * *")(type(f"Cron{number}", (), {"process": process}))


async def main() -> None:
    pool = await Oban.create_pool(URL, min_size=5, max_size=10)
    await install(pool)
    stager = {"interval": 0.05} if MODE == "delayed" else {}
    oban = Oban(pool=pool, queues={"default": 1000}, stager=stager)
    if MODE in ("drain", "delayed"):
        delay = {"schedule_in": DELAY} if DELAY else {}
        await oban.enqueue_many([Handle.new({"number": n}, **delay) for n in range(COUNT)])
    else:
        for number in range(COUNT):
            declare(number)
    due = await_go()
    if MODE == "cron":  # not before the minute that is measured
        await asyncio.sleep(due.timestamp() - 59 - time.time())
    async with oban:
        started()
        await asyncio.Event().wait()


uvloop.run(main())
