-- Until the transaction ends, keeps Citus from copying or distributing what it creates. Locks: nothing.
do $$ begin
    perform set_config(name, 'off', true) from pg_catalog.pg_settings where name in ({{names}});
end $$
