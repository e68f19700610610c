-- The tenants that failed in a period because they were invalid. Locks: nothing.
select array_agg(distinct tenant_id) as invalid from pgsched.runs
where job = any (pgsched._all_names($job::text)) and outcome = 'failed' and error_code = 'INVALID_TENANT'
    and tenant_id is not null and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
