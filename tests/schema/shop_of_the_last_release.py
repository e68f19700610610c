"""An application that uses only what the last release has. Workers of both versions run it."""

import asyncio
import os
from pathlib import Path

import psycopg

import pgsched
from pgsched import Retry, Scheduler

scheduler = Scheduler(concurrency=4, poll_interval="200ms")
NEVER = "0 0 29 2 *"


def note_call(execution):
    """Counts the call outside the database, and gives the version that made it."""
    lane = f"{execution.job} {execution.schedule_key} {execution.tenant_id}"
    with open("calls", "a") as calls:
        calls.write(f"{lane} {execution.scheduled_at.isoformat()}\n")
    return pgsched.__file__


@scheduler.job("steady.global", every="1s", missed="run-all")
@scheduler.job("steady.fan-out", every="1s", missed="run-all", tenancy="per-tenant")
@scheduler.job("steady.stored", missed="run-all")
async def steady(execution):
    await asyncio.sleep(0.05)  # so that one worker's slots are too few, and both get a share
    return note_call(execution)


@scheduler.job("steady.exactly-once", every="1s", missed="run-all")
def exactly_once(execution):
    with psycopg.connect(os.environ["PGSCHED_DATABASE_URL"]) as connection:
        connection.execute("insert into charges values (%s)", [execution.scheduled_at])
        execution.complete_sync(on=connection)
    note_call(execution)


@scheduler.job("shop.bill", cron=NEVER, once_per="month", tenancy="per-tenant")
def bill(execution):
    return "billed"


@scheduler.job("shop.report", cron="0 4 1 * *", tenancy="per-tenant")
def report(execution):
    if execution.tenant_id == "1" and not Path("repaired").exists():
        raise ValueError("The report has no data.")


@scheduler.job("shop.import", retry=Retry(attempts=2, backoff="10ms"))
async def import_in_two_attempts(execution):
    if execution.progress is None:
        await execution.save_progress({"page": 7})
        raise ConnectionError("The connection broke.")
    return execution.progress


@scheduler.job("shop.long")
async def until_told(execution):
    while not Path("finish").exists():
        await asyncio.sleep(0.05)
