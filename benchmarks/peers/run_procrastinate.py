"""Procrastinate: uvloop, 100 slots, and a short poll for delayed jobs."""

import uvloop
from procrastinate import App, PsycopgConnector

from benchmarks.inside import COUNT, DELAY, MODE, URL, await_go, stamp, started, tick

app = App(connector=PsycopgConnector(conninfo=URL, min_size=10, max_size=10))


@app.task(name="handle")
async def handle(number: int) -> None:
    stamp(number)


@app.task(name="ticking")
async def ticking(timestamp: int) -> None:
    tick(timestamp)


async def main() -> None:
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        if MODE == "idle":
            app.periodic(cron="* * * * * *")(ticking)
        else:
            task = handle.configure(schedule_in={"days": DELAY.days}) if DELAY else handle
            await task.batch_defer_async(*({"number": number} for number in range(COUNT)))
        await_go()
        started()
        await app.run_worker_async(concurrency=100, fetch_job_polling_interval=0.05)


uvloop.run(main())
