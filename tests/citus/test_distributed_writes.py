"""complete(on=) and archive= with tables that Citus has distributed."""

import asyncpg
import pytest

from pgsched import Job, JobExecution, Retry
from support import eventually

pytestmark = pytest.mark.slow

NEVER = "0 0 1 1 *"
INVOICES = """
create table shop.invoices (tenant_id text, attempt integer);
select create_distributed_table('shop.invoices', 'tenant_id', shard_count => 4)"""
OLD_RUNS = """
insert into pgsched.runs (job, tenant_id, scheduled_at, finished_at, origin, outcome, error, args)
select 'shop.bill', (array[null, 'acme', 'zenith'])[n % 3 + 1], '2020-01-01', '2020-01-01',
    'schedule', 'succeeded', 'Owed to acme.', '{"for": "acme"}'
from generate_series(1, 1500) n"""


async def nothing():
    pass


@pytest.mark.parametrize("write", ["complete", "save_progress"])
async def test_a_commit_that_fails_on_the_coordinator_leaves_nothing_on_the_data_node(
    url, db, start, client, finished, write
):
    """A serialization failure is found after Citus has done its part of the commit."""
    db.execute(INVOICES)
    db.execute("create table shop.skew (n integer)")
    refused = []

    async def bill(execution: JobExecution):
        ours, rival = await asyncpg.connect(url), await asyncpg.connect(url)
        try:
            await ours.execute("begin isolation level serializable")
            await ours.execute("insert into shop.invoices values ('acme', $1)", execution.attempt)
            if write == "complete":
                await execution.complete(on=ours)
            else:
                await execution.save_progress("billed", on=ours)
            if execution.attempt == 1:
                await rival.execute("begin isolation level serializable")
                for connection in (ours, rival):
                    await connection.execute("insert into shop.skew select count(*) from shop.skew")
                await rival.execute("commit")
            try:
                await ours.execute("commit")
            except asyncpg.SerializationError:
                refused.append(execution.attempt)
                raise
        finally:
            await ours.close()
            await rival.close()

    await start(Job("shop.bill", bill, cron=NEVER, retry=Retry(2, backoff="10ms")))
    await finished(await client.trigger("shop.bill"))
    assert refused == [1]
    assert db.column("select attempt from shop.invoices") == [2]
    assert db.column("select outcome from pgsched.runs order by id") == ["failed", "succeeded"]


def make_archive(db, column):
    db.execute(f"""
        create table shop.job_runs (like pgsched.runs);
        create index on shop.job_runs (id);
        select create_distributed_table('shop.job_runs', '{column}', shard_count => 4)""")
    db.execute(OLD_RUNS)


async def test_runs_move_to_a_distributed_archive_and_are_erased_there(db, start, client, finished):
    make_archive(db, "id")
    whole = "select to_jsonb(r) from {} r order by id"
    before = db.column(whole.format("pgsched.runs"))
    await start(Job("shop.bill", nothing, cron=NEVER), archive="shop.job_runs")
    await eventually(lambda: not db.value("select count(*) from pgsched.runs"), 60)
    assert db.column(whole.format("shop.job_runs")) == before

    await finished(await client.erase_tenant("acme"))
    left = "select tenant_id, count(*) from shop.job_runs group by 1 order by 1"
    assert db.rows(left) == [
        {"tenant_id": "zenith", "count": 500},
        {"tenant_id": None, "count": 500},
    ]
    assert db.value("select count(*) from shop.job_runs where strpos(error, 'acme') > 0") == 0
    named = "select distinct tenant_id from shop.job_runs where strpos(args::text, 'acme') > 0"
    assert db.column(named) == ["zenith"]  # another tenant's arguments are left, as anywhere


async def test_an_archive_distributed_by_a_column_with_nulls_loses_nothing(db, start):
    make_archive(db, "tenant_id")
    await start(Job("shop.bill", nothing, cron=NEVER), archive="shop.job_runs")
    warning = await eventually(lambda: db.value("select warning from pgsched.job_status"), 60)
    assert "cannot be NULL" in warning
    assert db.value("select count(*) from pgsched.runs") == 1500
    assert db.value("select count(*) from shop.job_runs") == 0
