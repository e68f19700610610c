"""No scheduler at all: claim 500, run them, and move them to an indexed history."""

import asyncio
import time

import asyncpg

from benchmarks.inside import COUNT, URL, await_go, stamp, started

SCHEMA = """
create table queue (
    id bigint primary key, due timestamptz not null default now(), started_at timestamptz);
create index on queue (due) where started_at is null;
create table history (
    id bigint primary key, due timestamptz, started_at timestamptz, finished_at timestamptz);
create index on history (finished_at);
"""
CLAIM = """
update queue set started_at = now() where id = any (array(
    select id from queue where started_at is null and due <= now()
    order by due limit 500 for update skip locked))
returning id
"""
FINISH = """
with done as (delete from queue where id = any ($1::bigint[]) returning *)
insert into history select id, due, started_at, now() from done
"""


async def handle(number: int) -> None:
    stamp(number)


async def main() -> None:
    connection = await asyncpg.connect(URL)
    await connection.execute(SCHEMA)
    await connection.execute("insert into queue select generate_series(0, $1 - 1)", COUNT)
    due = await_go()
    started()
    await asyncio.sleep(due.timestamp() - time.time())
    while ids := [row[0] for row in await connection.fetch(CLAIM)]:
        await asyncio.gather(*map(handle, ids))
        await connection.execute(FINISH, ids)
    await asyncio.Event().wait()


asyncio.run(main())
