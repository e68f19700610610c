import asyncio
import secrets
from urllib.parse import urlsplit

import pytest

from chaos.bouncer import PgBouncer
from pgsched._db.connect import connect_async, connect_sync
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, require_program, with_parts

WHERE = "select current_database() || ' ' || current_user || ' ' || inet_server_port()"


def with_psycopg(text, query=WHERE, **options):
    with connect_sync(Dsn.parse(text), name="a name", **options) as connection:
        return connection.execute(query).fetchone()[0]


def with_asyncpg(text, query=WHERE, **options):
    async def ask():
        connection = await connect_async(Dsn.parse(text), name="a name", **options)
        try:
            return await connection.fetchval(query)
        finally:
            await connection.close()

    return asyncio.run(ask())


@pytest.fixture(params=[with_psycopg, with_asyncpg])
def ask(request):
    """Runs a query on a new connection of each driver. By default, it asks where it is."""
    return request.param


@pytest.fixture
def worker_url(postgres, url):
    """The database of ``url``, as a new role that has only what ``migrate --grant`` gives."""
    role = f"worker_{secrets.token_hex(4)}"
    with Database(postgres.url) as admin:
        admin.execute(f"create role {role} login password 'first-one'")
    migrate(Dsn.parse(url), grant=role)
    return with_parts(url, user=role, password="first-one")


@pytest.fixture
def pooled(url):
    """``url`` through PgBouncer, which has a pool of 30."""
    require_program("pgbouncer")
    direct = urlsplit(url)
    with PgBouncer(direct.port, direct.username, direct.password) as bouncer:
        yield with_parts(url, port=bouncer.port)
