-- The lanes whose instant is not under way and, unless forced, has not succeeded.
-- A full join can only hash or merge, so no stale estimate makes this quadratic.
select l.* from ({{lanes}}) l
full join (
    select key, tenant, scheduled_at, true as done from pgsched._occurrences
    where job = $job::text and (state = 'pending' or state = 'running' or state = 'waiting')
        and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
    union all
    select coalesce(schedule_key, ''), coalesce(tenant_id, ''), scheduled_at, true from pgsched.runs
    where job = $job::text and outcome = 'succeeded' and not $force::boolean
        and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz
) d on (d.key, d.tenant, d.scheduled_at) = (l.key, l.tenant, l.scheduled_at)
where d.done is null
order by l.scheduled_at, l.tenant
