-- The lanes of a job that are unfinished at some instants, and the runs for which a re-run has been
-- asked that no worker has taken up. Locks: nothing.
select schedule_key, tenant_id, scheduled_at, null::bigint as run_id from pgsched._unfinished
where job = (select pgsched._first_name($job::text)) and scheduled_at = any ($instants::timestamptz[])
union all
select null, null, null, unnest(run_ids) from pgsched._requests
where job = (select pgsched._first_name($job::text)) and done_at is null and kind = 'rerun'
    and retry_at is distinct from 'infinity'
