"""The transaction that bills one tenant, written once for every contender."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import asyncpg
from sqlalchemy import Engine, create_engine, text
from sqlalchemy.orm import Session

from benchmarks.inside import ORDER, URL, stamp

AT_ONCE: int = ORDER["at_once"]
PERIOD = "2026-09"  # for the contenders that have no schedule
_INSERT = "insert into invoices (tenant_id, period, cents) values ({}, {}, 4900)"
_FOR_ASYNCPG, _FOR_SESSION = _INSERT.format("$1", "$2"), text(_INSERT.format(":tenant", ":period"))


async def open_pool() -> "asyncpg.Pool[Any]":
    return await asyncpg.create_pool(URL, min_size=AT_ONCE, max_size=AT_ONCE)


def open_engine() -> Engine:
    engine = create_engine(URL.replace("postgresql:", "postgresql+psycopg:"), pool_size=AT_ONCE)
    for connection in [engine.connect() for _ in range(AT_ONCE)]:
        connection.close()
    return engine


@asynccontextmanager
async def billed(pool: "asyncpg.Pool[Any]", tenant: str, period: str) -> AsyncIterator[Any]:
    """The block runs after the insert, and before the commit."""
    stamp(int(tenant))
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute(_FOR_ASYNCPG, tenant, period)
        yield connection


def insert_invoice(session: Session, tenant: str, period: str) -> None:
    session.execute(_FOR_SESSION, {"tenant": tenant, "period": period})


@contextmanager
def billed_in_session(engine: Engine, tenant: str, period: str) -> Iterator[Session]:
    stamp(int(tenant))
    with Session(engine) as session, session.begin():
        insert_invoice(session, tenant, period)
        yield session
