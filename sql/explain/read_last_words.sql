-- For each instant, how many lanes have each last word, with one of them in full. Locks: nothing.
-- What is under way speaks first; and a later skip does not hide a run that ended.
with words as (
    select distinct on (scheduled_at, tenant_id, case when $each_worker::boolean then worker end) *
    from (
        select scheduled_at, tenant_id, worker, outcome as word, id as run_id, occurrence_id, origin,
            attempt, null::timestamptz as since,
            case when outcome in ('succeeded', 'failed') and not will_retry then 1 else 2 end as rank
        from pgsched.runs
        where job = $job::text and scheduled_at = any ($instants::timestamptz[])
            and (schedule_key = $key::text or ($key::text = '' and schedule_key is null))
            and ($tenant_id::text is null or tenant_id = $tenant_id::text)
            and ($zone::text is null or time_zone = $zone::text)
            and (outcome <> 'missed' or occurrence_id is not null)
        union all
        select scheduled_at, nullif(tenant, ''), worker,
            case when state = 'running' then 'running' when attempt > 0 then 'retrying' else state end,
            null, id, origin, attempt, case state when 'running' then started_at else run_at end, 0
        from pgsched._occurrences
        where job = $job::text and (state = 'pending' or state = 'running' or state = 'waiting')
            and scheduled_at = any ($instants::timestamptz[]) and key = $key::text
            and ($tenant_id::text is null or tenant = $tenant_id::text)
            and ($zone::text is null or time_zone = $zone::text)) found
    order by scheduled_at, tenant_id, case when $each_worker::boolean then worker end, rank, run_id desc
), examples as (
    select distinct on (scheduled_at, word) *, count(*) over (partition by scheduled_at, word) as lanes
    from words order by scheduled_at, word, tenant_id
)
select e.scheduled_at, e.word, e.lanes, e.tenant_id, e.worker, e.origin, e.attempt, e.since,
    r.id as run_id, r.started_at, r.duration, r.error_code, r.error,
    blocker.run_id as blocker_run_id, blocker.scheduled_at as blocker_at
from examples e
left join pgsched.runs r on r.id = coalesce(e.run_id, (
    select id from pgsched.runs where occurrence_id = e.occurrence_id and attempt = e.attempt))
left join lateral (
    select null::bigint as run_id, scheduled_at from pgsched._occurrences where id = r.blocked_by
    union all
    select null, scheduled_at from pgsched._occurrences
    where e.word = 'waiting' and job = $job::text and key = $key::text
        and tenant = coalesce(e.tenant_id, '') and state <> 'waiting' and exclusive
    union all
    select id, scheduled_at from pgsched.runs where occurrence_id = r.blocked_by
    order by run_id desc nulls first limit 1) blocker on true
