"""The rig's jobs that use only the last release's options."""

import asyncio
import os
import random
import signal
import time

from chaos.mix import BEAT, BROKEN, BYSTANDER, HELD, IN_THREAD, OLD_NAME, POISON, SOON_ARCHIVED
from chaos.process import AGAIN, ledger, new_scheduler, transaction, transaction_sync
from pgsched import JobExecution

_WRITE = "insert into public.writes values ({}, {}, {}, {})"

scheduler = new_scheduler(concurrency=300)


@scheduler.job("chaos.global", every=BEAT, missed="run-all")
@scheduler.job("chaos.fan-out", every=BEAT, tenancy="per-tenant", missed="run-once")
@scheduler.job(BYSTANDER)
async def quick(execution: JobExecution) -> None:
    with ledger.entry(execution):
        await asyncio.sleep(0)


@scheduler.job("chaos.cron", cron=f"*/{2 * BEAT} * * * * *", late_after="1s")
@scheduler.job("chaos.stored", overlap="queue", concurrency=8, retention=SOON_ARCHIVED)
def in_thread(execution: JobExecution) -> None:
    with ledger.entry(execution):
        time.sleep(0.01)


@scheduler.job("chaos.retried", retry=AGAIN, retention=SOON_ARCHIVED)
@scheduler.job(HELD, retry=AGAIN, overlap="queue")
async def flaky(execution: JobExecution) -> None:
    with ledger.entry(execution):
        if execution.attempt < 3:
            await execution.save_progress(execution.attempt)
            raise ConnectionError("Not yet.")


@scheduler.job("chaos.slow", overlap="queue", timeout="3s")
async def slow(execution: JobExecution) -> None:
    with ledger.entry(execution):
        await asyncio.sleep(random.uniform(0.5, 3.2))


@scheduler.job(BROKEN, every=2 * BEAT)
async def broken(execution: JobExecution) -> None:
    with ledger.entry(execution):
        raise RuntimeError("Always.")


@scheduler.job(POISON)
async def poison(execution: JobExecution) -> None:
    with ledger.entry(execution):
        os.kill(os.getpid(), signal.SIGKILL)


@scheduler.job("chaos.once", retry=AGAIN, overlap="queue", retention=SOON_ARCHIVED)
async def once(e: JobExecution) -> None:
    with ledger.entry(e):
        await asyncio.sleep(random.uniform(0.2, 0.9))
    async with transaction("repeatable read") as connection:
        await connection.execute(_WRITE.format("$1", "$2", "$3", "$4"), *_written(e))
        await e.complete(on=connection)


if "CHAOS_RENAMED" not in os.environ:
    scheduler.job(OLD_NAME, every=BEAT, retry=AGAIN, overlap="queue")(once)


@scheduler.job(IN_THREAD, retry=AGAIN, overlap="queue", timeout="10s")
def once_in_thread(e: JobExecution) -> None:
    """Nothing can cancel a thread, and it ignores the signal: only the fence stops its write."""
    with ledger.entry(e):
        time.sleep(random.uniform(0.6, 0.9))
    with transaction_sync() as connection:
        connection.execute(_WRITE.format(*["%s"] * 4).encode(), _written(e))
        e.complete_sync(on=connection)


def _written(e: JobExecution) -> tuple[object, ...]:
    return e.job, e.schedule_key or "", e.scheduled_at, e.attempt
