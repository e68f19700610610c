import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from pgsched import Job

EXPIRED = "It could not start within expires_after."

either_way = pytest.mark.parametrize("single_instance", [True, False])


async def nothing():
    pass


async def test_an_instant_that_is_planned_after_its_expiry_is_missed(world):
    await world.start(world.daily("a.job", nothing, expires_after="1h"), owed=1)
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.error, run.started_at) == ("missed", EXPIRED, None)
    assert (run.missed_from, run.missed_count) == (run.scheduled_at, 1)


@either_way
async def test_an_occurrence_expires_while_it_waits_and_leaves_its_lane_to_the_next(
    world, gate, single_instance
):
    scheduler = await world.start(Job("a.holder", gate.hold, at_startup=True), concurrency=1)
    await world.until(lambda: gate.began)
    options = {"every": "300ms", "expires_after": "300ms", "single_instance": single_instance}
    scheduler.register(Job("a.job", nothing, **options))
    runs = await world.has_runs(3)
    assert {run.outcome for run in runs} == {"missed"}
    assert EXPIRED in {run.error for run in runs}


@either_way
async def test_an_instant_that_queues_behind_a_long_run_expires(world, gate, single_instance):
    options = {"overlap": "queue", "expires_after": "500ms", "single_instance": single_instance}
    await world.start(Job("a.job", gate.hold, every="200ms", **options))
    await world.until(lambda: gate.began)
    await world.until(
        lambda: any(
            run.error == EXPIRED and run.scheduled_at > gate.began[0].scheduled_at
            for run in world.runs
        )
    )
    assert len(gate.began) == 1


async def test_a_retry_does_not_expire(world):
    def fails_once(execution):
        assert execution.attempt > 1

    options = {"every": "600ms", "expires_after": "500ms", "retry": {"backoff": "600ms"}}
    await world.start(Job("a.job", fails_once, **options))
    run = (await world.has_runs(1, outcome="succeeded"))[0]
    assert run.started_at - run.scheduled_at > timedelta(milliseconds=500)


async def test_run_now_does_not_expire_while_it_waits_for_a_slot(world, gate):
    jobs = Job("a.holder", gate.hold, at_startup=True), Job("a.job", nothing, expires_after="50ms")
    scheduler = await world.start(*jobs, concurrency=1)
    await world.until(lambda: gate.began)
    call = asyncio.create_task(scheduler.run_now("a.job"))
    await world.pass_time(0.3)
    gate.open()
    assert (await call).outcome == "succeeded"


@pytest.mark.slow
@either_way
async def test_tenants_that_were_left_out_go_first_next_time(world, single_instance):
    async def outlasts_the_expiry(execution):
        started.append(execution.tenant_id)
        until = execution.scheduled_at + timedelta(milliseconds=600)
        await execution.signal.wait((until - execution.started_at).total_seconds())

    started, world.directory = [], list("abcdef")
    options = {"every": "800ms", "expires_after": "500ms", "single_instance": single_instance}
    await world.start(
        Job("a.job", outlasts_the_expiry, tenancy="per-tenant", **options), concurrency=2
    )
    await world.until(lambda: len(started) >= 6)
    assert Counter(started[:6]) == Counter("abcdef")
