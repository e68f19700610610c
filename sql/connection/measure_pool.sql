-- Estimates the size and use of a pooler's pool, from this role's sessions on the server. Those that
-- are younger than $age seconds do not count towards its size. Locks: nothing.
select count(*) filter (where backend_start <= clock_timestamp() - make_interval(secs => $age::float8)) as size,
    count(*) filter (where state <> 'idle' and pid <> pg_backend_pid()) as busy,
    (select greatest(count(*), 1) from pgsched._workers) as workers
from pg_stat_activity
where datname = current_database() and usename = session_user and backend_type = 'client backend'
