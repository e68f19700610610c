from datetime import timedelta

import pytest

from pgsched import Job, Tenant

DAY = timedelta(days=1)
NO_WORKER = "No worker was there to plan it in time."


async def nothing():
    pass


@pytest.mark.parametrize(
    ("missed", "left_out", "caught_up"), [("skip", 3, 0), ("run-once", 2, 1), ("run-all", 0, 3)]
)
async def test_an_outage_follows_the_missed_policy(world, missed, left_out, caught_up):
    await world.start(world.daily("a.job", nothing, missed=missed, late_after="1m"), owed=3)
    await world.has_runs(bool(left_out) + caught_up)
    instants = [world.began - DAY / 2 - n * DAY for n in (2, 1, 0)]
    ran = [(run.scheduled_at, run.origin) for run in world.of(outcome="succeeded")]
    assert ran == [(instant, "catch-up") for instant in instants[left_out:]]
    gaps = [
        (r.missed_from, r.scheduled_at, r.missed_count, r.error) for r in world.of(None, "missed")
    ]
    reason = f'{NO_WORKER} The policy is missed="{missed}".'
    assert gaps == [(instants[0], instants[left_out - 1], left_out, reason)] * bool(left_out)


async def test_an_instant_within_late_after_is_on_time(world):
    await world.start(world.daily("a.job", nothing), owed=2)
    runs = await world.has_runs(2)
    assert {(run.outcome, run.origin, run.missed_count) for run in runs} == {
        ("missed", "schedule", 1),
        ("succeeded", "schedule", None),
    }


async def test_a_job_that_every_worker_runs_is_never_caught_up(world):
    await world.start(world.daily("a.job", nothing, single_instance=False), owed=3)
    await world.pass_time(0.3)
    assert world.runs == []


async def test_a_newer_catch_up_replaces_one_that_waits(world):
    options = {"every": "200ms", "missed": "run-once", "late_after": "1ms"}
    scheduler = await world.start(Job("a.job", lambda: 1 / 0, retry={"backoff": "5m"}, **options))
    await world.has_runs(1, outcome="failed")  # its retry now holds the lane
    reason = 'A newer catch-up took its place. The policy is missed="run-once".'

    async def after_an_outage():
        await scheduler.stop()
        await world.pass_time(0.25)
        await scheduler.start()
        await world.pass_time(0.2)
        return [run for run in world.runs if run.error == reason]

    run = (await world.until(after_an_outage))[0]
    assert (run.outcome, run.origin, run.missed_count) == ("missed", "catch-up", 1)


async def test_a_fan_out_to_nobody_says_so(world):
    await world.start(world.daily("a.job", nothing, tenancy="per-tenant"), owed=1)
    (run,) = await world.has_runs(1)
    assert (run.outcome, run.error) == ("missed", "The directory had no tenants.")


async def test_a_period_that_is_done_says_which(world):
    scheduler = await world.start(Job("a.job", nothing, once_per="year"))
    first, second = [await scheduler.run_now("a.job") for _ in range(2)]
    assert (first.outcome, second.outcome) == ("succeeded", "skipped-done")
    assert second.error == f"It has succeeded for {first.scheduled_at.year}."
    assert (second.attempt, second.started_at, bool(second.occurrence_id)) == (1, None, True)


async def test_a_failure_leaves_its_period_open(world):
    scheduler = await world.start(Job("a.job", lambda: 1 / len(world.runs), once_per="year"))
    outcomes = [(await scheduler.run_now("a.job")).outcome for _ in range(3)]
    assert outcomes == ["failed", "succeeded", "skipped-done"]


@pytest.mark.parametrize("planned", [True, False], ids=["planned", "run_now"])
async def test_a_tenant_with_a_bad_id_fails_alone(world, planned):
    world.directory = ["good", "é" * 257, ""]
    job = world.daily("a.job", nothing, tenancy="per-tenant")
    scheduler = await world.start(job, owed=planned)
    if not planned:
        await scheduler.run_now("a.job")
    await world.has_runs(3)
    assert [run.tenant_id for run in world.of(outcome="succeeded")] == ["good"]
    reason = "A tenant id must be text of 1 to 512 bytes that the database's encoding can hold."
    assert {(r.error_code, r.error, r.occurrence_id) for r in world.of(outcome="failed")} == {
        ("INVALID_TENANT", reason, None)
    }


async def test_a_tenant_that_is_listed_twice_runs_once(world):
    world.directory = ["a", "a"]
    scheduler = await world.start(Job("a.job", nothing, tenancy="per-tenant"))
    assert len((await scheduler.run_now("a.job")).tenant_runs) == 1


async def test_an_unknown_zone_and_an_unknown_tenant_are_named(world):
    world.directory = [Tenant("lost", "Europe/Pari")]
    scheduler = await world.start(Job("a.job", nothing, tenancy="per-tenant", time_zone="tenant"))
    lost, absent = [await scheduler.run_now("a.job", tenant_id=id) for id in ("lost", "nobody")]
    assert lost.error == 'Unknown time zone "Europe/Pari". Did you mean "Europe/Paris"?'
    assert absent.error == "This tenant is not in the directory."


async def test_a_disabled_job_leaves_no_row(world):
    await world.start(Job("a.job", nothing, every="100ms", at_startup=True, enabled=False))
    await world.pass_time(0.3)
    assert world.runs == []
