-- The different arguments that a job's coming runs will get, each with one lane that has them.
-- Locks: nothing.
select kind, args::text, count(*) as uses, min(array[key, coalesce(tenant, '')]) as lane
from (
    select 'stored schedule' as kind, args, key, tenant_id as tenant from pgsched._schedules
    where job = pgsched._first_name($job::text) and key is not null and removed is null
        and (paused or coalesce(wake_at, next_due_at) is not null)
    union all
    select 'waiting run', args, key, tenant from pgsched._occurrences
    where job = pgsched._first_name($job::text) and state <> 'running') coming
group by kind, args order by kind, lane
