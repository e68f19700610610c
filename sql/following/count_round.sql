-- The lanes of a round by the outcome of their deciding run, with those of their tenants that did
-- not succeed and are not paused in any job of $chain. Locks: nothing.
select outcome, count(*) as lanes,
    coalesce(array_agg(tenant_id) filter (where case when outcome <> 'succeeded'
        then not pgsched._tenant_is_paused($chain::text[], tenant_id, scheduled_at) end), '{}') as tenants
from (
    select o.job, o.schedule_key, o.tenant_id, o.scheduled_at, r.time_zone, coalesce(r.outcome, o.outcome) as outcome
    from pgsched._recorded_outcomes o
    -- The successes of a plain instant, which are nearly all of it, need no second look.
    left join lateral (
        select time_zone, outcome from pgsched.runs
        where id = o.run_id and (o.outcome <> 'succeeded' or $zones::text[] is not null) offset 0) r on true
    where o.tenant_id is not null) lanes
where job = $upstream::text and {{in_round}}
group by outcome
