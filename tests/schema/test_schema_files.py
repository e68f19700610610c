"""The files under sql/schema/ are what the migrations build."""

from dataclasses import replace

import pytest

from tools.update_migration import ROOT, SchemaFileError, changes, generated_file, read_definitions

FILES = sorted((ROOT / "sql/schema").rglob("*.sql"))
BUILT = """
select proname::text as name, pg_get_functiondef(oid) as definition from pg_proc
where pronamespace = 'pgsched'::regnamespace
union all
select relname::text, concat_ws(' ', pg_get_viewdef(oid), (
    select string_agg(description, ' ' order by objsubid) from pg_description where objoid = c.oid))
from pg_class c where relnamespace = 'pgsched'::regnamespace and relkind = 'v'
order by 1
"""


def test_the_migrations_build_exactly_the_definitions_in_the_files(db):
    built = db.rows(BUILT)
    assert sorted(row["name"] for row in built) == sorted(file.stem for file in FILES)
    for file in FILES:
        db.execute(file.read_text())
    assert db.rows(BUILT) == built


def test_the_newest_migration_has_been_brought_up_to_date():
    path, text = generated_file()
    assert path.read_text() == text, "Run: make schema"


def with_another_argument(name):
    current = read_definitions(FILES)
    old = current[name]
    head, _, tail = old.rest.partition("returns")
    rest = f"{head.rstrip()[:-1]}, added text default null) returns{tail}"
    return changes(current, current | {name: replace(old, rest=rest)})


def test_a_private_function_cannot_change_its_shape():
    with pytest.raises(SchemaFileError, match="put the new one beside it"):
        with_another_argument("_save_progress")


def test_a_public_function_keeps_its_name_and_its_grants(db):
    grants = """select grantee::regrole::text, is_grantable from pg_proc, aclexplode(proacl)
                where oid = 'pgsched.forget'::regproc order by 1"""
    db.execute("revoke all on function pgsched.forget from public")
    db.execute("grant execute on function pgsched.forget to pg_monitor with grant option")
    db.execute("alter default privileges in schema pgsched grant all on functions to pg_checkpoint")
    before = db.rows(grants)
    assert [row["grantee"] for row in before] == sorted([db.value("select user"), "pg_monitor"])
    db.execute(with_another_argument("forget"))
    assert db.rows(grants) == before
    arguments = db.value("select pg_get_function_arguments('pgsched.forget'::regproc)")
    assert arguments.endswith("added text DEFAULT NULL::text")
