-- The work of a job that a cancellation could end, under the ids that _covering_work knows. "lanes"
-- is null where their number is not known yet. Locks: nothing.
with job as (select pgsched._first_name($job::text) as name), work as (
    select id, id as occurrence, case state when 'running' then 'running' else 'waiting' end as state, 1 as lanes,
        key, tenant, scheduled_at
    from pgsched._occurrences
    where job = (select name from job) and (state = 'pending' or state = 'running' or state = 'waiting') and not cancelled
    union all
    select pgsched._work_id(key, tenant, scheduled_at, request_id), null, 'waiting', 1, key, tenant, scheduled_at
    from pgsched._waits where job = (select name from job) and run_id is null
    union all
    select pgsched._work_id(key, $tenant_id::text, scheduled_at, request_id), null,
        case when listed then 'waiting' else 'unlisted' end,
        case when not listed then null when $tenant_id::text is null then cardinality(tenants) else 1 end,
        key, $tenant_id::text, scheduled_at
    from pgsched._pages
    where job = (select name from job) and ($tenant_id::text is null or not listed or $tenant_id::text = any (tenants))
    union all
    select pgsched._work_id(null, null, null, id), null, 'asked', null, key, tenant_id, null
    from pgsched._requests
    where job = (select name from job) and done_at is null and kind in ('trigger', 'backfill', 'rerun')
        and retry_at is distinct from 'infinity'
)
select id, state, lanes, key, tenant, scheduled_at from work
where ($key::text is null or key = $key::text) and ($tenant_id::text is null or tenant = $tenant_id::text)
    and ($occurrence::bigint is null or occurrence = $occurrence::bigint)
