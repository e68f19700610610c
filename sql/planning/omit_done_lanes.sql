-- The lanes of a backfill or re-run that still need it. Neither repeats what is under way. A re-run
-- is for what has failed or was cancelled. A backfill, unless forced, is for what has not succeeded, or has been reopened.
-- Where a calendar has moved a date out of its period, each period of the instant is judged alone.
select * from ({{lanes}} offset 0) l
where case
    when exists (
        select from pgsched._lane_occurrences(l.job, l.key, l.tenant, l.scheduled_at) live
        where (select o.period <> l.period and (o.for_other_period or l.for_other_period)
               from pgsched._occurrences o where o.ctid = live.tid) is not true) then false
    when exists (
        select from (
            select * from pgsched._waits
            where job = l.job and scheduled_at = l.scheduled_at and tenant = l.tenant and key = l.key offset 0) w
        where run_id is null and (w.period <> l.period and (w.for_other_period or l.for_other_period)) is not true)
        then false
    when $force::boolean then true
    when l.origin = 'backfill' and l.period is not null
        and pgsched._is_reopened(l.job, l.key, l.tenant, l.period, l.scheduled_at, 'UTC') then true
    else coalesce(case
        when l.period is not null and (l.for_other_period or exists (
            select from pgsched._lane_runs(l.job, nullif(l.key, ''), nullif(l.tenant, ''), l.scheduled_at)
            where for_other_period))
        then (
            select bool_and(case when l.origin = 'rerun' then outcome in ('failed', 'cancelled') else outcome <> 'succeeded' end)
            from unnest(pgsched._deciding_runs(l.job, nullif(l.key, ''), nullif(l.tenant, ''), l.scheduled_at)) r
            -- A period of another length is from before once_per changed, and counts as this one.
            where r.period = l.period or length(r.period) <> length(l.period))
        else (
            select case when l.origin = 'rerun' then outcome in ('failed', 'cancelled') else outcome <> 'succeeded' end
            from pgsched._recorded_outcome(l.job, nullif(l.key, ''), nullif(l.tenant, ''), l.scheduled_at)) end,
        l.origin <> 'rerun') end
