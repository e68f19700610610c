-- The schedules that a filter reaches. A tenant is also part of each fan-out, unless it has its own
-- schedule of that key. A null filter means all, and '' none. Locks: nothing.
select count(*) filter (where not fans_out) as own, count(*) filter (where fans_out) as fan_outs,
    count(*) filter (where paused) as paused, max(id) as newest
from (
    select s.id, s.paused, j.per_tenant and s.tenant_id is null as fans_out
    from pgsched._jobs j join pgsched._schedules s on s.job = j.name
    where j.name = (select pgsched._first_name($job::text)) and s.timing is not null and s.removed is null
        and ($key::text is null or coalesce(s.key, '') = $key::text)
        and ($tenant_id::text is null or coalesce(s.tenant_id, '') = $tenant_id::text
             or (s.tenant_id is null and j.per_tenant and not exists (
                select from pgsched._schedules own
                where own.job = s.job and own.tenant_id = $tenant_id::text and own.key = s.key
                    and own.removed is null)))) reached
