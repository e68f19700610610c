-- Up to $most tenants of a round that are unfinished and not paused in any job of $chain. Null stands
-- for a page. It reads the tables behind _unfinished itself, with a branch for each partial index, so
-- that other jobs' work is never scanned. Locks: nothing.
select tenant_id from (
    select job, nullif(key, '') as schedule_key, tenant as tenant_id, scheduled_at, time_zone from (
        select job, key, tenant, scheduled_at, time_zone from pgsched._occurrences where state = 'running'
        union all
        select job, key, tenant, scheduled_at, time_zone from pgsched._occurrences where state = 'pending'
        union all
        select job, key, tenant, scheduled_at, time_zone from pgsched._occurrences where state = 'waiting'
        union all
        select job, key, tenant, scheduled_at, time_zone from pgsched._waits where run_id is null
        union all
        select job, key, null, scheduled_at, time_zone from pgsched._pages) work) lanes
where job = $upstream::text and {{in_round}} and not pgsched._tenant_is_paused($chain::text[], tenant_id, null)
limit $most::integer
