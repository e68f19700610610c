-- The tables that archive= has named. Earlier ones stay, so that an erasure reaches them too.
create table pgsched._archives (
    schema_name name,
    table_name name,
    is_current boolean not null,
    was_usable boolean not null default false,  -- so it may hold runs, and is no mistyped name
    problem text,  -- why retention's last try moved nothing
    primary key (schema_name, table_name)
);
create unique index _archives_current on pgsched._archives (is_current) where is_current;
