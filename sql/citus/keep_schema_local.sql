-- Until the transaction ends, keeps Citus from copying or distributing what it creates.
-- pg_settings does not list all of these. Locks: nothing.
do $$ begin
    perform set_config(name, 'off', true) from unnest(array[{{names}}]) name
    where current_setting(name, true) is not null;
end $$
