-- For each instant, how many lanes have each verdict, with one of those lanes in full. A verdict is
-- the lane's row of pgsched.outcomes, made more exact: "unfinished" and "skipped" have several kinds.
-- Locks: nothing.
with lanes as (
    select o.scheduled_at, o.tenant_id, coalesce(r.outcome, o.outcome) as verdict, o.run_id,
        null::bigint as occurrence_id
    from pgsched.outcomes o
    left join lateral (
        select outcome, occurrence_id, time_zone from pgsched.runs
        where id = o.run_id and (o.outcome in ('skipped', 'missed') or $zone::text is not null)
        offset 0) r on true
    where o.first_name = $job::text and o.scheduled_at = any ($instants::timestamptz[])
        and (o.schedule_key = $key::text or ($key::text = '' and o.schedule_key is null))
        and ($tenant_id::text is null or o.tenant_id = $tenant_id::text)
        and ($zone::text is null or r.time_zone = $zone::text)
        and o.outcome <> 'unfinished'
        -- A missed row with no occurrence covers several instants or lanes: see find_gaps.
        and (o.outcome <> 'missed' or r.occurrence_id is not null)
    union all (
        select distinct on (scheduled_at, coalesce($tenant_id::text, tenant_id)) scheduled_at, tenant_id,
            case
                when state in ('running', 'following') then state
                when exists (select from pgsched._holds($job::text, $key::text, coalesce($tenant_id::text, u.tenant_id, '')))
                    and (state <> 'unplanned' or tenant_id is not null) then 'held'
                when attempt = 0 then state
                when (select outcome = 'deferred' from pgsched.runs
                      where occurrence_id = u.occurrence_id and attempt = u.attempt limit 1) then 'deferred'
                else 'retrying' end,
            null, occurrence_id
        from pgsched._unfinished u
        where job = $job::text and scheduled_at = any ($instants::timestamptz[])
            and (schedule_key = $key::text or ($key::text = '' and schedule_key is null))
            and ($tenant_id::text is null or tenant_id = $tenant_id::text
                or ($fans_out::boolean and state = 'unplanned' and tenant_id is null))
            and ($zone::text is null or time_zone = $zone::text)
        order by scheduled_at, coalesce($tenant_id::text, tenant_id), state = 'waiting', occurrence_id)
), counted as (
    select scheduled_at, verdict, count(*) as lanes, min(run_id) as run_id, min(occurrence_id) as occurrence_id,
        min(tenant_id) as first_tenant,
        $fans_out::boolean and bool_or(verdict = 'unplanned' and tenant_id is null) as unlisted
    from lanes group by scheduled_at, verdict
)
select c.scheduled_at, c.verdict, c.lanes, c.unlisted,
    coalesce(nullif(live.tenant, ''), r.tenant_id, c.first_tenant) as tenant_id,
    live.worker, coalesce(live.origin, r.origin) as origin, coalesce(live.attempt, r.attempt) as attempt,
    case live.state when 'running' then live.started_at else shown.run_at end as since,
    r.id as run_id, r.started_at, r.duration, r.error_code, r.error,
    blocker.run_id as blocker_run_id, blocker.scheduled_at as blocker_at, r.period, r.for_other_period,
    r.period is not null and coalesce((
        select bool_and(is_open) from pgsched._matching_periods(
            $job::text, r.period, coalesce(r.schedule_key, ''), coalesce(r.tenant_id, ''))), false) as is_reopened,
    shown.waits_for, pgsched._current_name(wait.upstream) as upstream,
    wait.upstream_at, wait.upstream_tenant, wait.wall as upstream_wall
from counted c
left join lateral (select * from pgsched._occurrences where id = c.occurrence_id limit 1) live on true
left join lateral (select run_at, waits_for from pgsched.occurrences where id = live.id limit 1) shown on true
left join lateral (
    select * from pgsched.runs where id = coalesce(c.run_id, (
        select id from pgsched.runs where occurrence_id = live.id and attempt = live.attempt))
    limit 1) r on true
left join lateral (
    select null::bigint as run_id, scheduled_at from pgsched._occurrences where id = r.blocked_by
    union all
    select null, scheduled_at from pgsched._occurrences
    where c.verdict = 'waiting' and job = $job::text and key = $key::text
        and tenant = live.tenant and state <> 'waiting' and exclusive
    union all
    select id, scheduled_at from pgsched.runs where occurrence_id = r.blocked_by
    order by run_id desc nulls first limit 1) blocker on true
left join lateral (
    select * from pgsched._waits
    where c.verdict in ('following', 'skipped-upstream') and job = $job::text and scheduled_at = c.scheduled_at
        and tenant = coalesce(r.tenant_id, c.first_tenant, '') and key = $key::text limit 1) wait on true
