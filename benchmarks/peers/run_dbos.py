"""DBOS: a queue with a short poll, and workflows without steps."""

import threading
from datetime import datetime

from dbos import DBOS, SetEnqueueOptions

from benchmarks.inside import COUNT, DELAY, MODE, URL, await_go, stamp, started, tick

DBOS(config={"name": "bench", "system_database_url": URL, "scheduler_polling_interval_sec": 1})


@DBOS.workflow()
def handle(number: int) -> None:
    stamp(number)


@DBOS.workflow()
def ticking(due: datetime, context: object) -> None:
    tick(due.timestamp())


DBOS.launch()
# With no slot yet, it takes nothing while the jobs are enqueued.
queue = DBOS.register_queue("bench", worker_concurrency=0, polling_interval_sec=0.05)
if MODE == "idle":
    DBOS.create_schedule(
        schedule_name="tick", workflow_fn=ticking, schedule="* * * * * *", queue_name="bench"
    )
else:
    for number in range(COUNT):
        with SetEnqueueOptions(delay_seconds=DELAY.total_seconds() or None):
            queue.enqueue(handle, number)
await_go()
queue.set_worker_concurrency(200)
started()
threading.Event().wait()
