"""Creates the shop's own tables and three dozen stores. Running it again changes nothing.

With --distribute, it spreads them over the nodes of a Citus cluster.
"""

import os
import sys

import psycopg

TABLES = """
create schema if not exists shop;
create table if not exists shop.stores (
    id text primary key,
    active boolean not null default true,
    time_zone text not null default 'UTC',
    vat_number text,
    slow_gateway boolean not null default false
);
create table if not exists shop.invoices (
    store_id text not null references shop.stores,
    as_of timestamptz not null,
    vat_number text not null
);
insert into shop.stores (id, time_zone, vat_number, slow_gateway)
select format('store-%s', to_char(n, 'FM00')),
    (array['Europe/Paris', 'America/New_York', 'Asia/Tokyo'])[n % 3 + 1],
    case when n <> 7 then format('VAT-%s', n) end,
    n = 21
from generate_series(1, 36) n
on conflict do nothing;
"""
DISTRIBUTE = """
select create_distributed_table(name, tenant, shard_count => 4)
from (values ('shop.stores'::regclass, 'id'), ('shop.invoices', 'store_id')) wanted (name, tenant)
where name not in (select logicalrelid from pg_dist_partition)
"""


def seed(url: str, *, distribute: bool = False) -> None:
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)
        if distribute:
            connection.commit()
            connection.execute(DISTRIBUTE)


if __name__ == "__main__":
    seed(os.environ["PGSCHED_DATABASE_URL"], distribute="--distribute" in sys.argv)
