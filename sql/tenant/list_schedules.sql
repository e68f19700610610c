-- A tenant's own schedules, and those that run for every tenant. In the second kind, the next instant
-- is left out if it depends on the tenant. Locks: nothing.
select s.job, s.first_name, s.key, s.tenant_id, s.timing::text, s.args::text, s.error,
    s.paused or left_out.tenant is not null as paused,
    coalesce(s.pause_reason, left_out.reason) as pause_reason,
    exists (select from pgsched._pauses p
            where hold and p.job = j.name and coalesce(p.tenant_id, '') = any (array['', $tenant_id::text])
                and (p.key is null or p.key = coalesce(s.key, ''))) as held,
    case when left_out.tenant is null and (s.tenant_id is not null
        or 'tenant' not in (s.time_zone, coalesce(s.calendar, '')) and not s.timing ? 'measured_from')
    then s.next_due_at end as next_due_at
from pgsched._jobs j
cross join lateral (
    (select * from pgsched.schedules where first_name = j.name and tenant_id = $tenant_id::text
     order by next_due_at, key limit $most::integer)
    union all
    (select * from pgsched.schedules where first_name = j.name and tenant_id is null and j.per_tenant
     order by key limit $most::integer)) s
left join lateral (
    select tenant, reason from pgsched._paused_tenants
    where s.tenant_id is null and job = j.name and key = coalesce(s.key, '') and tenant = $tenant_id::text
        and resumed_at is null limit 1) left_out on true
order by s.tenant_id is not null, s.next_due_at, s.job, s.key limit $most::integer
