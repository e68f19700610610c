-- Under single_instance=False each worker runs an instant for itself. This counts each worker's
-- last run of the declared schedule, by instant and outcome. Locks: nothing.
select scheduled_at, outcome, count(*) as runs from (
    select distinct on (scheduled_at, tenant_id, worker) scheduled_at, outcome from pgsched.runs
    where job = any (pgsched._all_names($job::text)) and scheduled_at = any ($instants::timestamptz[])
        and schedule_key is null and ($tenant_id::text is null or tenant_id = $tenant_id::text) and worker is not null
    order by scheduled_at, tenant_id, worker, id desc) last_runs
group by scheduled_at, outcome
