-- How the lanes of one schedule stand, or only that of one tenant. Locks: nothing.
select s.paused or exists (
        select from pgsched._paused_tenants p
        where p.job = s.job and p.key = $key::text and p.tenant = $tenant_id::text and resumed_at is null) as paused,
    lanes.*
from pgsched._schedules s, lateral (
    select count(*) filter (where ended_at is null) as unfinished, min(ended_at) as ended_at
    from pgsched._from_end_lanes l
    where schedule_id = s.id and ($tenant_id::text is null or tenant = $tenant_id::text)
        and ($tenant_id::text is not null or not exists (
            select from pgsched._paused_tenants p
            where p.job = l.job and p.key = l.key and p.tenant = l.tenant and resumed_at is null))) lanes
where s.job = $job::text and s.key is not distinct from nullif($key::text, '')
    and s.tenant_id is not distinct from $owner::text and s.removed is null
