-- What pgsched must know of a session. Behind a pooler, the pid is not the one given at login.
-- Locks: nothing.
select pg_backend_pid() as pid,
    current_setting('transaction_read_only')::boolean as read_only,
    current_setting('session_replication_role') = 'replica' as skips_triggers,
    current_setting('DateStyle') as date_style,
    current_setting('IntervalStyle') as interval_style,
    current_setting('extra_float_digits') as float_digits,
    current_setting('array_nulls') as array_nulls
