"""A TenantTable that Citus has distributed."""

from datetime import UTC, datetime, timedelta

import pytest

from pgsched import Calendar, Job, TenantTable
from support import eventually

pytestmark = pytest.mark.slow

EACH = {"tenancy": "per-tenant"}
NEVER = {"cron": "0 0 1 1 *", **EACH}
BY_ID = "create_distributed_table('shop.stores', 'id', shard_count => 4)"
# Quotes, a backslash, and what each driver would take for a parameter.
STORES = TenantTable(
    "shop.stores",
    time_zone="zone",
    calendar="country",
    where=r"active and note not in ('it''s', '\', '$most :a %s')",
)


async def nothing():
    pass


@pytest.fixture
def stores(db):
    """Makes stores 1 to ``count``, and three that are not listed. Gives the listed ids."""

    def stores(count, *, id="bigint", how=BY_ID):
        made = "md5(n::text)::uuid" if id == "uuid" else f"n::{id}"
        db.execute(f"""
            create table shop.stores (
                id {id} primary key, zone text, country text, active boolean, note text);
            create index on shop.stores (zone);
            select {how}""")
        db.execute(rf"""
            insert into shop.stores
            select {made}, (array[null, 'Asia/Tokyo', 'Europe/Paris'])[abs(n) % 3 + 1],
                case when n = 1 then 'uk' end, n <> 0,
                case n when -1 then '\' when -2 then 'it''s' else '' end
            from generate_series(-2, {count}) n""")
        return sorted(db.column(f"select ({made})::text from generate_series(1, {count}) n"))

    return stores


def succeeded(db, job):
    query = "select tenant_id from pgsched.runs where job = %s and outcome = 'succeeded'"
    return sorted(db.column(query, job))


@pytest.mark.parametrize(
    ("id", "how"),
    [("uuid", BY_ID), ("text", "create_reference_table('shop.stores')")],
    ids=["distributed", "reference"],
)
async def test_schedules_followers_and_pollers_reach_each_tenant(start, db, stores, id, how):
    ids = stores(6, id=id, how=how)
    scheduler = await start(
        Job("shop.import", nothing, every="2s", **EACH),
        Job("shop.bill", nothing, after="shop.import", **EACH),
        Job("shop.local", nothing, cron="*/2 * * * * *", time_zone="tenant", **EACH),
        Job("shop.poll", nothing, every="1s", measured_from="end", **EACH),
        Job("shop.by-hand", nothing, **NEVER),
        tenants=STORES,
    )
    for job in ("shop.import", "shop.bill", "shop.local", "shop.poll"):
        await eventually(lambda job=job: sorted(set(succeeded(db, job))) == ids, 60)
    zones = db.column("select distinct time_zone from pgsched.runs where job = 'shop.local'")
    assert sorted(zones) == ["Asia/Tokyo", "Europe/Paris", "UTC"]
    assert (await scheduler.run_now("shop.by-hand", tenant_id=ids[0])).outcome == "succeeded"
    assert db.column("select error from pgsched.job_status where error is not null") == []


@pytest.mark.parametrize("zone", ["UTC", "tenant"])
async def test_a_large_fan_out_reaches_each_tenant_once(start, client, finished, db, stores, zone):
    ids = stores(5_200)
    await start(Job("shop.bill", nothing, time_zone=zone, **NEVER), tenants=STORES, concurrency=500)
    await finished(await client.trigger("shop.bill"), 120)
    assert succeeded(db, "shop.bill") == ids


async def test_a_backfill_follows_each_tenants_calendar(start, client, finished, db, stores):
    stores(2)
    job = Job("shop.bill", nothing, cron="0 9 2 * *", calendar="tenant", roll="following", **EACH)
    await start(job, tenants=STORES, calendars={"uk": Calendar(holidays=["2024-01-02"])})
    days = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 10, tzinfo=UTC)
    await client.backfill("shop.bill", *days, dry_run=True)
    await client.backfill("shop.bill", *days)
    await eventually(lambda: succeeded(db, "shop.bill") == ["1", "2"])
    ran = db.column("select scheduled_at from pgsched.runs order by tenant_id")
    assert [instant.astimezone(UTC).day for instant in ran] == [3, 2]


async def test_a_tenant_that_leaves_stops_failing_and_can_be_erased(
    start, client, finished, db, stores
):
    async def fail():
        raise RuntimeError("No.")

    stores(2)
    # A local view that joins a distributed table to a local one.
    db.execute("""
        create table shop.closed (id bigint);
        create view shop.open as
        select * from shop.stores where id not in (select id from shop.closed)""")
    await start(Job("shop.bill", fail, **NEVER), tenants=TenantTable("shop.open", where="id > 0"))
    await finished(await client.trigger("shop.bill", scheduled_at=datetime.now(UTC) - timedelta(1)))
    failing = "select tenant_id from pgsched.failing order by 1"
    await eventually(lambda: db.column(failing) == ["1", "2"])
    assert "still" in (await finished(await client.erase_tenant("1"))).error

    db.execute("insert into shop.closed values (1)")
    await eventually(lambda: db.column(failing) == ["2"])
    assert (await finished(await client.erase_tenant("1"))).error is None
    assert db.column("select tenant_id from pgsched.runs") == ["2"]
