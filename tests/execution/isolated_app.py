"""Handlers that run in child processes."""

import ctypes
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import psycopg

from pgsched import JobAborted, Retry, Scheduler, current_execution

scheduler = Scheduler(poll_interval=0.1, abort_grace=0.1)
IMPORTED_BY = os.getpid()


@scheduler.job("child.introduce", isolation="process")
def introduce():
    return {"pid": os.getpid(), "imported_by": IMPORTED_BY}


@scheduler.job("child.hang", isolation="process")
def hang(execution):
    grandchild = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    Path(execution.args["file"]).write_text(f"{os.getpid()} {grandchild.pid}")
    time.sleep(120)


@scheduler.job("child.seize", isolation="process")
def seize(execution):
    Path(execution.args["file"]).write_text(str(os.getpid()))
    ctypes.PyDLL(None).sleep(120)  # holds the interpreter's lock throughout


@scheduler.job("child.charge", isolation="process", retry=Retry(2, backoff=0, on=OSError))
def charge(execution):
    execution.logger.info("Charging %s", current_execution().tenant_id)
    logging.getLogger("chatty").debug("A detail")
    if execution.progress is None:
        execution.save_progress_sync({"page": 1})
        raise OSError("the bank is closed")
    with psycopg.connect(execution.args["url"]) as connection:
        connection.execute("insert into ledger values (%s)", [execution.progress["page"]])
        execution.complete_sync(on=connection)
    return os.getpid()


@scheduler.job("child.die", isolation="process")
async def die(execution):
    if execution.attempt == 1:
        os._exit(3)


@scheduler.job("child.drain", isolation="process")
def drain(execution):
    execution.save_progress_sync("started")
    while not execution.draining:
        time.sleep(0.01)
    raise JobAborted
