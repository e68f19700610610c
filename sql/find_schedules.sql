-- The schedules that a request's filters select. A tenant is also part of each fan-out.
-- Locks: nothing.
select key, tenant_id, timing::text, args::text, least(wake_at, next_due_at) as due_at
from pgsched._schedules
where job = $job::text and timing is not null and ($key::text is null or coalesce(key, '') = $key::text)
    and ($tenant_id::text is null or tenant_id = $tenant_id::text
         or (tenant_id is null and $per_tenant::boolean))
limit $most::integer
