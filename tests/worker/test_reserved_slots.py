"""No job takes every slot of a worker that has ten or more and declares other jobs."""

import asyncio

import pytest

from pgsched import Job
from support import eventually

RUNNING = "select count(*) from pgsched.occurrences where state = 'running' and job like 'vendor.%'"


def hanging(name, **options):
    return Job(name, asyncio.Event().wait, every="1m", tenancy="per-tenant", **options)


@pytest.mark.parametrize(
    ("slots", "others", "limit", "held"),
    [(10, 1, None, 9), (100, 1, None, 90), (9, 1, None, 9), (20, 0, None, 20), (20, 1, 3, 3)],
)
async def test_a_tenth_of_the_slots_is_kept(
    stepped, db, numbered_tenants, slots, others, limit, held
):
    numbered_tenants(200)
    jobs = [hanging("vendor.sync", concurrency=limit), *[Job("a.other", lambda: None)] * others]
    s = await stepped(*jobs, concurrency=slots, abort_grace=0)
    await s.plan(60)
    for _ in range(3):
        await s.claim(60)
    assert db.value(RUNNING) == held


@pytest.mark.parametrize("vendors", [1, 3])
async def test_a_neighbour_goes_on_while_vendors_hang(start, client, db, numbered_tenants, vendors):
    numbered_tenants(200)
    jobs = [hanging(f"vendor.sync{n}", enabled=False) for n in range(vendors)]
    await start(*jobs, Job("a.tick", lambda: None, every="100ms"), concurrency=50, abort_grace=0)
    for job in jobs:
        await client.trigger(job.name)
    await eventually(lambda: db.value(RUNNING) >= 45)
    ticks = "select count(*) from pgsched.runs where outcome = 'succeeded'"
    before = db.value(ticks)
    await eventually(lambda: db.value(ticks) >= before + 5)
