"""A fan-out is planned in pages, and each tenant still gets each instant exactly once."""

import asyncio

import pytest

from pgsched import Job, Tenant, TenantTable
from pgsched._planning import pages
from support.planning import plan_all

JOB = "billing.charge"


async def nothing():
    pass


def per_tenant(name=JOB, **options):
    return Job(name, nothing, **{"every": "1m", "tenancy": "per-tenant", **options})


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """Ten tenants a page, and the first thirty listed with the checkpoint."""
    for name, size in (("PAGE_SIZE", 10), ("LANES_AT_ONCE", 20), ("FIRST_LISTING", 30)):
        monkeypatch.setattr(pages, name, size)


async def first_step(s, seconds):
    planner, fan_out, *_ = s.worker.planning
    for loop in (planner, fan_out):
        await loop.step(s.at(seconds))


def planned(db):
    return db.column("select tenant_id from pgsched.occurrences order by 1")


def everyone(count):
    return sorted(f"t{n}" for n in range(1, count + 1))


async def test_the_first_tenants_run_while_the_rest_are_unplanned(stepped, db, numbered_tenants):
    numbered_tenants(100)
    s = await stepped(per_tenant())
    await first_step(s, 60)
    await s.claim(60)
    await s.finish()
    (instant,) = db.rows("select succeeded, unfinished from pgsched.instants")
    assert instant["succeeded"] == 10 and instant["unfinished"] > 0
    await s.tick(61)
    assert db.rows("select succeeded, unfinished from pgsched.instants") == [
        {"succeeded": 100, "unfinished": 0}
    ]
    assert db.value("select count(*) from pgsched.runs") == 100


async def test_other_workers_share_the_pages_of_one_that_is_gone(stepped, db, numbered_tenants):
    numbered_tenants(300)
    first, *others = [await stepped(per_tenant()) for _ in range(3)]
    await first_step(first, 60)
    await asyncio.gather(*(s.plan(61) for s in others))
    await others[0].plan(61)
    assert planned(db) == everyone(300)


async def test_a_lane_gets_its_instants_in_order_whoever_plans_them(stepped, db, numbered_tenants):
    numbered_tenants(50)
    workers = [await stepped(per_tenant(missed="run-all")) for _ in range(3)]
    await asyncio.gather(*(s.plan(240) for s in workers))
    await workers[0].plan(240)
    states = (
        "select state, scheduled_at, count(*) from pgsched.occurrences group by 1, 2 order by 2"
    )
    at = workers[0].at
    assert [tuple(row.values()) for row in db.rows(states)] == [
        ("pending", at(60), 50),
        *(("waiting", at(second), 50) for second in (120, 180, 240)),
    ]


async def test_the_last_reading_of_the_directory_decides_who_else_runs(
    stepped, db, numbered_tenants
):
    numbered_tenants(100)
    s = await stepped(per_tenant())
    await first_step(s, 60)
    db.execute("delete from pgsched.tenants where id in ('t25', 't99')")  # t25 is listed already
    db.execute("insert into pgsched.tenants values ('joined')")
    await s.plan(61)
    assert planned(db) == sorted({*everyone(100), "joined"} - {"t99"})


async def test_a_tenant_that_changes_zone_between_readings_runs_once(stepped, db):
    db.execute(
        "insert into pgsched.tenants select n, 'Europe/Paris' from generate_series(1, 100) n"
    )
    db.execute("insert into pgsched.tenants values ('german', 'Europe/Berlin')")
    s = await stepped(per_tenant(every=None, cron="0 2 * * *", time_zone="tenant"))
    await first_step(s, 3600)
    assert 0 < len(planned(db)) < 100
    db.execute("update pgsched.tenants set time_zone = 'Europe/Berlin'")
    await s.plan(3601)
    assert planned(db) == sorted([*map(str, range(1, 101)), "german"])


@pytest.mark.parametrize("kind", ["view with doubles", "integer ids", "code"])
async def test_any_kind_of_directory_is_paged(stepped, db, kind):
    class InCode:
        async def tenants(self):
            return [Tenant(str(n)) for n in range(1, 101)]

    db.execute("create table shops (id int primary key)")
    db.execute("insert into shops select generate_series(1, 100)")
    db.execute("create view doubled as select id from shops, generate_series(1, 2)")
    tenants = {"view with doubles": TenantTable("doubled"), "integer ids": TenantTable("shops")}
    s = await stepped(per_tenant(), tenants=tenants.get(kind, InCode()))
    await s.plan(60)
    assert planned(db) == sorted(map(str, range(1, 101)))


async def test_only_the_tenants_that_are_due_are_read(stepped, db):
    db.execute("create table shops (id int primary key, zone text); create index on shops (zone)")
    db.execute("insert into shops select n, 'Asia/Tokyo' from generate_series(1, 5000) n")
    db.execute("insert into shops values (0, 'Europe/Paris'); analyze shops")
    db.execute("create sequence reads")
    db.execute(
        "create function seen() returns bool language sql stable return nextval('reads') > 0"
    )
    job = per_tenant(every=None, cron="0 2 * * *", time_zone="tenant")
    s = await stepped(job, tenants=TenantTable("shops", time_zone="zone", where="id < 0 or seen()"))
    await s.plan(3600)
    assert planned(db) == ["0"]
    assert 0 < db.value("select last_value from reads") < 500


async def test_waiting_in_our_own_queue_is_not_lateness(stepped, db, numbered_tenants):
    numbered_tenants(40)
    jobs = [per_tenant(f"a.j{n}", late_after="2s") for n in range(10)]
    s = await stepped(*jobs)
    await s.plan(58)
    for turn in range(10):  # each job's turn comes three seconds after the last one's
        await first_step(s, 60 + 3 * turn)
    await s.plan(90)
    assert s.history() == []
    assert db.column("select count(*) from pgsched.occurrences group by job") == [40] * 10


async def test_a_missed_row_says_whether_a_worker_was_there(stepped, numbered_tenants):
    numbered_tenants(1)
    s = await stepped(per_tenant(every="1s"))
    await s.tick(1)
    await s.tick(4)
    await s.tick(30)
    reasons = [error for _, outcome, error in s.history("outcome", "error") if outcome == "missed"]
    assert [reason.partition(".")[0] for reason in reasons] == [
        "A worker was there, but was too busy to plan it in time",
        "No worker was there to plan it in time",
    ]


async def test_a_pause_does_not_wait_for_the_pages_nor_undo_them(
    stepped, db, numbered_tenants, client
):
    numbered_tenants(100)
    s = await stepped(per_tenant())
    await first_step(s, 60)
    with db.connection.transaction():
        db.execute("select from pgsched._pages for update")
        assert await client.pause(JOB) == 1
    await s.plan(120)
    assert planned(db) == everyone(100)


@pytest.mark.parametrize("tenant", [None, "t3", "t77"])
async def test_a_cancel_reaches_the_lanes_that_are_still_in_pages(
    stepped, db, numbered_tenants, client, tenant
):
    numbered_tenants(100)
    s = await stepped(per_tenant())
    await first_step(s, 60)
    request = await client.cancel(JOB, tenant_id=tenant)
    await s.plan(61)
    cancelled = [tenant] if tenant else everyone(100)
    assert s.history("tenant_id", "outcome") == [(60, each, "cancelled") for each in cancelled]
    assert planned(db) == sorted(set(everyone(100)) - set(cancelled))
    assert (await client.get(request)).planned == len(cancelled)
    await s.plan(120)
    assert db.value("select count(*) from pgsched.occurrences") == 100


async def test_a_large_cancel_goes_in_steps_and_nothing_starts_meanwhile(stepped, db, client):
    s = await stepped(Job(JOB, nothing))
    db.execute(
        """insert into pgsched._occurrences (job, key, tenant, scheduled_at, run_at, origin,
            time_zone, exclusive, state)
        select %s, '', n, now(), now(), 'manual', 'UTC', true, 'pending'
        from generate_series(1, 4500) n""",
        JOB,
    )
    await s.worker.maintenance.stop()
    request = await client.cancel(JOB)
    await s.claim(0)
    assert db.column("select count(*) from pgsched.occurrences group by state") == [2500]
    assert (await client.get(request)).state != "finished"
    while await s.worker.maintenance.step() == 0:
        pass
    done = await client.get(request)
    assert (done.state, done.planned, planned(db)) == ("finished", 4500, [])


async def test_a_request_is_not_finished_while_it_has_pages(stepped, db, numbered_tenants, client):
    numbered_tenants(100)
    s = await stepped(per_tenant(every=None))
    request = await client.trigger(JOB)
    await first_step(s, 0)
    await s.claim(0)
    await s.finish()
    assert (await client.get(request)).state != "finished"
    await s.tick(1)
    done = await client.get(request)
    assert (done.state, done.planned, done.succeeded) == ("finished", 100, 100)


@pytest.mark.parametrize("overlap", ["skip", "allow"])
async def test_a_backfill_leaves_out_what_is_still_being_planned(
    stepped, db, numbered_tenants, overlap
):
    numbered_tenants(100)
    s = await stepped(per_tenant(overlap=overlap))
    await first_step(s, 120)
    for _ in range(2):
        db.execute("select pgsched.backfill(%s, %s, %s)", JOB, s.at(60), s.at(121))
    await plan_all(s.worker, s.at(121))
    made = "select origin, count(*) from pgsched.occurrences group by scheduled_at, 1 order by 1"
    assert [tuple(row.values()) for row in db.rows(made)] == [("backfill", 100), ("schedule", 100)]


async def test_a_fan_out_that_cannot_go_on_says_why_and_then_goes_on(stepped, db, numbered_tenants):
    numbered_tenants(100)
    s = await stepped(per_tenant())
    await first_step(s, 60)
    db.execute("alter table pgsched.tenants rename to away")
    await s.plan(61)
    assert "pgsched.tenants" in db.value("select error from pgsched.job_status")
    db.execute("alter table pgsched.away rename to tenants")
    await (await stepped(per_tenant())).plan(62)
    assert planned(db) == everyone(100)
    assert db.value("select error from pgsched.job_status") is None


@pytest.mark.parametrize("stored", [False, True])
async def test_tenants_that_were_left_out_all_get_their_turn(
    stepped, db, numbered_tenants, client, stored
):
    numbered_tenants(60)
    timing = {"every": "1m", "starts_at": "2100-01-01T00:01Z"} if stored else {"every": "1m"}
    own = {"tenancy": "per-tenant", **timing} if not stored else {}
    s = await stepped(Job(JOB, nothing, expires_after="1m", **own), concurrency=10)
    if stored:
        await client.schedule_many(
            JOB, [{"key": "k", "tenant_id": t, **timing} for t in everyone(60)]
        )
    for minute in range(1, 7):  # there is time for ten tenants at each instant
        await s.plan(60 * minute)
        await s.worker.claimer.step(s.at(60 * minute))
        await s.finish()
    ran = "select tenant_id from pgsched.runs where outcome = 'succeeded' order by 1"
    assert db.column(ran) == everyone(60)
    assert db.column("select distinct outcome from pgsched.runs order by 1") == [
        "missed",
        "succeeded",
    ]


async def test_a_pause_of_many_schedules_reaches_them_all_in_steps(stepped, db, client):
    s = await stepped(Job(JOB, nothing))
    db.execute(
        "select pgsched.schedule(%s, n::text, every => '1 minute', starts_at => %s)"
        " from generate_series(1, 5200) n",
        *(JOB, s.at(60)),
    )
    await s.worker.maintenance.stop()
    assert await client.pause(JOB) == 5200
    assert db.value("select count(*) from pgsched.schedules where not paused") == 200
    await s.plan(60)
    assert db.value("select count(*) from pgsched.schedules where not paused") == 0
    assert (planned(db), s.history()) == ([], [])
