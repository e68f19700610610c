-- One lane of a tenant, or of any tenant, under another key than $key: that of a stored schedule, or
-- one in which a period is done. Locks: nothing.
select tenant_id, key from pgsched._schedules
where job = $job::text and tenant_id is not null and ($tenant_id::text is null or tenant_id = $tenant_id::text)
    and key <> $key::text and removed is null
union all
select tenant, key from pgsched._periods
where job = $job::text and tenant = $tenant_id::text and key not in ('', $key::text)
limit 1
