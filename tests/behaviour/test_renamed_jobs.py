"""A job with previous_names is the job that it was."""

import pytest

from pgsched import DeclarationError, Job, Retry

OLD, NEW, THIRD = "billing.charge", "invoicing.charge", "invoicing.bill"


def nothing():
    pass


def key_of(execution):
    return [execution.job, execution.idempotency_key]


async def test_a_period_that_was_done_under_the_old_name_stays_done(world):
    before = world.make(Job(OLD, nothing, once_per="year"))
    assert (await before.run_now(OLD)).outcome == "succeeded"
    after = world.make(Job(NEW, nothing, once_per="year", previous_names=[OLD]))
    run = await after.run_now(OLD)
    assert (run.job, run.outcome) == (NEW, "skipped-done")


async def test_the_idempotency_key_outlives_two_renames_and_dropping_the_option(world):
    keys = set()
    for name, previous in ((OLD, []), (NEW, [OLD]), (THIRD, [NEW]), (THIRD, []), (OLD, [THIRD])):
        scheduler = world.make(Job(name, key_of, previous_names=previous))
        async with scheduler:
            run = await scheduler.run_now(name, scheduled_at=world.began)
            assert [status.job for status in await scheduler.describe()] == [name]
        assert run.job == run.result[0] == name
        keys.add(run.result[1])
    assert len(keys) == 1


async def test_the_checkpoint_and_the_remembered_result_carry_over(world):
    def count(execution):
        return 1 + (execution.last_success.result if execution.last_success else 0)

    options = {"remember": True, "missed": "run-all"}
    before = world.make(world.daily(OLD, count, **options))
    async with before:
        await before.run_now(OLD, scheduled_at=world.began.replace(year=2020))
    await world.start(world.daily(NEW, count, previous_names=[OLD], **options), owed=2)
    assert [run.result for run in await world.has_runs(2, NEW)] == [2, 3]


async def test_a_hold_and_a_failure_carry_over_and_the_old_name_mends_them(world):
    old = await world.start(world.daily(OLD, lambda: 1 / 0), owed=1)
    (failed,) = await world.has_runs(1)
    await world.client.pause(OLD, hold=True)
    await old.stop()

    await world.start(world.daily(NEW, nothing, previous_names=[OLD]))
    assert (await world.status()).paused
    await world.client.resume(OLD)
    assert not (await world.status()).paused
    assert (await world.client.rerun(OLD, failed.scheduled_at)).occurrences == 1
    (mended,) = await world.has_runs(1, NEW, "succeeded")
    assert mended.scheduled_at == failed.scheduled_at
    await world.status(lambda status: status.state == "healthy")
    again = await world.client.backfill(NEW, failed.scheduled_at, world.began)
    assert again.occurrences == 0


async def test_a_pattern_lifts_the_pause_that_it_made_before_the_rename(world):
    old = await world.start(world.daily(OLD, nothing))
    assert await world.client.pause("billing.*") == 1
    await old.stop()
    await world.start(world.daily(NEW, nothing, previous_names=[OLD]))
    assert await world.client.resume("billing.*") == 1


@pytest.mark.parametrize("upstream", [OLD, NEW])
@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
async def test_a_follower_may_name_its_upstream_by_either_name(world, upstream, tenancy):
    world.directory = ["a", "b"]
    await world.start(
        world.daily(NEW, nothing, previous_names=[OLD], tenancy=tenancy),
        Job("mail.send", lambda run: run.upstream.succeeded, after=upstream, previous_names="m.s"),
        owed=1,
    )
    (followed,) = await world.has_runs(1, "mail.send")
    assert (followed.outcome, followed.result) == ("succeeded", len(world.of(NEW, "succeeded")))


@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
async def test_a_skipped_follower_gives_its_upstreams_new_name(world, tenancy):
    world.directory = ["a"]
    await world.start(
        world.daily(NEW, lambda: 1 / 0, previous_names=[OLD], tenancy=tenancy),
        Job("mail.send", nothing, after=OLD),
        owed=1,
    )
    (skipped,) = await world.has_runs(1, "mail.send")
    assert skipped.outcome == "skipped-upstream"
    assert skipped.error.startswith(f'"{NEW}" ')


@pytest.mark.parametrize(
    ("deploys", "refusal"),
    [
        ([{OLD: [], NEW: []}, {NEW: [OLD]}], "would merge .* pgsched forget invoicing.charge"),
        ([{OLD: [], NEW: []}, {THIRD: [OLD, NEW]}], "would merge"),
        ([{NEW: [OLD]}, {THIRD: [OLD]}], f'already been renamed to "{NEW}"'),
        ([{NEW: [OLD]}, {NEW: [], OLD: []}], "A name cannot be used again"),
        ([{OLD: []}, {NEW: ["billing.chrage"]}], f'Did you mean "{OLD}"'),
        ([{NEW: [OLD]}, {THIRD: ["billing.chrage"]}], f'Did you mean "{OLD}"'),
        ([{NEW: [OLD]}, {THIRD: ["invoicing.chrage"]}], f'Did you mean "{NEW}"'),
    ],
)
async def test_a_deploy_that_would_mix_up_two_jobs_is_refused(world, deploys, refusal):
    good, bad = (
        [Job(name, nothing, once_per="year", previous_names=old) for name, old in jobs.items()]
        for jobs in deploys
    )
    async with world.make(*good) as scheduler:
        for job in good:
            await scheduler.run_now(job.name)
    with pytest.raises(DeclarationError, match=refusal):
        await world.start(*bad)
    async with world.make(*good) as scheduler:
        assert {(await scheduler.run_now(job.name)).outcome for job in good} == {"skipped-done"}


async def test_a_retry_goes_on_under_the_new_name_with_its_progress_and_key(world):
    async def first(execution):
        await execution.save_progress(execution.idempotency_key)
        raise ConnectionError("down")

    def second(execution):
        return execution.progress == execution.idempotency_key

    retry = Retry(2, backoff="1s")
    old = await world.start(world.daily(OLD, first, retry=retry), owed=1)
    await world.has_runs(1)
    await world.client.pause(OLD, hold=True)
    await old.stop()
    await world.start(world.daily(NEW, second, retry=retry, previous_names=[OLD]))
    await world.client.resume(NEW)
    (run,) = await world.has_runs(1, NEW)
    assert (run.attempt, run.result) == (2, True)


async def test_the_wait_after_a_run_and_a_used_rate_carry_over(world):
    def jobs(poller, sender, renamed):
        return (
            Job(poller, nothing, every="1h", measured_from="end", previous_names=renamed and [OLD]),
            Job(sender, nothing, rate="1/h", previous_names=renamed and ["mail.old"]),
        )

    old = await world.start(*jobs(OLD, "mail.old", None))
    await world.client.trigger("mail.old")
    await world.has_runs(2)
    await old.stop()
    await world.start(*jobs(NEW, "mail.new", True))
    await world.client.trigger("mail.new")
    await world.requests_are_planned()
    await world.pass_time(1)
    assert sorted(run.job for run in world.runs) == [OLD, "mail.old"]
