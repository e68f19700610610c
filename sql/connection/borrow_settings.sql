-- Gives the caller's transaction the settings that a migration needs, and notes its own for
-- migrate_within.sql to put back. It is a statement apart, because statement_timeout is read
-- as a statement begins. Locks: nothing.
do $pgsched_settings$ begin
    perform set_config('pgsched.callers_settings', jsonb_object_agg(name, setting)::text, true)
    from unnest({{names}}::text[]) name, current_setting(name, true) setting where setting is not null;
    execute {{settings}};
    -- Only PostgreSQL 17 and later have this setting.
    perform set_config(name, '0', true) from pg_catalog.pg_settings where name = 'transaction_timeout';
end $pgsched_settings$
