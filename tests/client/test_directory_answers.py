"""Clients learn of the directory from workers, and never run what a definition stores."""

import json
from datetime import UTC, datetime

import psycopg
import pytest

from pgsched import InvalidRequestError, Job, TenantTable
from support import eventually

JOB = "billing.charge"
WEEK = datetime(2025, 3, 3, tzinfo=UTC), datetime(2025, 3, 10, tzinfo=UTC)
SHOPS = TenantTable("shops", where="active")


def daily(handler=lambda: None, **options):
    return Job(JOB, handler, cron="0 4 * * *", tenancy="per-tenant", **options)


@pytest.fixture(autouse=True)
def shops(db):
    db.execute("create table shops as select n as id, n < 4 as active from generate_series(1, 9) n")


async def test_a_live_worker_counts_for_the_client(start, either_client, db):
    await start(daily(), tenants=SHOPS)
    assert (await either_client.backfill(JOB, *WEEK, dry_run=True)).occurrences == 21
    db.execute("update shops set active = true where id = 9")
    asked = await either_client.backfill(JOB, *WEEK)
    assert (asked.instants, asked.occurrences) == (7, 28)
    await eventually(lambda: db.value("select count(*) = 28 from pgsched.runs"))


async def test_a_worker_refuses_too_large_a_request_for_the_client(start, client, db):
    db.execute("insert into shops select generate_series(101, 197), true")
    await start(daily(), tenants=SHOPS)
    assert (await client.backfill(JOB, *WEEK, dry_run=True)).occurrences == 700
    await client.schedule(JOB, "often", every="10s")
    with pytest.raises(InvalidRequestError, match="5,000,000 occurrences"):
        await client.backfill(JOB, *WEEK)


async def test_it_says_what_it_cannot_know(start, client, url, db):
    scheduler = await start(daily(), tenants=SHOPS)
    with psycopg.connect(url) as connection:
        asked = await client.backfill(JOB, *WEEK, on=connection)
        assert (asked.instants, asked.occurrences) == (7, None)
        connection.rollback()
    assert db.value("select count(*) from pgsched._requests") == 0
    await scheduler.stop()
    assert (await client.backfill(JOB, *WEEK, dry_run=True)).occurrences is None


@pytest.mark.parametrize(
    "stored",
    [
        {"table": "shops", "id": "id", "time_zone": None, "where": "nextval('calls') > 0"},
        {"table": "noisy", "id": "id", "time_zone": None, "where": None},
        {"table": "pgsched.tenants", "id": "id", "time_zone": None, "where": "noisy.id > 0"},
    ],
)
async def test_a_client_does_not_run_a_stored_directory(declare, client, run, db, stored):
    await declare(daily(time_zone="tenant"), tenants=SHOPS)
    db.execute("create sequence calls; create view noisy as select nextval('calls') as id")
    db.execute(
        "update pgsched._jobs set definition = jsonb_set(definition, '{directory}', %s)",
        json.dumps(stored),
    )
    assert (await client.backfill(JOB, *WEEK, dry_run=True)).occurrences is None
    for command in (f"why {JOB}", f"why {JOB} --tenant 1", f"pause {JOB} --tenant 1"):
        run(command)
    assert db.value("select is_called from calls") is False


@pytest.mark.parametrize("how", ["delete from shops", "update shops set active = false"])
async def test_a_failing_tenant_that_leaves_is_not_failing(start, client, db, how):
    await start(daily(lambda: 1 / 0), tenants=SHOPS)
    await client.trigger(JOB)
    await client.trigger(JOB, "other-lane")
    failing = "select array_agg(tenant_id order by tenant_id) from pgsched.failing"
    await eventually(lambda: db.value(failing) == ["1", "1", "2", "2", "3", "3"])
    db.execute(f"{how} where id = 2")
    await eventually(lambda: db.value(failing) == ["1", "1", "3", "3"])


@pytest.mark.slow
async def test_a_directory_that_is_empty_for_a_while_loses_no_failure(start, client, db):
    await start(daily(lambda: 1 / 0), tenants=SHOPS)
    await client.trigger(JOB)
    failing = "select array_agg(tenant_id order by tenant_id) from pgsched.failing"
    await eventually(lambda: db.value(failing) == ["1", "2", "3"])
    db.execute("update shops set active = false")
    await eventually(lambda: db.value(failing) is None)
    db.execute("update pgsched._failing set departed_at = now() - interval '8d' where tenant = '3'")
    await eventually(lambda: db.value("select count(*) from pgsched._failing") == 2)
    db.execute("update shops set active = true where id <= 3")
    await eventually(lambda: db.value(failing) == ["1", "2"])
