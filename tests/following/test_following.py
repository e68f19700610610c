"""A follower starts once its upstream has ended well: never earlier, never twice, and always."""

import asyncio

import asyncpg
import pytest

from pgsched import After, Defer, Job, Retry, Skip, Tenant, Upstream
from support import eventually

IMPORT, BILL, SUMMARY = "usage.import", "billing.bill", "billing.summary"
EACH = {"tenancy": "per-tenant"}
HOUR, DAY = 3_600, 86_400
SKIPPED = "skipped-upstream"


async def test_a_follower_takes_the_instant_and_waits_for_the_run(chain, db):
    gate = chain.hold(IMPORT)
    await chain.start(chain.job(IMPORT, every="1m"), chain.job(BILL, after=IMPORT))
    await chain.tick(60)
    assert chain.history(BILL) == []
    assert db.rows("select job, upstream_job, upstream_scheduled_at from pgsched.waits") == [
        {"job": BILL, "upstream_job": IMPORT, "upstream_scheduled_at": chain.at(60)}
    ]
    assert db.value("select unfinished from pgsched.instants where job = %s", BILL) == 1
    assert db.column("select job from pgsched.occurrences") == [IMPORT]
    gate.set()
    await chain.tick(61)
    assert chain.history(BILL, "origin", "outcome") == [(60, "schedule", "succeeded")]
    assert chain.upstreams(BILL) == [Upstream(chain.at(60), 1, 0, 0)]
    assert chain.upstreams(IMPORT) == [None]


async def test_a_retry_of_the_upstream_is_waited_for(chain, db):
    chain.failing.add((IMPORT, None))
    upstream = chain.job(IMPORT, every="1m", retry=Retry(2, backoff="1h"))
    await chain.start(upstream, chain.job(BILL, after=IMPORT))
    await chain.s.plan(60)
    await chain.s.claim(60)
    await chain.s.finish()
    await chain.worker.following.step(chain.at(60))
    assert chain.history(IMPORT, "will_retry") == [(60, True)] and chain.history(BILL) == []
    chain.failing.clear()
    await chain.tick(61)
    assert chain.history(BILL) == [(60, None, "succeeded")]


async def test_each_tenant_waits_for_itself_and_a_global_follower_for_all(chain, tenants):
    tenants("a", "b")
    gate = chain.hold(IMPORT, "b")
    await chain.start(
        chain.job(IMPORT, every="1m", **EACH),
        chain.job(BILL, after=IMPORT, **EACH),
        chain.job(SUMMARY, after=BILL),
    )
    await chain.tick(60)
    assert chain.history(BILL) == [(60, "a", "succeeded")] and chain.history(SUMMARY) == []
    gate.set()
    await chain.tick(61)
    assert chain.history(BILL) == [(60, "a", "succeeded"), (60, "b", "succeeded")]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(60), 2, 0, 0)]


async def test_every_tenant_follows_the_one_run_of_a_global_job(chain, tenants):
    tenants("a", "b")
    gate = chain.hold(IMPORT)
    await chain.start(chain.job(IMPORT, every="1m"), chain.job(BILL, after=IMPORT, **EACH))
    await chain.tick(60)
    assert chain.history(BILL) == []
    gate.set()
    await chain.tick(61)
    assert chain.history(BILL) == [(60, "a", "succeeded"), (60, "b", "succeeded")]


async def test_one_import_is_repaired_next_morning_and_only_its_bill_follows(chain, tenants, db):
    tenants("a", "b", "c")
    chain.failing.add((IMPORT, "b"))
    await chain.start(
        chain.job(IMPORT, cron="0 2 * * *", **EACH),
        chain.job(BILL, after=IMPORT, once_per="day", **EACH),
        chain.job(SUMMARY, after=BILL),
    )
    night = 2 * HOUR
    await chain.tick(night)
    before = [(night, "a", "succeeded"), (night, "b", SKIPPED), (night, "c", "succeeded")]
    assert chain.history(BILL) == before
    ((_, outcome, reason),) = chain.history(SUMMARY, "outcome", "error")
    assert outcome == SKIPPED and 'tenant "b"' in reason

    chain.repair("rerun", IMPORT, 0, DAY)  # the cause is still there
    await chain.tick(8 * HOUR)
    assert chain.history(BILL) == before

    chain.failing.clear()
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(9 * HOUR)
    after = [*before[:2], (night, "b", "succeeded"), before[2]]
    assert chain.history(BILL) == after
    assert chain.history(SUMMARY, "origin", "outcome")[1:] == [(night, "rerun", "succeeded")]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(night), 3, 0, 0)]

    chain.repair("backfill", IMPORT, 0, DAY, force=True)
    await chain.tick(10 * HOUR)
    assert len(chain.history(IMPORT)) == 8
    assert chain.history(BILL) == after and len(chain.history(SUMMARY)) == 2


async def test_even_if_failed_starts_once_when_everything_has_ended(chain, tenants):
    tenants("a", "b")
    chain.failing.add((IMPORT, "a"))
    gate = chain.hold(IMPORT, "b")
    follower = chain.job(SUMMARY, after=After(IMPORT, even_if_failed=True))
    await chain.start(chain.job(IMPORT, every="1h", **EACH), follower)
    await chain.tick(HOUR)
    assert chain.history(SUMMARY) == []
    gate.set()
    await chain.tick(HOUR + 1)
    chain.failing.clear()
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(HOUR + 2)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(HOUR), 1, 1, 0)]


async def test_yesterdays_import_does_not_release_todays_bill(chain, db):
    await chain.start(
        chain.job(IMPORT, cron="0 2 * * *"), chain.job(BILL, cron="0 3 * * *", after=IMPORT)
    )
    await chain.tick(2 * HOUR)
    assert chain.history(BILL) == []
    await chain.tick(3 * HOUR)
    assert chain.upstreams(BILL) == [Upstream(chain.at(2 * HOUR), 1, 0, 0)]
    db.execute("select pgsched.pause(%s)", IMPORT)
    await chain.tick(DAY + 3 * HOUR)
    assert chain.history(BILL, "outcome") == [(3 * HOUR, "succeeded"), (DAY + 3 * HOUR, SKIPPED)]


async def test_a_follower_waits_for_an_instant_that_no_worker_has_planned(chain, stepped, db):
    upstream, follower = chain.job(IMPORT, every="1m"), chain.job(BILL, after=IMPORT)
    both = await stepped(upstream, follower)
    await chain.start(follower)
    await chain.tick(60)
    assert chain.history(BILL) == [] and db.value("select count(*) from pgsched.waits") == 1
    await both.tick(61)
    await chain.tick(61)
    assert chain.history(BILL) == [(60, None, "succeeded")]


async def test_a_global_follower_waits_for_pages_that_are_still_unplanned(
    chain, db, numbered_tenants
):
    numbered_tenants(501)
    await chain.start(chain.job(IMPORT, every="1m", **EACH), chain.job(SUMMARY, after=IMPORT))
    planner, fan_out, *_ = chain.worker.planning
    for loop in (planner, fan_out):
        await loop.step(chain.at(60))

    async def first_page_has_run():
        await chain.s.claim(60)
        return len(chain.history(IMPORT)) == 500

    await eventually(first_page_has_run)
    await chain.worker.following.step(chain.at(60))
    assert db.column("select job from pgsched.waits") == [SUMMARY]
    await chain.tick(61)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(60), 501, 0, 0)]


async def test_a_backfill_of_a_missed_instant_releases_its_followers(chain, tenants):
    tenants("a", "b")
    await chain.start(
        chain.job(IMPORT, cron="0 2 * * *", **EACH),
        chain.job(BILL, after=IMPORT, **EACH),
        chain.job(SUMMARY, after=IMPORT),
    )
    await chain.tick(DAY + 8 * HOUR)
    first, second = 2 * HOUR, DAY + 2 * HOUR
    assert chain.history(SUMMARY, "outcome") == [(first, SKIPPED), (second, SKIPPED)]
    chain.repair("backfill", IMPORT, 0, DAY, tenant_id="a")
    await chain.tick(DAY + 9 * HOUR)
    assert [row for row in chain.history(BILL) if row[2] != SKIPPED] == [(first, "a", "succeeded")]
    assert chain.upstreams(SUMMARY) == []
    chain.repair("backfill", IMPORT, 0, DAY)
    await chain.tick(DAY + 10 * HOUR)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(first), 2, 0, 0)]
    assert len(chain.upstreams(BILL)) == 2


async def test_after_a_long_outage_the_older_instants_are_missed(chain):
    await chain.start(
        chain.job(IMPORT, every="1m", missed="run-once"), chain.job(BILL, after=IMPORT)
    )
    await chain.tick(60 * 60)
    history = chain.history(BILL, "outcome", "missed_count")
    assert history[0] == (600, "missed", 10)
    assert [outcome for _, outcome, _ in history[1:]] == [SKIPPED] * 49 + ["succeeded"]


async def test_triggers_are_not_followed_and_do_not_wait(chain, db):
    chain.failing.add((IMPORT, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    chain.failing.clear()
    db.execute("select pgsched.trigger(%s)", IMPORT)
    await chain.tick(1)
    assert len(chain.history(IMPORT)) == 1 and chain.history(BILL) == []
    db.execute("select pgsched.trigger(%s)", BILL)
    await chain.tick(2)
    assert chain.upstreams(BILL) == [None]


async def test_a_backfill_of_the_follower_waits_and_shows_in_its_request(chain, db, client):
    chain.failing.add((IMPORT, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    chain.failing.clear()
    gate = chain.hold(IMPORT)
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(HOUR + 1)
    request, again = (chain.repair("backfill", BILL, 1, DAY) for _ in range(2))
    await chain.tick(HOUR + 2)
    found = await client.get(request)
    assert (found.state, found.unfinished) == ("waiting", 1)
    assert (await client.get(again)).planned == 0
    gate.set()
    await chain.tick(HOUR + 3)
    assert chain.history(BILL, "origin", "outcome") == [
        (HOUR, "schedule", SKIPPED),
        (HOUR, "backfill", "succeeded"),
    ]
    assert (await client.get(request)).state == "finished"


async def test_a_rerun_of_a_follower_needs_no_history_of_the_upstream(chain, db):
    chain.failing.add((BILL, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    db.execute("delete from pgsched.runs where job = %s", IMPORT)
    chain.failing.clear()
    chain.repair("rerun", BILL, 0, DAY)
    await chain.tick(HOUR + 1)
    assert chain.history(BILL, "outcome") == [(HOUR, "failed"), (HOUR, "succeeded")]


async def test_a_repair_does_not_repeat_a_follower_that_was_run_by_hand(chain, db):
    chain.failing.add((IMPORT, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    # A trigger refuses an instant that is ahead of the real clock.
    request = db.value("select pgsched.trigger(%s)", BILL)
    db.execute("update pgsched._requests set since = %s where id = %s", chain.at(HOUR), request)
    await chain.tick(HOUR + 1)
    chain.failing.clear()
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(HOUR + 2)
    assert chain.history(BILL, "origin") == [(HOUR, "schedule"), (HOUR, "manual")]


async def test_a_repair_does_not_start_a_paused_follower_until_it_is_resumed(chain, db):
    chain.failing.add((IMPORT, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    db.execute("select pgsched.pause(%s)", BILL)
    chain.failing.clear()
    chain.repair("rerun", IMPORT, 0, DAY)
    await chain.tick(HOUR + 1)
    assert chain.upstreams(BILL) == []
    db.execute("select pgsched.resume(%s)", BILL)
    await chain.tick(HOUR + 10)
    assert len(chain.upstreams(BILL)) == 1


@pytest.mark.parametrize("cancelled", [IMPORT, BILL])
async def test_a_cancellation_ends_the_wait(chain, tenants, client, finished, cancelled):
    tenants("a", "b")
    upstream = chain.job(IMPORT, every="1h", jitter="50m", **EACH)
    await chain.start(upstream, chain.job(BILL, after=IMPORT, **EACH))
    await chain.tick(HOUR)
    assert (await finished(await client.cancel(cancelled, tenant_id="a"))).planned == 1
    await chain.tick(2 * HOUR - 1)
    outcome = "cancelled" if cancelled == BILL else SKIPPED
    assert chain.history(BILL) == [(HOUR, "a", outcome), (HOUR, "b", "succeeded")]


async def test_waiting_counts_against_expires_after(chain):
    gate = chain.hold(IMPORT)
    follower = chain.job(BILL, after=IMPORT, expires_after="10m")
    await chain.start(chain.job(IMPORT, every="1h"), follower)
    await chain.tick(HOUR)
    await chain.tick(HOUR + 601)
    gate.set()
    await chain.tick(HOUR + 602)
    assert chain.history(BILL, "outcome") == [(HOUR, "missed")]


async def test_instants_that_are_released_together_all_run(chain):
    gate = chain.hold(IMPORT)
    await chain.start(chain.job(IMPORT, every="1m", overlap="allow"), chain.job(BILL, after=IMPORT))
    for seconds in (60, 120, 180):
        await chain.tick(seconds)
    gate.set()
    await chain.s.finish()
    await chain.tick(181)
    assert chain.history(BILL, "outcome") == [(at, "succeeded") for at in (60, 120, 180)]


@pytest.mark.parametrize("how", ["left", "paused"])
@pytest.mark.parametrize("state", ["failed", "pending"])
async def test_a_tenant_that_has_left_or_is_paused_is_not_waited_for(
    chain, tenants, db, how, state
):
    tenants("a", "b")
    upstream = chain.job(IMPORT, every="1h", **EACH)
    await chain.start(upstream, chain.job(SUMMARY, after=IMPORT))
    await chain.s.plan(HOUR)
    chain.failing.add((IMPORT, "b"))
    if state == "pending":
        db.execute("update pgsched._occurrences set run_at = '2200-01-01Z' where tenant = 'b'")
    if how == "left":
        db.execute("delete from pgsched.tenants where id = 'b'")
    else:
        db.execute("select pgsched.pause(%s, tenant_id => 'b')", IMPORT)
    await chain.tick(HOUR)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(HOUR), 1, int(state == "failed"), 0)]


async def test_a_tenant_that_is_paused_further_up_holds_up_no_summary(chain, tenants, db):
    tenants("a", "b")
    await chain.start(
        chain.job(IMPORT, every="1h", **EACH),
        chain.job(BILL, after=IMPORT, **EACH),
        chain.job(SUMMARY, after=BILL),
    )
    db.execute("select pgsched.pause(%s, tenant_id => 'b')", IMPORT)
    await chain.tick(HOUR)
    assert chain.history(BILL) == [(HOUR, "a", "succeeded"), (HOUR, "b", SKIPPED)]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(HOUR), 1, 0, 1)]


async def test_a_skip_holds_back_its_own_tenant_but_not_a_round(chain, tenants):
    tenants("a", "b")
    chain.answers[IMPORT, "b"] = Skip("a holiday")
    await chain.start(
        chain.job(IMPORT, every="1h", **EACH),
        chain.job(BILL, after=IMPORT, **EACH),
        chain.job(SUMMARY, after=IMPORT),
    )
    await chain.tick(HOUR)
    assert chain.history(BILL) == [(HOUR, "a", "succeeded"), (HOUR, "b", SKIPPED)]
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(HOUR), 1, 0, 1)]


async def test_a_deferred_upstream_is_waited_for(chain):
    chain.answers[IMPORT, None] = Defer("1h")  # from the real clock, so it is due at the next claim
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.s.plan(HOUR)
    await chain.worker.claimer.step(chain.at(HOUR))
    await chain.s.finish()
    await chain.worker.following.step(chain.at(HOUR))
    assert chain.history(IMPORT, "outcome") == [(HOUR, "deferred")] and chain.history(BILL) == []
    await chain.tick(HOUR + 1)
    assert chain.history(BILL, "outcome") == [(HOUR, "succeeded")]


async def test_a_held_upstream_is_waited_for(chain, db):
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.s.plan(HOUR)
    db.execute("select pgsched.pause(%s, hold => true)", IMPORT)
    await chain.tick(HOUR)
    assert chain.history(IMPORT) == chain.history(BILL) == []
    db.execute("select pgsched.resume(%s)", IMPORT)

    async def billed():
        await chain.tick(HOUR + 1)
        return chain.history(BILL, "outcome")

    assert await eventually(billed) == [(HOUR, "succeeded")]


async def test_a_directory_that_fails_is_reported_and_loses_no_follower(chain, db):
    class Directory:
        is_down = False

        async def tenants(self):
            if self.is_down:
                raise OSError("The directory is down.")
            return [Tenant("a")]

    directory, error = Directory(), "select error from pgsched.job_status where job = %s"
    chain.failing.add((IMPORT, "a"))
    upstream = chain.job(IMPORT, every="1h", **EACH)
    await chain.start(upstream, chain.job(SUMMARY, after=IMPORT), tenants=directory)
    await chain.s.plan(HOUR)
    directory.is_down = True
    await chain.tick(HOUR)
    assert "The directory is down" in db.value(error, SUMMARY) and chain.history(SUMMARY) == []
    directory.is_down = False

    async def decided():
        await chain.tick(HOUR + 1)
        return chain.history(SUMMARY, "outcome")

    assert await eventually(decided) == [(HOUR, SKIPPED)]
    assert db.value(error, SUMMARY) is None


async def test_a_disabled_upstream_skips_the_whole_chain(chain):
    await chain.start(
        chain.job(IMPORT, every="1h", enabled=False),
        chain.job(BILL, after=IMPORT),
        chain.job(SUMMARY, after=BILL),
    )
    await chain.tick(HOUR)
    assert chain.history(BILL) == chain.history(SUMMARY) == [(HOUR, None, SKIPPED)]


async def test_a_period_that_is_done_releases_the_follower(chain):
    await chain.start(chain.job(IMPORT, every="1h", once_per="day"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    await chain.tick(2 * HOUR)
    assert chain.history(IMPORT, "outcome")[1] == (2 * HOUR, "skipped-done")
    assert chain.upstreams(BILL)[1] == Upstream(chain.at(2 * HOUR), 0, 0, 1)


async def test_a_stored_schedule_of_a_follower_waits_for_its_tenant(chain, tenants, client, db):
    tenants("a", "b")
    gate = chain.hold(IMPORT, "a")
    upstream = chain.job(IMPORT, cron="0 2 * * *", **EACH)
    await chain.start(upstream, chain.job(BILL, after=IMPORT, **EACH))
    db.execute("select pgsched.pause(%s, key => '')", BILL)
    for tenant in "ab":
        await client.schedule(BILL, "report", at=chain.at(3 * HOUR), tenant_id=tenant)
    await chain.tick(2 * HOUR)
    await chain.tick(3 * HOUR)
    assert chain.history(BILL) == [(3 * HOUR, "b", "succeeded")]
    gate.set()
    await chain.tick(3 * HOUR + 1)
    assert chain.upstreams(BILL) == [Upstream(chain.at(2 * HOUR), 1, 0, 0)] * 2


async def test_retention_keeps_what_a_waiting_follower_needs(chain, tenants):
    tenants("a", "b")
    gate = chain.hold(IMPORT, "b")
    upstream = chain.job(IMPORT, cron="0 2 1 * *", retention="1h", **EACH)
    await chain.start(upstream, chain.job(SUMMARY, after=IMPORT))
    await chain.tick(2 * HOUR)
    await chain.worker.retention.step(chain.at(9 * DAY))
    gate.set()
    await chain.tick(9 * DAY)
    assert chain.upstreams(SUMMARY) == [Upstream(chain.at(2 * HOUR), 2, 0, 0)]
    await chain.worker.retention.step(chain.at(9 * DAY))
    assert chain.history(IMPORT) == []


async def test_retention_keeps_the_instant_that_a_later_follower_will_ask_for(chain):
    upstream = chain.job(IMPORT, cron="0 2 1 * *", retention="1h")
    await chain.start(upstream, chain.job(BILL, cron="0 0 20 * *", after=IMPORT))
    await chain.tick(2 * HOUR)
    await chain.worker.retention.step(chain.at(18 * DAY))
    await chain.tick(19 * DAY)
    assert chain.history(BILL, "outcome") == [(19 * DAY, "succeeded")]


async def test_the_wait_of_a_skipped_follower_goes_with_its_row(chain, db):
    chain.failing.add((IMPORT, None))
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT, retention="1h"))
    await chain.tick(HOUR)
    kept = []
    for seconds in (HOUR + 1, DAY, DAY):
        await chain.worker.retention.step(chain.at(seconds))
        kept.append(db.value("select count(*) from pgsched._waits"))
    assert kept == [1, 1, 0]


async def test_a_follower_changes_its_instants_with_a_deploy_of_the_upstream(chain, stepped):
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    other = await stepped(chain.job(IMPORT, every="10m"))
    await other.tick(600)
    await chain.tick(600)
    assert chain.history(BILL, "outcome") == [(600, "succeeded")]


async def test_a_wait_outlasts_a_deploy_that_takes_after_away(chain, stepped):
    gate = chain.hold(IMPORT)
    await chain.start(chain.job(IMPORT, every="1h"), chain.job(BILL, after=IMPORT))
    await chain.tick(HOUR)
    await stepped(chain.job(BILL))
    gate.set()
    await chain.tick(HOUR + 1)
    await chain.tick(2 * HOUR)
    assert chain.history(BILL, "outcome") == [(HOUR, "succeeded")]


async def test_a_follower_waits_for_a_handler_that_goes_on_after_complete(start, db, url):
    go_on, events = asyncio.Event(), []

    async def first(execution):
        connection = await asyncpg.connect(url)
        async with connection.transaction():
            await execution.complete(on=connection)
        await connection.close()
        await go_on.wait()
        events.append("import")

    async def second():
        events.append("bill")

    await start(Job(IMPORT, first, every="200ms"), Job(BILL, second, after=IMPORT))
    await eventually(lambda: db.value("select count(*) from pgsched.runs where job = %s", BILL) > 1)
    assert events == []
    go_on.set()
    await eventually(lambda: "bill" in events)
    # Not simply the first instant, which a worker that is slow to start has missed.
    instant = db.value("select min(scheduled_at) from pgsched.runs where in_transaction")
    outcome = "select outcome from pgsched.outcomes where job = %s and scheduled_at = %s"
    await eventually(lambda: db.value(outcome, BILL, instant) == "succeeded")


async def test_jobs_that_nobody_follows_leave_no_trace(chain, db):
    await chain.start(chain.job("other.job", every="1m"), chain.job(IMPORT, every="1h"))
    await chain.s.tick(60)
    assert chain.history("other.job") and db.rows("select from pgsched._upstream_endings") == []
