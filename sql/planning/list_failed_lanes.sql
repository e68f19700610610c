-- Each instant and lane of a period whose last word is a failure, shaped like the one entry given.
-- Keeps true: an occurrence that is under way is the last word, so asking twice runs it once.
select s.job, w.key, w.tenant, s.spelling, w.scheduled_at, s.origin,
    coalesce(found ->> 'zone', w.time_zone, 'UTC') as time_zone, w.args, s.request_id,
    case when found is not null then found ->> 'problem'
         when w.error_code = 'INVALID_TENANT' then w.error end as problem,
    s.exclusive, s.when_busy, s.jitter, s.expires_at
from ({{lanes}}) s, (
    select distinct on (scheduled_at, tenant, key) *,
        case when error_code = 'INVALID_TENANT' then $looked_up::text::jsonb -> tenant end as found
    from (
        select id, coalesce(schedule_key, '') as key, coalesce(tenant_id, '') as tenant,
            scheduled_at, outcome, error_code, error, time_zone, args
        from pgsched.runs
        where job = $job::text and ($tenant_id::text is null or tenant_id = $tenant_id::text)
            and scheduled_at = any (array(
                select distinct scheduled_at from pgsched.runs
                where job = $job::text and outcome = 'failed'
                    and scheduled_at >= $since::timestamptz and scheduled_at < $until::timestamptz))
        union all
        select null, key, tenant, scheduled_at, null, null, null, null, null from pgsched._occurrences
        where job = $job::text and (state = 'pending' or state = 'running' or state = 'waiting')
    ) words
    order by scheduled_at, tenant, key, id desc nulls first) w
where w.outcome = 'failed'
order by w.scheduled_at, w.tenant
