-- A period's failed runs, and the tenants among them that were invalid. Locks: nothing.
select count(*) as failures,
    array_agg(distinct tenant_id) filter (
        where error_code = 'INVALID_TENANT' and tenant_id is not null) as invalid
from pgsched.runs
where job = $job::text and outcome = 'failed'
    and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
    and ($tenant_id::text is null or tenant_id = $tenant_id::text)
