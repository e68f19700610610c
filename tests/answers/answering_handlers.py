"""One handler in each shape. What it does comes from the arguments of its trigger."""

import enum
import time

import psycopg

from pgsched import Defer, Job, Skip


class Codes(enum.StrEnum):
    CLOSED = "LEDGER_CLOSED"


class LedgerClosed(Exception):
    """It cannot be unpickled, as its arguments differ from those that it passes on."""

    code = Codes.CLOSED

    def __init__(self, ledger, month):
        super().__init__(f"{ledger} is closed for {month}")


def plain(execution):
    args = execution.args
    if "url" in args:
        with psycopg.connect(args["url"]) as connection:
            execution.complete_sync(on=connection, result=args.get("commit"))
            if args.get("roll_back"):
                connection.rollback()
    time.sleep(args.get("sleep", 0))
    if "skip" in args:
        raise Skip(args["skip"])
    if execution.attempt <= args.get("deferrals", 0):
        execution.save_progress_sync(execution.attempt)
        raise Defer(args.get("until", 0), "rate limited")
    if args.get("closed"):
        raise LedgerClosed("Sales", "May")
    if args.get("unstorable"):
        return object()
    last = execution.last_success
    return args.get("give") or {"progress": execution.progress, "last": last and last.result}


async def asynchronous(execution):
    return plain(execution)


def job_shaped(shape, **options):
    if shape == "process":
        options["isolation"] = "process"
    return Job("vendor.sync", asynchronous if shape == "async" else plain, **options)
