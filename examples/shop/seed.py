"""Creates the shop's own tables and three dozen stores. Running it again changes nothing."""

import os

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


def seed(url: str) -> None:
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)


if __name__ == "__main__":
    seed(os.environ["PGSCHED_DATABASE_URL"])
