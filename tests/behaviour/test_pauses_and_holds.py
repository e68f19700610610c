from datetime import timedelta

import pytest

from pgsched import InvalidRequestError, Job, Retry, UnknownJobError

DAY = timedelta(days=1)


async def nothing():
    pass


async def test_a_pause_stops_planning_and_a_resume_does_not_catch_up(world):
    await world.start(Job("a.job", nothing, every="100ms", missed="run-all"))
    assert [await world.client.pause("a.job") for _ in range(2)] == [1, 0]
    paused_at = world.now()
    await world.pass_time(0.5)
    status = await world.status()
    assert (status.state, status.paused, status.next_run_at) == ("paused", True, None)
    resumed_at = world.now()
    assert await world.client.resume("a.job") == 1
    await world.until(lambda: any(run.scheduled_at > resumed_at for run in world.runs))
    assert [run for run in world.runs if paused_at < run.scheduled_at <= resumed_at] == []


async def test_under_a_hold_what_runs_finishes_and_nothing_else_starts(world, gate):
    async def charge(execution):
        await gate.hold(execution)
        assert (execution.tenant_id, execution.attempt) != ("retried", 1)

    scheduler = await world.start(Job("a.job", charge, retry=Retry(backoff=0)))
    for tenant in ("running", "retried"):
        await world.client.trigger("a.job", tenant_id=tenant)
    await world.until(lambda: len(gate.began) == 2)
    await world.client.pause("a.job", hold=True)
    await world.client.trigger("a.job", tenant_id="later")
    gate.open()
    await world.has_runs(2)
    await world.pass_time(0.2)
    assert (len(gate.began), (await world.status()).state) == (2, "held")
    refused = await scheduler.run_now("a.job")
    assert (refused.outcome, "hold" in refused.error) == ("cancelled", True)

    await world.client.resume("a.job")
    await world.has_runs(3, outcome="succeeded")


async def test_a_hold_on_one_tenant_leaves_the_others_and_ends_by_itself(world):
    world.directory = ["acme", "globex"]
    await world.start(world.daily("a.job", nothing, tenancy="per-tenant"))
    assert await world.client.pause("a.job", tenant_id="acme", hold=True) == 1
    await world.client.trigger("a.job")
    await world.has_runs(1)
    until = world.now() + timedelta(seconds=2)
    await world.client.pause("a.job", tenant_id="acme", until=until)  # it stays a hold
    free, held = await world.has_runs(2)
    assert (free.tenant_id, held.tenant_id) == ("globex", "acme")
    assert held.started_at >= until - timedelta(milliseconds=10)


async def test_a_pause_that_ends_by_itself_owes_the_instants_from_then_on(world):
    await world.start(Job("a.job", nothing, every="100ms", missed="run-all"))
    until = world.now().replace(microsecond=0) + timedelta(seconds=2)
    await world.client.pause("a.job", until=until)
    paused_at = world.now()
    later = await world.until(lambda: [r for r in world.runs if r.scheduled_at > paused_at])
    assert later[0].scheduled_at == until


async def test_a_pattern_lifts_only_its_own_pause(world):
    world.directory = ["acme", "globex"]
    jobs = [Job(name, nothing, every="100ms", tenancy="per-tenant") for name in ("b.one", "b.two")]
    await world.start(*jobs, Job("mail.send", nothing, every="1h"))
    await world.client.pause("b.one", tenant_id="globex")
    await world.client.pause("b.two")
    assert await world.client.pause(" B.* ", hold=True) == 1
    assert await world.client.resume("*") == 0
    assert await world.client.resume("b.*") == 1
    since = world.now()

    def since_then():
        return [
            (run.job, run.tenant_id)
            for run in world.runs
            if run.scheduled_at > since and run.attempt
        ]

    await world.until(lambda: len(since_then()) >= 3)
    assert set(since_then()) == {("b.one", "acme")}
    assert await world.client.resume("b.one") == 1


async def test_a_wrong_pause_is_refused(world):
    await world.start(Job("billing.charge", nothing))
    for call in (world.client.pause, world.client.resume, world.client.cancel):
        with pytest.raises(UnknownJobError, match=r'matches no job.*"billing\.\*"'):
            await call("biling.*")
        with pytest.raises(UnknownJobError, match=r"billing\.charge"):
            await call("billing.chrage")
    with pytest.raises(InvalidRequestError, match="until must be in the future"):
        await world.client.pause("billing.charge", until=world.began - DAY)


async def test_a_lane_is_paused_after_failures_in_a_row(world):
    calls = []

    async def sync(execution):
        if execution.tenant_id == "revoked":
            calls.append(execution)
            if len(calls) != 2:
                raise PermissionError("The token was revoked.")

    world.directory = ["revoked", "fine"]
    job = world.daily("a.job", sync, tenancy="per-tenant", pause_after_failures=3)
    scheduler = await world.start(job)
    for _ in range(5):
        assert (await world.status()).warning is None
        await world.pass_time(0.05)
        await scheduler.run_now("a.job")
    status = await world.status(lambda status: status.warning)
    assert status.warning == (
        'tenant "revoked": Paused after 3 failures in a row. '
        "The last: PermissionError: The token was revoked."
    )
    assert await world.client.resume("a.job", tenant_id="revoked") == 1


async def test_a_backfill_passes_over_successes_and_a_rerun_takes_only_failures(world):
    world.directory = ["acme", "globex"]

    async def export(execution):
        assert (execution.tenant_id, execution.origin) != ("globex", "schedule")

    await world.start(world.daily("a.job", export, tenancy="per-tenant"), owed=1)
    await world.has_runs(2)
    made = await world.client.rerun("a.job", world.began - 3 * DAY)
    assert (made.instants, made.occurrences) == (1, 1)
    assert (await world.has_runs(3))[-1].request_id == made.id
    await world.client.backfill("a.job", world.began - 3 * DAY, world.began)
    runs = await world.has_runs(6, outcome="succeeded")
    assert len({(run.tenant_id, run.scheduled_at) for run in runs}) == 6
