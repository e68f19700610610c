-- The lanes of a backfill or re-run that still need it. Neither repeats what is under way. A re-run
-- is for what has failed. A backfill, unless forced, is for what has not succeeded.
select * from ({{lanes}} offset 0) l
where case
    when exists (
        select from pgsched._lane_occurrences(l.job, l.key, l.tenant, l.scheduled_at)) then false
    when $force::boolean then true
    else coalesce((
        select case when l.origin = 'rerun' then outcome = 'failed' else outcome <> 'succeeded' end
        from pgsched._recorded_outcome(l.job, nullif(l.key, ''), nullif(l.tenant, ''), l.scheduled_at)),
        l.origin <> 'rerun') end
