"""Runs the shop on a private PostgreSQL and two workers, stops them for a while, and looks back."""

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from seed import seed

from pgsched._dev import PrivatePostgres

PGSCHED = [sys.executable, "-m", "pgsched"]
APP = str(Path(__file__).with_name("app.py"))
JOB = "job = 'billing.send-invoices'"
QUESTIONS = {
    "Did every store get its run?": f"""
        select scheduled_at::time, succeeded, failed, skipped, unfinished
        from pgsched.instants where {JOB} order by 1""",
    "Who failed, and why?": """
        select tenant_id, error_code, error, count(*) as times
        from pgsched.runs where outcome = 'failed' group by 1, 2, 3 order by 1""",
    "What became of the instants while no worker ran?": f"""
        select scheduled_at::time, origin, outcome, count(*), missed_from::time, missed_count
        from pgsched.runs where {JOB} and (origin = 'catch-up' or outcome = 'missed')
        group by 1, 2, 3, 5, 6 order by 1, 3 desc""",
    "Was any store invoiced twice for one instant?": """
        select count(*) as invoices, count(distinct (store_id, as_of)) as different
        from shop.invoices""",
}

console = Console(width=110, highlight=False)


@contextmanager
def two_workers() -> Iterator[None]:
    workers = [subprocess.Popen([*PGSCHED, "worker", APP], stderr=sys.stdout) for _ in range(2)]
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.wait()


def wait_until(database: psycopg.Connection, condition: str) -> None:
    give_up = time.monotonic() + 30
    while database.execute(f"select {condition}").fetchone() != (True,):
        if time.monotonic() > give_up:
            sys.exit(f"Gave up waiting for: {condition}")
        time.sleep(0.05)


def show(database: psycopg.Connection, question: str, query: str) -> None:
    console.rule(question, align="left")
    console.print(textwrap.dedent(query).strip() + ";", style="cyan", markup=False)
    cursor = database.execute(query)
    table = Table(*(column.name for column in cursor.description or ()), box=box.SIMPLE_HEAD)
    for row in cursor:
        table.add_row(*(Text("" if value is None else str(value)) for value in row))
    console.print(table)


def main() -> None:
    console.rule("Starting a private PostgreSQL", align="left")
    with PrivatePostgres() as postgres, psycopg.connect(postgres.url, autocommit=True) as database:
        os.environ["PGSCHED_DATABASE_URL"] = postgres.url
        database.execute("set timezone = 'UTC'")
        subprocess.run([*PGSCHED, "migrate"], check=True)
        seed(postgres.url)
        timeouts = "from pgsched.runs where error_code = 'JOB_TIMEOUT'"

        console.rule("Two workers invoice 36 stores every 4 seconds", align="left")
        with two_workers():
            wait_until(database, f"count(*) >= 2 {timeouts}")

        console.rule("Both are stopped, and three instants go by", align="left")
        wait_until(database, f"now() > next_run_at + '9 s' from pgsched.job_status where {JOB}")

        console.rule("They come back, and catch up", align="left")
        ((back_at,),) = database.execute("select now()")
        # However long they take to start, the newest instant is then late, and it is the last.
        os.environ["PGSCHED_JOB_BILLING_SEND_INVOICES_LATE_AFTER"] = "1ms"
        os.environ["PGSCHED_JOB_BILLING_SEND_INVOICES_ENDS_AT"] = back_at.isoformat()
        with two_workers():
            since = f"origin = 'catch-up' and started_at > '{back_at}'"
            wait_until(database, f"count(*) >= 1 {timeouts} and {since}")
            wait_until(database, "count(*) = 0 from pgsched.occurrences")

        for question, query in QUESTIONS.items():
            show(database, question, query)


if __name__ == "__main__":
    main()
