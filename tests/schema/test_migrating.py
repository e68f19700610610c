import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest

from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.schema import SCHEMA_VERSION, check_schema, migrate, migration_sql
from pgsched._values.errors import DatabaseError, SchemaError
from support import Database, wait_for, with_parts

LOCK = "hashtext('pgsched.migration'), 0"
MIGRATOR = """
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
print(migrate(Dsn.resolve(None)))
"""
WAITING = """
select count(*) from pg_stat_activity
where datname = current_database() and wait_event_type = 'Lock'
"""


@pytest.fixture
def empty(empty_url):
    with Database(empty_url) as database:
        yield database


def check(url):
    connection = BlockingConnection(Dsn.parse(url), "test")
    try:
        connection.run(check_schema())
    finally:
        connection.close()


def test_a_second_migration_has_nothing_to_do(empty):
    with pytest.raises(SchemaError, match="Run: pgsched migrate"):
        check(empty.url)
    assert [migrate(Dsn.parse(empty.url)) for _ in range(2)] == [True, False]
    check(empty.url)
    assert empty.column("select version from pgsched._schema") == [SCHEMA_VERSION]


def test_of_ten_processes_at_once_one_migrates_and_all_succeed(empty, spawn):
    empty.execute(f"select pg_advisory_lock({LOCK})")
    env = {"PGSCHED_DATABASE_URL": empty.url}
    processes = [spawn(sys.executable, "-c", MIGRATOR, env=env) for _ in range(10)]
    wait_for(lambda: empty.value(WAITING) == 10, timeout=120)
    empty.execute(f"select pg_advisory_unlock({LOCK})")
    assert [process.wait() for process in processes] == [0] * 10
    assert sorted(process.output for process in processes) == ["False\n"] * 9 + ["True\n"]


def test_the_printed_sql_makes_the_same_schema(guest, url, empty_url, psql, dump):
    assert psql(empty_url, migration_sql(grant=guest["user"])).returncode == 0
    migrate(Dsn.parse(url), grant=guest["user"])
    assert dump(empty_url) == dump(url)
    assert migrate(Dsn.parse(empty_url)) is False


def test_a_newer_schema_is_refused_only_if_it_has_left_this_code_behind(db, url):
    db.execute("update pgsched._schema set version = version + 1")
    assert migrate(Dsn.parse(url)) is False
    check(url)
    db.execute("update pgsched._schema set oldest_code = version")
    with pytest.raises(SchemaError, match="Upgrade the pgsched package"):
        migrate(Dsn.parse(url))
    with pytest.raises(SchemaError, match="Upgrade the pgsched package"):
        check(url)


def test_a_granted_role_can_use_the_schema_but_not_change_it(guest, url):
    with pytest.raises(DatabaseError, match="pgsched migrate --grant ROLE"):
        check(with_parts(url, **guest))
    migrate(Dsn.parse(url), grant=guest["user"])
    with Database(with_parts(url, **guest)) as db:
        check(db.url)
        assert migrate(Dsn.parse(db.url)) is False
        assert db.execute("insert into pgsched.tenants (id) values ('acme')") == 1
        assert db.rows("select * from pgsched.job_status") == []
        for change in ("update pgsched._schema set version = 9", "drop table pgsched.runs"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(change)


def test_granting_to_an_unknown_role_changes_nothing(empty):
    with pytest.raises(DatabaseError, match='role "absent" does not exist'):
        migrate(Dsn.parse(empty.url), grant="absent")
    assert empty.value("select to_regnamespace('pgsched')") is None


def test_a_role_that_may_not_create_schemas_needs_one_made_for_it(guest, postgres, empty_url):
    dsn = Dsn.parse(with_parts(empty_url, **guest))
    with pytest.raises(DatabaseError, match="Connect as the owner"):
        migrate(dsn)
    with Database(with_parts(postgres.url, database=urlsplit(empty_url).path[1:])) as admin:
        admin.execute('create schema pgsched authorization "Shop-app"')
    assert migrate(dsn) is True


def test_behind_a_lock_it_gives_up_its_place_and_tries_again(empty, caplog):
    caplog.set_level("INFO", "pgsched")
    empty.execute("create schema pgsched")
    with ThreadPoolExecutor() as threads:
        with empty.connection.transaction(force_rollback=True):
            empty.execute("create table pgsched.runs ()")
            migration = threads.submit(migrate, Dsn.parse(empty.url))
            wait_for(lambda: "waiting for another transaction" in caplog.text)
            assert not migration.done()
        assert migration.result(30) is True


def test_every_public_relation_and_column_has_a_comment(db):
    rows = db.rows(r"""
        select relname, attname, obj_description(c.oid, 'pg_class') as relation,
               col_description(c.oid, attnum) as meaning
        from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
        where relnamespace = 'pgsched'::regnamespace and relkind in ('r', 'v')
          and relname not like '\_%'
    """)
    public = {"runs", "occurrences", "schedules", "job_status", "workers", "tenants"}
    assert {row["relname"] for row in rows} >= public
    assert [row for row in rows if not (row["relation"] and row["meaning"])] == []
