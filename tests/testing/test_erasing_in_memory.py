"""erase_tenant on the scheduler in memory."""

import asyncio

import pytest

from pgsched import InvalidRequestError, Job
from pgsched.testing import ManualJobScheduler

DAILY = {"cron": "@daily", "tenancy": "per-tenant"}


async def bill(execution):
    return execution.last_success is not None


async def test_it_is_refused_while_listed_and_then_leaves_nothing_of_the_tenant():
    async def summarise():
        return {"shops": ["shop-50", "shop-50-eu"]}

    scheduler = ManualJobScheduler(tenants=["shop-50", "shop-50-eu"], archive="analytics.job_runs")
    scheduler.register(Job("shop.bill", bill, once_per="year", remember=True, **DAILY))
    scheduler.register(Job("shop.sum", summarise))
    async with scheduler:
        await scheduler.client.trigger("shop.bill")
        await scheduler.client.pause("shop.bill", tenant_id="shop-50", hold=True)
        await scheduler.run_now("shop.sum")
        with pytest.raises(InvalidRequestError, match="still list the tenant"):
            await scheduler.erase_tenant("shop-50")
        assert len(scheduler.runs) == 3

        scheduler.tenants.remove("shop-50")
        await scheduler.erase_tenant("shop-50", by="Support", reason="It has left")
        assert [(run.tenant_id, run.result) for run in scheduler.runs] == [
            ("shop-50-eu", False),
            (None, {"shops": ["***", "shop-50-eu"]}),
        ]

        scheduler.tenants.append("shop-50")  # a new tenant, with no hold, period or last success
        run = await scheduler.run_now("shop.bill", tenant_id="shop-50")
        assert (run.outcome, run.result) == ("succeeded", False)
        assert len({run.id for run in scheduler.runs}) == 3


async def test_its_running_work_is_cancelled_first():
    started = []

    async def export(execution):
        started.append(execution)
        await asyncio.Event().wait()

    scheduler = ManualJobScheduler(tenants=["shop-50", "shop-500"])
    scheduler.register(Job("shop.export", export, **DAILY))
    async with scheduler:
        await scheduler.client.trigger("shop.export")
        scheduler.tenants.remove("shop-50")
        await scheduler.client.erase_tenant("shop-50")
        await scheduler.advance("1m")
        assert [each.tenant_id for each in started if each.signal.aborted] == ["shop-50"]
        assert scheduler.runs == []
