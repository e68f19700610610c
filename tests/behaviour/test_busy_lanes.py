import asyncio
from datetime import timedelta

import pytest

from pgsched import Job

STEP = timedelta(milliseconds=200)


async def nothing():
    pass


@pytest.mark.parametrize("single_instance", [True, False])
async def test_an_instant_on_a_busy_lane_is_skipped_and_names_the_run_in_its_way(
    world, gate, single_instance
):
    await world.start(Job("a.job", gate.hold, every=STEP, single_instance=single_instance))
    await world.until(lambda: gate.began)
    began = gate.began[0].started_at

    def skipped_since():
        return [run for run in world.of(outcome="skipped-overlap") if run.scheduled_at > began]

    run = (await world.until(skipped_since))[0]
    (head,) = gate.began
    assert (run.origin, run.blocked_by) == ("schedule", head.occurrence_id)
    assert (run.occurrence_id, run.attempt, run.started_at, run.error) == (None,) * 4


@pytest.mark.parametrize("single_instance", [True, False])
async def test_overlap_queue_keeps_one_instant_waiting(world, gate, single_instance):
    options = {"overlap": "queue", "single_instance": single_instance}
    await world.start(Job("a.job", gate.hold, every=STEP, **options))
    skipped = (await world.has_runs(2, outcome="skipped-overlap"))[0]
    gate.open()
    first, second, *_ = await world.has_runs(2, outcome="succeeded")
    assert first.scheduled_at < second.scheduled_at < skipped.scheduled_at
    assert gate.most_at_once == 1


@pytest.mark.parametrize("single_instance", [True, False])
async def test_overlap_allow_runs_instants_side_by_side(world, gate, single_instance):
    options = {"overlap": "allow", "single_instance": single_instance}
    await world.start(Job("a.job", gate.hold, every=STEP, **options))
    await world.until(lambda: gate.running.total() >= 3)
    assert world.of(outcome="skipped-overlap") == []


async def test_once_per_takes_its_lane_even_with_overlap_allow(world, gate):
    await world.start(Job("a.job", gate.hold, every=STEP, overlap="allow", once_per="year"))
    await world.until(lambda: gate.began)
    await world.pass_time(0.5)
    gate.open()
    await world.has_runs(2, outcome="skipped-done")
    assert (len(gate.began), world.of(outcome="skipped-overlap")) == (1, [])


async def test_under_run_all_every_instant_waits_and_runs_in_order(world, gate):
    await world.start(Job("a.job", gate.hold, every=STEP, missed="run-all"))
    await world.until(lambda: gate.began)
    await world.pass_time(0.7)
    gate.open()
    runs = (await world.has_runs(4))[:4]
    assert [run.scheduled_at - runs[0].scheduled_at for run in runs] == [n * STEP for n in range(4)]
    assert ({run.outcome for run in runs}, gate.most_at_once) == ({"succeeded"}, 1)


@pytest.mark.parametrize("single_instance", [True, False])
@pytest.mark.parametrize(
    ("of_job", "of_scheduler"), [(None, 100), (1, 100), (None, 1), (1, 1)], ids=str
)
async def test_run_now_on_a_busy_lane_is_skipped_at_once_whatever_the_concurrency(
    world, gate, single_instance, of_job, of_scheduler
):
    job = Job("a.job", gate.hold, concurrency=of_job, single_instance=single_instance)
    scheduler = await world.start(job, concurrency=of_scheduler)
    first = asyncio.create_task(scheduler.run_now("a.job"))
    await world.until(lambda: gate.began)
    second = await scheduler.run_now("a.job")
    gate.open()
    assert (second.outcome, second.blocked_by) == ("skipped-overlap", (await first).occurrence_id)
    assert len(gate.began) == 1


async def test_run_now_is_skipped_while_a_scheduled_run_fills_lane_and_concurrency(world, gate):
    job = world.daily("a.job", gate.hold, concurrency=1)
    scheduler = await world.start(job, owed=1, concurrency=1)
    await world.until(lambda: gate.began)
    assert (await scheduler.run_now("a.job")).outcome == "skipped-overlap"


async def test_run_now_is_skipped_while_a_retry_holds_the_lane(world):
    job = world.daily("a.job", lambda: 1 / 0, retry={"backoff": "5m"})
    scheduler = await world.start(job, owed=1)
    (failed,) = await world.has_runs(1)
    run = await scheduler.run_now("a.job")
    assert (run.outcome, run.blocked_by) == ("skipped-overlap", failed.occurrence_id)


async def test_run_now_on_a_free_lane_waits_for_the_jobs_concurrency(world, gate):
    world.directory = ["a", "b"]
    scheduler = await world.start(Job("a.job", gate.hold, tenancy="per-tenant", concurrency=1))
    calls = [asyncio.create_task(scheduler.run_now("a.job", tenant_id="a"))]
    await world.until(lambda: gate.began)
    calls += [asyncio.create_task(scheduler.run_now("a.job", tenant_id="b")) for _ in range(2)]
    (skipped,) = await world.has_runs(1)
    gate.open()
    await asyncio.gather(*calls)
    assert (skipped.tenant_id, skipped.outcome) == ("b", "skipped-overlap")
    assert ([each.tenant_id for each in gate.began], gate.most_at_once) == (["a", "b"], 1)


async def test_a_busy_tenant_does_not_hold_up_another(world, gate):
    async def handler(execution):
        if execution.tenant_id == "slow":
            await gate.hold(execution)

    world.directory = ["slow", "quick"]
    await world.start(Job("a.job", handler, every=STEP, tenancy="per-tenant"))
    assert {run.tenant_id for run in await world.has_runs(3, outcome="succeeded")} == {"quick"}
    assert "slow" in {run.tenant_id for run in await world.has_runs(1, outcome="skipped-overlap")}


@pytest.mark.parametrize("single_instance", [True, False])
async def test_the_lane_is_free_when_on_run_hears_of_its_run(world, single_instance):
    async def once_more(run):
        if len(world.runs) == 1:
            await scheduler.run_now("a.job")

    job = Job("a.job", nothing, single_instance=single_instance)
    scheduler = await world.start(job, on_run=[once_more], concurrency=1)
    await scheduler.run_now("a.job")
    assert [run.outcome for run in await world.has_runs(2)] == ["succeeded"] * 2
