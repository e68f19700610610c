"""A hold is a brake. Pauses by pattern, for a time or after failures leave other pauses alone."""

import asyncio
from datetime import timedelta

import psycopg
import pytest

from pgsched import InvalidRequestError, Job, Retry, UnknownJobError
from support import eventually

JOB = "billing.charge"


async def nothing():
    pass


async def follow(s, second):
    while await s.worker.maintenance.step(s.at(second)) == 0:
        pass
    await s.tick(second)


def paused(db):
    stored = "select key from pgsched.schedules where paused and key is not null"
    return sorted(
        db.column(
            f"{stored} union all select tenant_id from pgsched.paused_tenants "
            "where resumed_at is null"
        )
    )


async def test_under_a_hold_nothing_starts_and_what_runs_finishes(stepped, client, db):
    release = asyncio.Event()

    async def charge(execution):
        await release.wait()
        if execution.attempt == 1 and execution.schedule_key == "retried":
            raise ConnectionError

    s = await stepped(Job(JOB, charge, retry=Retry(backoff=0)))
    for key in ("running", "retried"):
        await client.trigger(JOB, key)
    await s.plan(0)
    await s.claim(0)
    await client.trigger(JOB, "planned")
    await s.plan(0)
    await client.pause(JOB, hold=True)
    await client.trigger(JOB, "later")
    release.set()
    await s.finish()
    await follow(s, 1)
    assert db.value("select count(*) from pgsched.runs") == 2
    assert db.column("select waits_for from pgsched.occurrences") == ["hold"] * 3

    await client.resume(JOB)
    await follow(s, 2)
    assert db.value("select count(*) from pgsched.runs where outcome = 'succeeded'") == 4


@pytest.mark.parametrize(
    ("held", "ran"),
    [
        ({"tenant_id": "a"}, {("k", "b"), ("l", "b")}),
        ({"key": "k"}, {("l", "a"), ("l", "b")}),
        ({"key": "k", "tenant_id": "a"}, {("k", "b"), ("l", "a"), ("l", "b")}),
    ],
)
async def test_a_hold_reaches_only_its_filter(stepped, client, held, ran):
    s = await stepped(Job(JOB, nothing))
    lanes = [{"key": k, "tenant_id": t, "at": s.at(1)} for k in "kl" for t in "ab"]
    await client.schedule_many(JOB, lanes)
    await s.plan(1)
    await client.pause(JOB, hold=True, **held)
    await follow(s, 2)
    assert {lane[1:] for lane in s.history("schedule_key", "tenant_id")} == ran
    await client.resume(JOB, **held)
    await follow(s, 3)
    assert s.history("outcome") == [(1, "succeeded")] * 4


async def test_customers_pauses_survive_a_pattern_and_its_resume(stepped, client, db, tenants):
    tenants("acme", "globex")
    jobs = [Job(JOB, nothing), Job("billing.export", nothing, every="1m", tenancy="per-tenant")]
    s = await stepped(*jobs, Job("mail.send", nothing, every="1m"))
    for key in ("before", "during", "never"):
        await client.schedule(JOB, key, tenant_id="acme", every="1m", starts_at=s.at(0))
    await client.pause(JOB, "before", tenant_id="acme")
    await client.pause("billing.export", tenant_id="globex")

    assert await client.pause(" Billing.* ", hold=True) == 3
    await client.pause(JOB, "during", tenant_id="acme")
    await follow(s, 60)
    assert s.history("job") == [(60, "mail.send")]
    assert await client.resume("*") == 0
    assert await client.resume("billing.*") == 2
    assert paused(db) == ["before", "during", "globex"]
    assert db.rows("select * from pgsched.pauses") == []
    assert db.column("select job from pgsched.job_status where paused") == []


async def test_a_job_paused_by_name_stays_paused_when_a_pattern_is_lifted(declare, client, db):
    await declare(Job(JOB, nothing, every="1h"), Job("billing.export", nothing, every="1h"))
    await client.pause(JOB)
    await client.pause("billing.*")
    await client.resume("billing.*")
    assert db.column("select job from pgsched.job_status where paused") == [JOB]


@pytest.mark.parametrize("filters", [{}, {"tenant_id": "acme"}])
async def test_a_pause_ends_by_itself_and_owes_what_fell_due_since(start, client, db, filters):
    scheduler = await start(Job(JOB, nothing, missed="run-all"))
    for key in ("own", "other"):
        await client.schedule(JOB, key, tenant_id="acme", every="100ms")
    await client.pause(JOB, "own", tenant_id="acme")
    await scheduler.stop()
    until = db.value("select now()") + timedelta(seconds=2)
    await client.pause(JOB, until=until, hold=True, **filters)
    await eventually(lambda: db.value("select now() > %s + interval '500 ms'", until))

    await scheduler.start()
    first = "select min(scheduled_at) from pgsched.runs where scheduled_at > %s and started_at > %s"
    assert await eventually(lambda: db.value(first, until, until)) <= until + timedelta(seconds=0.1)
    assert paused(db) == ["own"]


async def test_a_pattern_cancels_each_job(stepped, client):
    s = await stepped(*(Job(name, nothing, every="1m") for name in (JOB, "billing.b", "mail.c")))
    await s.plan(60)
    await client.cancel("billing.*")
    assert sorted(s.history("job", "outcome")) == [(60, j, "cancelled") for j in ("billing.b", JOB)]


@pytest.mark.parametrize("pattern", ["biling.*", "billing_*", "%*", "[b]illing.*"])
async def test_a_pattern_that_matches_nothing_is_refused(declare, either_client, db, pattern):
    await declare(Job(JOB, nothing))
    for call in ("pause", "resume", "cancel"):
        with pytest.raises(UnknownJobError, match="matches no job"):
            await getattr(either_client, call)(pattern)
        with pytest.raises(psycopg.Error, match="matches no job"):
            db.execute(f"select pgsched.{call}(%s)", pattern)


async def test_an_end_in_the_past_is_refused(declare, client, db):
    await declare(Job(JOB, nothing))
    with pytest.raises(InvalidRequestError, match="until must be in the future"):
        await client.pause(JOB, until=db.value("select now()"))


@pytest.mark.parametrize("stored", [False, True])
async def test_a_lane_is_paused_after_failures_in_a_row(stepped, client, db, tenants, stored):
    def sync(execution):
        if execution.tenant_id == "revoked" and execution.scheduled_at != s.at(120):
            raise PermissionError("The token was revoked.")

    tenants("revoked", "fine")
    own = {} if stored else {"every": "1m", "tenancy": "per-tenant"}
    s = await stepped(Job(JOB, sync, pause_after_failures=3, retry=Retry(2, backoff=0), **own))
    for tenant in ("revoked", "fine") if stored else ():
        await client.schedule(JOB, "k", tenant_id=tenant, every="1m", starts_at=s.at(60))
    for minute in range(1, 9):
        await follow(s, 60 * minute)
        await s.tick(60 * minute)  # the retry
    ran = {tenant: at for at, tenant in s.history("tenant_id")}
    assert ran == {"revoked": 300, "fine": 480}
    reasons = (
        "select pause_reason from pgsched.schedules union select reason from pgsched.paused_tenants"
    )
    (reason,) = filter(None, db.column(reasons))
    assert "3 failures in a row" in reason and "The token was revoked." in reason
    assert await client.resume(JOB, tenant_id="revoked") == 1


async def test_max_schedules_refuses_only_what_would_pass_it(declare, either_client, url, db):
    await declare(Job(JOB, nothing, max_schedules=2))
    for key in ("a", "b"):
        await either_client.schedule(JOB, key, tenant_id="acme", every="1h")
    assert await either_client.schedule(JOB, "b", tenant_id="acme", every="2h")
    with pytest.raises(InvalidRequestError, match=r'"acme" would have 3 .* max_schedules is 2'):
        await either_client.schedule_many(
            JOB, [{"key": "c", "tenant_id": t, "every": "1h"} for t in ("acme", "globex")]
        )
    assert len(await either_client.schedules(JOB)) == 2
    await either_client.unschedule(JOB, "a")

    with psycopg.connect(url) as first:  # it takes the last place, and has yet to commit
        first.execute("select pgsched.schedule(%s, 'c', 'acme', every => '1 hour')", [JOB])
        second = asyncio.ensure_future(
            either_client.schedule(JOB, "d", tenant_id="acme", every="1h")
        )
        await eventually(lambda: db.value("select true from pg_locks where not granted"))
    with pytest.raises(InvalidRequestError, match="max_schedules"):
        await second
