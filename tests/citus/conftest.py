"""These cases run in the database of PGSCHED_TEST_SERVER_URL, if that has Citus and data nodes."""

import secrets

import pytest

from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, with_parts
from tools.given_server import SETTING, borrow_database, has_citus


@pytest.fixture
def admin(given_server):
    if not (given_server and has_citus(given_server)):
        pytest.skip(f"It needs Citus: set {SETTING} to a coordinator.")
    with Database(given_server) as admin:
        if not admin.value("select count(*) from citus_get_active_worker_nodes()"):
            pytest.skip("It needs Citus data nodes.")
        yield admin


@pytest.fixture
def empty_url(admin):
    """As a role that is no superuser, and that owns the schema shop."""
    role = f"app_{secrets.token_hex(4)}"
    with borrow_database(admin.url, role) as password:
        database = admin.value("select quote_ident(current_database())")
        admin.execute(f"grant create on database {database} to {role}")
        admin.execute(f"create schema shop authorization {role}")
        yield with_parts(admin.url, user=role, password=password)


@pytest.fixture
def url(empty_url):
    migrate(Dsn.parse(empty_url))
    return empty_url
