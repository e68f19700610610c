"""APScheduler: a PostgreSQL job store, and no limit on lateness, so that it drops nothing."""

import pickle
import threading

from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from benchmarks.inside import COUNT, MODE, URL, await_go, stamp, started, tick

store = SQLAlchemyJobStore(URL.replace("postgresql:", "postgresql+psycopg:"))
scheduler = BackgroundScheduler(
    jobstores={"default": store}, job_defaults={"misfire_grace_time": None}, timezone="UTC"
)
scheduler.start(paused=True)
due = await_go()
if MODE == "idle":
    scheduler.add_job(tick, CronTrigger(second="*", timezone="UTC"))
else:
    trigger = CronTrigger(hour=due.hour, minute=due.minute, second=due.second, timezone="UTC")
    first = scheduler.add_job(stamp, trigger, args=[0], id="0", next_run_time=due)
    # The rest are copies, written at once: add_job would commit each by itself.
    states = [first.__getstate__() | {"id": str(n), "args": (n,)} for n in range(1, COUNT)]
    rows = [
        {"id": state["id"], "next_run_time": due.timestamp(), "job_state": pickle.dumps(state)}
        for state in states
    ]
    with store.engine.begin() as connection:
        connection.execute(store.jobs_t.insert(), rows)
scheduler.resume()
started()
threading.Event().wait()
