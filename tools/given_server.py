"""An existing server, for the tests, the fault rig and the Citus benchmark."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from pgsched import ConfigurationError

SETTING = "PGSCHED_TEST_SERVER_URL"
# In an order in which they can be dropped. Those of extensions are left out.
_OBJECTS = """
    select type, identity from (
        select 1, tableoid, oid from pg_namespace where nspname !~ '^pg_'
        union all select 2, tableoid, oid from pg_class
        where relkind in ('r', 'p') and relnamespace::regnamespace::text !~ '^(pg_|information_)'
        union all select 3, tableoid, oid from pg_proc
        where pronamespace = to_regnamespace('public')
    ) found (step, catalog, id), pg_identify_object(catalog, id, 0)
    where not exists (
        select from pg_depend where classid = catalog and objid = id and deptype = 'e')
    order by step"""


def given_url() -> str:
    return os.environ.get(SETTING, "").strip()


def has_citus(url: str) -> bool:
    with psycopg.connect(url) as connection:
        return bool(connection.execute("select from pg_extension where extname = 'citus'").rowcount)


@contextmanager
def borrow_database(url: str, role: str) -> Iterator[str]:
    """Lends the URL's own database, which must be empty, and drops what is made in it meanwhile.

    A new database would not do, as a Citus cluster is set up in one database. This also makes a
    role, and gives its password. Borrowers take turns.
    """
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("select pg_advisory_lock(hashtext('pgsched.borrowed'))")
        before = admin.execute(_OBJECTS).fetchall()
        for kind, name in before:
            if kind == "table" or name == "pgsched":
                raise ConfigurationError(
                    f"{SETTING} must name an empty database, but that one has the {kind} {name}."
                )
        password, on_citus = secrets.token_hex(12), has_citus(url)
        admin.execute(f"create role {role} login password '{password}'")
        try:
            if on_citus:  # how the coordinator logs in to the data nodes
                login = (role, f"password={password}")
                admin.execute("insert into pg_dist_authinfo values (0, %s, %s)", login)
            yield password
        finally:
            _end_sessions(admin, role)
            if on_citus:
                admin.execute("delete from pg_dist_authinfo where rolename = %s", (role,))
                admin.execute("select recover_prepared_transactions()")
            for kind, name in admin.execute(_OBJECTS).fetchall():
                if (kind, name) not in before:
                    admin.execute(f"drop {kind} if exists {name} cascade")
            admin.execute(f"drop owned by {role}")
            admin.execute(f"drop role {role}")


def _end_sessions(admin: "psycopg.Connection[Any]", role: str) -> None:
    end = "select pg_terminate_backend(pid, 10000) from pg_stat_activity where usename = %s"
    admin.execute(end, (role,))
