"""Syncs each tenant with a vendor's API, since its last success."""

import json
import os
import threading
from datetime import UTC, datetime
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psycopg

from pgsched import Defer, Scheduler

BEGINNING = datetime(2020, 1, 1, tzinfo=UTC)

scheduler = Scheduler(lease="3s", poll_interval=0.2, concurrency=8)
vendor = build_opener(ProxyHandler({}))
per_thread = threading.local()


@scheduler.job(
    "vendor.sync", every=os.environ["EVERY"], tenancy="per-tenant", rate="200/s", remember=True
)
def sync(execution):
    last, until = execution.last_success, execution.scheduled_at
    since, total = (last.scheduled_at, last.result["total"]) if last else (BEGINNING, 0)
    query = urlencode({"since": int(since.timestamp()), "until": int(until.timestamp())})
    try:
        with vendor.open(f"{os.environ['VENDOR_URL']}/?{query}") as response:
            records = json.load(response)
    except HTTPError as error:
        with error:
            if error.code == 429:
                raise Defer(error.headers["Retry-After"], "rate limited") from None
            raise
    if not hasattr(per_thread, "db"):
        per_thread.db = psycopg.connect(os.environ["PGSCHED_DATABASE_URL"], autocommit=True)
    with per_thread.db.transaction():
        per_thread.db.execute(
            "insert into windows values (%s, %s, %s, %s)",
            (execution.tenant_id, since, until, records),
        )
        execution.complete_sync(on=per_thread.db, result={"total": total + records})
