-- Ends the sessions of workers and clients that froze in the middle of a statement. The server's idle
-- timeout does not cover that moment, so they would keep their locks for ever. Locks: nothing.
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and usename = current_user
    and state = 'active' and wait_event in ('ClientRead', 'ClientWrite')
    and query_start < statement_timestamp() - make_interval(secs => case
        when application_name = any ($workers::text[]) then $worker_seconds::float8
        when application_name = $client::text then $client_seconds::float8 end)
