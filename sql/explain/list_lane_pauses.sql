-- The pauses that keep a lane from being planned now, plain ones too. The key '' is the declared
-- schedule. Locks: nothing.
with schedule as (
    select * from pgsched._schedules
    where job = $job::text and (key = $key::text or ($key::text = '' and key is null))
        and (tenant_id is null or tenant_id = $tenant_id::text) and removed is null
    order by tenant_id nulls last limit 1
), causes (names, reason, of_tenant) as (
    select paused_by, pause_reason, false from schedule where paused and not follows_job
    union all
    select j.paused_by, null, false from pgsched._jobs j, schedule s where j.name = $job::text and j.paused and s.paused
    union all
    select paused_by, reason, true from pgsched._paused_tenants
    where job = $job::text and key = $key::text and tenant = $tenant_id::text and resumed_at is null
)
select p.id, pgsched._current_name($job::text) as job, pgsched._current_filter(name) as made_with,
    p.hold is true as hold, p.paused_at, p.until, reason, of_tenant
from causes cross join unnest(coalesce(names, '{unnamed}')) name
left join pgsched._pauses p on p.job = $job::text and p.made_with = name
order by p.hold is not true, name
