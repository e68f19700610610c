-- A tenant's work that is planned and not finished, what is running first. Locks: nothing.
select * from (
    select job, schedule_key, scheduled_at, origin, state, attempt, worker, run_at, waits_for
    from pgsched.occurrences where tenant_id = $tenant_id::text
    union all
    select job, schedule_key, scheduled_at, origin, 'waiting', 0, null, null, upstream_job
    from pgsched.waits where tenant_id = $tenant_id::text) live
order by state <> 'running', scheduled_at, job, schedule_key limit $most::integer
