-- The lanes with a key that have a run or an occurrence in a period, those with a problem first.
-- With $only_newest, those of the period's newest such instant. All lanes of a schedule that fans
-- out count as one, unless a tenant is given. Locks: nothing.
with unfinished as materialized (
    select schedule_key, tenant_id, scheduled_at from pgsched._unfinished
    where job = $job::text and schedule_key is not null
        and ($tenant_id::text is null or tenant_id = $tenant_id::text)
        and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
), recorded as not materialized (
    select schedule_key, tenant_id, scheduled_at, outcome from pgsched.runs
    where job = any (pgsched._all_names($job::text)) and schedule_key is not null
        -- A fan-out's missed row has no tenant, and stands for them all.
        and ($tenant_id::text is null or tenant_id = $tenant_id::text or ($per_tenant::boolean and tenant_id is null))
        and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
        -- Spares a job that has no keys from reading its history.
        and (select min((select min(schedule_key) from pgsched.runs where job = each_name))
             from unnest(pgsched._all_names($job::text)) each_name) is not null
), first_instant as (
    select case when not $only_newest::boolean then $since::timestamptz else greatest(
        (select max(scheduled_at) from recorded), (select max(scheduled_at) from unfinished)) end as at
)
select schedule_key as key,
    case when $per_tenant::boolean and schedule_key in (
            select key from pgsched._schedules where job = $job::text and tenant_id is null and removed is null)
         then $tenant_id::text else tenant_id end as tenant_id
from (
    select * from recorded where scheduled_at >= (select at from first_instant)
    union all
    select *, 'unfinished' from unfinished where scheduled_at >= (select at from first_instant)) found
group by 1, 2 order by bool_and(outcome = 'succeeded'), 2, 1 limit $most::integer
