-- The schedules whose periods a manual run shares: those of its key, or with $any_key all of its
-- tenants'. Those that fan out come first. Locks: nothing.
(select tenant_id, timing::text from pgsched._schedules s
 where job = $job::text and tenant_id is null and timing is not null
     and ($per_tenant::boolean or $tenant_id::text is null)
     and ($any_key::boolean or key = $key::text or ($key::text = '' and key is null))
 limit $most::integer)
union all
(select tenant_id, timing::text from pgsched._schedules
 where job = $job::text and tenant_id is not null and timing is not null
     and ($tenant_id::text is null or tenant_id = $tenant_id::text)
     and ($any_key::boolean or ($key::text <> '' and key = $key::text))
 limit $most::integer)
