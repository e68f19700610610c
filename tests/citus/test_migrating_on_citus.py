"""Each way to migrate leaves pgsched's tables on the coordinator."""

import psycopg
import pytest

import pgsched
from pgsched import Job, SchemaError
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate, migration_sql
from support import Database

pytestmark = pytest.mark.slow

MANAGED = """
select logicalrelid::text from pg_dist_partition
where starts_with(logicalrelid::text, 'pgsched.')"""
ONLY_THE_EMPTY_TABLE = ["pgsched._two_phases"]
COPIED_FUNCTIONS = """
select count(*) from pg_dist_object join pg_proc p on (classid, objid) = (p.tableoid, p.oid)
where pronamespace = 'pgsched'::regnamespace"""


@pytest.mark.parametrize(
    "setting", ["citus.enable_schema_based_sharding", "citus.use_citus_managed_tables"]
)
def test_the_script_keeps_the_tables_local_whatever_citus_is_set_to_do(empty_url, setting):
    with Database(empty_url) as db:
        db.execute(f"set {setting} = on")
        db.execute(migration_sql())
        assert db.column(MANAGED) == ONLY_THE_EMPTY_TABLE
        assert db.value(COPIED_FUNCTIONS) == 0


def test_it_can_share_a_transaction_with_changes_to_distributed_tables(empty_url):
    with psycopg.connect(empty_url) as connection:
        connection.execute("create table shop.stores (id bigint)")
        connection.execute("select create_distributed_table('shop.stores', 'id', shard_count => 4)")
        connection.commit()
        connection.execute("alter table shop.stores add column before text")
        pgsched.migrate(on=connection)
        connection.execute("alter table shop.stores add column after text")
    with Database(empty_url) as db:
        assert db.execute("insert into shop.stores (id, before, after) values (1, '', '')") == 1
        assert db.column(MANAGED) == ONLY_THE_EMPTY_TABLE


def test_the_last_releases_schema_is_upgraded(released_url):
    assert migrate(Dsn.parse(released_url))
    with Database(released_url) as db:
        assert db.column(MANAGED) == ONLY_THE_EMPTY_TABLE
        assert db.rows("select * from pgsched.job_status") == []


async def test_a_worker_refuses_to_start_until_migrate_has_seen_the_data_nodes(url, db, start):
    async def nothing():
        pass

    db.execute("drop table pgsched._two_phases")  # as when Citus came after pgsched
    with pytest.raises(SchemaError, match=r"Citus data nodes.*Run: pgsched migrate"):
        await start(Job("shop.bill", nothing))
    migrate(Dsn.parse(url))
    await start(Job("shop.bill", nothing))
    assert db.column(MANAGED) == ONLY_THE_EMPTY_TABLE
