import asyncio
from datetime import timedelta

import pytest

from pgsched import Job, Scheduler, TenantTable
from pgsched._model.policy import jitter_share
from support import eventually


async def nothing():
    pass


async def test_an_instant_runs_once_and_not_before_its_time(stepped):
    s = await stepped(Job("a.b", nothing, cron="* * * * *"))
    await s.tick(59.999)
    assert s.history() == []
    await s.tick(60)
    await s.tick(61)
    assert s.history("outcome", "origin", "attempt") == [(60, "succeeded", "schedule", 1)]


async def test_planners_side_by_side_plan_each_instant_once(stepped):
    jobs = [Job(f"a.j{n}", nothing, every="1m", overlap="allow") for n in range(50)]
    planners = [await stepped(*jobs) for _ in range(3)]
    for minute in (1, 2, 3):
        await asyncio.gather(*(s.plan(60 * minute) for s in planners))
    counts = (
        "select count(*) as n, count(distinct (job, scheduled_at)) as d from pgsched.occurrences"
    )
    assert planners[0].db.rows(counts) == [{"n": 150, "d": 150}]


@pytest.mark.parametrize(
    ("missed", "now", "expected"),
    [
        ("skip", 305, [(240, "missed", "schedule", 4), (300, "succeeded", "schedule", None)]),
        ("skip", 311, [(300, "missed", "schedule", 5)]),
        ("run-once", 305, [(240, "missed", "schedule", 4), (300, "succeeded", "schedule", None)]),
        ("run-once", 311, [(240, "missed", "schedule", 4), (300, "succeeded", "catch-up", None)]),
    ],
)
async def test_missed_instants_follow_the_policy(stepped, db, missed, now, expected):
    s = await stepped(Job("a.b", nothing, every="1m", missed=missed, late_after="10s"))
    await s.tick(now)
    assert s.history("outcome", "origin", "missed_count") == expected
    assert db.value("select min(missed_from) from pgsched.runs") == s.at(60)
    assert db.value("select checkpoint from pgsched.schedules") == s.at(300)


async def test_a_years_outage_is_one_row(stepped):
    s = await stepped(Job("a.b", nothing, cron="* * * * * *", missed="run-once"))
    year = 365 * 86_400
    await s.tick(year)
    assert s.history("outcome", "missed_count") == [
        (year - 1, "missed", year - 1),
        (year, "succeeded", None),
    ]


@pytest.mark.parametrize(
    ("overlap", "outcomes"),
    [
        ("skip", ["succeeded", "skipped-overlap", "skipped-overlap"]),
        ("queue", ["succeeded", "succeeded", "skipped-overlap"]),
        ("allow", ["succeeded", "succeeded", "succeeded"]),
    ],
)
async def test_overlap_decides_what_a_busy_lane_does(stepped, overlap, outcomes):
    release, at_once = asyncio.Event(), []

    async def slow():
        at_once.append(len(s.worker.executor.running))
        await release.wait()

    s = await stepped(Job("a.b", slow, every="1m", overlap=overlap))
    for second in (60, 120, 180):
        await s.plan(second)
        await s.claim(second)
    release.set()
    await s.finish()
    await s.tick(181)
    assert [outcome for _, outcome in s.history("outcome")] == outcomes
    assert max(at_once) == (3 if overlap == "allow" else 1)


async def test_a_lane_is_busy_from_planning_and_nothing_planned_is_dropped(stepped, db):
    s = await stepped(Job("a.b", nothing, every="1m"))
    await s.plan(60)
    await s.plan(120)
    await s.claim(86_400)
    await s.finish()
    assert s.history("outcome") == [(60, "succeeded"), (120, "skipped-overlap")]
    blocker, blocked = db.rows(
        "select occurrence_id, blocked_by from pgsched.runs order by scheduled_at"
    )
    assert blocked["blocked_by"] == blocker["occurrence_id"]


async def test_a_lane_holds_one_waiting_catch_up_under_run_once(stepped):
    s = await stepped(Job("a.b", nothing, every="1m", missed="run-once", late_after="1s"))
    for second in (60, 130, 190):
        await s.plan(second)
    await s.tick(191)
    await s.tick(192)
    assert s.history("outcome", "origin") == [
        (60, "succeeded", "schedule"),
        (120, "missed", "catch-up"),
        (180, "succeeded", "catch-up"),
    ]


async def test_jitter_delays_each_tenant_by_its_own_stable_share(stepped, db, numbered_tenants):
    numbered_tenants(20)
    s = await stepped(Job("a.b", nothing, every="1h", jitter="10m", tenancy="per-tenant"))
    for hour in (3600, 7200):
        await s.plan(hour)
        rows = db.rows("select tenant_id, run_at - scheduled_at as delay from pgsched.occurrences")
        assert len({row["delay"] for row in rows}) == 20
        for row in rows:
            share = jitter_share("a.b", None, row["tenant_id"])
            assert abs(row["delay"] - timedelta(minutes=10) * share) < timedelta(milliseconds=1)
        await s.tick(hour + 300)
        late = sum(row["delay"] > timedelta(minutes=5) for row in rows)
        assert 0 < db.value("select count(*) from pgsched.occurrences") == late < 20
        await s.tick(hour + 600)
    assert s.history() == [(3600,)] * 20 + [(7200,)] * 20


async def test_a_fan_out_reads_the_users_table_at_each_instant(stepped, db):
    db.execute('create table "Customers" (number int primary key, active bool)')
    db.execute('insert into "Customers" values (1, true), (2, false), (3, true)')
    table = TenantTable('"Customers"', id="number", where="active and number::text not like '%$1'")
    s = await stepped(Job("a.b", nothing, every="1m", tenancy="per-tenant"), tenants=table)
    await s.tick(60)
    db.execute('update "Customers" set active = not active')
    await s.tick(120)
    assert s.history("tenant_id") == [(60, "1"), (60, "3"), (120, "2")]


async def test_an_unreadable_directory_keeps_the_checkpoint_and_stops_no_other_job(
    stepped, db, numbered_tenants
):
    numbered_tenants(2)
    fanned = Job("a.fanned", nothing, every="1m", tenancy="per-tenant", missed="run-once")
    s = await stepped(fanned, Job("a.global", nothing, every="1m"))
    db.execute("alter table pgsched.tenants rename to away")
    await s.tick(60)
    status = "select error from pgsched.job_status where job = 'a.fanned'"
    assert "pgsched.tenants" in db.value(status)
    assert s.history("job") == [(60, "a.global")]
    db.execute("alter table pgsched.away rename to tenants")
    await s.tick(80)
    assert sorted(s.history("job")) == [(60, "a.fanned"), (60, "a.fanned"), (60, "a.global")]
    assert db.value(status) is None


async def test_a_worker_claims_only_the_jobs_that_it_declares(stepped):
    ours = await stepped(Job("a.ours", nothing, every="1m"))
    theirs = await stepped(Job("a.theirs", nothing))
    await ours.plan(60)
    await theirs.tick(60)
    assert ours.db.column("select state from pgsched.occurrences") == ["pending"]


async def test_a_silent_workers_run_is_recovered_within_its_lease_and_two_seconds(stepped, db):
    s = await stepped(Job("a.b", nothing, every="1m"), lease=600)
    await s.plan(60)
    db.execute(
        """insert into pgsched._workers select copy.* from pgsched._workers w,
        jsonb_populate_record(w, jsonb_build_object('id', 'silent', 'seen_at', %s)) copy""",
        s.at(60),
    )
    db.execute(
        "select pgsched._claim('silent', %s, 1, '', %s)", s.worker.membership.manifest, s.at(60)
    )

    async def state_at(seconds):
        for _ in ("bury", "recover"):
            assert await s.worker.maintenance.step(s.at(seconds)) <= 1
        return db.value("select state from pgsched.occurrences")

    async def recovered():
        return await state_at(661) == "pending"

    assert await state_at(660) == "running"
    await eventually(recovered)
    assert s.history("error_code", "will_retry") == [(60, "WORKER_LOST", True)]


async def test_retention_deletes_old_history_and_changes_nothing_else(stepped, db):
    jobs = Job("a.short", nothing, every="1m"), Job("a.kept", nothing, every="1m", retention=None)
    s = await stepped(*jobs, retention="1d")
    await s.tick(60)
    status = db.rows("select * from pgsched.job_status order by job")
    await s.worker.retention.step(s.at(86_400))
    assert len(s.history()) == 2
    await s.worker.retention.step(s.at(86_400 + 120))
    assert s.history("job") == [(60, "a.kept")]
    assert db.rows("select * from pgsched.job_status order by job") == status


async def test_a_job_is_overdue_with_every_worker_down_and_well_after_a_success(url, db):
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", nothing, every="500ms"))
    scheduler.register(Job("a.off", nothing, every="500ms", enabled=False))
    overdue = "select array_agg(job) from pgsched.job_status where overdue"
    async with scheduler:
        await eventually(lambda: db.value("select count(*) from pgsched.runs"))
    await eventually(lambda: db.value(overdue) == ["a.b"])
    async with scheduler:
        await eventually(lambda: db.value(overdue) is None)
    assert db.column("select distinct job from pgsched.runs") == ["a.b"]


async def test_a_job_that_keeps_failing_is_overdue_after_two_instants(url, db):
    scheduler = Scheduler(url)
    scheduler.register(Job("a.b", lambda: 1 / 0, every="200ms"))
    async with scheduler:
        await eventually(lambda: db.value("select count(started_at) >= 2 from pgsched.runs"))
        (status,) = await scheduler.describe()
    assert (status.overdue, status.failing, status.workers) == (True, 1, 1)


async def test_a_job_enabled_again_does_not_catch_up(url, db):
    def declare(enabled):
        scheduler = Scheduler(url)
        scheduler.register(Job("a.b", nothing, every="100ms", missed="run-all", enabled=enabled))
        return scheduler

    async with declare(False):
        pass
    mark = db.value("select now()")
    await eventually(lambda: db.value("select now() > %s + interval '500 ms'", mark))
    async with declare(True):
        await eventually(lambda: db.value("select count(*) from pgsched.runs"))
    assert db.value("select min(scheduled_at) from pgsched.runs") > mark + timedelta(seconds=0.5)
