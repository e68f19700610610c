"""Within a job tenants take turns, and priorities, rates and tenants' limits decide what starts."""

import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from pgsched import DeclarationError, Job, Rate
from support import eventually

JOB = "vendor.sync"
RUNNING = "select job, tenant_id from pgsched.occurrences where state = 'running'"


async def nothing():
    pass


async def hang():
    await asyncio.Event().wait()


def running(db, by="tenant_id"):
    return Counter(row[by] for row in db.rows(RUNNING))


async def store(client, s, second, /, job=JOB, **counts):
    """Gives each tenant that many one-offs."""
    await client.schedule_many(
        job,
        [
            {"key": f"{second}-{n}", "tenant_id": tenant, "at": s.at(second)}
            for tenant, count in counts.items()
            for n in range(count)
        ],
    )
    await s.plan(second)


async def test_a_quiet_tenant_starts_with_the_next_free_slots(stepped, client):
    s = await stepped(Job(JOB, nothing), concurrency=4)
    await store(client, s, 1, busy=300)
    await s.worker.claimer.step(s.at(1))
    await s.finish()
    await store(client, s, 100, quiet=1, other=2)
    await s.worker.claimer.step(s.at(100))
    await s.finish()
    assert {"quiet", "other"} <= {tenant for _, tenant in s.history("tenant_id")}


@pytest.mark.slow
@pytest.mark.parametrize(("busy_tenants", "quiet_second"), [(1, 30), (1, 31), (50, 31)])
async def test_a_quiet_tenant_is_planned_before_the_rest_of_a_flood(
    stepped, client, db, busy_tenants, quiet_second
):
    s = await stepped(Job(JOB, nothing))
    flood = [
        {"key": str(n), "tenant_id": str(n % busy_tenants), "at": s.at(30)} for n in range(6000)
    ]
    await client.schedule_many(JOB, flood)
    await s.plan(20)
    await client.schedule(JOB, "one", tenant_id="quiet", at=s.at(quiet_second))
    await s.plan(21)
    for _ in range(2):
        await s.worker.planner.step(s.at(31))
    planned = db.column("select tenant_id from pgsched.occurrences")
    assert "quiet" in planned
    assert len(planned) < len(flood)
    await s.plan(31)
    assert db.value("select count(*) from pgsched.occurrences") == len(flood) + 1


async def test_backlogs_share_the_slots_whenever_they_came(stepped, client, db):
    s = await stepped(Job(JOB, nothing), concurrency=10)
    await store(client, s, 1, first=100)
    for _ in range(5):
        await s.worker.claimer.step(s.at(1))
        await s.finish()
    await store(client, s, 2, second=100)
    before = db.value("select max(id) from pgsched.runs")
    for _ in range(2):
        await s.worker.claimer.step(s.at(2))
        await s.finish()
    shares = Counter(db.column("select tenant_id from pgsched.runs where id > %s", before))
    assert 8 <= shares["first"] <= 12 and shares.total() == 20


async def test_triggers_that_arrive_one_by_one_take_turns_too(stepped, client, db):
    s = await stepped(Job(JOB, hang, overlap="allow"), concurrency=2, abort_grace=0)
    for tenant in ["busy"] * 5 + ["quiet"]:
        await client.trigger(JOB, tenant_id=tenant)
        await s.plan(0)
    await s.claim(0)
    assert running(db) == {"busy": 1, "quiet": 1}


async def test_later_turns_are_not_starved_by_a_backlog_of_first_ones(stepped, client, db):
    s = await stepped(Job(JOB, hang), concurrency=10, abort_grace=0)
    await store(client, s, 1, busy=20, **{f"t{n}": 1 for n in range(30)})
    await s.claim(60)
    assert running(db)["busy"] >= 5


async def test_tenant_concurrency_holds_over_workers_and_wastes_no_slot(stepped, client, db):
    job = Job(JOB, hang, tenant_concurrency=2)
    workers = [await stepped(job, concurrency=5, abort_grace=0) for _ in range(2)]
    await store(client, workers[0], 1, busy=700)
    await store(client, workers[0], 2, second=3, third=1)
    for _ in range(3):
        await asyncio.gather(*(s.claim(2) for s in workers))
    assert running(db) == {"busy": 2, "second": 2, "third": 1}


async def test_a_tenants_backlog_drains_within_its_limit(start, client, db):
    at_once, most = Counter(), Counter()

    async def sync(execution):
        at_once[execution.tenant_id] += 1
        most[execution.tenant_id] = max(most[execution.tenant_id], at_once[execution.tenant_id])
        await asyncio.sleep(0.01)
        at_once[execution.tenant_id] -= 1

    for _ in range(2):
        await start(Job(JOB, sync, tenant_concurrency=3), poll_interval=60)
    now = db.value("select now()")
    keys = [{"key": str(n), "tenant_id": "ab"[n % 2], "at": now} for n in range(60)]
    await client.schedule_many(JOB, keys)
    await eventually(lambda: db.value("select count(*) = 60 from pgsched.runs"))
    assert most == {"a": 3, "b": 3}


@pytest.mark.parametrize(
    ("slots", "due", "expected"),
    [
        (6, (9, 9, 9), {"a.high": 6}),
        (6, (2, 9, 9), {"a.high": 2, "a.usual": 4}),
        (6, (1, 1, 9), {"a.high": 1, "a.usual": 1, "a.low": 4}),
        (20, (30, 9, 9), {"a.high": 18, "a.usual": 1, "a.low": 1}),  # the reserve outranks it
    ],
)
async def test_a_higher_priority_gets_free_slots_first(stepped, client, db, slots, due, expected):
    priorities = {"a.high": 5, "a.usual": 0, "a.low": -1}
    jobs = [Job(name, hang, priority=priority) for name, priority in priorities.items()]
    s = await stepped(*jobs, concurrency=slots, abort_grace=0)
    for name, count in zip(priorities, due, strict=True):
        await store(client, s, 1, name, acme=count)
    await s.claim(1)
    assert running(db, "job") == expected


async def started_by(s, second):
    await s.tick(second)
    return len(s.history())


async def test_a_rate_holds_in_any_window(stepped, client):
    s = await stepped(Job(JOB, nothing, rate="5/10s"))
    await store(client, s, 0.5, acme=3)
    assert await started_by(s, 1) == 3
    await store(client, s, 8, acme=20)
    counts = [await started_by(s, second) for second in (8, 10.9, 11.1, 17.9, 18.1)]
    assert counts == [5, 5, 8, 8, 10]


async def test_jobs_that_share_a_name_keep_to_the_strictest_and_both_get_some(stepped, client):
    loose, strict = Rate("100/s", name="Vendor"), Rate("1/s", name="vendor")
    s = await stepped(Job("a.one", nothing, rate=loose), Job("a.two", nothing, rate=strict))
    for name in ("a.one", "a.two"):
        await store(client, s, 1, name, acme=30)
    assert [await started_by(s, 2 * n) for n in range(1, 25)] == list(range(1, 25))
    assert {job for _, job in s.history("job")} == {"a.one", "a.two"}


async def test_a_rate_for_each_tenant_holds_up_no_other_tenant(stepped, client):
    s = await stepped(Job(JOB, nothing, rate=Rate("2/m", per_tenant=True)))
    await store(client, s, 1, busy=600)
    await store(client, s, 2, quiet=3)
    await s.tick(2)
    assert Counter(t for _, t in s.history("tenant_id")) == {"busy": 2, "quiet": 2}
    for second in range(30, 200, 31):
        await s.tick(second)
    ran = Counter(t for _, t in s.history("tenant_id"))
    assert ran["quiet"] == 3 and 6 <= ran["busy"] <= 8


async def test_a_deploy_that_lifts_a_rate_frees_what_waited_for_it(stepped, client):
    s = await stepped(Job(JOB, nothing, rate=Rate("1/d", per_tenant=True)))
    await store(client, s, 1, busy=5)
    assert await started_by(s, 1) == 1
    await s.worker.declare([Job(JOB, nothing)], start_loops=False)
    while await s.worker.maintenance.step() == 0:
        pass
    assert await started_by(s, 2) == 5


async def test_real_starts_on_several_workers_never_pass_the_rate(
    start, client, db, numbered_tenants
):
    numbered_tenants(60)
    job = Job(
        JOB,
        lambda e: 1 / (e.attempt - 1),
        tenancy="per-tenant",
        rate="20/250ms",
        retry={"backoff": 0},
    )
    for _ in range(3):
        await start(job)
    await client.trigger(JOB)
    await eventually(lambda: db.value("select count(*) = 120 from pgsched.runs"))
    starts = db.column("select started_at from pgsched.runs order by 1")
    closest = min(late - early for early, late in zip(starts, starts[20:], strict=False))
    assert closest > timedelta(milliseconds=245)  # each worker's idea of the clock is a little off


async def test_the_backlog_counts_only_what_could_start(stepped, client, db):
    limits = {"a.free": {}, "a.held": {}, "a.few": {"concurrency": 3}, "a.rated": {"rate": "4/h"}}
    limits |= {"a.each": {"tenant_concurrency": 1}, "a.part": {}}
    s = await stepped(*(Job(name, hang, **options) for name, options in limits.items()))
    now = db.value("select now()")
    for name in limits:
        keys = [{"key": str(n), "tenant_id": "ab"[n % 2], "at": now} for n in range(10)]
        await client.schedule_many(name, keys)
    while await s.worker.planner.step() == 0:
        pass
    await client.pause("a.held", hold=True)
    await client.pause("a.part", tenant_id="a", hold=True)

    def backlog(column):
        return {row["job"][2:]: row[column] for row in db.rows("select * from pgsched.backlog")}

    could_start = {"free": 10, "held": 0, "few": 3, "rated": 4, "each": 2, "part": 5}
    assert backlog("ready") == could_start
    while await s.worker.claimer.step() == 0:
        pass
    assert backlog("running") == could_start
    assert set(backlog("ready").values()) == {0}
    waits = "select distinct job, waits_for from pgsched.occurrences where state = 'pending'"
    assert {row["job"][2:]: row["waits_for"] for row in db.rows(waits)} == {
        "held": "hold",
        "few": "concurrency",
        "rated": "rate",
        "each": "tenant_concurrency",
        "part": "hold",
    }


@pytest.mark.parametrize(
    ("text", "starts", "seconds"),
    [
        ("20/s", 20, 1),
        (" 100 / MIN ", 100, 60),
        ("1,000 per hour", 1000, 3600),
        ("5/10s", 5, 10),
        ("3/Second", 3, 1),
    ],
)
def test_a_rate_is_read_as_people_write_it(text, starts, seconds):
    rate = Job(JOB, nothing, rate=text).rate
    assert (rate.starts, rate.per.total_seconds()) == (starts, seconds)


@pytest.mark.parametrize(
    "wrong", [20, "20", "0/s", "-1/s", "0.5/s", "5/M", "5/month", "5/x", "5/90d"]
)
def test_a_wrong_rate_is_refused_by_name(wrong):
    with pytest.raises(DeclarationError, match="rate") as raised:
        Job(JOB, nothing, rate=wrong)
    assert raised.value.field == "rate"
