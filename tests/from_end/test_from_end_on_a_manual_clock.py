"""measured_from="end" over lengths of time that only a manual clock can wait for."""

import asyncio
from datetime import timedelta

from pgsched import Job
from pgsched.testing import ManualJobScheduler


async def hang(execution):
    await execution.signal.wait()


def poller(handler, **options):
    return Job("a.poll", handler, every="30s", measured_from="end", **options)


async def test_a_poller_waits_30_s_after_each_run_across_a_restart():
    async def poll():
        await asyncio.sleep(7)

    first = ManualJobScheduler()
    began = first.clock.now()
    second = ManualJobScheduler(clock=first.clock, lock=first.lock, checkpoints=first.checkpoints)
    for scheduler in (first, second):
        scheduler.register(poller(poll))
        async with scheduler:
            await scheduler.advance("1m")
    starts = [(run.started_at - began).total_seconds() for run in first.runs + second.runs]
    assert starts == [0, 37, 74, 111]


async def test_a_run_that_hangs_is_overdue_an_hour_after_its_interval():
    async with ManualJobScheduler() as scheduler:
        scheduler.register(poller(hang))
        await scheduler.advance("1h")
        assert (await scheduler.describe())[0].state == "healthy"
        await scheduler.advance("30s")
        assert (await scheduler.describe())[0].state == "overdue"


async def test_alert_after_sets_another_limit():
    async with ManualJobScheduler() as scheduler:
        scheduler.register(poller(hang, alert_after="5m"))
        await scheduler.advance(timedelta(minutes=5, seconds=-1))
        assert not (await scheduler.describe())[0].overdue
        await scheduler.advance(1)
        assert (await scheduler.describe())[0].overdue
