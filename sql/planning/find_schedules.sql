-- The schedules that a request's filters select. A tenant is also part of each fan-out, unless it
-- has its own schedule of that key. The tenant '' selects the schedules that have none.
-- Locks: nothing.
select key, tenant_id, timing::text, args::text, least(wake_at, next_due_at) as due_at,
    case when key is null and pgsched._depends_on_tenants(timing) then pgsched._runs_once_a_round(job) end as in_rounds
from pgsched._schedules s
where job = $job::text and timing is not null and ($key::text is null or coalesce(key, '') = $key::text)
    and ($tenant_id::text is null or tenant_id = $tenant_id::text or (tenant_id is null and $tenant_id::text = '')
         or (tenant_id is null and $per_tenant::boolean and not exists (
            select from pgsched._schedules own
            where own.job = s.job and own.tenant_id = $tenant_id::text and own.key = s.key
                and own.removed is null)))
limit $most::integer
