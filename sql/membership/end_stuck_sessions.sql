-- Ends the sessions of workers that froze in the middle of a statement. The server's idle timeout
-- does not cover that moment, so they would keep their locks for ever. Locks: nothing.
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and usename = current_user and application_name = 'pgsched'
    and state = 'active' and wait_event in ('ClientRead', 'ClientWrite')
    and query_start < statement_timestamp() - interval '4 s'
