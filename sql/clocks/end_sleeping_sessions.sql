-- Ends the sessions of planners that were waiting for an instant as the clock was set back. They
-- would sleep, with their schedules locked, until that time came again. Locks: nothing.
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and usename = current_user and application_name = $name::text
    and state <> 'idle' and query_start > clock_timestamp() + pgsched._clock_tolerance()
    and wait_event = 'PgSleep'
