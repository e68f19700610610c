-- What decided which instants a lane was owed: its schedule, and the changes made to it.
-- The key '' is the declared schedule. A tenant's own schedule goes before one that fans out.
-- Locks: nothing.
select s.tenant_id, s.timing::text, s.checkpoint, s.error,
    least(s.created_at, s.checkpoint) as began_at,
    s.id is null and $tenant_id::text is null and exists (
        select from pgsched._schedules where job = $job::text and key = $key::text and removed is null
    ) as tenants_have_key,
    (select workers from pgsched.job_status where first_name = $job::text) as workers,
    (select coalesce(jsonb_agg(jsonb_build_array(
        c.at, (d.definition -> 'timing')::text, d.definition #> '{policy,enabled}',
        d.definition #> '{policy,calendars}') order by c.at), '[]')
     from pgsched._changes c join pgsched._definitions d using (job, digest)
     where c.job = $job::text and c.kind = 'defined')::text as definitions,
    (select coalesce(jsonb_agg(jsonb_build_array(
        c.at, c.kind = 'paused', c.key is not null and c.tenant_id is not null) order by c.at), '[]')
     from pgsched._changes c
     where c.job = $job::text and c.kind <> 'defined'
        and (c.key is null or c.key = $key::text) and (c.tenant_id is null or c.tenant_id = coalesce(s.tenant_id, ''))
        and (c.at >= s.created_at or (c.key is null and c.tenant_id is null)))::text as pauses,
    (select coalesce(jsonb_agg(jsonb_build_array(paused_at, resumed_at)), '[]')
     from pgsched._paused_tenants
     where job = $job::text and key = $key::text and tenant = $tenant_id::text)::text as tenant_pauses
from (select) one left join lateral (
    select * from pgsched._schedules
    where job = $job::text and (key = $key::text or ($key::text = '' and key is null))
        and (tenant_id is null or tenant_id = $tenant_id::text) and removed is null
    order by tenant_id nulls last limit 1) s on true
