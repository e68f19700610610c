import asyncio
from datetime import timedelta

import pytest

from pgsched import BackgroundService, Job, JobAborted


async def nothing():
    pass


def numbered(count):
    return [f"t{number:02}" for number in range(count)]


@pytest.mark.parametrize(
    "options",
    [
        {"every": "200ms"},
        {"every": "200ms", "single_instance": False},
        {"at_startup": True},
        {"at_startup": True, "single_instance": False},
    ],
    ids=["planned", "in every worker", "at_startup", "at_startup in every worker"],
)
async def test_no_kind_of_run_exceeds_the_schedulers_concurrency(world, gate, options):
    await world.start(*(Job(f"a.job-{n}", gate.hold, **options) for n in range(5)), concurrency=2)
    await world.until(lambda: len(gate.began) >= 2)
    await world.pass_time(0.3)
    assert len(gate.began) == 2
    gate.open()
    await world.until(lambda: len({run.job for run in world.of(outcome="succeeded")}) == 5)
    assert gate.most_at_once == 2


async def test_planned_and_local_runs_share_the_same_slots(world, gate):
    world.directory = numbered(3)
    planned = world.daily("a.planned", gate.hold, tenancy="per-tenant")
    local = Job("a.local", gate.hold, tenancy="per-tenant")
    scheduler = await world.start(planned, local, owed=1, concurrency=4)
    await world.until(lambda: len(gate.began) == 3)
    call = asyncio.create_task(scheduler.run_now("a.local"))
    await world.until(lambda: len(gate.began) >= 4)
    await world.pass_time(0.2)
    gate.open()
    assert [run.outcome for run in (await call).tenant_runs] == ["succeeded"] * 3
    assert gate.most_at_once == 4


async def test_a_service_with_no_schedule_waits_for_a_slot(world, gate):
    class WarmUp(BackgroundService):
        async def run(self, execution):
            await gate.hold(execution)

    scheduler = await world.start(Job("a.job", gate.hold, at_startup=True), concurrency=1)
    await world.until(lambda: gate.began)
    scheduler.register(WarmUp)
    await world.pass_time(0.3)
    gate.open()
    await world.has_runs(1, "services.warm-up", "succeeded")
    assert gate.most_at_once == 1


async def test_a_jobs_concurrency_leaves_the_other_slots_free(world, gate):
    world.directory = numbered(5)
    limited = world.daily("a.limited", gate.hold, tenancy="per-tenant", concurrency=2)
    scheduler = await world.start(limited, Job("a.other", nothing), owed=1, concurrency=3)
    await world.until(lambda: len(gate.began) >= 2)
    assert (await scheduler.run_now("a.other")).outcome == "succeeded"
    gate.open()
    await world.has_runs(5, "a.limited")
    assert gate.most_at_once == 2


@pytest.mark.parametrize("local", [False, True], ids=["planned", "local"])
@pytest.mark.parametrize(
    ("slots", "other_jobs", "taken"), [(9, 1, 9), (10, 0, 10), (10, 1, 9), (25, 1, 23)]
)
async def test_a_tenth_of_the_slots_is_kept_for_jobs_with_nothing_running(
    world, gate, local, slots, other_jobs, taken
):
    world.directory = numbered(30)
    large = world.daily("a.large", gate.hold, tenancy="per-tenant", at_startup=local)
    others = [Job("a.other", nothing)] * other_jobs
    await world.start(large, *others, owed=not local, concurrency=slots)
    await world.until(lambda: len(gate.began) >= taken)
    await world.pass_time(0.2)
    assert len(gate.began) == taken


@pytest.mark.parametrize("single_instance", [True, False])
async def test_a_small_job_runs_in_the_reserve_while_a_large_one_hangs(
    world, gate, single_instance
):
    world.directory = numbered(30)
    large = world.daily("a.large", gate.hold, tenancy="per-tenant")
    small = Job("a.small", nothing, every="200ms", single_instance=single_instance)
    await world.start(large, small, concurrency=10)
    call = asyncio.create_task(world.schedulers[-1].run_now("a.large"))
    await world.until(lambda: len(gate.began) == 9)
    await world.has_runs(len(world.of("a.small", "succeeded")) + 2, "a.small", "succeeded")
    gate.open()
    await call


@pytest.mark.parametrize("large_is_local", [False, True], ids=["planned", "local"])
@pytest.mark.parametrize("small_is_local", [False, True], ids=["planned", "local"])
async def test_a_job_gets_its_turn_during_another_jobs_fan_out(
    world, gate, large_is_local, small_is_local
):
    world.directory = numbered(40)
    large = world.daily("a.large", gate.hold, tenancy="per-tenant", at_startup=large_is_local)
    scheduler = await world.start(large, owed=not large_is_local, concurrency=1)
    await world.until(lambda: gate.began)
    scheduler.register(Job("a.small", nothing, every="200ms", single_instance=not small_is_local))
    await world.has_runs(1, "a.small", "skipped-overlap")  # so an earlier instant is waiting
    gate.open()
    await world.has_runs(40, "a.large")
    assert "a.small" in [run.job for run in world.of(outcome="succeeded")[:20]]


@pytest.mark.parametrize("slots", [1, 2])
async def test_handlers_that_fill_every_slot_can_call_run_now(world, slots):
    async def outer():
        return (await scheduler.run_now("a.middle")).result

    async def middle():
        return [run.outcome for run in (await scheduler.run_now("a.inner")).tenant_runs]

    async def inner():
        running.append(1)
        peaks.append(len(running))
        await asyncio.sleep(0)
        running.pop()

    running, peaks, world.directory = [], [], numbered(3)
    scheduler = await world.start(
        Job("a.outer", outer, tenancy="per-tenant"),
        Job("a.middle", middle, overlap="allow"),
        Job("a.inner", inner, tenancy="per-tenant", overlap="allow"),
        concurrency=slots,
    )
    whole = await scheduler.run_now("a.outer")
    assert [run.result for run in whole.tenant_runs] == [["succeeded"] * 3] * 3
    assert max(peaks) <= slots


@pytest.mark.parametrize("through_another_job", [False, True])
async def test_run_now_is_skipped_when_its_own_caller_fills_the_jobs_concurrency(
    world, through_another_job
):
    async def call_for_b():
        return (await scheduler.run_now("a.job", tenant_id="b")).outcome

    async def handler():
        return (await scheduler.run_now("a.between")).result

    world.directory = ["a", "b"]
    first = handler if through_another_job else call_for_b
    scheduler = await world.start(
        Job("a.job", first, tenancy="per-tenant", concurrency=1), Job("a.between", call_for_b)
    )
    assert (await scheduler.run_now("a.job", tenant_id="a")).result == "skipped-overlap"


async def test_a_timeout_counts_from_the_start_and_not_from_the_call(world, gate):
    async def yields():
        await asyncio.to_thread(lambda: None)

    jobs = Job("a.holder", gate.hold, at_startup=True), Job("a.job", yields, timeout="1s")
    scheduler = await world.start(*jobs, concurrency=1)
    await world.until(lambda: gate.began)
    call = asyncio.create_task(scheduler.run_now("a.job"))
    assert not (await asyncio.wait([call], timeout=1.1))[0]
    gate.open()
    assert (await call).outcome == "succeeded"


async def test_a_run_now_that_waits_for_a_slot_is_refused_when_the_scheduler_stops(world, gate):
    jobs = Job("a.holder", gate.hold, at_startup=True), Job("a.job", nothing)
    scheduler = await world.start(*jobs, concurrency=1)
    await world.until(lambda: gate.began)
    call = asyncio.create_task(scheduler.run_now("a.job"))
    await world.pass_time(0.2)
    await scheduler.stop()
    with pytest.raises(JobAborted, match="did not start"):
        await call


async def test_a_cancelled_run_now_that_was_waiting_leaves_its_lane_and_never_runs(world, gate):
    jobs = Job("a.holder", gate.hold, at_startup=True), Job("a.job", nothing)
    scheduler = await world.start(*jobs, concurrency=1)
    await world.until(lambda: gate.began)
    call = asyncio.create_task(scheduler.run_now("a.job"))
    await world.pass_time(0.2)
    call.cancel()
    await asyncio.wait([call])
    gate.open()
    run = await scheduler.run_now("a.job")
    assert (run.outcome, world.of("a.job")) == ("succeeded", [run])


@pytest.mark.parametrize(
    "kind", ["no schedule", "at_startup", "every worker", "planned", "run_now"]
)
async def test_a_run_that_waits_for_a_slot_never_starts_after_its_service_has_stopped(
    world, gate, kind
):
    class Service(BackgroundService):
        schedule = {"no schedule": None, "at_startup": "@yearly", "run_now": "@yearly"}.get(
            kind, timedelta(milliseconds=100)
        )
        at_startup = kind == "at_startup"
        single_instance = kind != "every worker"

        async def start(self):
            events.append("start")

        async def run(self):
            events.append("run")

        async def stop(self):
            events.append("stop")

    events, calls = [], []
    scheduler = await world.start(Job("a.holder", gate.hold, at_startup=True), concurrency=1)
    await world.until(lambda: gate.began)
    scheduler.register(Service)
    await world.until(lambda: events)
    await world.pass_time(0.3)
    if kind == "run_now":
        calls.append(asyncio.create_task(scheduler.run_now("services.service")))
        await world.pass_time(0.2)
    await scheduler.services.stop("Service")
    gate.open()
    await world.pass_time(0.3)
    assert events == ["start", "stop"]
    for call in calls:
        with pytest.raises(JobAborted, match="did not start"):
            await call


async def test_run_now_for_all_tenants_is_no_success_while_one_lane_is_busy(world, gate):
    async def handler(execution):
        if execution.tenant_id == "busy":
            await gate.hold(execution)

    world.directory = ["busy", "free"]
    scheduler = await world.start(Job("a.job", handler, tenancy="per-tenant"))
    first = asyncio.create_task(scheduler.run_now("a.job", tenant_id="busy"))
    await world.until(lambda: gate.began)
    whole = await scheduler.run_now("a.job")
    gate.open()
    await first
    assert {run.outcome for run in whole.tenant_runs} == {"succeeded", "skipped-overlap"}
    assert whole.outcome == "skipped-overlap"
    assert (await scheduler.run_now("a.job")).outcome == "succeeded"
