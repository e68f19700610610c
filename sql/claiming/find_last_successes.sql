-- For each of the given lanes that has one, its newest success before the given instant. Locks: nothing.
select place, success.scheduled_at, success.result::text as result
from unnest($jobs::text[], $keys::text[], $tenants::text[], $instants::timestamptz[])
    with ordinality lane (job, key, tenant, instant, place),
    pgsched._last_success(job, key, tenant, instant) success
where success.scheduled_at is not null
